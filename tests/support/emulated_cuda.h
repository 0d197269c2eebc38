// Makes a CUDA kernel plain C++, with a block's threads as fibers. All of them must meet the same products.
#define _GLIBCXX_INCLUDE_NEXT_C_HEADERS  // C's math.h compiles ten times faster than C++'s
#include <math.h>
#include <ucontext.h>

#include <initializer_list>

#define __constant__ static const
#define __device__
#define __global__
#define __shared__
#define __align__(bytes)
#define __forceinline__ inline
#define __launch_bounds__(threads, blocks)
#define __ldcs(address) (*(address))

struct { unsigned x; } threadIdx, blockIdx;
alignas(16) char shared_memory[227 * 1024] asm("tile");
static ucontext_t fibers[512], scheduler;
static char stacks[512][1 << 16];
static bool is_done;

static void __syncthreads() { swapcontext(&fibers[threadIdx.x], &scheduler); }
template <class Real> static Real atomicAdd(Real *entry, Real value) { return (*entry += value) - value; }
static unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
static float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
static unsigned __byte_perm(unsigned low, unsigned high, int) { return low >> 16 | high & 0xffff0000; }

static void unpack(double x, bool, double *to) { *to = x; }
static void unpack(unsigned x, bool is_pair, double *to) {
  if (is_pair) to[0] = __uint_as_float(x << 16), to[1] = __uint_as_float(x & 0xffff0000);
  else *to = __uint_as_float(x & 0xffffe000);
}

// mma.sync.aligned.mMn8kK.row.col. The fragments lie as in CUTLASS's MMA_Traits for sm_80 and sm_90.
template <class Sum, class Register>
static void product(int m, int k, bool is_pair, std::initializer_list<Sum *> sums, std::initializer_list<Register> in) {
  static double lefts[16][16][16], rights[16][8][16];
  const int group = threadIdx.x % 32 / 4, place = threadIdx.x % 4, width = 1 + is_pair;
  auto left = lefts[threadIdx.x / 32], right = rights[threadIdx.x / 32];
  const Register *next = in.begin();
  for (int j = place * width; j < k; j += 4 * width)
    for (int row = group; row < m; row += 8) unpack(*next++, is_pair, &left[row][j]);
  for (int j = place * width; j < k; j += 4 * width) unpack(*next++, is_pair, &right[group][j]);
  __syncthreads();
  for (int i = 0; i < m / 4; i++)
    for (int j = 0; j < k; j++) *sums.begin()[i] += left[group + i / 2 * 8][j] * right[2 * place + i % 2][j];
  __syncthreads();
}

static void call(const char *words);
static const char *arguments;

extern "C" void launch(const char *words, unsigned block, unsigned threads) {
  arguments = words, blockIdx.x = block;
  for (unsigned i = 0; i < threads; i++) {
    getcontext(&fibers[i]);
    fibers[i].uc_stack = {stacks[i], 0, sizeof stacks[i]};
    fibers[i].uc_link = &scheduler;
    makecontext(&fibers[i], [] { call(arguments), is_done = true; }, 0);
  }
  for (is_done = false; !is_done;)
    for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++) swapcontext(&scheduler, &fibers[threadIdx.x]);
}

struct Word {
  const char *bytes;
  template <class Type> operator Type() const { return *(const Type *)bytes; }
};
