# One entry a mixture-of-experts model. Where several fit a table equally well, the first is assumed.
#   later   more aliases, added after the entry was released. A job's id depends on every other field but `source`,
#           `config` and `published_in`
#   hidden  the size of an expert's input, which in a latent MoE is below the model's hidden size
#   width   an expert's intermediate size, before tensor parallelism divides it
#   gated   false where the experts have no gate projection
#   dtypes  how it is usually served, the original first; partly inferred from table names
#   published_in  the original's format, where that is none of the dtypes
#   config  for a model whose experts vLLM pads: just enough of a config.json for the commit to build them
# scripts/renew_catalogue.py adds entries from checkpoints' own configs.
- name: DeepSeek-V3
  aliases: [DeepSeek-R1, DeepSeek-V3.1, DeepSeek-V3.2]
  experts: 256
  top_k: 8
  hidden: 7168
  width: 2048
  dtypes: [fp8-block]
  source: config.json of deepseek-ai/DeepSeek-V3, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: Qwen3-235B-A22B
  aliases: [Qwen3-235B]
  later: [Qwen3-VL-235B, Qwen3-VL-235B-A22B]
  experts: 128
  top_k: 8
  hidden: 4096
  width: 1536
  dtypes: [bf16, fp8-block]
  source: config.json of Qwen/Qwen3-235B-A22B-FP8, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: Qwen3-30B-A3B
  aliases: [Qwen3-30B]
  later: [Qwen3-VL-30B, Qwen3-VL-30B-A3B, Qwen3-Coder-30B, Qwen3-Coder-30B-A3B]
  experts: 128
  top_k: 8
  hidden: 2048
  width: 768
  dtypes: [bf16, fp8-block]
  source: config.json of Qwen/Qwen3-30B-A3B-FP8, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: GLM-4.6
  aliases: [GLM-4.5]
  later: [GLM-4.7]
  experts: 160
  top_k: 8
  hidden: 5120
  width: 1536
  dtypes: [bf16, fp8]
  source: scripts/models/glm4.5-355B-A32B.sh in zyzshishui/slime; agrees with vLLM PR 30629, and with third-party notes on GLM-4.7
- name: Kimi-K2
  experts: 384
  top_k: 8
  hidden: 7168
  width: 2048
  dtypes: [fp8-block]
  source: config.json of moonshotai/Kimi-K2-Instruct, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: Mixtral-8x7B
  experts: 8
  top_k: 2
  hidden: 4096
  width: 14336
  dtypes: [bf16, fp8]
  source: config.json of mistralai/Mixtral-8x7B-v0.1, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: Mixtral-8x22B
  experts: 8
  top_k: 2
  hidden: 6144
  width: 16384
  dtypes: [bf16, fp8]
  source: config.json of mistralai/Mixtral-8x22B-v0.1, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: Qwen3-Next-80B-A3B
  aliases: [Qwen3-Next]
  later: [Qwen3-Coder-Next]
  experts: 512
  top_k: 10
  hidden: 2048
  width: 512
  dtypes: [bf16, fp8-block]
  source: defaults of Qwen3NextConfig in transformers 5.27.1
- name: Beam-1.0-501B
  experts: 256
  top_k: 8
  hidden: 5120
  width: 2560
  source: defaults of BeamConfig in transformers 5.27.1
- name: DBRX
  experts: 16
  top_k: 4
  hidden: 6144
  width: 10752
  dtypes: [bf16]
  source: third-party copies of its config.json
- name: DeepSeek-V2-Lite
  experts: 64
  top_k: 6
  hidden: 2048
  width: 1408
  dtypes: [bf16]
  source: benchmarks/kernels/benchmark_shapes.py in vLLM 0.35.0
- name: DeepSeek-V4-Flash
  published_in: FP4
  experts: 256
  top_k: 6
  hidden: 4096
  width: 2048
  dtypes: [fp8-block]
  source: config.json of deepseek-ai/DeepSeek-V4-Flash, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: DeepSeek-V4-Pro
  published_in: FP4
  experts: 384
  top_k: 6
  hidden: 7168
  width: 3072
  dtypes: [fp8-block]
  source: config.json of deepseek-ai/DeepSeek-V4-Pro, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: ERNIE-4.5-21B-A3B
  experts: 64
  top_k: 6
  hidden: 2560
  width: 1536
  dtypes: [bf16]
  source: defaults of Ernie4_5_MoeConfig in transformers 5.27.1
