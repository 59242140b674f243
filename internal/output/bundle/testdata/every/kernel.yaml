# Uses everything that a bundle can describe. It is only ever launched on a fake driver.
version: 1
name: every
source: every.cu
dimensions: {m: {max: 100000}, n: {max: 4096, multiple_of: 8}}
attributes:
  kind: {values: [plain, fancy], default: plain}
requires:
  the problem is small: m * n <= 2**28
parameters:
  LOG_TILE: {values: [3, 4, 5], default: 3 if m <= 8 else 4}
  parts: {values: [1, 2], macro: false, default: 2 if m < sms else 1}
let:
  tile: 2 ** LOG_TILE
  tiles: ceil_div(m, tile)
constraints:
  large tiles divide n: LOG_TILE < 5 or n % 32 == 0
  parts are for small batches: parts == 1 or 512 // max(m, 1) > 0
defines:
  RAGGED: m % 2
buffers:
  x: {type: f16, shape: [m, n]}
  y: {role: output, type: f32, shape: "[m] + [n, 1]"}
  w: {role: stored, type: f32, shape: [n]}
  taps: {role: stored, type: f32, shape: [3]}
  packed: {role: packed, type: u8, shape: n * 3}
  scratch: {role: workspace, when: parts > 1 and m > 2, type: f32, shape: [tiles, 5]}
  arrivals: {role: counters, when: parts > 1, type: u32, shape: [tiles]}
prepare:
  - {source: pack.cu, entry: pack, grid: n // 8, block: 8, args: [w, packed]}
launches:
  main:
    entry: every
    template: [tile]
    grid: [tiles * parts, "min(n, sms)"]
    block: [32, 2]
    cluster: parts
    overlap: true # but it is the first
    shared: 60000 + n
    constants: {weights: taps}
    args: [{tensor_map: {buffer: x, type: u16, shape: [m, n], box: [tile, 64], swizzle: 128}}, packed, y, scratch, arrivals, null,
           {f32: m / 3}, {f64: -n / 7}, {i16: -(m % 100)}, {u8: m > 5}, {i64: m * n << 8}]
  operators:
    when: m in [3, 24] or kind == "fancy"
    entry: operators
    overlap: arch >= 90
    grid: 1
    block: 1
    args: [{i32: "sum([m, n]) + len(list([m])) + max([m, 7]) + abs(5 - m) + int(-m / 2) + floor(m / 5) + ceil(m / 7)"},
           {i32: "(m & 6 | 16) ^ (n >> 2) + -m // 4 + -m % 5 + [m, n, 3][-2] + any([m < 2, n >= 64]) + all([m != 3, not m <= 1])"},
           {i32: '("a" if m > 3 else "b") + "c" == "ac"'}]
