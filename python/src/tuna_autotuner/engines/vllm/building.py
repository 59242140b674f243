"""Gives all the layers of one model the same `Rank`. vLLM makes some drafts a quantisation config for each layer."""

import weakref

from vllm.config import get_current_vllm_config

from .config import TunaConfig
from .drafts import role_of
from .rank import Rank

_ranks: "weakref.WeakSet[Rank]" = weakref.WeakSet()


def rank_for(asking: TunaConfig) -> Rank:
    config = get_current_vllm_config()
    drafting = config.speculative_config
    of_this_server = [rank for rank in _ranks if drafting is not None and rank.config.speculative_config is drafting]
    if unfinished := next((rank for rank in of_this_server if not rank.has_loaded), None):
        return unfinished
    follows_its_target = bool(of_this_server) or asking is not config.quant_config
    # A config that is made in a worker has read that worker's environment, which may lack the server's settings.
    settings = config.quant_config.settings if isinstance(config.quant_config, TunaConfig) else asking.settings
    rank = Rank(role_of(config, asking.checkpoint, follows_its_target), settings)
    _ranks.add(rank)
    return rank
