"""Opens a bundle, and chooses the config for a problem as `tuna lookup` does."""

import functools
import hashlib
import io
import json
import math
import os
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .cards import GPU
from .lookup import Match, Order, Winner
from .plan import Json, Plan, make_plan
from .trees import Sizes, broken, evaluate

VERSION = 2


class BundleError(Exception):
    """A file is not a bundle that this version can run."""


class NotInBundleError(LookupError):
    """A bundle has no code for a card, a kernel, a format or a size."""


@dataclass(frozen=True)
class Choice:
    """The config that runs a problem. Unless it is a default, `tuned_for` has the sizes at which it won."""

    match: Match
    config: Mapping[str, Any]
    tuned_for: Sizes | None
    plan: Plan


class Bundle:
    """The file that `tuna export --format bundle` writes, held in memory."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)
        data = Path(path).read_bytes()
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                text = archive.read("bundle.json")
                description = json.loads(text)
                if description["version"] > VERSION:
                    raise BundleError(
                        f"{self.path} is a version {description['version']} bundle, and this package reads up to "
                        f"version {VERSION}: upgrade tuna"
                    )
                # By the names that the launches give, since no checksum covers the archive's own list.
                self.cubins = {name: archive.read(name) for name in _cubin_names(description)}
            self.min_driver: int = description["min_driver"]
            self.families = [Family(self, family) for family in description["families"]]
        except BundleError:
            raise
        except Exception as error:  # one wrong bit in a header can make zipfile raise almost any kind
            raise BundleError(f"{self.path} is damaged, or is not from `tuna export --format bundle`: {error}") from error
        self.digest = hashlib.sha256(text).hexdigest()[:16]

    def family(self, kernel: str, arch: int, problem: Mapping[str, Any]) -> "Family":
        """Returns a kernel's code for a compute capability and for the attributes in `problem`."""
        for family in self.families:
            if family.kernel == kernel and family.arch == arch and family.serves(problem):
                return family
        listing = "".join(f"\n  {family}" for family in self.families)
        raise NotInBundleError(
            f"{self.path} has no {kernel} {_spell(problem)} for sm_{arch}: tune it and export again. It has:{listing}"
        )


