"""Opens a bundle, and chooses the config for a problem as `tuna lookup` does."""

import hashlib
import json
import math
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from .nearness import FarOff, Nearness, nearness
from .plan import Json, Plan, make_plan
from .trees import Sizes, broken

VERSION = 2

Match = Literal["exact", "nearest", "default"]


class BundleError(Exception):
    """A file is not a bundle that this version can run."""


class NotInBundleError(LookupError):
    """A bundle has no code for a card, a kernel, a format or a size."""


@dataclass(frozen=True)
class Card:
    """A kind of GPU. `arch` is its compute capability times ten."""

    name: str
    arch: int
    sms: int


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
        try:
            with zipfile.ZipFile(path) as archive:
                text = archive.read("bundle.json")
                description = json.loads(text)
                if description["version"] > VERSION:
                    raise BundleError(
                        f"{self.path} is a version {description['version']} bundle, and this package reads up to "
                        f"version {VERSION}: upgrade tuna-torch"
                    )
                self.cubins = {name: archive.read(name) for name in archive.namelist() if name.endswith(".cubin")}
            self.min_driver: int = description["min_driver"]
            self.families = [Family(self, family) for family in description["families"]]
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError) as error:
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

    def __str__(self) -> str:
        shown = {name: v for name, v in self.attributes.items() if name == "format" or v != self._json["implied"][name]}
        return f"{self.kernel} {_spell(shown)} for sm_{self.arch}"

    def serves(self, problem: Mapping[str, Any]) -> bool:
        asked = {**self._json["implied"], **{name: v for name, v in problem.items() if name not in self.dimensions}}
        return asked.keys() == self.attributes.keys() and all(_same(v, self.attributes[name]) for name, v in asked.items())

    def tuned(self, card: Card | None, sizes: Sizes) -> bool:
        """Reports whether some winner on this card, or with None on any, has these sizes, which need not be all of them."""
        entries = (entry for entry in self._json["entries"] if card is None or _is_on(entry, card))
        return any(sizes.items() <= entry["sizes"].items() for entry in entries)

    def packing(self, card: Card, problem: Mapping[str, Any]) -> Plan:
        """Returns the launches that turn the stored buffers into the packed ones."""
        sizes = self._sizes(card, problem)
        packing = self._packing(sizes)
        return make_plan(packing, packing["buffers"], ["packed"], sizes)

    def choose(self, card: Card, problem: Mapping[str, Any]) -> Choice:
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

    def _candidates(self, card: Card, sizes: Sizes) -> Iterator[tuple[Match, Sizes | None, int]]:
        def rank(entry: Json) -> tuple[bool, Nearness]:
            return not _is_on(entry, card), nearness(self.dimensions, sizes, entry["sizes"])

        def programs(entry: Json) -> Iterator[tuple[Match, Sizes | None, int]]:
            exact = _is_on(entry, card) and entry["sizes"].items() <= sizes.items()
            for index in entry["programs"]:
                yield "exact" if exact else "nearest", entry["sizes"], index

        is_far_off = FarOff(self.dimensions, sizes, self._default_programs)
        far_off = []
        for entry in sorted(self._json["entries"], key=rank):
            if is_far_off(entry["sizes"]):
                far_off.append(entry)
            else:
                yield from programs(entry)
        for index in self._default_programs(sizes):
            yield "default", None, index
        for entry in far_off:
            yield from programs(entry)
        for default in self._json["defaults"]:  # those of other sizes, as a last resort
            yield "default", None, default["program"]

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

    def _sizes(self, card: Card, problem: Mapping[str, Any]) -> Sizes:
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


def _is_on(entry: Json, card: Card) -> bool:
    return (entry["gpu"], entry["sms"]) == (card.name, card.sms)


def _same(asked: Any, tuned: Any) -> bool:
    """Lists of numbers are typed into shapes files with a few digits, and arrive here as float32."""
    if isinstance(asked, list | tuple) and isinstance(tuned, list):
        return len(asked) == len(tuned) and all(math.isclose(a, b, rel_tol=1e-3) for a, b in zip(asked, tuned, strict=True))
    return asked == tuned


def _spell(values: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={str(v).lower() if isinstance(v, bool) else v}" for name, v in values.items() if name != "sms")
