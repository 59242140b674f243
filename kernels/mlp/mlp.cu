// C[rows, columns] = A * B in fp32, on CUDA cores. A_ALONG_K and B_ALONG_K say whether an operand
// is stored with the summed dimension contiguous; the three passes of a layer differ only in that.
using u64 = unsigned long long;
#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")

// A warp is 4 by 8 threads, and a thread's outputs lie in blocks of 4 by 4 that are a warp apart.
// Each shared load is then one conflict-free float4.
constexpr int WARP_ROWS = 4 * THREAD_M,
              WARP_COLUMNS = 8 * THREAD_N;
constexpr int THREADS = TILE_M / THREAD_M * (TILE_N / THREAD_N);

// The alignment lets the compiler move it with one instruction.
struct alignas(4 * VECTOR) Vector {
  float v[VECTOR];
};

// Moves one operand's tile from global memory, through registers, to shared memory as [k][WIDTH].
template <int WIDTH, bool ALONG_K>
struct Operand {
  // Four floats of padding spread a transposing store over the banks, and keep float4 loads aligned.
  static constexpr int STRIDE = WIDTH + 4,
                       SIZE = TILE_K * STRIDE;
  // A line is contiguous in global memory, and is RUN vectors long.
  static constexpr int RUN = (ALONG_K ? TILE_K : WIDTH) / VECTOR,
                       PIECES = WIDTH * TILE_K / VECTOR;
  static constexpr int COPIES = (PIECES + THREADS - 1) / THREADS;

  const float* source[COPIES];
  Vector held[COPIES];
  u64 advance;

  INLINE static bool mine(int i) { return PIECES % THREADS == 0 || threadIdx.x + i * THREADS < PIECES; }
  INLINE static int run(int i) { return (threadIdx.x + i * THREADS) % RUN * VECTOR; }
  INLINE static int line(int i) { return (threadIdx.x + i * THREADS) / RUN; }
  INLINE static int k_of(int i) { return ALONG_K ? run(i) : line(i); }
  INLINE static int place_of(int i) { return ALONG_K ? line(i) : run(i); }

  // Past the matrix's edge a valid row is read again; its sums are never stored.
  INLINE Operand(const float* matrix, int first, int width, int depth, int begin) {
    advance = ALONG_K ? TILE_K : u64(TILE_K) * width;
    UNROLL for (int i = 0; i < COPIES; i++) {
      u64 place = min(first + place_of(i), width - (ALONG_K ? 1 : VECTOR)),
          k = begin + k_of(i);
      source[i] = matrix + (ALONG_K ? place * depth + k : k * width + place);
    }
  }

  // Past the end of k it gives zeros, since those products do reach the sums.
  INLINE void fetch(int k_left) {
    UNROLL for (int i = 0; i < COPIES; i++) {
      if (!RAGGED_K) {
        if (mine(i)) held[i] = *(const Vector*)source[i];
      } else
        held[i] = mine(i) && k_of(i) < k_left ? *(const Vector*)source[i] : Vector{};
      source[i] += advance;
    }
  }

  INLINE void store(float* tile) const {
    UNROLL for (int i = 0; i < COPIES; i++) {
      if (!mine(i)) continue;
      float* to = tile + k_of(i) * STRIDE + place_of(i);
      if (!ALONG_K)
        *(Vector*)to = held[i];
      else
        UNROLL for (int j = 0; j < VECTOR; j++)
          to[j * STRIDE] = held[i].v[j];
    }
  }
};

using Left = Operand<TILE_M, A_ALONG_K>;
using Right = Operand<TILE_N, B_ALONG_K>;

template <int COUNT, int APART>
INLINE void load_fragment(float (&to)[COUNT], const float* from) {
  UNROLL for (int i = 0; i < COUNT / 4; i++)
    ((float4*)to)[i] = *(const float4*)(from + i * APART);
}