- name: gemma-4-26B-A4B
  aliases: [gemma-4-26B]
  experts: 128
  top_k: 8
  hidden: 2816
  width: 704
  dtypes: [bf16]
  source: config.json of google/gemma-4-26B-A4B, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: GLM-4.5-Air
  aliases: [GLM-4.5V]
  experts: 128
  top_k: 8
  hidden: 4096
  width: 1408
  dtypes: [bf16, fp8]
  source: defaults of Glm4MoeConfig in transformers 5.27.1
- name: GLM-4.7-Flash
  experts: 64
  top_k: 4
  hidden: 2048
  width: 1536
  dtypes: [bf16]
  source: defaults of Glm4MoeLiteConfig in transformers 5.27.1
- name: GLM-5
  later: [GLM-5.1, GLM-5.2]
  experts: 256
  top_k: 8
  hidden: 6144
  width: 2048
  dtypes: [fp8-block]
  source: config.json of zai-org/GLM-5-FP8, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: GLM-5.3-Flash
  experts: 288
  top_k: 8
  hidden: 4096
  width: 2048
  dtypes: [fp8-block]
  source: defaults of Glm5NextTextConfig in transformers 5.27.1
- name: gpt-oss-120b
  published_in: MXFP4
  experts: 128
  top_k: 4
  hidden: 2880
  width: 2880
  source: config.json of openai/gpt-oss-120b, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: gpt-oss-20b
  published_in: MXFP4
  experts: 32
  top_k: 4
  hidden: 2880
  width: 2880
  source: config.json of openai/gpt-oss-20b, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: Granite-4.0-H-Small
  experts: 72
  top_k: 10
  hidden: 4096
  width: 768
  dtypes: [bf16]
  source: third-party copies of its config.json
- name: Jamba-v0.1
  experts: 16
  top_k: 2
  hidden: 4096
  width: 14336
  dtypes: [bf16, int8]
  source: defaults of JambaConfig in transformers 5.27.1
- name: Kimi-K2.5
  later: [Kimi-K2-Thinking, Kimi-K2.6, Kimi-K2.7-Code]
  experts: 384
  top_k: 8
  hidden: 7168
  width: 2048
  dtypes: [int4]
  source: config.json of moonshotai/Kimi-K2.5, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: Kimi-K3
  published_in: MXFP4
  experts: 896
  top_k: 16
  hidden: 3584
  width: 3072
  config:
    <<: &kimi
      architectures: [KimiLinearForCausalLM]
      model_type: kimi_linear
      num_hidden_layers: 1
      kv_lora_rank: 512
      qk_nope_head_dim: 128
      qk_rope_head_dim: 64
      v_head_dim: 128
      mla_use_nope: true
    num_experts: 896
    num_experts_per_token: 16
    hidden_size: 3584
    moe_intermediate_size: 3072
  source: config.json of moonshotai/Kimi-K3, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: Kimi-Linear-48B
  aliases: [Kimi-Linear]
  experts: 256
  top_k: 8
  hidden: 2304
  width: 1024
  dtypes: [bf16]
  config: {<<: *kimi, num_experts: 256, num_experts_per_token: 8, hidden_size: 2304, moe_intermediate_size: 1024}
  source: defaults of KimiLinearConfig in transformers 5.27.1
- name: LFM2-8B-A1B
  experts: 32
  top_k: 4
  hidden: 2048
  width: 1792
  dtypes: [bf16]
  source: defaults of Lfm2MoeConfig in transformers 5.27.1
- name: Ling-3.0-Flash
  experts: 512
  top_k: 8
  hidden: 2560
  width: 768
  source: defaults of BailingHybridConfig in transformers 5.27.1
