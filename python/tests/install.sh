#!/usr/bin/env bash
# Installs tuna in fresh environments outside the checkout, and uses it as a user with no CUDA toolkit would.
# Usage, from the checkout: python/tests/install.sh WHEEL
set -euo pipefail
checkout=$PWD
wheel=$(realpath "$1")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cp -R examples/recordings "$folder"
cd "$folder"
export PIP_CONSTRAINT=$checkout/.ci/python/tools.lock PIP_BUILD_CONSTRAINT=$checkout/.ci/python/tools.lock

# The environment is not activated, and no variable points to an NVRTC.
run() { env -i HOME="$folder" PATH=/usr/bin:/bin "env/bin/$1" "${@:2}"; }

for source in "$wheel" "$checkout" "git+file://$checkout"; do
  rm -rf env tuna.db
  python3 -m venv env
  env/bin/python -m pip install -q --disable-pip-version-check "$source"

  run tuna gpus --json | grep -q "\"nvrtc_path\": \"$folder/env/"
  run tuna tune --gpu a6000 --shapes llama70b.yaml --set m=16 --dry-run --trials 1 >/dev/null
  run tuna tune --replay recordings --trials 20 >/dev/null
  run tuna export
  run python - <<'PYTHON'
from importlib.metadata import entry_points, metadata, version
from importlib.util import find_spec

from tuna_autotuner import command
from tuna_bundle import ParamMap

found = ParamMap("param_map.json").lookup("gemm", gpu="h100", m=16, n=8192, k=8192)
assert found.match == "exact" and found.replayed, found
assert callable(entry_points(group="vllm.general_plugins")["tuna"].load())
assert "transformers" in metadata("tuna-autotuner").get_all("Provides-Extra") and find_spec("tuna_torch")
assert command.run(["--version"]).split()[-1] == version("tuna-autotuner")
PYTHON
  echo "pip install $source works."
done
