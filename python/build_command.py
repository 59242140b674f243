"""The step of a wheel's build that compiles the `tuna` binary."""

import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

IN_WHEEL = "tuna_autotuner/tuna"


class BuildCommand(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if shutil.which("go") is None:
            raise SystemExit(
                "Building tuna needs Go (https://go.dev/dl) and a C compiler, and go is not on the path. "
                "A wheel from `make dist` needs neither."
            )
        self._scratch = tempfile.TemporaryDirectory()
        is_editable = version == "editable"  # its packages are imported from the checkout
        binary = Path(self.root, "python/src", IN_WHEEL) if is_editable else Path(self._scratch.name, "tuna")
        subprocess.run(["go", "build", "-trimpath", "-ldflags=-s", "-o", binary, "./cmd/tuna"], cwd=self.root, check=True)
        if not is_editable:
            build_data["force_include"][str(binary)] = IN_WHEEL
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
