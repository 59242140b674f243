"""Has transformers decode with CUDA graphs."""

from typing import Any


def compile_decoding(model: Any) -> None:
    """Makes model.generate() run each decoding step as a compiled CUDA graph.

    The model is any from transformers that can use a static cache, quantised or not. From release 5.26, transformers
    also queues each compiled step before it reads the last one's token, so that the card does not wait for the host.
    """
    if not (hasattr(model, "can_generate") and model.can_generate()):
        raise TypeError(f"compile_decoding needs a transformers model that can generate, not a {type(model).__name__}")
    model.generation_config.cache_implementation = "static"
