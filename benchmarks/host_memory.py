"""Shows why a kernel that reads host memory is hard to time, on this machine's GPU.

One kernel scales each row of a large tensor by its own factor, as vLLM's sampler does. Each of several processes keeps
the factors in several pinned buffers. The baseline keeps them on the GPU.
"""

import multiprocessing
from statistics import median

import torch
import triton
import triton.language as tl

from workers.probe.uncompiled import TORCH_VERSIONS

ROWS, COLUMNS, BLOCK = 64, 151936, 8192
PROCESSES, BUFFERS, SAMPLES = 4, 7, 15


@triton.jit
def scale(values, factors, columns, BLOCK: tl.constexpr):
    factor = tl.load(factors + tl.program_id(0))
    if factor != 1:
        offsets = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
        places = values + tl.program_id(0) * columns + offsets
        tl.store(places, tl.load(places, mask=offsets < columns) * factor, mask=offsets < columns)


def microseconds(values, factors, other_data):
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(2**18)
    other_data.sum()  # empties the L2 cache
    start.record()
    scale[ROWS, triton.cdiv(COLUMNS, BLOCK)](values, factors, COLUMNS, BLOCK)
    end.record()
    end.synchronize()
    return 1000 * start.elapsed_time(end)


def one_process(_):
    values = torch.randn(ROWS, COLUMNS, device="cuda")
    other_data = torch.zeros(torch.cuda.get_device_properties().L2_cache_size, device="cuda")
    buffers = [torch.full((ROWS << 2 * number,), -1.0) for number in range(BUFFERS)]
    places = {"GPU memory": torch.Tensor.cuda, "host memory": TORCH_VERSIONS["get_cuda_view_from_cpu_tensor"]}
    placed = {name: list(map(place, buffers)) for name, place in places.items()}
    return {
        name: [median(microseconds(values, each, other_data) for _ in range(SAMPLES)) for each in own]
        for name, own in placed.items()
    }


def main():
    # Forks, since importing torch takes longer than the rest. They run one after the other.
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        results = pool.map(one_process, range(PROCESSES), chunksize=1)
    for name in results[0]:
        times = [time for result in results for time in result[name]]
        print(f"Factors in {name}: {min(times):.1f} to {max(times):.1f} µs, over {len(times)} buffers")


if __name__ == "__main__":
    main()
