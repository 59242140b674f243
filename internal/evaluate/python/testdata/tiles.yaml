python: tiles.py
tolerance: 2e-3
dimensions: {k: 512}
parameters:
  does: [right, fails_to_compile, adds_twice, writes_past_input, writes_past_output, faults]
  BLOCK_K: {values: [64, 128, 256, 512], default: 512}
  num_stages: {values: [2, 3, 9], default: 9}
prune:
  - does == "right"
