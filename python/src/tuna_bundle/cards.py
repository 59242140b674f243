"""Kinds of card, found by name or by asking the driver."""

import functools
import json
import re
from collections.abc import Sequence
from ctypes import c_int, create_string_buffer
from dataclasses import dataclass, replace
from importlib import resources

from . import driver

# The known card for each data-centre chip that is sold under many names.
_CHIPS = {"a100": "a100", "h100": "h100", "h200": "h200", "gh200": "h200", "b200": "b200", "gb200": "b200"}


@dataclass(frozen=True)
class GPU:
    """A kind of card. `arch` is its compute capability times ten, and `max_shared` the bytes that a block can have.

    A bundle needs no `max_shared`, since it has code for each compute capability.
    """

    name: str
    arch: int
    sms: int
    max_shared: int = 0


@functools.cache
def _known() -> dict[GPU, str]:
    """The cards that `tuna gpus` lists, with their short names."""
    rows = json.loads(resources.files(__package__).joinpath("known_cards.json").read_text())
    return {GPU(row["name"], row["arch"], row["sms"], row["max_shared"]): row["short"] for row in rows}


def named(name: str, cards: Sequence[GPU]) -> GPU:
    """Finds a card by its short name or the driver's: among `cards`, and then among those that tuna knows, or their chips."""
    found = _select(name, cards)
    known = _select(name, list(_known()))
    # Cards that share a short name differ in little, so the first stands for them all.
    usual = known[0] if len({_known()[card] for card in known}) == 1 else None
    if len(found) == 1:
        return found[0]
    if usual is not None and (not found or usual in found):
        return usual
    if found:
        raise ValueError(f"say which GPU: {describe(found)}")
    if chip := next((_CHIPS[word] for word in _words(name) if word in _CHIPS), None):
        return replace(named(chip, []), name=name)
    raise ValueError(f'unknown GPU "{name}"; the map has {describe(cards)}')


def describe(cards: Sequence[GPU]) -> str:
    return ", ".join(f"{card.name} ({card.sms} SMs)" for card in cards) or "none"


def _words(text: str) -> list[str]:
    return re.findall(r"[^ _-]+", text.lower())


def _select(name: str, cards: Sequence[GPU]) -> list[GPU]:
    """Returns the cards of that name or, if there are none, those in whose name it is a run of whole words."""
    sought = "".join(_words(name))
    short_names = {card.name: "".join(_words(short)) for card, short in _known().items()}
    same = [card for card in cards if sought in ("".join(_words(card.name)), short_names.get(card.name))]
    return same or [card for card in cards if sought in _runs(_words(card.name))]


def _runs(words: list[str]) -> set[str]:
    return {"".join(words[start:end]) for end in range(len(words) + 1) for start in range(end)}


def current() -> GPU | None:
    """Returns the card of this thread's CUDA context, or else the first, or None if there is no GPU."""
    if not _driver_starts():
        return None
    try:
        device = driver.fetch(c_int, "cuCtxGetDevice")
    except driver.DriverError:  # nothing has used a card on this thread yet
        device = driver.fetch(c_int, "cuDeviceGet", 0)
    return _of_device_once(device)


@functools.cache
def _driver_starts() -> bool:
    try:
        driver.call("cuInit", 0)
    except driver.DriverError:
        return False
    return True


def of_device(device: int) -> GPU:
    def attribute(which: int) -> int:
        return driver.fetch(c_int, "cuDeviceGetAttribute", which, device)

    name = create_string_buffer(256)
    driver.call("cuDeviceGetName", name, len(name), device)
    arch = 10 * attribute(driver.ATTRIBUTE_MAJOR) + attribute(driver.ATTRIBUTE_MINOR)
    return GPU(name.value.decode(), arch, attribute(driver.ATTRIBUTE_SMS), attribute(driver.ATTRIBUTE_SHARED_OPT_IN))


_of_device_once = functools.cache(of_device)
