// A math warp of the wgmma loop, for FP8 in blocks. Tokens are wgmma's 64-row operand, and weights its columns, and
// both come from shared memory. A lane's sums then belong to only two tokens, and a panel's rows share a scale, so
// scaling a span costs one FMA for each sum.
#pragma once
#include "../epilogue/scaling.cuh"
#include "../ptx/wgmma.cuh"
#include "ring.cuh"

static_assert(IN_BLOCKS && X_GROUPED && SPAN == 128, "only FP8 in blocks lies in memory as wgmma reads it");
static_assert(TILE_N % WGMMA_ROWS == 0 && WGMMA_ROWS % 64 == 0, "each wgmma covers whole panels");

// A turn is one span of 64 tokens by WGMMA_ROWS rows. While a warpgroup scales its turn, the others use the tensor cores.
constexpr u32 TOKEN_TURNS = WARP_TOKEN_TILES / 2;
constexpr u32 ROW_TURNS = TILE_N / WGMMA_ROWS;
constexpr u32 TURN_PANELS = WGMMA_ROWS / 64;

constexpr u32 TURNS = LINES * TOKEN_TURNS * ROW_TURNS;  // in a stage

struct Turn {
  u32 line, token_turn, row_turn;
  INLINE Turn(u32 i) : line(i / ROW_TURNS / TOKEN_TURNS), token_turn(i / ROW_TURNS % TOKEN_TURNS), row_turn(i % ROW_TURNS) {}
};

// What a turn starts from: the low words of its descriptors, and its scales as shared memory has them.
struct TurnInputs {
  u32 tokens, rows;
  float token_scales[2];
  u32 panel_scales[TURN_PANELS];
};

// The products of those scales, by panel, by token, and with a gate by the row's parity.
using TurnFactors = float[TURN_PANELS][2][COLUMN_ROWS];
using TurnProducts = float[WGMMA_ROWS / 8][4];

struct Consumer {
  Shared& s;
  u32 team, warp_n, table;
  Ring ring;
  // The shuffles keep ptxas from working these out again in every pass of the main loop.
  u32 first_tokens = __shfl_sync(~0u, descriptor_start(s.x(0), 1) + warp_n / 4 * TOKEN_TURNS * 64 * 8, 0);
  u32 first_rows = __shfl_sync(~0u, descriptor_start(s.codes(0, 0), MATRIX_CODES), 0);

  INLINE TurnInputs inputs_of(Turn turn, u32 stage) const {
    TurnInputs inputs;
    u32 first_panel = turn.row_turn * TURN_PANELS;
    inputs.tokens = first_tokens + stage * STAGE_X + turn.line * LINE_X + turn.token_turn * 64 * 8;
    inputs.rows = first_rows + stage * STAGE_WEIGHTS + (2 * turn.line * PANELS + first_panel) * PANEL_CODES;
    UNROLLED_FOR (u32 i = 0; i < 2; i++)
      inputs.token_scales[i] =
          s.x_scales(stage, turn.line)[token_tile_of(warp_n, 2 * turn.token_turn + i) * 8 + threadIdx.x % 32 / 4];
    UNROLLED_FOR (u32 p = 0; p < TURN_PANELS; p++)
      inputs.panel_scales[p] = *(const u32*)(s.meta(stage, first_panel + p) + turn.line * PANEL_META);
    return inputs;
  }

  INLINE static void start(TurnProducts& products, const TurnInputs& inputs) {
    wgmma_fence();
    UNROLLED_FOR (u32 slice = 0; slice < 4; slice++) {
      u32 rows = inputs.rows + slice / 2 * PANELS * PANEL_CODES + slice % 2 * 2 * MATRIX_CODES;
      wgmma(products, token_descriptor(inputs.tokens + 2 * slice), row_descriptor(rows), slice > 0);
    }
    wgmma_commit();
  }

  INLINE static void multiply_scales(TurnFactors& factors, const TurnInputs& inputs) {
    UNROLLED_FOR (u32 p = 0; p < TURN_PANELS; p++)
      UNROLLED_FOR (u32 i = 0; i < 2; i++)
        UNROLLED_FOR (u32 parity = 0; parity < COLUMN_ROWS; parity++)
          factors[p][i][parity] = from_half(inputs.panel_scales[p], parity) * (1 / GROUP_GAIN) * inputs.token_scales[i];
    pin(factors);
  }

  // wgmma counts a tile's eight even rows, and then its odd ones. Taking turns between them gives a lane four neighbours.
  INLINE static void add(Sums& sums, const TurnProducts& products, const TurnFactors& factors, Turn turn) {
    UNROLLED_FOR (u32 r = 0; r < WGMMA_ROWS / 16; r++)
      UNROLLED_FOR (u32 token = 0; token < 2; token++) {
        float (&four)[4] = sums[turn.row_turn * (WGMMA_ROWS / 16) + r][2 * turn.token_turn + token];
        UNROLLED_FOR (u32 i = 0; i < 4; i++)
          four[i] = fmaf(products[2 * r + i % 2][2 * token + i / 2], factors[r / 4][token][i % COLUMN_ROWS], four[i]);
        pin(four);
      }
  }

  // The next turn is made ready while this one runs, so that only the FMAs stand between two turns.
  template <u32 TOKENS>
  INLINE void multiply(Sums& sums, const Work& w) {
    if (w.begin == w.end) return;
    TurnProducts products = {};
    s.full[ring.stage].wait(ring.parity);
    TurnInputs inputs = inputs_of(0, ring.stage);
    ROLLED_FOR (u32 left = w.end - w.begin; left > 0; left--) {
      Ring current = ring;
      ring.advance();
      // After the last stage, this one stands in for the next. A branch would serialise wgmma.
      Ring next = left > 1 ? ring : current;
      UNROLLED_FOR (u32 turn = 0; turn < TURNS; turn++) {
        bool ends_stage = turn + 1 == TURNS;
        // Shared memory is busy while wgmma reads it, so these loads start as early as they can.
        TurnInputs following = ends_stage ? inputs : inputs_of(turn + 1, current.stage);
        start(products, inputs);
        TurnFactors factors;
        multiply_scales(factors, inputs);
        if (ends_stage) s.full[next.stage].wait(next.parity);
        inputs = ends_stage ? inputs_of(0, next.stage) : following;
        wgmma_wait<0>();
        pin(products);
        if (ends_stage) s.release(current.stage, true);
        add(sums, products, factors, turn);
      }
    }
  }

  INLINE void release_last(Sums&, const Work&) {}
};
