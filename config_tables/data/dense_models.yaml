# One entry a dense model, for `/bench linear` and `plan`. `width` is the MLP's intermediate size.
# `dtypes` with fp8-block says that the model's FP8 checkpoint has blocks.
# The projections of Llama, Qwen2 and Qwen2.5 agree with benchmarks/kernels/weight_shapes.py in vLLM.
- {name: Qwen2-7B, aliases: [Qwen2.5-7B], hidden: 3584, heads: 28, kv_heads: 4, head_size: 128, width: 18944}
- {name: Qwen2.5-32B, aliases: [DeepSeek-R1-Distill-Qwen-32B], hidden: 5120, heads: 40, kv_heads: 8, head_size: 128, width: 27648}
- {name: Qwen2-72B, aliases: [Qwen2.5-72B], hidden: 8192, heads: 64, kv_heads: 8, head_size: 128, width: 29568}
- name: Llama-3-8B
  aliases: [Llama-3.1-8B, Mistral-7B]
  hidden: 4096
  heads: 32
  kv_heads: 8
  head_size: 128
  width: 14336
- name: Llama-3-70B
  aliases: [Llama-3.1-70B, Llama-3.3-70B, DeepSeek-R1-Distill-Llama-70B]
  hidden: 8192
  heads: 64
  kv_heads: 8
  head_size: 128
  width: 28672
- {name: Llama-3.1-405B, hidden: 16384, heads: 128, kv_heads: 8, head_size: 128, width: 53248}
- name: Qwen3-32B
  hidden: 5120
  heads: 64
  kv_heads: 8
  head_size: 128
  width: 25600
  dtypes: [bf16, fp8-block]
  source: config of Qwen/Qwen3-32B, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: Qwen3-8B
  hidden: 4096
  heads: 32
  kv_heads: 8
  head_size: 128
  width: 12288
  dtypes: [bf16, fp8-block]
  source: config of Qwen/Qwen3-8B, as copied in ai-dynamo/aiconfigurator at 095f58a5
