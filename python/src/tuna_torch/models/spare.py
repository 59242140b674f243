"""The tensors that a checkpoint may hold and its model not use, with no change to the answers."""

import re
from typing import Any

_SPARE = re.compile(
    r"""
      (^|\.) (mtp\w* | v_head | lm_head | pooler | cls) \.         # heads for other tasks, and for drafting tokens
    | (^|\.) (vis(ual|ion) | audio | (multi_modal|mm)_projector) \w* \.  # towers that a model for text leaves out
    | \. (inv_freq | (cos|sin)_cached | position_ids | masked_bias | causal_mask) $  # constants that older releases saved
    | \. (attn | attention) \. bias $                              # a causal mask
    """,
    re.VERBOSE,
)
_BLOCK = re.compile(r"\.layers\.(\d+)\.")


def is_spare(name: str, config: Any) -> bool:
    """`config` is the language model's."""
    block = _BLOCK.search(name)
    # DeepSeek and GLM number the blocks that draft tokens on from the model's own.
    drafting = getattr(config, "num_nextn_predict_layers", None) or 0
    if block and drafting and 0 <= int(block[1]) - config.num_hidden_layers < drafting:
        return True
    return bool(_SPARE.search(name))
