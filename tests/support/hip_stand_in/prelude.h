// Makes a HIP kernel plain C++. The stand-in library sets the built-in variables and provides the barrier.
#define _GLIBCXX_INCLUDE_NEXT_C_HEADERS  // C's math.h compiles ten times faster than C++'s
#include <math.h>

#define __constant__ static const
#define __device__
#define __global__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(threads) stand_in_nothing(); int stand_in_most_threads = threads; extern "C" void
#define __builtin_nontemporal_load(address) (*(address))
#define __hip_atomic_load(address, order, scope) (*(address))
#define __hip_atomic_fetch_add(address, value, order, scope) atomicAdd(address, value)

struct Place { unsigned x; } threadIdx, blockIdx;
void (*__syncthreads)();
alignas(16) char stand_in_tile[64 * 1024] asm("tile");

template <class Real> static Real atomicAdd(Real *entry, Real value) { return (*entry += value) - value; }

template <int...> struct Places {};
template <class... Arguments, int... places>
static void call_with(void (*kernel)(Arguments...), void **pointers, Places<places...>) {
  if constexpr (sizeof...(places) == sizeof...(Arguments)) kernel(*(Arguments *)pointers[places]...);
  else call_with(kernel, pointers, Places<places..., sizeof...(places)>());
}
template <class... Arguments> static constexpr int count_arguments(void (*)(Arguments...)) { return sizeof...(Arguments); }
