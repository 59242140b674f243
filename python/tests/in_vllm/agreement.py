"""What must hold of every model that the plugin serves."""

from typing import Any

import torch
from on_rank import SEQUENCE, Request, Served
from ranks import listed
from small_models import assert_logits_agree


def assert_packs_what_shapes_lists(served: list[Served], request: Request) -> None:
    problems = [{name: v for name, v in layer["problem"].items() if name != "top_k"} for layer in listed(request, len(served))]
    assert sorted(problems[: len(served[0].packed)], key=str) == sorted(served[0].packed, key=str)
    assert [problem for result in served for problem in result.packed if problem not in problems] == []


def assert_same_logits(served: list[Served], model: Any) -> None:
    with torch.no_grad():
        want = model(SEQUENCE[None]).logits[0]
    assert_logits_agree(served[0].logits, want, 3e-2 if model.dtype == torch.bfloat16 else 1e-2)
