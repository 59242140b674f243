"""What must hold of every model that the plugin serves."""

from typing import Any

import torch
from on_rank import SEQUENCE, Request, Served
from ranks import listed
from small_models import assert_logits_agree


def assert_packs_what_shapes_lists(served: list[Served], request: Request) -> None:
    bundle = listed(request.folder, len(served), *request.shapes or ())
    for result in served:
        assert [family.attributes for family in bundle.families if family.attributes not in result.packed] == []
        assert len(result.packed) == bundle.layer_count


def assert_same_logits(served: list[Served], model: Any) -> None:
    with torch.no_grad():
        want = model(SEQUENCE[None]).logits[0]
    assert_logits_agree(served[0].logits, want, 3e-2 if model.dtype == torch.bfloat16 else 1e-2)