- name: Llama-4-Maverick-17B-128E
  aliases: [Llama-4-Maverick]
  experts: 128
  top_k: 1
  hidden: 5120
  width: 8192
  dtypes: [bf16, fp8]
  source: config.json of meta-llama/Llama-4-Maverick-17B-128E-Instruct, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: Llama-4-Scout-17B-16E
  aliases: [Llama-4-Scout]
  experts: 16
  top_k: 1
  hidden: 5120
  width: 8192
  dtypes: [bf16, fp8]
  source: config.json of meta-llama/Llama-4-Scout-17B-16E-Instruct, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: MiMo-V2-Flash
  experts: 256
  top_k: 8
  hidden: 4096
  width: 2048
  dtypes: [fp8-block]
  source: config.json of XiaomiMiMo/MiMo-V2-Flash, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: MiniMax-M2.5
  later: [MiniMax-M2, MiniMax-M2.7]
  experts: 256
  top_k: 8
  hidden: 3072
  width: 1536
  dtypes: [fp8-block]
  source: config.json of MiniMaxAI/MiniMax-M2.5, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: MiniMax-M3
  experts: 128
  top_k: 4
  hidden: 6144
  width: 3072
  dtypes: [bf16]
  source: config.json of MiniMaxAI/MiniMax-M3, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: Mistral-Large-3-675B
  aliases: [Mistral-Large-3]
  experts: 128
  top_k: 4
  hidden: 7168
  width: 4096
  dtypes: [fp8-block]
  source: tests/kernels/moe/test_flashinfer_moe_ep.py and tests/transformers_utils/test_config.py in vLLM 0.35.0
- name: Mistral-Small-4-119B
  aliases: [Mistral-Small-4]
  experts: 128
  top_k: 4
  hidden: 4096
  width: 2048
  dtypes: [fp8]
  source: defaults of Mistral4Config in transformers 5.27.1
- name: Nemotron-3-Nano-30B-A3B
  aliases: [Nemotron-3-Nano]
  experts: 128
  top_k: 6
  hidden: 2688
  width: 1856
  gated: false
  dtypes: [bf16, fp8]
  source: config.json of nvidia/NVIDIA-Nemotron-3-Nano-30B-A3B-BF16, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: Nemotron-3-Super-120B-A12B
  aliases: [Nemotron-3-Super]
  experts: 512
  top_k: 22
  hidden: 1024
  width: 2688
  gated: false
  dtypes: [bf16, fp8]
  source: config.json of nvidia/NVIDIA-Nemotron-3-Super-120B-A12B-FP8, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: Nemotron-3-Ultra-550B-A55B
  aliases: [Nemotron-3-Ultra]
  experts: 512
  top_k: 22
  hidden: 2048
  width: 5120
  gated: false
  dtypes: [bf16]
  source: config.json of nvidia/NVIDIA-Nemotron-3-Ultra-550B-A55B-BF16, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: Phi-3.5-MoE
  experts: 16
  top_k: 2
  hidden: 4096
  width: 6400
  dtypes: [bf16, fp8]
  source: defaults of PhimoeConfig in transformers 5.27.1
- name: Qwen1.5-MoE-A2.7B
  experts: 60
  top_k: 4
  hidden: 2048
  width: 1408
  dtypes: [bf16]
  source: defaults of Qwen2MoeConfig in transformers 5.27.1
- name: Qwen2-57B-A14B
  experts: 64
  top_k: 8
  hidden: 3584
  width: 2560
  dtypes: [bf16, fp8]
  source: third-party copies of its config.json
- name: Qwen3-Coder-480B-A35B
  aliases: [Qwen3-Coder-480B]
  experts: 160
  top_k: 8
  hidden: 6144
  width: 2560
  dtypes: [bf16, fp8-block]
  source: config.json of Qwen/Qwen3-Coder-480B-A35B-Instruct, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: Qwen3.5-122B-A10B
  aliases: [Qwen3.5-122B]
  experts: 256
  top_k: 8
  hidden: 3072
  width: 1024
  dtypes: [bf16, fp8-block]
  source: config.json of Qwen/Qwen3.5-122B-A10B, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: Qwen3.5-35B-A3B
  aliases: [Qwen3.5-35B]
  later: [Qwen3.6-35B, Qwen3.6-35B-A3B]
  experts: 256
  top_k: 8
  hidden: 2048
  width: 512
  dtypes: [bf16, fp8-block]
  source: config.json of Qwen/Qwen3.5-35B-A3B, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: Qwen3.5-397B-A17B
  aliases: [Qwen3.5-397B]
  experts: 512
  top_k: 10
  hidden: 4096
  width: 1024
  dtypes: [bf16, fp8-block]
  source: config.json of Qwen/Qwen3.5-397B-A17B, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: Step-3.7-Flash
  experts: 288
  top_k: 8
  hidden: 4096
  width: 1280
  dtypes: [fp8-block]
  source: config.json of stepfun-ai/Step-3.7-Flash-FP8, as copied in ai-dynamo/aiconfigurator at 095f58a5
- name: Unlimited-OCR
  experts: 64
  top_k: 6
  hidden: 1280
  width: 896
  dtypes: [bf16]
  source: defaults of UnlimitedOcrTextConfig in transformers 5.27.1
