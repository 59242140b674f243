// What device code uses of the standard headers. nvcc checks these claims against the host's real headers.
#include <algorithm>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <limits>
#include <type_traits>
#include <utility>

#include <cuda.h>
#include <cuda_runtime.h>
#include <math.h>
#include <stdint.h>

using namespace std;

#define SAME(...) static_assert(is_same<__VA_ARGS__>::value, #__VA_ARGS__)
#define HOLDS(...) static_assert(__VA_ARGS__, #__VA_ARGS__)

struct Base {};
struct Pair : Base {
  char first;
  double second;
};
enum class Small : uint8_t {};

HOLDS(sizeof(std::int64_t) == 8 && sizeof(std::uintptr_t) == sizeof(void*));
SAME(uint8_t, unsigned char);
SAME(decltype(UINT64_C(1)), uint64_t);
SAME(decltype(UINT32_MAX), uint32_t);
SAME(decltype(INFINITY), float);
SAME(conditional<false, int, float>::type, float);
SAME(enable_if<true>::type, void);
SAME(remove_cv<const volatile int>::type, int);
SAME(remove_pointer<const int* const>::type, const int);
SAME(decay<const int&>::type, int);
SAME(decay<const int (&)[3]>::type, const int*);
SAME(decay<void(int)>::type, void (*)(int));
SAME(decay<void>::type, void);
SAME(common_type<char, int, float>::type, float);
SAME(make_unsigned<const long>::type, const unsigned long);
SAME(make_signed<char>::type, signed char);
SAME(underlying_type<Small>::type, uint8_t);

HOLDS(is_integral<const bool>::value && !is_integral<float>::value && !is_integral<Small>::value);
HOLDS(is_floating_point<double>::value && is_arithmetic<char>::value && !is_arithmetic<int*>::value);
HOLDS(is_signed<float>::value && is_unsigned<bool>::value && !is_signed<Pair>::value && !is_unsigned<Pair>::value);
HOLDS(is_pointer<int* const>::value && !is_pointer<const int>::value && is_array<int[2]>::value);
HOLDS(is_const<const int>::value && !is_const<const int*>::value && is_reference<int&&>::value);
HOLDS(is_enum<Small>::value && is_class<Pair>::value && is_empty<Base>::value && is_trivially_copyable<Pair>::value);
HOLDS(is_base_of<Base, Pair>::value && is_convertible<int, float>::value && !is_convertible<Small, int>::value);
HOLDS(integral_constant<int, 3>() == 3 && alignment_of<Pair>::value == 8);

HOLDS(numeric_limits<int8_t>::min() == -128 && numeric_limits<const int>::max() == INT_MAX);
HOLDS(numeric_limits<uint64_t>::max() == UINT64_MAX && numeric_limits<long long>::lowest() == LLONG_MIN);
HOLDS(numeric_limits<bool>::max() && numeric_limits<short>::digits == 15 && !numeric_limits<Pair>::is_specialized);
HOLDS(numeric_limits<float>::lowest() == -FLT_MAX && numeric_limits<double>::epsilon() == DBL_EPSILON);
HOLDS(numeric_limits<float>::infinity() > FLT_MAX && INFINITY > FLT_MAX);

HOLDS(offsetof(Pair, second) == 8);
HOLDS(sizeof(CUtensorMap) == 128 && alignof(CUtensorMap) == (CUDA_VERSION < 13000 ? 64 : 128));

#if __cplusplus >= 201703L
SAME(make_index_sequence<3>, index_sequence<0, 1, 2>);
SAME(conditional_t<is_same_v<int, int32_t>, void_t<int>, int>, void);
HOLDS(conjunction_v<true_type, negation<false_type>> && !disjunction_v<> && is_integral_v<int>);
HOLDS(std::min(2, 3) == 2 && std::max(2, 3) == 3 && std::clamp(9, 2, 3) == 3);
#endif

__global__ void put(float* p) {
  assert(p != NULL);
  std::memcpy(p, p + 1, sizeof(float));
  std::printf("%f", std::isnan(*p) ? NAN : std::sqrt(std::abs(*p)) + exp(*p) + min(1, 2) + max(*p, 1.0f));
}
