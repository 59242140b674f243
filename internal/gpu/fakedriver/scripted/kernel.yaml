# y = 2 * x, index[i] = 1000000 + i and, in place, total += x: done well, or in one of the ways
# that real kernels go wrong. The fake driver acts it out in c/scripted.c.
# The whole space has hangs and crashes in it, so restrict it: --set HABIT=good,rare --set US=100.
version: 1
name: scripted
source: scripted.cu

dimensions:
  n: {default: 1000, max: 1099511627776}

attributes:
  in_place: {values: [false, true], default: false}
  # What the reference does.
  answer: {values: [good, adds, crash, overwrite], default: good}

parameters:
  HABIT:
    default: '"good"'
    values:
      - good
      # These never finish.
      - broken     # does not compile
      - refused    # the driver will not launch it
      - crash      # kills the context
      - segfault   # kills the process
      - killed     # the process gets SIGKILL, as from the out-of-memory killer
      - hang
      # These are wrong from the first launch.
      - wrong      # in y[n / 2]
      - silent     # writes nothing
      - adds       # adds to y
      - off_by_one # in every index
      # These give a right answer at first.
      - overrun    # writes past the end of y
      - overwrite  # changes x after reading it
      - counter    # leaves a counter set, and does nothing when it finds it set
      - tally      # counts its launches in a counter, from the third on
      - once       # does nothing after its first launch
      - rare       # is wrong on its 8th launch, its 18th and so on
      - stale      # reads the workspace before it writes it, except on its first launch
      - tires      # is wrong from its 20th launch on
      - collapses  # kills the context on its 20th launch
      - saboteur   # makes the next config crash, unless that has a new context
      # This is right, and takes a tenth of its time on data that it has already updated in place.
      - sorts
  # A good launch's time in microseconds; bad habits are a tenth faster.
  US: {values: [100, 10, 50, 200, 20000, 300000], default: 100, macro: false}

buffers:
  x: {type: f32, shape: [n], cold: true}
  y: {role: output, type: f32, shape: [n]}
  index: {role: output, type: i64, shape: [n]}
  total: {role: inout, type: f32, shape: [n], values: 0, when: in_place}
  scratch: {role: workspace, type: f32, shape: [1]}
  tickets: {role: counters, type: u32, shape: [2]}

launches:
  - entry: scripted
    template: [HABIT]
    grid: 1
    block: 128
    args: [x, y, index, total, scratch, tickets, {i64: n}, {i64: US}]

reference:
  - entry: scripted
    template: [answer]
    grid: 1
    block: 128
    args: [x, y, index, total, null, null, {i64: n}, {i64: 1}]

cublas: {type: f16, m: 1, n: 64, k: 64}
