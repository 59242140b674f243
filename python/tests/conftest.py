import ctypes
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from support import HERE, ROOT

from tuna_bundle import Bundle, Device, cards, driver

A6000 = "86 84 101376 0 100 NVIDIA RTX A6000\n"


@pytest.fixture(scope="session")
def bundle() -> Bundle:
    """A bundle as version 1 wrote it, which every later version must open. Never write it again.

    Its configs were picked and not timed: saxpy for the H100 and the A6000, and for the A6000 a gemm of
    int4 in groups of 128, with n = 256 and k = 2048, at m = 1 (split 2) and m = 16 (split 4).
    """
    return Bundle(HERE / "version1.bundle")


@pytest.fixture(scope="session")
def fake_library(tmp_path_factory: pytest.TempPathFactory) -> ctypes.CDLL:
    path = tmp_path_factory.mktemp("fake") / "libcuda.so.1"
    sources = (ROOT / "internal/gpu/fakedriver/c").glob("*.c")
    subprocess.run([os.environ.get("CC", "cc"), "-shared", "-fPIC", "-Wl,-Bsymbolic", *sources, "-lm", "-o", path], check=True)
    for name in "libnvidia-ml.so.1", "libcublas.so.12":
        path.with_name(name).symlink_to(path)
    return ctypes.CDLL(str(path))


@pytest.fixture
def fake_machine(fake_library: ctypes.CDLL) -> dict[str, str]:
    """Returns the environment in which the tuna command finds an A6000 that passes every config, and has tuned nothing."""
    folder = Path(fake_library._name).parent
    shutil.rmtree(folder / "cache/serving", ignore_errors=True)  # the cubins beside it serve every test
    return {
        "LD_LIBRARY_PATH": f"{folder}:{os.environ.get('LD_LIBRARY_PATH', '')}",
        "TUNA_CUBLAS": str(folder),
        "TUNA_CACHE": str(folder / "cache"),
        "FAKE_CUDA_CARDS": A6000,
        "FAKE_CUDA_TRUSTING": "1",
        "FAKE_CUDA_TRACE": "",
    }


@pytest.fixture
def launch_log(fake_library: ctypes.CDLL, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Path]:
    """Puts a fake A6000 behind the package, and gives the file in which it lists launches."""
    log = tmp_path / "launches"
    log.touch()
    monkeypatch.setenv("FAKE_CUDA_TRACE", str(log))
    monkeypatch.setenv("FAKE_CUDA_CARDS", A6000)
    monkeypatch.setattr(driver, "_library", lambda: fake_library)
    forget_the_driver()
    yield log
    fake_library.fake_capture(None, ctypes.c_uint64(0))
    forget_the_driver()


@pytest.fixture
def host_tensors(launch_log: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    """Lets tuna_torch launch on the fake card with tensors in host memory."""
    import torch

    from tuna_torch.models import pretrained, swapping
    from tuna_torch.runtime import kernel, packings

    for module in kernel, swapping, pretrained:
        monkeypatch.setattr(module, "locate", lambda _: torch.device("cpu"))
    monkeypatch.setattr(kernel, "_open_device", Device)
    monkeypatch.setattr(kernel, "stream_of", lambda _: 7)
    yield
    packings._kernel.cache_clear()
    packings.multiply_for.cache_clear()


def forget_the_driver() -> None:
    driver._function.cache_clear()
    cards._driver_starts.cache_clear()
    cards._of_device_once.cache_clear()
