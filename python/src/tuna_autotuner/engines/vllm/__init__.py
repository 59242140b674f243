"""The vLLM plugin behind `vllm serve MODEL --quantization tuna`."""


def register() -> None:
    """vLLM calls this in each of its processes. It adds a name for --quantization, and nothing else."""
    from vllm.model_executor.layers.quantization import register_quantization_config

    from .config import NAME, TunaConfig

    register_quantization_config(NAME)(TunaConfig)
