/* The types and macros of C QFunctions, under libCEED's names. Each generated kernel that calls one holds this file. */
#ifndef CEEDPY_TYPES_H
#define CEEDPY_TYPES_H

#if defined(CEED_RUNNING_JIT_PASS) && defined(__cplusplus)
/* A GPU's run-time compiler has no standard headers. These stand in for them. */
#define CEEDPY_DEVICE __device__
#define restrict __restrict__
#define int8_t signed char
#define int16_t short
#define int32_t int
#define int64_t long long
#define uint8_t unsigned char
#define uint16_t unsigned short
#define uint32_t unsigned int
#define uint64_t unsigned long long
#define ptrdiff_t long
#ifndef NULL
#define NULL nullptr
#endif
#ifndef M_PI
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_E 2.71828182845904523536
#define M_SQRT2 1.41421356237309504880
#endif
#ifndef DBL_EPSILON
#define DBL_EPSILON 0x1p-52
#define DBL_MIN 0x1p-1022
#define DBL_MAX 0x1.fffffffffffffp1023
#endif
#ifndef INT_MAX
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#endif
#ifndef INFINITY
#define INFINITY (__longlong_as_double(0x7ff0000000000000LL))
#define NAN (__longlong_as_double(0x7ff8000000000000LL))
#endif
#else
#define CEEDPY_DEVICE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#ifdef CEED_RUNNING_JIT_PASS
#include <math.h>
#endif
#endif

typedef double CeedScalar;
typedef int32_t CeedInt;
typedef signed char CeedInt8;
typedef ptrdiff_t CeedSize;
typedef enum { CEED_SCALAR_FP32, CEED_SCALAR_FP64 } CeedScalarType;
typedef enum { CEED_NOTRANSPOSE, CEED_TRANSPOSE } CeedTransposeMode;
typedef enum { CEED_NORM_1, CEED_NORM_2, CEED_NORM_MAX } CeedNormType;
typedef enum { CEED_GAUSS, CEED_GAUSS_LOBATTO } CeedQuadMode;
typedef enum {
  CEED_EVAL_NONE, CEED_EVAL_INTERP, CEED_EVAL_GRAD, CEED_EVAL_DIV = 4, CEED_EVAL_CURL = 8, CEED_EVAL_WEIGHT = 16
} CeedEvalMode;
typedef enum {
  CEED_ERROR_UNSUPPORTED = -3, CEED_ERROR_BACKEND, CEED_ERROR_MAJOR, CEED_ERROR_SUCCESS, CEED_ERROR_MINOR,
  CEED_ERROR_DIMENSION, CEED_ERROR_INCOMPLETE, CEED_ERROR_INCOMPATIBLE, CEED_ERROR_ACCESS
} CeedErrorType;

#define CEED_SCALAR_TYPE CEED_SCALAR_FP64
#define CEED_SCALAR_IS_FP64
#define CEED_EPSILON 1e-16
#define CeedInt_FMT "d"
#define CeedSize_FMT "td"

#ifndef CEED_QFUNCTION
#define CEED_QFUNCTION(name) static inline CEEDPY_DEVICE int name
#endif
#ifndef CEED_QFUNCTION_HELPER
#define CEED_QFUNCTION_HELPER static inline CEEDPY_DEVICE
#endif

/* The last extent of an array of points, as in `const CeedScalar (*du)[CEED_Q_VLA]`. */
#ifndef CEED_Q_VLA
#define CEED_Q_VLA Q
#endif

/* Before a loop over points: they do not depend on each other. */
#ifndef CeedPragmaSIMD
#if defined(__GNUC__) && !defined(__clang__) && !defined(__CUDACC__)
#define CeedPragmaSIMD _Pragma("GCC ivdep")
#else
#define CeedPragmaSIMD
#endif
#endif

static inline CEEDPY_DEVICE CeedInt CeedIntMin(CeedInt a, CeedInt b) { return b < a ? b : a; }
static inline CEEDPY_DEVICE CeedInt CeedIntMax(CeedInt a, CeedInt b) { return b > a ? b : a; }
static inline CEEDPY_DEVICE CeedInt CeedIntPow(CeedInt base, CeedInt power) {
  CeedInt product = 1;
  for (; power > 0; power--) product *= base;
  return product;
}

#endif
