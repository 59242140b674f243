"""What the plugin says as a server starts, and what it refuses."""

import shutil
from pathlib import Path
from typing import Any

import pytest

pytest.importorskip("vllm")

from kinds import written
from listed import bundle_of, shapes
from on_rank import Request
from ranks import listed, serve
from safetensors.torch import load_file, save_file
from support import HERE

from tuna_autotuner.worker.faults import Fault
from tuna_bundle import GPU, BundleError, NotInBundleError
from tuna_torch import from_gptq
from tuna_torch.weights.slicing import take_columns

A6000 = GPU("NVIDIA RTX A6000", 86, 84)
INT4_FOR_THE_A6000 = {"TUNA_BUNDLE": str(HERE / "version1.bundle")}


def with_commands(fault: str) -> str:
    return f"(?s){fault}.*tuna shapes .* --for vllm --tp .*tuna tune --shapes .*tuna export .*--format bundle"


def test_it_counts_the_layers() -> None:
    (served,) = serve(Request(written("compressed int4")))
    assert served.log == [
        "tuna's layers: 7 tuned for this card, 0 near (with a config of another shape or card), "
        "1 left to vLLM: model.layers.*.mlp.down_proj (1)"
    ]


def test_the_checkpoints_copy_is_freed() -> None:
    (served,) = serve(Request(written("awq")))
    assert {name.rpartition(".")[2] for name in served.parameters if "_proj" in name} == {"bias"}


def test_nothing_changes_without_the_flag() -> None:
    (served,) = serve(Request(written("dense"), {"quantization": None}))
    assert (served.packed, served.log) == ([], [])


def test_a_missing_bundle() -> None:
    with pytest.raises(BundleError, match=with_commands("cannot be read.*absent.bundle")):
        serve(Request(written("awq"), environment={"TUNA_BUNDLE": "absent.bundle"}, card=A6000))


def test_a_bundle_for_another_card() -> None:
    card = GPU("NVIDIA A100", 80, 108)
    with pytest.raises(NotInBundleError, match=with_commands("no code for this card, NVIDIA A100")):
        serve(Request(written("awq"), environment=INT4_FOR_THE_A6000, card=card))


def test_the_commands_keep_the_bundles_format_and_group() -> None:
    with pytest.raises(NotInBundleError, match="--format int4 --group 128 >"):
        serve(Request(written("dense"), environment=INT4_FOR_THE_A6000, card=GPU("NVIDIA A100", 80, 108)))


def test_an_adapter_is_refused(tmp_path: Path) -> None:
    shutil.copytree(written("awq"), tmp_path, dirs_exist_ok=True)
    (tmp_path / "adapter_config.json").write_text("{}")
    with pytest.raises(ValueError, match="holds an adapter"):
        serve(Request(tmp_path))


def test_blocks_that_the_config_leaves_out_are_refused(tmp_path: Path) -> None:
    shutil.copytree(written("awq"), tmp_path, dirs_exist_ok=True)
    with pytest.raises((ValueError, KeyError), match=r"layers\.1"):
        serve(Request(tmp_path, {"hf_overrides": {"num_hidden_layers": 1}}))


def test_the_command_leads_to_a_bundle_for_its_split_and_no_other(tmp_path: Path) -> None:
    rows = shapes(written("awq"), "--for", "vllm", "--tp", "2", "--batch", "1,256", "--act-quant", "fp8")
    assert {row["name"] for row in rows} == {"qkv", "attn_out", "mlp_in", "mlp_out"}
    environment = {"TUNA_BUNDLE": bundle_of(rows, tmp_path).path, "TUNA_ACT_QUANT": "fp8"}
    for served in serve(Request(written("awq"), environment=environment), 2):
        assert [problem["act_quant"] for problem in served.packed] == ["fp8"] * 8
    with pytest.raises(NotInBundleError, match=with_commands("another --tp: it lacks the shapes of 4 of the 8")):
        serve(Request(written("awq"), environment=environment))


def test_a_bundle_for_another_format() -> None:
    environment = {**INT4_FOR_THE_A6000, "TUNA_FORMAT": "nf4"}
    with pytest.raises(NotInBundleError, match=with_commands("TUNA_FORMAT and TUNA_GROUP must pick one .*format=int4 group=128")):
        serve(Request(written("dense"), environment=environment, card=A6000))


@pytest.mark.parametrize(
    ("options", "feature"),
    [({"load_format": "pt"}, "--load-format pt: leave"), ({"cpu_offload_gb": 1}, "offloading.*: leave")],
)
def test_unsupported_options(options: dict[str, Any], feature: str) -> None:
    with pytest.raises(ValueError, match=f"--quantization tuna does not support {feature}"):
        serve(Request(written("awq"), options=options))


@pytest.mark.parametrize(
    "options",
    [{"load_format": "fastsafetensors"}, {"load_format": "runai_streamer", "model_loader_extra_config": {"concurrency": 4}}],
)
def test_streaming_formats_are_mapped(options: dict[str, Any]) -> None:
    (served,) = serve(Request(written("awq"), options))
    assert served.logits.equal(serve(Request(written("awq")))[0].logits)
    assert served.log[0].endswith(f"in place of --load-format {options['load_format']}")


def test_batch_invariance_is_refused() -> None:
    with pytest.raises(ValueError, match="does not support VLLM_BATCH_INVARIANT"):
        serve(Request(written("awq"), environment={"VLLM_BATCH_INVARIANT": "1"}))


def test_8_bit_activations_are_only_for_a_bundle_that_has_them() -> None:
    environment = {**INT4_FOR_THE_A6000, "TUNA_ACT_QUANT": "fp8"}
    with pytest.raises(NotInBundleError, match=with_commands("nothing for fp8 activations")):
        serve(Request(written("awq"), environment=environment))


def test_a_format_with_no_kernel() -> None:
    with pytest.raises(ValueError, match=r"_proj: tuna has no kernel for its .*float8.*set TUNA_FORMAT"):
        serve(Request(written("compressed fp8 by small block")))


def test_act_order_cannot_be_split_along_k() -> None:
    stored = load_file(written("gptq act-order zeros") / "model.safetensors")
    weight = from_gptq(*(stored[f"model.layers.0.mlp.down_proj.{name}"] for name in ("qweight", "qzeros", "scales", "g_idx")))
    with pytest.raises(ValueError, match="act-order weights cannot be split along k"):
        take_columns(weight, 0, weight.k // 2)


def test_a_checkpoint_that_lacks_part_of_a_fused_layer(tmp_path: Path) -> None:
    shutil.copy(written("compressed int4") / "config.json", tmp_path)
    tensors = load_file(written("compressed int4") / "model.safetensors")
    save_file({name: t for name, t in tensors.items() if "0.mlp.up_proj" not in name}, tmp_path / "model.safetensors")
    with pytest.raises(ValueError, match="gate_up_proj: the checkpoint gives 256 of its 512 rows"):
        serve(Request(tmp_path))
    with pytest.raises(Fault, match="gate_up_proj: the checkpoint gives 256 of its 512 rows"):
        listed(Request(tmp_path), 1)
