import json
import random
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
from support import ROOT

from tuna_bundle import GPU, NoConfigError, ParamMap, ParamMapError, cards
from tuna_bundle.expressions import parse
from tuna_bundle.trees import evaluate

SHARED = ROOT / "internal/lookuptest/testdata"
CASES = json.loads((SHARED / "cases.json").read_text())
TOY = SHARED / "param_map.json"
SHIPPED = ROOT / "param_map.json"
needs_tuna = pytest.mark.skipif(not shutil.which("tuna"), reason="tuna is not on the path")


def tuna(*args: Any) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(["tuna", *map(str, args)], capture_output=True, text=True)


@pytest.mark.parametrize("case", [c for c in CASES["cases"] if "map" not in c.get("except", [])], ids=lambda c: c["why"])
def test_shared_cases(case: dict[str, Any]) -> None:
    gpu = GPU(**CASES["gpus"][case["gpu"]])
    if "error" in case:
        with pytest.raises((ValueError, NoConfigError)) as raised:
            ParamMap(TOY).lookup("toy", gpu, **case["problem"])
        assert case["error"] in str(raised.value)
        return
    found = ParamMap(TOY).lookup("toy", gpu, **case["problem"])
    assert (found.match, found.config) == (case["match"], case["config"])
    assert [found.other_gpu, found.stale, found.replayed] == [case.get(key, False) for key in ("other_gpu", "stale", "replayed")]


def test_decode_winners_do_not_serve_prefill(tmp_path: Path) -> None:
    description = json.loads(SHIPPED.read_text())
    description["entries"] = [e for e in description["entries"] if e["problem"]["m"] <= 16]
    (tmp_path / "map.json").write_text(json.dumps(description))
    found = ParamMap(tmp_path / "map.json").lookup("gemm", "h100", m=2048, n=8192, k=8192)
    assert (found.match, found.config["variant"]) == ("default", "wgmma")


@pytest.mark.parametrize("default", ["8 // (m < 4096)", "[8][m // 4096]"])
def test_a_winner_serves_where_the_default_cannot_be_worked_out(tmp_path: Path, default: str) -> None:
    toy = ParamMap(edited(tmp_path, "8 if m < 4096 else 16", default))
    assert toy.lookup("toy", "alpha", m=8192, n=64, k=128).config == {"mode": "plain", "tile": 64}


def near_a_shipped_entry(rng: random.Random) -> tuple[str, str, dict[str, Any]]:
    entries = json.loads(SHIPPED.read_text())["entries"]
    kernel = rng.choice(sorted({e["kernel"] for e in entries}))
    problem = dict(rng.choice([e for e in entries if e["kernel"] == kernel])["problem"])
    for name in ("m", "n", "k"):
        if rng.random() < 0.4:
            problem[name] = rng.choice([1, 3, 17, 96, 700]) * (1 if name == "m" else 32)
    return kernel, rng.choice(["h100", "H200", "h100-pcie", "RTX A6000", "t4", "a100", "nvidia", "H100 NVL", "GH200"]), problem


@needs_tuna
def test_the_shipped_map_answers_as_tuna_lookup_does() -> None:
    rng = random.Random(1)
    shipped = ParamMap(SHIPPED)
    matches = set()
    for _ in range(120):
        kernel, gpu, problem = near_a_shipped_entry(rng)
        pairs = [f"{name}={value}" for name, value in problem.items()]
        want = tuna("lookup", "--map", SHIPPED, "--kernel", kernel, "--gpu", gpu, *pairs)
        if want.returncode:
            with pytest.raises((ValueError, NoConfigError)):
                shipped.lookup(kernel, gpu, **problem)
            continue
        found = shipped.lookup(kernel, gpu, **problem)
        assert vars(found) == {"entry": None, **json.loads(want.stdout)}, (kernel, gpu, problem)
        matches.add(found.match)
    assert matches == {"exact", "nearest", "default"}


