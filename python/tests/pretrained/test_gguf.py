"""Files that the gguf package writes, against the same values in transformers' own models."""

import itertools
import re

import pytest

pytest.importorskip("transformers")
pytest.importorskip("gguf")

import gguf
import torch
from gguf import GGMLQuantizationType as Type
from listed import load, shapes
from safetensors.torch import load_file, save_file
from small_models import ARCHITECTURES, assert_logits_agree, small
from transformers import AutoModelForCausalLM

import tuna_torch as tuna

pytestmark = pytest.mark.filterwarnings("ignore::tuna_torch.SixteenBitWarning")

NAMES = {"llama": "llama", "mixtral": "llama", "qwen2": "qwen2", "qwen3": "qwen3", "qwen3_moe": "qwen3moe", "gpt_oss": "gpt-oss"}
LLAMA_3 = {"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
LLAMA_3["original_max_position_embeddings"] = 32
LONG = torch.randint(256, (1, 64), generator=torch.Generator().manual_seed(0))


def write(folder, model_type, type_of, extra=lambda writer, model: None, shard_tensors=0, **settings):
    """Converts as llama.cpp does, and returns the file and a model with its values. `type_of` takes a matrix's name."""
    model = small(model_type, **{**ARCHITECTURES.get(model_type, {}), **settings})
    model.save_pretrained(folder)
    config = model.config
    writer = gguf.GGUFWriter(folder / "model.gguf", NAMES[model_type], split_max_tensors=shard_tensors)
    _describe(writer, config)
    extra(writer, model)
    architecture = next(key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == NAMES[model_type])
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    values = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    if model_type == "gpt_oss":
        values = _with_experts_apart(values)
    stacks = {}
    for name in sorted(values, key=lambda name: (len(name), name)):
        stacks.setdefault(re.sub(r"experts\.\d+\.", "experts.", name), []).append(name)
    for stack, parts in stacks.items():
        name = names.get_name(stack, (".weight", ".bias"))
        kind = type_of(name) if values[parts[0]].dim() == 2 and "gate_inp" not in name else Type.F32
        stored = [gguf.quantize(values[part].float().numpy(), kind) for part in parts]
        values |= {part: torch.tensor(gguf.dequantize(data, kind)).half() for part, data in zip(parts, stored, strict=True)}
        data = torch.stack(list(map(torch.tensor, stored))) if "experts" in stack else torch.tensor(stored[0])
        if NAMES[model_type] == "llama" and re.search(r"attn_[qk]\.", name):
            data = data.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
        writer.add_tensor(name, data.numpy(), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    save_file(_with_experts_stacked(values) if model_type == "gpt_oss" else values, folder / "model.safetensors")
    return min(folder.glob("*.gguf")), AutoModelForCausalLM.from_pretrained(folder)


def _with_experts_apart(values):
    """Gives gpt-oss's tensors the names and the shapes that llama.cpp converts."""
    apart = {name + ".weight" * name.endswith("sinks"): t for name, t in values.items() if ".experts." not in name}
    for name, stack in values.items():
        if match := re.fullmatch(r"(.*\.experts)\.(\w+)_proj(_bias)?", name):
            parts = match[2].split("_")
            for (expert, matrix), (turn, part) in itertools.product(enumerate(stack), enumerate(parts)):
                rows = (matrix if match[3] else matrix.T)[turn :: len(parts)]
                apart[f"{match[1]}.{expert}.{part}_proj.{'bias' if match[3] else 'weight'}"] = rows.contiguous()
    return apart


def _with_experts_stacked(apart):
    values = {name.replace("sinks.weight", "sinks"): t for name, t in apart.items() if ".experts." not in name}
    for block, product, kind in itertools.product((0, 1), ("gate_up", "down"), ("weight", "bias")):
        prefix = f"model.layers.{block}.mlp.experts"
        experts = [[apart[f"{prefix}.{expert}.{part}_proj.{kind}"] for part in product.split("_")] for expert in range(4)]
        stack = torch.stack([torch.stack(parts, 1).flatten(0, 1) for parts in experts])
        values[f"{prefix}.{product}_proj" + "_bias" * (kind == "bias")] = (stack if kind == "bias" else stack.mT).contiguous()
    return values


def _describe(writer, config):
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(config.head_dim)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    if config.model_type == "gpt_oss":
        writer.add_sliding_window(config.sliding_window)
        writer.add_expert_feed_forward_length(config.intermediate_size)
        writer.add_rope_scaling_type(gguf.RopeScalingType.YARN)
        writer.add_rope_scaling_factor(config.rope_parameters["factor"])
        writer.add_rope_scaling_orig_ctx_len(config.rope_parameters["original_max_position_embeddings"])
    if config.model_type in ("qwen3_moe", "mixtral", "gpt_oss"):
        writer.add_expert_count(config.num_experts)
        writer.add_expert_used_count(config.num_experts_per_tok)
    if "moe" in config.model_type:
        writer.add_expert_feed_forward_length(config.moe_intermediate_size)


def assert_same(model, reference):
    with torch.no_grad():
        assert_logits_agree(model(LONG).logits, reference(LONG).logits, 1e-2)


def formats(model):
    return {module.problem["format"] for module in model.modules() if isinstance(module, tuna.Weight)}


@pytest.mark.parametrize(
    ("model_type", "kind"),
    [("llama", Type.Q4_0), ("qwen2", Type.Q8_0), ("qwen3", Type.Q4_0), ("qwen3_moe", Type.MXFP4), ("mixtral", Type.Q4_0)],
)
def test_blocks_keep_their_values(model_type, kind, tmp_path, caplog) -> None:
    settings = {"norm_topk_prob": True} if model_type == "qwen3_moe" else {}
    path, reference = write(tmp_path, model_type, lambda name: kind, **settings)
    model = load(path, dtype="float16")
    assert_same(model, reference)
    assert formats(model) == {kind.name.lower()}


@pytest.mark.parametrize(
    ("of_experts", "of_the_rest", "kept"),
    [(Type.MXFP4, Type.Q8_0, {"mxfp4", "q8_0"}), (Type.Q4_0, Type.F16, {"q4_0"}), (Type.Q5_1, Type.Q8_0, {"q8_0"})],
)
def test_gpt_oss(of_experts, of_the_rest, kept, tmp_path) -> None:
    settings = {"sliding_window": 16, "initializer_range": 0.08}
    path, reference = write(tmp_path, "gpt_oss", lambda name: of_experts if "_exps" in name else of_the_rest, **settings)
    model = load(path, dtype="float16")
    assert_same(model, reference)
    assert formats(model) == kept


def test_transformers_reads_the_test_files_alike(tmp_path) -> None:
    path, reference = write(tmp_path, "llama", lambda name: Type.Q8_0, lambda writer, model: writer.add_vocab_size(256))
    assert_same(AutoModelForCausalLM.from_pretrained(tmp_path, gguf_file=path.name, dtype=torch.float16), reference)
    assert_same(tuna.from_pretrained(tmp_path, gguf_file=path.name, dtype="float16", device="cpu"), reference)


def test_other_types_run_in_16_bits_and_their_share_is_said(tmp_path, caplog) -> None:
    def type_of(name):
        return Type.Q5_1 if re.search(r"attn_v|0\.ffn_down_exps|^output", name) else Type.Q4_0

    path, reference = write(tmp_path, "mixtral", type_of, shard_tensors=9)
    model = load(path, dtype="float16")
    assert_same(model, reference)
    assert [type(block.mlp.experts).__name__ for block in model.model.layers] == ["MixtralExperts", "_BuiltExperts"]
    assert re.search(r"model-00001-of-00003.gguf: 47% of its weights run in 16 bits, having the types .*Q5_1", caplog.text)


def test_a_file_with_no_type_that_has_a_kernel(tmp_path, caplog) -> None:
    path, reference = write(tmp_path, "llama", lambda name: Type.Q4_1)
    assert tuna.problems(path) == []
    assert_same(tuna.from_pretrained(path, dtype="float16", device="cpu"), reference)
    assert "100% of its weights" in caplog.text


def test_a_16_bit_file_is_rounded_like_any_other(tmp_path) -> None:
    path, _ = write(tmp_path, "llama", lambda name: Type.F16)
    assert formats(load(path)) == {"int8"}


def test_llama_3s_and_yarns_scaling_of_positions(tmp_path) -> None:
    def add_divisors(writer, model):
        unscaled = LLAMA_3["rope_theta"] ** -(torch.arange(0, 32, 2) / 32)
        writer.add_tensor("rope_freqs.weight", (unscaled / model.model.rotary_emb.inv_freq).float().numpy())

    def add_yarn(writer, model):
        writer.add_rope_scaling_type(gguf.RopeScalingType.YARN)
        writer.add_rope_scaling_factor(4.0)
        writer.add_rope_scaling_orig_ctx_len(512)

    yarn = {"rope_type": "yarn", "rope_theta": 500.0, "factor": 4.0, "original_max_position_embeddings": 512}
    for extra, rope in (add_divisors, LLAMA_3), (add_yarn, yarn):
        path, reference = write(tmp_path / rope["rope_type"], "llama", lambda name: Type.Q8_0, extra, rope_parameters=dict(rope))
        assert_same(load(path, dtype="float16"), reference)


def test_the_command_lists_the_same(tmp_path, monkeypatch) -> None:
    path, _ = write(tmp_path, "llama", lambda name: Type.Q4_0)
    assert shapes(path, "--for", "transformers") == tuna.problems(path)
    assert {row["problem"]["m"] for row in shapes(path)} == {1, 16}


def test_what_cannot_be_read(tmp_path) -> None:
    path, _ = write(
        tmp_path, "llama", lambda name: Type.Q4_0, lambda w, _: w.add_tensor("blk.0.novel.weight", torch.ones(4).numpy())
    )
    with pytest.raises(ValueError, match=r"has blk\.0\.novel\.weight, which tuna does not know"):
        tuna.problems(path)
    whole = path.read_bytes()
    for data, cause in (
        (whole[:-100], "cut short"),
        (b"", "cut short"),
        (whole.replace(b"llama", b"bloom"), "this one is of bloom"),
    ):
        path.write_bytes(data)
        with pytest.raises(ValueError, match=cause):
            tuna.problems(path)