class Family:
    """A kernel with its attributes fixed, on one compute capability."""

    def __init__(self, bundle: Bundle, description: Json) -> None:
        self.bundle = bundle
        self._json = description
        self.kernel: str = description["kernel"]
        self.arch: int = description["arch"]
        self.layout: int = description["layout"]
        self.attributes: Mapping[str, Any] = description["attributes"]
        self.dimensions: list[str] = [d["name"] for d in description["dimensions"]]
        self._winners = [
            Winner(GPU(e["gpu"], self.arch, e["sms"]), e["sizes"], e["programs"], time_us=e.get("time_us", 0.0))
            for e in description["entries"]
        ]

    def __str__(self) -> str:
        shown = {name: v for name, v in self.attributes.items() if name == "format" or v != self._json["implied"][name]}
        return f"{self.kernel} {_spell(shown)} for sm_{self.arch}"

    def serves(self, problem: Mapping[str, Any]) -> bool:
        asked = {**self._json["implied"], **{name: v for name, v in problem.items() if name not in self.dimensions}}
        return asked.keys() == self.attributes.keys() and all(_same(v, self.attributes[name]) for name, v in asked.items())

    def tuned(self, card: GPU | None, sizes: Sizes) -> bool:
        """Reports whether some winner on this card, or with None on any, has these sizes, which need not be all of them."""
        winners = (winner for winner in self._winners if card is None or winner.is_for(card))
        return any(sizes.items() <= winner.problem.items() for winner in winners)

    def packing(self, card: GPU, problem: Mapping[str, Any]) -> Plan:
        """Returns the launches that turn the stored buffers into the packed ones."""
        sizes = self._sizes(card, problem)
        packing = self._packing(sizes)
        return make_plan(packing, packing["buffers"], ["packed"], sizes)

    def choose(self, card: GPU, problem: Mapping[str, Any]) -> Choice:
        """Returns the exact winner, else the nearest legal one on this card, else on a like card, else the default.

        A winner of a far-off batch size comes after the default.
        """
        sizes = self._sizes(card, problem)
        reason = None
        for match, tuned_for, index in self._candidates(card, sizes):
            program = self._json["programs"][index]
            if fault := broken(program["legal"], sizes):
                reason = reason or fault
                continue
            declared = self._packing(sizes)["buffers"] + program["buffers"]
            return Choice(match, program.get("config", {}), tuned_for, make_plan(program, declared, ["output", "inout"], sizes))
        raise self._miss(sizes, reason)

    def _candidates(self, card: GPU, sizes: Sizes) -> Iterator[tuple[Match, Sizes | None, int]]:
        at_any_batch = {**sizes, **dict.fromkeys(self.dimensions[:1], 1)}
        for winner in _order(self, card, **at_any_batch).at(sizes):
            if winner is None:
                yield from (("default", None, index) for index in self._default_programs(sizes))
            else:
                yield from ((winner.match(card, sizes), winner.problem, index) for index in winner.record)
        for default in self._json["defaults"]:  # those of other sizes, as a last resort
            yield "default", None, default["program"]

    def _cost(self, winner: Winner[list[int]], sizes: Sizes) -> float | None:
        tree = self._json["programs"][winner.record[0]].get("cost")
        return None if tree is None else evaluate(tree, sizes)

    def _default_programs(self, sizes: Sizes) -> list[int]:
        """Returns the programs of the config that is the default at these sizes."""
        return [default["program"] for default in self._json["defaults"] if broken(default["when"], sizes) is None]

    def _packing(self, sizes: Sizes) -> Json:
        reason = None
        for packing in self._json["packings"]:
            if not (reason := broken(packing["legal"], sizes)):
                return packing
        raise self._miss(sizes, reason)

    def _miss(self, sizes: Sizes, reason: str | None) -> NotInBundleError:
        return NotInBundleError(f"{self.bundle.path} cannot run {self} at {_spell(sizes)} ({reason}): tune it and export again")

    def _sizes(self, card: GPU, problem: Mapping[str, Any]) -> Sizes:
        sizes = {}
        for i, d in enumerate(self._json["dimensions"]):
            name = d["name"]
            least = 0 if i == 0 else 1  # a batch may be empty
            size = problem.get(name, d.get("default"))
            if not isinstance(size, int) or not least <= size <= d["max"]:
                raise ValueError(f"{self.kernel} needs {name} to be a whole number from {least} to {d['max']}, not {size}")
            if size % d["multiple_of"]:
                raise ValueError(f"{self.kernel} needs {name} to be a multiple of {d['multiple_of']}, and {size} is not")
            sizes[name] = size
        sizes["sms"] = card.sms
        if rule := broken(self._json["requires"], sizes):
            raise ValueError(f"{self.kernel} does not take {_spell(sizes)}: {rule}")
        return sizes


@functools.lru_cache(maxsize=256)  # not kept in the family, which must stay fit to copy and to pickle
def _order(family: Family, card: GPU, /, **sizes: int) -> Order[list[int]]:
    return Order(family._winners, card, family.dimensions, sizes, family._default_programs, family._cost)


def _cubin_names(description: Json) -> set[str]:
    programs = (program for family in description["families"] for program in (*family["packings"], *family["programs"]))
    return {launch["cubin"] for program in programs for launch in program["launches"]}


def _same(asked: Any, tuned: Any) -> bool:
    """Lists of numbers are typed into shapes files with a few digits, and arrive here as float32."""
    if isinstance(asked, list | tuple) and isinstance(tuned, list):
        return len(asked) == len(tuned) and all(math.isclose(a, b, rel_tol=1e-3) for a, b in zip(asked, tuned, strict=True))
    return asked == tuned


def _spell(values: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={str(v).lower() if isinstance(v, bool) else v}" for name, v in values.items() if name != "sms")
