"""For each family of formats, how values become stored tensors and back."""