@needs_tuna
def test_knows_the_cards_that_tuna_knows() -> None:
    known = json.loads(tuna("gpus", "--json").stdout)["known"]
    want = [(GPU(row["name"], row["arch"], row["sms"], row["max_shared"]), row["short"]) for row in known]
    assert list(cards._known().items()) == want


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('pass == "if true" or lambda', 7),
        ("not 1 in [true,2] and false", False),
        ("-2 ** 2 + 7 // -2 + 1e+03", 992),
        ("sum([i * lambda for i in range(1, 4) if i != 2])", 28),
        ('["a","b\\u00e9"][-1] if ceil_div(lambda, 2) == 4 else 0', "bé"),
    ],
)
def test_expressions(text: str, value: Any) -> None:
    variables: dict[str, Any] = {"pass": "forward", "lambda": 7}
    assert evaluate(parse(text), variables) == value


@pytest.mark.parametrize("text", ["2 ** 2 ** 40", "1 << 2 ** 40", "range(2 ** 40)", "[0] * 2 ** 40"])
def test_expressions_stay_small(text: str) -> None:
    with pytest.raises(OverflowError):
        evaluate(parse(text), {})


def edited(tmp_path: Path, old: str, new: str) -> Path:
    text = TOY.read_text()
    assert old in text
    path = tmp_path / "param_map.json"
    path.write_text(text.replace(old, new))
    return path


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 99', "upgrade"),
        ('"entries"', '"entires"', "damaged"),
        ('"kernels": {', '"kernels": ', "damaged"),
        ("arch >= 70", "open(arch)", "damaged"),
        ("arch >= 70", "arch.real", "damaged"),
    ],
)
def test_a_bad_file_is_refused(tmp_path: Path, old: str, new: str, message: str) -> None:
    with pytest.raises(ParamMapError, match=message):
        ParamMap(edited(tmp_path, old, new))


def test_a_file_saved_on_windows(tmp_path: Path) -> None:
    path = tmp_path / "param_map.json"
    path.write_text(TOY.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert ParamMap(path).lookup("TOY", "alpha", m=16, n=64, k=128).match == "exact"


def test_a_withdrawn_value_is_not_served(tmp_path: Path) -> None:
    description = json.loads(TOY.read_text())
    description["kernels"]["toy"]["rules"]["parameters"][0]["values"].remove(64)
    (tmp_path / "map.json").write_text(json.dumps(description))
    assert ParamMap(tmp_path / "map.json").lookup("toy", "alpha", m=16, n=64, k=128).config["tile"] != 64


def test_the_config_is_the_callers_to_change() -> None:
    toy = ParamMap(TOY)
    toy.lookup("toy", "alpha", m=16, n=64, k=128).config.clear()
    assert toy.lookup("toy", "alpha", m=16, n=64, k=128).config == {"mode": "plain", "tile": 64}


def test_without_a_name_it_takes_the_card_in_use(monkeypatch: pytest.MonkeyPatch) -> None:
    toy = ParamMap(TOY)
    for short in ("alpha", "beta"):
        gpu = GPU(**CASES["gpus"][short])
        monkeypatch.setattr(cards, "current", lambda gpu=gpu: gpu)
        assert toy.lookup("toy", m=16, n=64, k=128).gpu == gpu.name
    monkeypatch.setattr(cards, "current", lambda: None)
    with pytest.raises(ValueError, match="say which"):
        toy.lookup("toy", m=16, n=64, k=128)
    assert ParamMap(ROOT / "cmd/tuna/testdata/released/released.json").lookup("saxpy", n=4096).match == "exact"


def test_the_driver_names_the_card_in_use(launch_log: Path) -> None:
    assert cards.current() == GPU("NVIDIA RTX A6000", 86, 84, 101376)


def test_needs_no_pytorch() -> None:
    code = "import sys, tuna_bundle; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT / "python/src").returncode == 0