// Part blockIdx.y of the sum goes to its own copy of C; the first part adds the bias.
extern "C" __global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    mlp(const float* __restrict__ a, const float* __restrict__ b, const float* __restrict__ bias, float* __restrict__ c,
        int rows, int columns, int depth) {
  extern __shared__ __align__(16) float memory[];
  constexpr int STAGE = Left::SIZE + Right::SIZE;
  int across = (columns + TILE_N - 1) / TILE_N,
      units = (depth + TILE_K - 1) / TILE_K;
  int first_row = blockIdx.x / across * TILE_M,
      first_column = blockIdx.x % across * TILE_N;
  int begin = units * blockIdx.y / gridDim.y * TILE_K,
      end = min(units * (blockIdx.y + 1) / gridDim.y * TILE_K, depth);
  int warp = threadIdx.x / 32,
      lane = threadIdx.x % 32;
  // The lane's first output within the tile.
  int row = warp / (TILE_N / WARP_COLUMNS) * WARP_ROWS + (lane / 16 * 2 + lane % 2) * 4;
  int column = warp % (TILE_N / WARP_COLUMNS) * WARP_COLUMNS + lane / 2 % 8 * 4;

  Left left(a, first_row, rows, depth, begin);
  Right right(b, first_column, columns, depth, begin);
  float sum[THREAD_M][THREAD_N] = {};
  // Two fragments of each operand, so that the next k loads while this one is multiplied.
  alignas(16) float u[2][THREAD_M], v[2][THREAD_N];
  float* stage = memory;
  auto read = [&](int k) {
    load_fragment<THREAD_M, 16>(u[k % 2], stage + k * Left::STRIDE + row);
    load_fragment<THREAD_N, 32>(v[k % 2], stage + Left::SIZE + k * Right::STRIDE + column);
  };
  auto publish = [&] {
    left.store(stage);
    right.store(stage + Left::SIZE);
    __syncthreads();
    read(0);
  };

  if (begin < end) {
    left.fetch(end - begin);
    right.fetch(end - begin);
    publish();
  }
  _Pragma("unroll 1") for (int k_left = end - begin; k_left > 0;) {
    k_left -= TILE_K;
    if (k_left > 0)
      left.fetch(k_left),
      right.fetch(k_left);
    UNROLL for (int k = 0; k < TILE_K; k++) {
      if (k + 1 < TILE_K) {
        read(k + 1);
      } else {
        // The next tile goes in before the last products, which hide the wait for its first fragment.
        if (DOUBLE_BUFFER)
          stage = stage == memory ? memory + STAGE : memory;
        else
          __syncthreads();
        publish();
      }
      UNROLL for (int i = 0; i < THREAD_M; i++)
        UNROLL for (int step = 0; step < THREAD_N; step++) {
          int j = i % 2 ? THREAD_N - 1 - step : step;  // to and fro, so that an operand is always reused
          sum[i][j] = fmaf(u[k % 2][i], v[k % 2][j], sum[i][j]);
        }
    }
  }

  c += u64(blockIdx.y) * rows * columns;
  UNROLL for (int j = 0; j < THREAD_N; j += VECTOR) {
    int to_column = first_column + column + j / 4 * 32 + j % 4;
    // VECTOR divides a row, so a vector is wholly inside it or wholly outside.
    if (to_column >= columns) continue;
    Vector offset = bias && blockIdx.y == 0 ? *(const Vector*)(bias + to_column) : Vector{};
    UNROLL for (int i = 0; i < THREAD_M; i++) {
      int to_row = first_row + row + i / 4 * 16 + i % 4;
      Vector out;
      UNROLL for (int e = 0; e < VECTOR; e++)
        out.v[e] = sum[i][j + e] + offset.v[e];
      if (to_row < rows) *(Vector*)(c + u64(to_row) * columns + to_column) = out;
    }
  }
}

// Adds the parts of a split sum, in order.
extern "C" __global__ void add_parts(const Vector* parts, Vector* c, u64 vectors, int count) {
  u64 i = u64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= vectors) return;
  Vector sum = parts[i];
  _Pragma("unroll 4") for (int part = 1; part < count; part++) {
    Vector next = parts[part * vectors + i];
    UNROLL for (int e = 0; e < VECTOR; e++)
      sum.v[e] += next.v[e];
  }
  c[i] = sum;
}
