import json
import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

pytest.importorskip("torch")

import torch
from samples import error
from support import CUDA_INCLUDE, ROOT
from torch import Tensor
from tuning import Tuner, documented, shell

import tuna_torch as tuna
from tuna_torch.runtime import kernel, packings

N, K = 256, 4096


@dataclass
class Layer:
    bundle: tuna.Bundle
    quantized: tuna.Quantized
    weight: tuna.Weight

    def check(self, x: Tensor, y: Tensor) -> None:
        assert error(y, x.float() @ self.quantized.dequantize().T) < 1e-3


@pytest.fixture
def layer(tuner: Tuner) -> Layer:
    """Its winners split k between blocks, and so need counters."""
    bundle = tuner.bundle({"m": [1, 16], "n": N, "k": K, "format": "fp4"}, options="--set split=2 --set schedule=grid")
    quantized = tuna.quantize(torch.randn(N, K, device="cuda"), "fp4")
    return Layer(bundle, quantized, tuna.pack(bundle, quantized))


def tokens(m: int) -> Tensor:
    return torch.randn(m, K, device="cuda").half()


@pytest.mark.parametrize("n", [N, 1001])
def test_any_batch_and_shape(layer: Layer, n: int) -> None:
    quantized = tuna.quantize(torch.randn(n, K, device="cuda"), "fp4")
    other = Layer(layer.bundle, quantized, tuna.pack(layer.bundle, quantized))
    for x in map(tokens, [1, 3, 16, 24, 33, 100, 700, 2049]):
        other.check(x, tuna.matmul(x, other.weight))
    assert tuna.matmul(tokens(0), other.weight).shape == (0, n)


@pytest.mark.parametrize("m", [5, 300])
def test_capture_without_warm_up(layer: Layer, m: int) -> None:
    packings._kernel.cache_clear()
    packings.multiply_for.cache_clear()
    kernel._open_device(0)._modules.clear()
    x, graph = tokens(m), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = tuna.matmul(x, layer.weight)
    for _ in range(2):
        x.normal_()
        graph.replay()
        layer.check(x, y)


def test_graphs_and_streams_run_at_once(layer: Layer) -> None:
    assert "counters" in [buffer.role for buffer in layer.weight.choose(m=13).plan.buffers]
    xs, graphs, ys = [tokens(13) for _ in range(3)], [torch.cuda.CUDAGraph() for _ in range(2)], []
    for x, graph in zip(xs, graphs, strict=False):
        tuna.matmul(x, layer.weight)
        with torch.cuda.graph(graph):
            ys += [[tuna.matmul(x, layer.weight) for _ in range(20)]]
    for x in xs:
        x.normal_()
    torch.cuda.synchronize()
    streams, eager = [torch.cuda.Stream() for _ in range(3)], []
    for _ in range(50):
        for stream, graph in zip(streams, graphs, strict=False):
            with torch.cuda.stream(stream):
                graph.replay()
        with torch.cuda.stream(streams[2]):
            eager.append(tuna.matmul(xs[2], layer.weight))
    torch.cuda.synchronize()
    for x, results in zip(xs, [*ys, eager], strict=True):
        want = tuna.matmul(x, layer.weight)
        layer.check(x, want)
        assert all(torch.equal(y, want) for y in results)


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_compile(layer: Layer, mode: str) -> None:
    linear = tuna.Linear(layer.weight, torch.randn(N).half())
    compiled = torch.compile(linear, fullgraph=True, dynamic=True, mode=mode)
    with torch.no_grad():
        for x in map(tokens, [16, 16, 16, 24, 24, 24]):
            assert error(compiled(x), linear(x)) < 1e-3


def test_a_new_process_runs_the_tuned_config(layer: Layer, tmp_path: Path) -> None:
    shutil.copytree(ROOT / "python/src", tmp_path / "site")
    x = tokens(16)
    torch.save([x, dict(layer.quantized.tensors)], tmp_path / "inputs.pt")
    (tmp_path / "serve.py").write_text(
        "import json, sys, torch, tuna_torch as tuna\n"
        "x, tensors = torch.load('inputs.pt')\n"
        f"weight = tuna.pack(tuna.Bundle(sys.argv[1]), tuna.Quantized({N}, {K}, dict(format='fp4'), tensors))\n"
        "torch.save(tuna.matmul(x, weight), 'y.pt')\n"
        "print(json.dumps([tuna.__file__, weight.choose(m=16).config]))\n"
    )
    package, config = json.loads(shell(f"PYTHONPATH=site {sys.executable} serve.py {layer.bundle.path}", tmp_path))
    stored = json.loads(shell("tuna status --json", Path(layer.bundle.path).parent))["results"]
    assert "site/tuna_torch" in package
    assert [config] == [row["config"] for row in stored if row["problem"]["m"] == 16]
    assert torch.equal(torch.load(tmp_path / "y.pt"), tuna.matmul(x, layer.weight))


def test_cpp_example(layer: Layer, tmp_path: Path) -> None:
    probe = subprocess.run(["g++", "-E", "-include", "nlohmann/json_fwd.hpp", "-xc++", os.devnull], capture_output=True)
    if probe.returncode or CUDA_INCLUDE is None:
        pytest.skip("the example needs cuda.h and nlohmann/json.hpp: set CUDA_HOME and CPATH")
    libcuda = next(word for word in Path("/proc/self/maps").read_text().split() if "/libcuda.so" in word)
    shell(f"g++ -std=c++17 -I{CUDA_INCLUDE} {ROOT}/examples/cpp/run_bundle.cpp -o run_bundle {libcuda}", tmp_path)
    zipfile.ZipFile(layer.bundle.path).extractall(tmp_path)
    for n, m in (N, 16), (N - 1, 100):
        x, quantized = tokens(m), tuna.quantize(torch.randn(n, K), "fp4")
        for name, tensor in {"x": x, **quantized.tensors}.items():
            (tmp_path / f"{name}.bin").write_bytes(tensor.cpu().numpy().tobytes())
        shell(f"./run_bundle . . gemm m={m} n={n} k={K} format=fp4", tmp_path)
        want = tuna.matmul(x, tuna.pack(layer.bundle, quantized))
        assert (tmp_path / "y.bin").read_bytes() == want.cpu().numpy().tobytes()


def test_a_users_kernel_as_documented(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    shell(f"tuna tune --shapes {ROOT}/kernels/starter/kernel.yaml\ntuna export --format bundle -o saxpy.bundle", tmp_path)
    monkeypatch.chdir(tmp_path)
    x, y = torch.randn(1001, device="cuda"), torch.ones(1001, device="cuda")
    exec(documented("python", "tuna.Kernel"), {"tuna": tuna, "x": x, "y": y})
    torch.testing.assert_close(y, 2.5 * x + 1)
