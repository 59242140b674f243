"""Loads checkpoints on the CPU, and checks that each asks for just the problems that were listed for it."""

import json
import subprocess
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch
from tuning import TUNA

import tuna_torch as tuna
from tuna_autotuner import command
from tuna_torch.models.assembly import list_layers
from tuna_torch.models.keywords import Keywords
from tuna_torch.models.options import Options

Row = Mapping[str, Any]

DIMENSIONS = {"gemm": ("m", "n", "k"), "moe": ("m", "n", "k", "experts", "top_k")}
IMPLIED = {"group": 0, "zeros": False, "act_order": False, "table": [], "act": "fp16", "act_quant": "none", "bias": False}
IMPLIED |= {"gate": "none", "format": "fp4", "block_rows": 1, "fold_scales": False}


def shapes(folder: Path, *flags: str) -> list[Row]:
    done = subprocess.run([TUNA, "shapes", folder, "--json", *flags], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "alone" not in done.stderr, "the loader did not list them"
    return json.loads(done.stdout)["results"]


def bundle_of(rows: Iterable[Row], folder: Path) -> tuna.Bundle:
    """Writes a bundle that has a winner for each row, and no code."""
    families: dict[str, dict[str, Any]] = {}
    for row in rows:
        dimensions = DIMENSIONS[row["kernel"]]
        attributes = IMPLIED | {name: value for name, value in row["problem"].items() if name not in dimensions}
        family = {"kernel": row["kernel"], "arch": 90, "layout": 1, "attributes": attributes, "implied": IMPLIED}
        family |= {"packings": [], "programs": []}
        family = families.setdefault(repr(family), family | {"dimensions": [{"name": d} for d in dimensions], "entries": []})
        sizes = {name: row["problem"][name] for name in dimensions}
        family["entries"].append({"gpu": "H100", "sms": 132, "sizes": sizes, "programs": []})
    with zipfile.ZipFile(folder / "listed.bundle", "w") as archive:
        archive.writestr("bundle.json", json.dumps({"version": 2, "min_driver": 0, "families": list(families.values())}))
    return tuna.Bundle(folder / "listed.bundle")


def load(folder: Path, unfused: bool = False, **options: Any) -> Any:
    """The model is loaded with a bundle of the listed problems, and must use each as often as it is counted."""
    rows = _unfused_rows(folder, options) if unfused else tuna.problems(folder, **options)
    with tempfile.TemporaryDirectory() as scratch:
        model = tuna.from_pretrained(folder, bundle_of(rows, Path(scratch)), device="cpu", **options)
    # A layer that has 8-bit activations is packed for those, and its twin serves the small batches.
    listed: Counter[str] = Counter()
    for row in rows:
        if row["problem"]["m"] == 1:
            listed[_spelt(row["problem"])] += row["count"]
        if row["problem"]["m"] == 1024 and "act_quant" in row["problem"]:
            listed[_spelt(row["problem"])] += row["count"]
            listed[_spelt({**row["problem"], "act_quant": "none", "fold_scales": False})] -= row["count"]
    assert Counter(_spelt(module.problem) for module in model.modules() if isinstance(module, tuna.Weight)) == listed
    return model


def _unfused_rows(folder: Path, options: Mapping[str, Any]) -> list[Row]:
    """This is `tuna shapes --unfused`, less the seconds that its own Python takes to start."""
    listing = list_layers(folder, Options(**options), Keywords(), unfused=True)
    arguments = ["shapes", str(folder), "--for=transformers", "--json", "--listed"]
    return json.loads(command.run(arguments, json.dumps(listing)))["results"]


def _spelt(problem: Row) -> str:
    whole = IMPLIED | dict(problem) | {"table": [level + 0.0 for level in problem.get("table", [])]}
    return json.dumps({name: value for name, value in whole.items() if name not in ("m", "top_k")}, sort_keys=True)


def values(weight: tuna.Weight) -> torch.Tensor:
    return weight.packed()[0].view(torch.float32)
