# The kernel of param_map.json, with the same rules. It is never run, and its cards and times are made up.
version: 1
name: toy
source: toy.cu
dimensions: {m: {max: 65536}, n: {max: 65536}, k: {max: 65536, multiple_of: 32}}
attributes:
  format: {values: [fp4, nf4, int4, int8], default: fp4, shown: true}
  group: {values: [0, 128], default: 0}
requires:
  needs sm_70 or later: arch >= 70
parameters:
  tile: {values: [8, 16, 32, 64], default: 'stepped if format == "int8" else 8 if m < 4096 else 16'}
  mode: {values: [plain, split], default: plain, when: k >= 64}
let:
  shared: tile * 16
  stepped: 8 if m <= 8 else 16 if m <= 24 else 32 if m <= 6000 else 64  # for the cases about far-off batches
constraints:
  tiles divide n: n % tile == 0
  shared memory: shared <= max_shared
cost: ceil_div(ceil_div(m, tile), sms) if group else 0  # for the cases about waves
buffers:
  y: {role: output, type: f32, shape: [n]}
launches:
  - {entry: toy, grid: 1, block: tile, args: [y]}
