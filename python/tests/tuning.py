"""Makes bundles with the real tuna, for the GPU tests."""

import fcntl
import hashlib
import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support import ROOT

from tuna_bundle import Bundle

TUNA = Path(os.environ.get("TUNA", ROOT / "bin/tuna")).resolve()

# Every tune is cut short, and shares the card with the tests.
_PRELUDE = 'set -e\ntuna() { if [ "$1" = tune ]; then "$TUNA" "$@" --trials 3 --allow-busy; else "$TUNA" "$@"; fi; }\n'


def shell(script: str, folder: Path) -> str:
    environment = {**os.environ, "TUNA": str(TUNA)}
    done = subprocess.run(
        ["sh", "-c", _PRELUDE + script], cwd=folder, env=environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def documented(language: str, containing: str, page: str = "docs/production.md") -> str:
    """Returns the code block of a page that has some text."""
    blocks = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return next(block for block in blocks if containing in block)


@dataclass(frozen=True)
class Tuner:
    folder: Path

    def bundle(self, *shapes: dict[str, Any], options: str = "") -> Bundle:
        """Tunes and exports these shapes, once for all the processes of a test run. `tuna.db` lies beside the bundle."""
        text = json.dumps({"kernel": "gemm", "shapes": [{"name": f"shape{i}", **shape} for i, shape in enumerate(shapes)]})
        folder = self.folder / hashlib.sha256((text + options).encode()).hexdigest()[:12]
        folder.mkdir(exist_ok=True)
        with (folder / "turn").open("w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            if not (folder / "test.bundle").exists():
                (folder / "shapes.yaml").write_text(text)
                shell(f"tuna tune --shapes shapes.yaml {options}\ntuna export --format bundle -o test.bundle", folder)
        return Bundle(folder / "test.bundle")
