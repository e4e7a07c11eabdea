// The library's table of BLAS and LAPACK, filled with R's own. R's declarations end in the lengths of the
// character arguments, as Fortran expects them.

#include "linalg/blas.h"

#include <R_ext/BLAS.h>
#include <R_ext/Lapack.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstddef>
#include <vector>

namespace lingauss {
namespace {

using Sgemm = void(Blas::C, Blas::C, Blas::I, Blas::I, Blas::I, const float*, const float*, Blas::I,
                   const float*, Blas::I, const float*, float*, Blas::I, std::size_t, std::size_t);

/// Packed, from a column-major matrix whose columns lie `stride` apart.
std::vector<double> widened(const float* values, std::size_t rows, std::size_t columns, std::size_t stride) {
  std::vector<double> wide(rows * columns);
  for (std::size_t j = 0; j < columns; ++j) std::copy_n(values + j * stride, rows, wide.data() + j * rows);
  return wide;
}

void sgemm_through_dgemm(Blas::C turn_a, Blas::C turn_b, Blas::I m, Blas::I n, Blas::I k, const float* alpha,
                         const float* a, Blas::I lda, const float* b, Blas::I ldb, const float* beta,
                         float* c, Blas::I ldc) {
  const auto [a_rows, a_columns] = *turn_a == 'N' ? std::pair(*m, *k) : std::pair(*k, *m);
  const auto [b_rows, b_columns] = *turn_b == 'N' ? std::pair(*k, *n) : std::pair(*n, *k);
  const int strides[] = {std::max(a_rows, 1), std::max(b_rows, 1), std::max(*m, 1)};
  const double factors[] = {*alpha, *beta};
  std::vector<double> sum = widened(c, *m, *n, *ldc);
  blas().dgemm(turn_a, turn_b, m, n, k, &factors[0], widened(a, a_rows, a_columns, *lda).data(), &strides[0],
               widened(b, b_rows, b_columns, *ldb).data(), &strides[1], &factors[1], sum.data(), &strides[2]);
  for (std::ptrdiff_t j = 0; j < *n; ++j) std::copy_n(sum.data() + j * *m, *m, c + j * *ldc);
}

/// The BLAS that comes with R has no single precision. A system's has.
Blas::Gemm<float>* single_precision_product() {
  static const auto own = reinterpret_cast<Sgemm*>(dlsym(RTLD_DEFAULT, "sgemm_"));
  if (!own) return sgemm_through_dgemm;
  return [](auto... arguments) { own(arguments..., 1, 1); };
}

}  // namespace

const Blas& blas() {
  static const Blas table{single_precision_product(),
                          [](auto... arguments) { F77_CALL(dgemm)(arguments... FCONE FCONE); },
                          [](auto... arguments) { F77_CALL(dsyrk)(arguments... FCONE FCONE); },
                          [](auto... arguments) { F77_CALL(dtrsm)(arguments... FCONE FCONE FCONE FCONE); },
                          [](auto... arguments) { F77_CALL(dpotrf)(arguments... FCONE); },
                          [](auto... arguments) { F77_CALL(dsyevd)(arguments... FCONE FCONE); },
                          [](auto... arguments) { F77_CALL(dsyevr)(arguments... FCONE FCONE FCONE); },
                          F77_CALL(dgeqrf),
                          F77_CALL(dorgqr),
                          [](auto... arguments) { F77_CALL(dpotri)(arguments... FCONE); },
                          [](auto... arguments) { F77_CALL(dstedc)(arguments... FCONE); }};
  return table;
}

}  // namespace lingauss
