import os
from collections.abc import Iterator

import pytest
from tuning import Tuner


@pytest.fixture(autouse=True)
def gpu() -> Iterator[None]:
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    torch.manual_seed(0)
    yield
    try:
        torch.cuda.synchronize()
    except RuntimeError:
        # The context is dead for good, and would fail every later test. pytest-xdist starts another worker.
        if "PYTEST_XDIST_WORKER" in os.environ:
            os._exit(1)
        raise


@pytest.fixture(scope="session")
def tuner(tmp_path_factory: pytest.TempPathFactory) -> Tuner:
    folder = tmp_path_factory.getbasetemp()
    return Tuner(folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder)


@pytest.fixture
def quick_first_start(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TUNA_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("TUNA_TUNE_TIME", "0")
