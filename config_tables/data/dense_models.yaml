# One entry a dense model, for `/bench linear`. `width` is the MLP's intermediate size.
# The projections that these give agree with benchmarks/kernels/weight_shapes.py in vLLM.
- {name: Qwen2-7B, aliases: [Qwen2.5-7B], hidden: 3584, heads: 28, kv_heads: 4, head_size: 128, width: 18944}
- {name: Qwen2.5-32B, hidden: 5120, heads: 40, kv_heads: 8, head_size: 128, width: 27648}
- {name: Qwen2-72B, aliases: [Qwen2.5-72B], hidden: 8192, heads: 64, kv_heads: 8, head_size: 128, width: 29568}
- name: Llama-3-8B
  aliases: [Llama-3.1-8B, Mistral-7B]
  hidden: 4096
  heads: 32
  kv_heads: 8
  head_size: 128
  width: 14336
- name: Llama-3-70B
  aliases: [Llama-3.1-70B, Llama-3.3-70B]
  hidden: 8192
  heads: 64
  kv_heads: 8
  head_size: 128
  width: 28672
- {name: Llama-3.1-405B, hidden: 16384, heads: 128, kv_heads: 8, head_size: 128, width: 53248}
