"""Keeps the card busy in transformers' generate().

Its own loop waits for each token, to see whether the text has ended, before it prepares the next step. With 4-bit
weights the card then idles for about as long as it works. This loop queues the next step first, and waits afterwards.
"""

from collections.abc import Callable
from typing import Any

import torch


def compile_decoding(model: Any) -> None:
    """Makes model.generate() run each decoding step as a compiled CUDA graph, queued while the last one runs.

    The model is any from transformers that can use a static cache, quantised or not. The tokens are those that
    generate(cache_implementation="static") gives.
    """
    if not hasattr(model, "_sample"):
        raise TypeError(f"compile_decoding needs a transformers model that can generate, not a {type(model).__name__}")
    model.generation_config.cache_implementation = "static"
    if isinstance(model, _Ahead):
        return
    # generate() looks for its loop on the class. transformers also finds a model's source by the class's name and module.
    original = type(model)
    model.__class__ = type(original.__name__, (_Ahead, original), {"__module__": original.__module__})


class _Ahead:
    """Replaces the loop behind greedy search and sampling."""

    def _sample(
        self: Any,
        input_ids: torch.Tensor,
        logits_processor: Any,
        stopping_criteria: Any,
        generation_config: Any,
        synced_gpus: bool = False,
        streamer: Any = None,
        **inputs: Any,
    ) -> Any:
        # The last step may be one too many, which a cache that the caller gets to see would show.
        cache_is_private = generation_config.cache_implementation == "static" and not generation_config.return_dict_in_generate
        if cache_is_private and generation_config.use_cache and not synced_gpus and not self.config.is_encoder_decoder:
            return _decode(self, input_ids, logits_processor, stopping_criteria, generation_config, streamer, inputs)
        usual: Any = super()
        return usual._sample(input_ids, logits_processor, stopping_criteria, generation_config, synced_gpus, streamer, **inputs)


def _decode(
    model: Any,
    text: torch.Tensor,
    logits_processor: Any,
    stopping_criteria: Any,
    config: Any,
    streamer: Any,
    inputs: dict[str, Any],
) -> torch.Tensor:
    step = model.get_compiled_call(config.compile_config) if model._valid_auto_compile_criteria(inputs, config) else model
    pads = any(hasattr(criterion, "eos_token_id") for criterion in stopping_criteria)
    ended = torch.zeros(len(text), dtype=torch.bool, device=text.device)
    all_ended = False
    outputs = model._prefill(text, config, inputs)
    with model._optimize_model_for_decode():
        while not all_ended:
            inputs = model._update_model_kwargs_for_generation(outputs, inputs)
            logits = outputs.logits[:, -1].to(text.device, torch.float32, copy=True)
            del outputs  # a prefill's can be large
            tokens = _choose(logits_processor(text, logits), config.do_sample)
            if pads:
                tokens = torch.where(ended, config._pad_token_tensor, tokens)
            text = torch.cat([text, tokens[:, None]], dim=1)
            ended = ended | stopping_criteria(text, None)
            await_copy = _copy_to_host(torch.stack([tokens, ended]))

            # At the longest text the cache is full, and the end is certain.
            if text.shape[1] < stopping_criteria.max_length:
                outputs = step(**model.prepare_inputs_for_generation(text, next_sequence_length=1, **inputs), return_dict=True)

            host_tokens, host_ended = await_copy()
            all_ended = bool(host_ended.all())
            if streamer is not None:
                streamer.put(host_tokens)
    if streamer is not None:
        streamer.end()
    return text


def _choose(scores: torch.Tensor, at_random: bool) -> torch.Tensor:
    if at_random:
        return torch.multinomial(scores.softmax(dim=-1), 1).squeeze(1)
    return scores.argmax(dim=-1)


def _copy_to_host(tensor: torch.Tensor) -> Callable[[], torch.Tensor]:
    """Starts a copy. Returns a function that waits for it, but not for what is queued later."""
    copy = tensor.to("cpu", non_blocking=True)
    backend = torch.get_device_module(tensor.device)
    copied = backend.Event()
    copied.record(backend.current_stream(tensor.device))

    def await_copy() -> torch.Tensor:
        copied.synchronize()
        return copy

    return await_copy
