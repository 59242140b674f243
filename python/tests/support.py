import os
import shutil
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]

_PREFIXES = [os.environ.get("CUDA_HOME"), os.environ.get("TUNA_NVRTC"), ROOT / ".tools/nvrtc", "/usr/local/cuda"]
_PREFIXES += [Path(nvcc).parents[1]] if (nvcc := shutil.which("nvcc")) else []
_PATTERNS = ["include/cuda.h", "targets/*/include/cuda.h"]
CUDA_INCLUDE = next(
    (h.parent for prefix in _PREFIXES if prefix for pattern in _PATTERNS for h in Path(prefix).glob(pattern)), None
)
