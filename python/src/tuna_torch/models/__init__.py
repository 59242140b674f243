"""The way from a checkpoint to a transformers model, and to the problems that it runs."""
