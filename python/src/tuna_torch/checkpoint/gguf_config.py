"""Words a GGUF file's metadata as the config.json of the same model."""

from collections.abc import Mapping
from typing import Any

_MODEL_TYPES = {"llama": "llama", "qwen2": "qwen2", "qwen3": "qwen3", "qwen3moe": "qwen3_moe", "gpt-oss": "gpt_oss"}
_SETTINGS = {
    "block_count": "num_hidden_layers",
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "feed_forward_length": "intermediate_size",
    "attention.head_count": "num_attention_heads",
    "attention.head_count_kv": "num_key_value_heads",
    "attention.key_length": "head_dim",
    "attention.layer_norm_rms_epsilon": "rms_norm_eps",
    "expert_feed_forward_length": "moe_intermediate_size",
    "expert_used_count": "num_experts_per_tok",
}
_NEEDED = ("block_count", "context_length", "embedding_length", "attention.head_count")
_SCALINGS = {"factor": "factor", "original_context_length": "original_max_position_embeddings"}
_SCALINGS |= {"yarn_beta_fast": "beta_fast", "yarn_beta_slow": "beta_slow"}


def config_of(fields: Mapping[str, Any], tensors: Mapping[str, Any]) -> dict[str, Any]:
    """Takes the fields and the tensors of a GGUFReader, by name."""
    architecture = fields["general.architecture"].contents()
    if architecture not in _MODEL_TYPES:
        raise ValueError(
            f"tuna reads GGUF files of {', '.join(_MODEL_TYPES)}, and this one is of {architecture}: "
            "load it in transformers with gguf_file=, and save that to a folder"
        )
    prefix = f"{architecture}."
    own = {name.removeprefix(prefix): field.contents() for name, field in fields.items() if name.startswith(prefix)}
    if lacking := [prefix + name for name in _NEEDED if name not in own]:
        raise ValueError(f"its metadata lacks {lacking[0]}")
    config = {name: own[key] for key, name in _SETTINGS.items() if key in own}
    config.setdefault("num_key_value_heads", config["num_attention_heads"])
    config.setdefault("head_dim", config["hidden_size"] // config["num_attention_heads"])
    config |= {
        "model_type": _MODEL_TYPES[architecture],
        "vocab_size": len(tensors["token_embd.weight"].data),
        "tie_word_embeddings": "output.weight" not in tensors,
        "attention_bias": "blk.0.attn_output.bias" in tensors,
        "rope_parameters": _rope(own, tensors, config),
    }
    for name in "bos_token_id", "eos_token_id":
        config[name] = fields[f"tokenizer.ggml.{name}"].contents() if f"tokenizer.ggml.{name}" in fields else None
    if architecture == "gpt-oss":
        config |= {"num_local_experts": own["expert_count"], "sliding_window": own["attention.sliding_window"]}
        config["intermediate_size"] = config.pop("moe_intermediate_size")
        config["rope_parameters"]["truncate"] = False  # as it was trained, which the file does not record
    elif experts := own.get("expert_count"):
        is_mixtral = architecture == "llama"
        config |= {"model_type": "mixtral", "num_local_experts": experts} if is_mixtral else {"num_experts": experts}
        config["norm_topk_prob"] = True  # as llama.cpp always has it for these
    return config


def _rope(own: Mapping[str, Any], tensors: Mapping[str, Any], config: Mapping[str, Any]) -> dict[str, Any]:
    if own.get("rope.dimension_count", config["head_dim"]) != config["head_dim"]:
        raise ValueError("it rotates only a part of each head, which this architecture does not do in transformers")
    rope = {"rope_type": "default", "rope_theta": own.get("rope.freq_base", 10000.0)}
    scaling = {name.removeprefix("rope.scaling."): value for name, value in own.items() if name.startswith("rope.scaling.")}
    kind = scaling.pop("type", "linear" if "factor" in scaling else "none")
    scaling.pop("finetuned", None)
    if kind != "none":
        if kind not in ("linear", "yarn") or scaling.keys() - _SCALINGS.keys() or "rope_freqs.weight" in tensors:
            raise ValueError(f"tuna cannot apply its scaling of positions: {kind}, with {', '.join(scaling)}")
        return {**rope, "rope_type": kind, **{_SCALINGS[name]: value for name, value in scaling.items()}}
    if "rope_freqs.weight" not in tensors:
        return rope
    # Llama 3's scaling is stored as a divisor for each frequency. transformers takes such a list under this name.
    divisors = tensors["rope_freqs.weight"].data.tolist()
    longrope = {
        "rope_type": "longrope",
        "short_factor": divisors,
        "long_factor": divisors,
        "factor": 1.0,
        "attention_factor": 1.0,
    }
    return {**rope, **longrope, "original_max_position_embeddings": config["max_position_embeddings"]}
