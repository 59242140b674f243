"""`tuna compare` through the real transformers, with both sides on the CPU."""

import json
import os
import subprocess
import sys

import pytest

pytest.importorskip("transformers")
pytest.importorskip("accelerate")

from small_models import small, tokenizer
from tuning import TUNA


def test_both_sides_run_and_differ_by_the_rounding(fake_machine, tmp_path) -> None:
    small("llama", max_position_embeddings=256).save_pretrained(tmp_path)
    tokenizer().save_pretrained(tmp_path)
    (tmp_path / "text").write_text(" ".join(f"w{30 + 7 * i % 69}" for i in range(100)))
    flags = ["--engine=transformers", "--option=device_map=cpu", "--batch=2", "--rounds=1", f"--text={tmp_path}/text", "--json"]
    environment = {**os.environ, **fake_machine, "TUNA_PYTHON": sys.executable, "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([TUNA, "compare", tmp_path, *flags], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["prefill_ms"]["size"], [step["size"] for step in result["decode_ms"]]) == (255, [2])
    assert result["quality"]["tokens"] == 63 + 99
    assert 1e-3 < result["quality"]["logit_rms"] < 0.1
    assert result["quality"]["perplexity"]["tuna"] == pytest.approx(result["quality"]["perplexity"]["engine"], rel=0.02)
