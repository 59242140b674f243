import ctypes
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from support import CUDA_INCLUDE, HERE

from tuna_bundle import Bundle, driver


@pytest.fixture(scope="session")
def bundle() -> Bundle:
    """A bundle as version 1 wrote it, which every later version must open. Never write it again.

    Its configs were picked and not timed: saxpy for the H100 and the A6000, and for the A6000 a gemm of
    int4 in groups of 128, with n = 256 and k = 2048, at m = 1 (split 2) and m = 16 (split 4).
    """
    return Bundle(HERE / "version1.bundle")


@pytest.fixture(scope="session")
def fake_library(tmp_path_factory: pytest.TempPathFactory) -> ctypes.CDLL:
    if CUDA_INCLUDE is None:
        pytest.skip("the fake driver needs cuda.h: set CUDA_HOME")
    path = tmp_path_factory.mktemp("fake") / "fake.so"
    flags = ["-shared", "-fPIC", "-Wl,-Bsymbolic", f"-I{CUDA_INCLUDE}"]
    subprocess.run([os.environ.get("CC", "cc"), *flags, HERE / "fake_cuda.c", "-o", path], check=True)
    return ctypes.CDLL(str(path))


@pytest.fixture
def launch_log(fake_library: ctypes.CDLL, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Path]:
    """Puts a fake A6000 behind the package, and gives the file in which it lists launches."""
    log = tmp_path / "launches"
    log.touch()
    monkeypatch.setenv("FAKE_CUDA_LOG", str(log))
    monkeypatch.setenv("FAKE_CUDA_CARD", "86 84 NVIDIA RTX A6000")
    monkeypatch.setattr(driver, "_library", lambda: fake_library)
    driver._function.cache_clear()
    yield log
    fake_library.fake_capture(None, ctypes.c_uint64(0))
    driver._function.cache_clear()
