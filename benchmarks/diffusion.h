/* The physics of BP3 in C, written with loops over small arrays, as such functions often are. */
#include <ceed/types.h>

CEED_QFUNCTION(diffusion)(void *ctx, const CeedInt Q, const CeedScalar *const *in, CeedScalar *const *out) {
  const CeedScalar kappa = *(const CeedScalar *)ctx;
  const CeedScalar(*du)[CEED_Q_VLA] = (const CeedScalar(*)[CEED_Q_VLA])in[0];
  const CeedScalar(*g)[CEED_Q_VLA] = (const CeedScalar(*)[CEED_Q_VLA])in[1];
  CeedScalar(*dv)[CEED_Q_VLA] = (CeedScalar(*)[CEED_Q_VLA])out[0];

  CeedPragmaSIMD for (CeedInt i = 0; i < Q; i++) {
    const CeedScalar metric[3][3] = {{g[0][i], g[5][i], g[4][i]}, {g[5][i], g[1][i], g[3][i]}, {g[4][i], g[3][i], g[2][i]}};
    for (CeedInt row = 0; row < 3; row++) {
      CeedScalar sum = 0;
      for (CeedInt column = 0; column < 3; column++) sum += metric[row][column] * du[column][i];
      dv[row][i] = kappa * sum;
    }
  }
  return CEED_ERROR_SUCCESS;
}
