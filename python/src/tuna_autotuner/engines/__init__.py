"""What tuna adds to serving engines, a folder for each."""
