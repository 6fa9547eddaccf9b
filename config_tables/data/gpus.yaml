# One entry a GPU.
#   devices     the names that its driver reports, which vLLM puts in a table's file name
#   sm          compute capability times ten, from NVIDIA's "CUDA GPUs" pages
#   gfx         the LLVM target, from ROCm's "GPU hardware specifications"
#   pci_id      by which vLLM's ROCm platform may rename the card; from that module
#   shared_kib  the most shared memory that one block may ask for: from the CUDA programming guide's table of
#               compute capabilities, and 64 KiB for AMD but for the MI350 series
#   typical     stands for its compute capability or gfx when a comment lists GPUs
# Device names come from the tables that vLLM 0.35.0 ships and from its platform modules.
- {name: V100, sm: 70, shared_kib: 96, typical: true}
- {name: T4, sm: 75, shared_kib: 64, typical: true, devices: [Tesla T4]}
- name: A100
  sm: 80
  shared_kib: 163
  typical: true
  devices: [NVIDIA A100-SXM4-80GB, NVIDIA A100-SXM4-40GB, NVIDIA A100 80GB PCIe]
- {name: A800, sm: 80, shared_kib: 163, devices: [NVIDIA A800-SXM4-80GB]}
- {name: A10, sm: 86, shared_kib: 99, typical: true, devices: [NVIDIA A10]}
- {name: Jetson Orin, sm: 87, shared_kib: 163, typical: true, integrated: true}
- {name: L4, sm: 89, shared_kib: 99, typical: true, devices: [NVIDIA L4]}
- {name: L40S, sm: 89, shared_kib: 99, typical: true, devices: [NVIDIA L40S]}
- {name: L20, sm: 89, shared_kib: 99, devices: [NVIDIA L20]}
- {name: RTX 4090, sm: 89, shared_kib: 99, devices: [NVIDIA GeForce RTX 4090]}
- name: H100
  sm: 90
  shared_kib: 227
  typical: true
  devices: [NVIDIA H100 80GB HBM3, NVIDIA H100 PCIe, NVIDIA H100 NVL, NVIDIA H100]
- {name: H200, sm: 90, shared_kib: 227, typical: true, devices: [NVIDIA H200, NVIDIA H200 NVL]}
- {name: H800, sm: 90, shared_kib: 227, devices: [NVIDIA H800]}
- {name: H20, sm: 90, shared_kib: 227, devices: [NVIDIA H20, NVIDIA H20-3e]}
- {name: L20Y, devices: [NVIDIA L20Y]}
- {name: B200, sm: 100, shared_kib: 227, typical: true, devices: [NVIDIA B200]}
- {name: GB200, sm: 100, shared_kib: 227, devices: [NVIDIA GB200]}
- {name: B300, sm: 103, shared_kib: 227, typical: true, devices: [NVIDIA B300 SXM6 AC]}
- {name: GB300, sm: 103, shared_kib: 227, devices: [NVIDIA GB300]}
- {name: Jetson Thor, sm: 110, shared_kib: 227, typical: true, integrated: true}
- {name: RTX 5090, sm: 120, shared_kib: 99, typical: true, devices: [NVIDIA GeForce RTX 5090]}
- name: RTX PRO 6000
  sm: 120
  shared_kib: 99
  typical: true
  devices: [NVIDIA RTX PRO 6000 Blackwell Server Edition, NVIDIA RTX PRO 6000 Blackwell Workstation Edition]
- {name: GB10, sm: 121, shared_kib: 99, typical: true, integrated: true, devices: [NVIDIA GB10]}

- {name: MI250, platform: rocm, gfx: gfx90a, shared_kib: 64, typical: true}
- name: MI300X
  platform: rocm
  gfx: gfx942
  pci_id: "0x74a1"
  shared_kib: 64
  typical: true
  devices: [AMD Instinct MI300X]
- {name: MI300A, platform: rocm, gfx: gfx942, pci_id: "0x74a0", shared_kib: 64, devices: [AMD Instinct MI300A]}
- {name: MI300X HF, platform: rocm, gfx: gfx942, pci_id: "0x74a9", shared_kib: 64, devices: [AMD Instinct MI300X HF]}
- {name: MI308X, platform: rocm, gfx: gfx942, pci_id: "0x74a2", shared_kib: 64, devices: [AMD Instinct MI308X]}
- name: MI325X
  platform: rocm
  gfx: gfx942
  pci_id: "0x74a5"
  shared_kib: 64
  devices: [AMD Instinct MI325X, AMD Instinct MI325 OAM]
- {name: MI350X, platform: rocm, gfx: gfx950, shared_kib: 160, devices: [AMD Instinct MI350X, AMD Instinct MI350 OAM]}
- name: MI355X
  platform: rocm
  gfx: gfx950
  shared_kib: 160
  typical: true
  devices: [AMD Instinct MI355X, AMD Instinct MI355 OAM]
- name: RX 7900 XTX
  platform: rocm
  gfx: gfx1100
  pci_id: "0x744c"
  shared_kib: 64
  typical: true
  devices: [AMD Radeon RX7900XTX]
- name: Radeon 890M
  platform: rocm
  gfx: gfx1150
  pci_id: "0x150e"
  shared_kib: 64
  typical: true
  devices: [AMD Radeon 890M]
- name: Radeon 8060S
  platform: rocm
  gfx: gfx1151
  pci_id: "0x1586"
  typical: true
  shared_kib: 64
  devices: [AMD Radeon 8060S, Radeon 8060S Graphics]
- {name: RX 9070 XT, platform: rocm, gfx: gfx1201, pci_id: "0x7550", shared_kib: 64, devices: [AMD Radeon RX9070XT]}
- name: R9700
  platform: rocm
  gfx: gfx1201
  pci_id: "0x7551"
  shared_kib: 64
  typical: true
  devices: [AMD Radeon R9700]

- {name: B60, platform: xpu, devices: [Intel(R) Arc(TM) Pro B60 Graphics]}
- {name: B70, platform: xpu, devices: [Intel(R) Arc(TM) Pro B70 Graphics]}
