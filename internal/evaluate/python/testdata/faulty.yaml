python: faulty.py
timeout: 3
dimensions: {n: 65536}
attributes:
  task: [double, integers, in_place, too_large]
parameters:
  does:
    - right
    - prints
    - infers
    - raises
    - exits
    - dies
    - segfaults
    - hangs
    - writes_nothing
    - misses_a_tile
    - is_off_by_one
    - is_right_once
    - is_seldom_wrong
    - overwrites
    - waits
    - escapes
    - gains_from_l2
  us: [100, 200, 1000]
