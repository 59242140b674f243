"""One side of `tuna compare`: an engine with a model, with or without tuna."""
