#!/usr/bin/env bash
# Installs a wheel in a fresh environment outside the checkout, and uses it as a user with no Go or toolkit would.
# Usage, from the checkout: tools/wheel/test.sh WHEEL
set -euo pipefail
wheel=$(realpath "$1")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cp -R examples/recordings "$folder"
cd "$folder"
python3 -m venv env
env/bin/python -m pip install -q --disable-pip-version-check "$wheel"

# The environment is not activated, and no variable points to an NVRTC.
run() { env -i HOME="$folder" PATH=/usr/bin:/bin "env/bin/$1" "${@:2}"; }

run tuna gpus --json | grep "\"nvrtc_path\": \"$folder/env/"
run tuna tune --gpu a6000 --shapes llama70b.yaml --set m=16 --dry-run --trials 1
run tuna tune --replay recordings --trials 20 >/dev/null
run tuna export
run python - <<'PYTHON'
from importlib.metadata import entry_points

from tuna_bundle import ParamMap

found = ParamMap("param_map.json").lookup("gemm", gpu="h100", m=16, n=8192, k=8192)
assert found.match == "exact" and found.replayed, found
assert callable(entry_points(group="vllm.general_plugins")["tuna"].load())
PYTHON
echo "The wheel works."
