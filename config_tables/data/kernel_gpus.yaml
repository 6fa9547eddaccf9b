# The GPUs that kernels are compiled for, one for each target. `name` is that of an entry in gpus.yaml.
# Launchers read the number of multiprocessors and the memory, which are from the makers' data sheets.
#   also  a GPU that gets the same code and has the same limits
- {name: T4, multiprocessors: 40, memory_gib: 16}
- {name: A100, multiprocessors: 108, memory_gib: 80}
- {name: A10, also: RTX 3090, multiprocessors: 72, memory_gib: 24}
- {name: L4, also: RTX 4090, multiprocessors: 58, memory_gib: 24}
- {name: H100, multiprocessors: 132, memory_gib: 80}
- {name: B200, multiprocessors: 148, memory_gib: 180}
- {name: B300, multiprocessors: 148, memory_gib: 270}
- {name: RTX 5090, also: GB10, multiprocessors: 170, memory_gib: 32}
- {name: MI300X, multiprocessors: 304, memory_gib: 192}
- {name: MI355X, multiprocessors: 256, memory_gib: 288}
