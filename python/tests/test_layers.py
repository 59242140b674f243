"""The PyTorch side on tensors in host memory, with a fake driver that only lists launches."""

import copy
import warnings
from collections.abc import Callable
from pathlib import Path

import pytest

pytest.importorskip("torch")

import torch
from torch import Tensor, nn

import tuna_torch as tuna


@pytest.fixture
def weight(bundle: tuna.Bundle, launch_log: Path, host_tensors: None) -> tuna.Weight:
    packed = tuna.pack(bundle, tuna.quantize(torch.randn(256, 2048), "int4", group=128))
    launch_log.write_text("")
    return packed


def half(*shape: int) -> Tensor:
    return torch.zeros(shape, dtype=torch.float16)


def address(tensor: Tensor) -> str:
    return tensor.data_ptr().to_bytes(8, "little").hex()


def test_a_call_is_one_launch_on_the_current_stream(weight: tuna.Weight, launch_log: Path) -> None:
    x = half(2, 8, 2048)
    y = tuna.matmul(x, weight)
    assert (y.shape, y.dtype, weight.choose(m=16).match) == ((2, 8, 256), x.dtype, "exact")
    assert tuna.matmul(half(0, 2048), weight).shape == (0, 256)
    [line] = launch_log.read_text().splitlines()
    assert " stream 7 " in line and all(address(t) in line for t in (x, y, *weight.packed()))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: half(4, 2048).float(), "x is torch.float32, and gemm .* takes torch.float16"),
        (lambda: half(4, 2048).to("meta"), "x is on meta"),
        (lambda: half(4, 1024), "must be the weight's k, 2048"),
        (lambda: half(4, 4096)[:, :2048], "must be contiguous"),
        (lambda: half(2049)[1:], "multiple of 16 bytes"),
    ],
)
def test_wrong_x(weight: tuna.Weight, launch_log: Path, make: Callable[[], Tensor], message: str) -> None:
    with pytest.raises((TypeError, ValueError), match=message):
        tuna.matmul(make(), weight)
    assert not launch_log.read_text()


def test_no_gpu(bundle: tuna.Bundle) -> None:
    with pytest.raises(ValueError, match="not on cpu"):
        tuna.Kernel(bundle, "saxpy", "cpu")


def test_compile_traces_one_graph(weight: tuna.Weight, launch_log: Path) -> None:
    layer = torch.compile(tuna.Linear(weight, half(256)), fullgraph=True, dynamic=True, backend="aot_eager")
    assert [layer(half(m, 2048)).shape for m in (3, 16, 100)] == [(3, 256), (16, 256), (100, 256)]
    assert len(launch_log.read_text().splitlines()) == 3


def test_backward_is_refused(weight: tuna.Weight) -> None:
    with pytest.raises(RuntimeError, match="autograd"):
        tuna.matmul(half(1, 2048).requires_grad_(), weight).sum().backward()


def test_weights_survive_casts_and_copies(weight: tuna.Weight) -> None:
    layer = copy.deepcopy(tuna.Linear(weight, half(256))).bfloat16().half()
    layer.load_state_dict(tuna.Linear(weight, half(256)).state_dict())
    assert layer(half(2048, 2).T).shape == (2, 256)


def test_swap_warns_once_or_changes_nothing(bundle: tuna.Bundle, weight: tuna.Weight) -> None:
    model = nn.ModuleDict({name: nn.Linear(2048, n) for name, n in {"a": 256, "b": 64, "c": 64, "lm_head": 8}.items()})
    with pytest.raises(TypeError, match="cast the model"):
        tuna.swap_linears(model, bundle, "int4", group=128)
    with pytest.raises(tuna.NotInBundleError, match=r"not tuned .* n=64 k=2048"):
        tuna.swap_linears(model.half(), bundle, "int4", group=128, strict=True)
    assert type(model["a"]) is nn.Linear
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert tuna.swap_linears(model, bundle, "int4", group=128) == ["a", "b", "c"]
    assert [w.category for w in caught] == [tuna.UntunedWarning]
    assert [type(layer) for layer in model.values()] == [tuna.Linear] * 3 + [nn.Linear]


def test_swap_says_that_it_leaves_experts(bundle: tuna.Bundle, weight: tuna.Weight) -> None:
    model = nn.ModuleDict({"a": nn.Linear(2048, 256), "experts": nn.ParameterDict({"down_proj": torch.zeros(4, 32, 64)})})
    with pytest.warns(tuna.SixteenBitWarning, match="8,192 weights, such as experts.down_proj"):
        tuna.swap_linears(model.half(), bundle, "int4", group=128)


def test_a_weight_describes_itself_as_a_tensor_does(weight: tuna.Weight) -> None:
    assert (weight.shape, weight.dtype, weight.device) == ((256, 2048), torch.float16, torch.device("cpu"))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast_gives_the_type_that_nn_linear_does(weight: tuna.Weight, launch_log: Path, dtype: torch.dtype) -> None:
    x = torch.zeros(3, 2048)
    with torch.autocast("cpu", dtype):
        assert tuna.Linear(weight, torch.zeros(256))(x).dtype == nn.Linear(2048, 256)(x).dtype
    assert len(launch_log.read_text().splitlines()) == 1


def test_a_users_kernel(bundle: tuna.Bundle, weight: tuna.Weight, launch_log: Path) -> None:
    saxpy, x, y = tuna.Kernel(bundle, "saxpy"), torch.zeros(1000), torch.zeros(1000)
    assert saxpy({"x": x, "y": y}, n=1000)["y"] is y
    assert f"{address(x)} {address(y)} e803000000000000" in launch_log.read_text()
    with pytest.raises(ValueError, match="needs y"):
        saxpy({"x": x}, n=1000)
    with pytest.raises(TypeError, match="no m"):
        saxpy({"x": x, "y": y}, m=1000)
