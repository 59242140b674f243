"""Small models with random weights, and how a loaded one is compared with another."""

import json
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

WORDS = 256
SIZES = {"hidden_size": 128, "intermediate_size": 256, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 32}
TOKENS = torch.randint(WORDS, (16, 3), generator=torch.Generator().manual_seed(0))

INT4: dict[str, Any] = {"format": "int4", "group": 32}
TWO_OF_FOUR = {"num_experts_per_tok": 2, "num_local_experts": 4}
LATENT = {"q_lora_rank": 64, "kv_lora_rank": 32, "qk_rope_head_dim": 32, "qk_nope_head_dim": 32, "v_head_dim": 32}
ARCHITECTURES: dict[str, dict[str, Any]] = {
    "llama": {"tie_word_embeddings": True},
    "qwen2": {},  # has biases
    "gpt2": {},  # stores its matrices transposed
    "gemma3_text": {},
    "mixtral": TWO_OF_FOUR,
    "gpt_oss": TWO_OF_FOUR,
    "llama4_text": {**TWO_OF_FOUR, "intermediate_size_mlp": 192},  # scales what goes into an expert
    "qwen3_moe": {"num_experts_per_tok": 2, "num_experts": 12, "moe_intermediate_size": 64},
    "deepseek_v3": {
        **LATENT,
        **{"n_routed_experts": 4, "num_experts_per_tok": 2, "n_group": 1, "topk_group": 1, "moe_intermediate_size": 64},
        **{"first_k_dense_replace": 1, "num_key_value_heads": 4, "topk_method": "noaux_tc", "scoring_func": "sigmoid"},
    },
}
MAMBA = {"mamba_n_heads": 8, "mamba_d_head": 32, "mamba_n_groups": 1, "mamba_d_state": 16, "mamba_chunk_size": 16}
HYBRIDS = {
    "granitemoehybrid": {**MAMBA, "layer_types": ["mamba", "attention"], "num_local_experts": 0, "shared_intermediate_size": 256},
    "falcon_h1": {**MAMBA, "mamba_d_ssm": 256},
}


def small(model_type: str, dtype: Any = torch.float16, **settings: Any) -> Any:
    torch.manual_seed(0)
    whole = {**SIZES, "num_hidden_layers": 2, "vocab_size": WORDS, "initializer_range": 0.08, **settings}
    tokens = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **whole, **tokens), dtype=dtype).eval()
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):  # which start as zeros, and so would go unnoticed if they were lost
            torch.nn.init.normal_(parameter, std=0.1)
        if model_type == "gpt_oss" and name.endswith("gate_up_proj"):
            # Enough to reach its clamps. Weights as large in attention would magnify every rounding error.
            torch.nn.init.normal_(parameter, std=0.2)
    return model


def tokenizer(*special: str) -> Any:
    """Any special tokens take the last places."""
    vocabulary = [*(f"w{i}" for i in range(WORDS - len(special))), *reversed(special)]
    words = Tokenizer(models.WordLevel({word: i for i, word in enumerate(vocabulary)}, unk_token="w3"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.add_special_tokens(list(special))
    return PreTrainedTokenizerFast(tokenizer_object=words, pad_token="w0", bos_token="w1", eos_token="w2")


def set_quantization(folder: Path, **settings: Any) -> None:
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({**config, "quantization_config": settings}))


def assert_same_logits(model: Any, reference: Any, tolerance: float = 5e-3) -> None:
    with torch.no_grad():
        assert_logits_agree(model(TOKENS).logits, reference(TOKENS).logits, tolerance)


def assert_logits_agree(got: torch.Tensor, want: torch.Tensor, tolerance: float) -> None:
    errors = (got.float() - want.float()).norm(dim=-1) / want.float().norm(dim=-1)
    # Where two experts all but tie, rounding may send a token to the other one.
    assert errors.quantile(0.9) < tolerance, f"by token: {errors}"
