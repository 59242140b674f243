import contextlib
import json
import zipfile
from pathlib import Path
from typing import Any

import pytest

from tuna_bundle import GPU, Bundle, BundleError, NotInBundleError

A6000, RTX3090, H100 = GPU("NVIDIA RTX A6000", 86, 84), GPU("RTX 3090", 86, 82), GPU("NVIDIA H100 80GB HBM3", 90, 132)
INT4 = {"format": "int4", "group": 128, "m": 16, "n": 256, "k": 2048}


@pytest.mark.parametrize(
    ("card", "sizes", "match", "split", "launches"),
    [
        (A6000, {}, "exact", 4, 1),
        (A6000, {"m": 3}, "nearest", 2, 1),
        (A6000, {"m": 5}, "nearest", 4, 1),
        (A6000, {"m": 0}, "nearest", 2, 0),
        (A6000, {"n": 512}, "nearest", 4, 1),
        (RTX3090, {}, "nearest", 4, 1),
        (A6000, {"n": 50257}, "default", 1, 1),
        (A6000, {"m": 32}, "nearest", 4, 1),
        (A6000, {"m": 2048}, "default", 1, 1),
        (A6000, {"m": 1 << 20}, "default", 1, 1),
    ],
)
def test_version1_chooses(bundle: Bundle, card: GPU, sizes: dict[str, int], match: str, split: int, launches: int) -> None:
    choice = bundle.family("gemm", 86, INT4).choose(card, INT4 | sizes)
    assert (choice.match, choice.config["split"], len(choice.plan.launches)) == (match, split, launches)
    assert all(bundle.cubins[launch.cubin].startswith(b"\x7fELF") for launch in choice.plan.launches)


def test_each_card_has_its_own_winner(bundle: Bundle) -> None:
    launches = [bundle.family("saxpy", card.arch, {}).choose(card, {"n": 1000}).plan.launches[0] for card in (H100, A6000)]
    assert [(launch.grid, launch.block) for launch in launches] == [((2, 1, 1), (128, 1, 1)), ((8, 1, 1), (64, 1, 1))]
    assert bundle.min_driver == 12000


@pytest.mark.parametrize(("arch", "change"), [(90, {}), (86, {"group": 64}), (86, {"act": "bf16"}), (86, {"grup": 128})])
def test_a_miss_lists_what_is_there(bundle: Bundle, arch: int, change: dict[str, Any]) -> None:
    with pytest.raises(NotInBundleError, match="gemm format=int4 group=128 for sm_86"):
        bundle.family("gemm", arch, INT4 | change)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"k": 48}, "multiple of 32"), ({"m": -1}, "from 0 to"), ({"n": 0}, "from 1 to"), ({"n": 1 << 22, "k": 8192}, "at most 2")],
)
def test_bad_sizes(bundle: Bundle, change: dict[str, int], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        bundle.family("gemm", 86, INT4).choose(A6000, INT4 | change)


def test_newer_version(tmp_path: Path) -> None:
    with zipfile.ZipFile(tmp_path / "new", "w") as archive:
        archive.writestr("bundle.json", json.dumps({"version": 3}))
    with pytest.raises(BundleError, match="version 3 bundle"):
        Bundle(tmp_path / "new")


def test_a_flipped_bit_is_an_error_or_changes_nothing(bundle: Bundle, tmp_path: Path) -> None:
    whole = Path(bundle.path).read_bytes()
    directory = whole.index(b"PK\x01\x02")  # which has no checksum
    for place in [*range(40), *range(directory, min(directory + 200, len(whole))), *range(len(whole) - 22, len(whole))]:
        damaged = bytearray(whole)
        damaged[place] ^= 1 << place % 8
        (tmp_path / "bad").write_bytes(damaged)
        with contextlib.suppress(BundleError):
            assert Bundle(tmp_path / "bad").cubins == bundle.cubins


def test_damage(bundle: Bundle, tmp_path: Path) -> None:
    whole, middle = Path(bundle.path).read_bytes(), 30_000
    for damaged in b"", b'{"version": 1}', whole[:middle], whole[:middle] + bytes(20) + whole[middle + 20 :]:
        (tmp_path / "bad").write_bytes(damaged)
        with pytest.raises(BundleError, match="bad is damaged"):
            Bundle(tmp_path / "bad")
