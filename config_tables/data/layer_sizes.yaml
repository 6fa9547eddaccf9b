# Sizes that real models have and kernels' tests often lack, each by one model that has it.
head_size: {Phi-3-mini: 96, Gemma-2-9B: 256, Gemma-4-31B: 512}
state_size: {Codestral-Mamba-7B: 128, Falcon-H1-34B: 256}
# Query heads and KV heads.
heads: {Qwen2.5-32B: [40, 8], Qwen2-7B: [28, 4], StarCoder: [48, 1]}
