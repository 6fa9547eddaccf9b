"""Compiles kernels for a GPU that is not there, and reads what they need.

It works with every Triton from 3.0 on, so it touches little of Triton but `compile`.
"""

import base64
import hashlib
import os
import re
import subprocess
import tempfile
import zlib
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal

import triton
from triton._C.libtriton import llvm
from triton.backends.compiler import GPUTarget

from workers.probe.frontend import skip_hashing_triton
from workers.probe.isolating import Facts, isolated
from workers.probe.protocol import describe

Detail = Literal["memory", "registers", "assembly"]
"""How much is found out. Each includes the one before."""
ASYNC_COPY = re.compile(r"\bcp\.async\.(?:c[ag]|bulk\.tensor)\b|\b(?:global|buffer)_load_.*lds")
MATRIX_INSTRUCTION = re.compile(r"\b(?:mma\.sync|wgmma\.mma_async|tcgen05\.mma|v_mfma|v_smfmac|v_wmma)")
# Line information, comments and debug labels. They differ between kernels whose instructions are the same.
NOT_CODE = re.compile(
    r"\.section\s+\.debug.*|(?m:^\s*\.(?:loc|file)\b[^\n]*|^(?:\$L__|\.L)(?:tmp|func)\w*:)", re.DOTALL
)


class _Lowered(BaseException):
    """Carries the facts out of a compile that stops early."""


def compile_all(programs: Mapping[str, Facts], detail: Detail) -> dict[str, Facts]:
    """For what `frontend` gave. Of a program that needs more than its `max_shared_bytes`, only that is found out."""
    skip_hashing_triton()
    return isolated({key: partial(_compile, program, detail) for key, program in programs.items()})


def _compile(program: Facts, detail: Detail) -> Facts:
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+", errors="replace") as log:
        os.environ["TRITON_CACHE_DIR"] = folder
        for stream in (1, 2):  # a failing pass prints its whole module
            os.dup2(log.fileno(), stream)
        if (limit := -1 if detail == "memory" else program["max_shared_bytes"]) is not None:
            vars(llvm).update(to_module=partial(_stop_if_too_large, limit, llvm.to_module))
        (file := Path(folder, f"kernel.{program['language']}")).write_bytes(
            zlib.decompress(base64.b64decode(program["ir"]))
        )
        try:
            compiled = triton.compile(str(file), GPUTarget(*program["target"]), program["options"])
            return facts_of(compiled, folder, detail)
        except _Lowered as lowered:
            return dict(lowered.args[0])
        except Exception as error:
            log.seek(0)
            diagnostic = re.search(r"(?<!PTXAS )\b(?:error|fatal)\s*: (.+)", f"{log.read()}\n{error}")
            is_vague = diagnostic and re.search("PassManager|ptxas|PTX", str(error))
            return {"error": diagnostic[1][:300] if diagnostic and is_vague else describe(error)}


def _stop_if_too_large(max_shared_bytes: int, to_llvm: Any, module: Any, context: object) -> Any:
    """Memory is laid out by now, and LLVM and the assembler take most of the time."""
    sizes = {"shared_bytes": "ttg.shared", "tensor_columns": "ttg.tensor_memory_size"}
    facts = {name: module.get_int_attr(attribute) or 0 for name, attribute in sizes.items()}
    if facts["shared_bytes"] > max_shared_bytes:
        raise _Lowered(facts)
    return to_llvm(module, context)


def facts_of(compiled: Any, folder: str, detail: Detail) -> Facts:
    if "cubin" in compiled.asm:
        (cubin := Path(folder, "kernel.cubin")).write_bytes(compiled.asm["cubin"])
        dumper = Path(triton.__file__).parent / "backends/nvidia/bin/cuobjdump"
        usage = subprocess.run([dumper, "--dump-resource-usage", cubin], capture_output=True, text=True).stdout
        assembly, comment = compiled.asm["ptx"], "//"
        registers, spilled = _total(r"REG:(\d+)", usage), _total(r"STACK:(\d+)", usage)
    else:
        assembly, comment = compiled.asm["amdgcn"], ";"
        registers = _total(r"\.vgpr_count:\s*(\d+)", assembly)
        spilled = 4 * _total(r"\.vgpr_spill_count:\s*(\d+)", assembly)
    lines = (" ".join(line.partition(comment)[0].split()) for line in NOT_CODE.sub("", assembly).splitlines())
    code = "\n".join(filter(None, lines)).encode()
    return {
        "shared_bytes": compiled.metadata.shared,
        "tensor_columns": getattr(compiled.metadata, "tmem_size", 0) or 0,
        "registers": registers,
        "spilled_bytes": spilled,
        "async_copies": len(ASYNC_COPY.findall(assembly)),
        "matrix_instructions": len(MATRIX_INSTRUCTION.findall(assembly)),
        "digest": hashlib.sha256(code).hexdigest()[:16],
        "assembly": base64.b64encode(zlib.compress(code[: 2**20])).decode() if detail == "assembly" else "",
    }


def _total(pattern: str, text: str) -> int:
    return sum(map(int, re.findall(pattern, text)))


def operations() -> dict[str, Callable[..., object]]:
    return {"compile": compile_all}
