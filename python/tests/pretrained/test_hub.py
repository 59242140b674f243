"""Models by their names on the Hub, which is a server of the test's own. The client is the real huggingface_hub."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

pytest.importorskip("transformers")

import torch
from huggingface_hub import constants, hf_hub_download
from small_models import TOKENS, assert_same_logits, small
from tuning import TUNA

import tuna_torch as tuna
from tuna_autotuner.hub import Source

COMMITS = {"main": "a" * 40, "wide": "b" * 40}


class Hub(BaseHTTPRequestHandler):
    """Has the model own/open, and own/private for the token "secret"."""

    def do_HEAD(self):
        _, owner, name, _, revision, file = self.path.split("/", 5)
        commit = COMMITS.get(revision, revision)
        path = self.server.root / commit / file
        may_read = name == "open" or (name == "private" and self.headers["Authorization"] == "Bearer secret")
        body = b""
        if owner != "own" or not may_read:
            fault = "RepoNotFound"
        elif commit not in COMMITS.values():
            fault = "RevisionNotFound"
        elif not path.is_file():
            fault = "EntryNotFound"
        else:
            fault, body = None, path.read_bytes()
        self.server.asked.append(file)
        self.send_response(404 if fault else 200)
        headers = {"X-Error-Code": fault} if fault else {"ETag": hashlib.sha256(body).hexdigest()}
        for header in {**headers, "X-Repo-Commit": commit, "Content-Length": len(body)}.items():
            self.send_header(*header)
        self.end_headers()
        return body

    def do_GET(self):
        if self.path.startswith("/api/"):
            self.send_error(404)
        else:
            self.wfile.write(self.do_HEAD())

    def log_message(self, *unused):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    small("llama").save_pretrained(tmp_path / COMMITS["main"], max_shard_size="200KB")
    small("llama", intermediate_size=512).save_pretrained(tmp_path / COMMITS["wide"])
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.root, server.asked = tmp_path, []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}")
        for name, value in ("ENDPOINT", address), ("HF_HUB_CACHE", str(tmp_path / "cache")), ("HF_HUB_OFFLINE", False):
            monkeypatch.setattr(constants, name, value)
        server.environment = {"HF_ENDPOINT": address, "HF_HUB_CACHE": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "0"}
        yield server
        server.shutdown()


def shapes(hub, *arguments, **environment):
    environment = {**os.environ, **hub.environment, "TUNA_PYTHON": sys.executable, **environment}
    return subprocess.run([TUNA, "shapes", *arguments], capture_output=True, text=True, env=environment)


def test_a_name_loads_as_its_folder_does_and_then_offline(hub) -> None:
    want = tuna.from_pretrained(hub.root / COMMITS["main"], device="cpu")(TOKENS).logits
    assert torch.equal(tuna.from_pretrained("own/open", device="cpu")(TOKENS).logits, want)
    hub.asked.clear()
    assert torch.equal(tuna.from_pretrained("own/open", device="cpu", local_files_only=True)(TOKENS).logits, want)
    assert hub.asked == []
    tuna.from_pretrained("own/open", device="cpu")
    assert hub.asked == ["config.json"]


def test_a_revision_and_a_token(hub) -> None:
    assert tuna.from_pretrained("own/private", device="cpu", revision="wide", token="secret").config.intermediate_size == 512


def test_a_config_that_an_engine_has_fetched_with_its_own_token(hub) -> None:
    config = hf_hub_download("own/private", "config.json", token="secret")
    assert str(Source("own/private", ["quantize_config.json"], token=False).folder / "config.json") == config


def test_an_adapter_and_a_gguf_file_by_name(hub) -> None:
    from test_adapters import adapt
    from test_gguf import Type, write

    wide = hub.root / COMMITS["wide"]
    _, adapted = adapt(hub.root)
    path, converted = write(hub.root / "converted", "llama", lambda name: Type.Q8_0, shard_tensors=12)
    shutil.rmtree(wide)
    shutil.copytree(hub.root / "adapter", wide)
    shutil.copytree(path.parent, wide / "Q8")
    for offline in False, True:
        keywords = {"revision": "wide", "device": "cpu", "local_files_only": offline, "dtype": "float16"}
        assert_same_logits(tuna.from_pretrained("own/open", **keywords), adapted)
        assert_same_logits(tuna.from_pretrained("own/open", gguf_file=f"Q8/{path.name}", **keywords), converted)


@pytest.mark.parametrize(
    ("name", "keywords", "cause"),
    [
        ("own/private", {"token": False}, "neither a folder here nor a model on the Hub; for a private one, set HF_TOKEN"),
        ("own/open", {"revision": "narrow"}, "has no revision 'narrow'"),
        ("own/open", {"subfolder": "none"}, "has no config.json"),
        ("own/open", {"local_files_only": True}, "nor in the Hub's cache"),
    ],
)
def test_what_cannot_be_had(hub, name, keywords, cause) -> None:
    with pytest.raises(FileNotFoundError, match=cause):
        tuna.from_pretrained(name, device="cpu", **keywords)


def test_no_gpu_is_found_out_before_any_download(hub, monkeypatch) -> None:
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(RuntimeError, match="need an NVIDIA GPU"):
        tuna.from_pretrained("own/open")
    assert hub.asked == []


def test_shapes_fetches_no_weights(hub) -> None:
    done = shapes(hub, "own/private", "--revision", "wide", "--for", "transformers", "--json", HF_TOKEN="secret")
    assert not [file for file in hub.asked if "safetensors" in file]
    assert json.loads(done.stdout)["results"] == tuna.problems(hub.root / COMMITS["wide"])


def test_shapes_goes_by_the_config_after_half_a_download(hub) -> None:
    tuna.problems("own/open")
    next((hub.root / "cache").glob("*/snapshots/*/model-00002*")).unlink()
    assert "name: qkv" in shapes(hub, "own/open", "--for", "transformers", HF_HUB_OFFLINE="1").stdout
    with pytest.raises(FileNotFoundError, match=r"model-00002.* is not in the cache"):
        tuna.problems("own/open", local_files_only=True)


def test_shapes_names_an_unknown_model_and_a_hub_that_is_down(hub) -> None:
    done = shapes(hub, "own/absent")
    assert (done.returncode, done.stdout) == (2, "") and "own/absent is neither a folder here nor a model" in done.stderr
    hub.shutdown()
    hub.server_close()
    done = shapes(hub, "own/open")
    assert done.returncode == 2 and "the Hub cannot be asked" in done.stderr and "refused" in done.stderr
