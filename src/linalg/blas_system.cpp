#include "linalg/blas.h"

using lingauss::Blas;

// NOLINTBEGIN(readability-identifier-naming): Fortran's names.
extern "C" {
Blas::Gemm<float> sgemm_;
Blas::Gemm<double> dgemm_;
Blas::Syrk dsyrk_;
Blas::Trsm dtrsm_;
Blas::Potrf dpotrf_;
Blas::Syevd dsyevd_;
Blas::Syevr dsyevr_;
Blas::Geqrf dgeqrf_;
Blas::Orgqr dorgqr_;
Blas::Potrf dpotri_;
Blas::Stedc dstedc_;
}
// NOLINTEND(readability-identifier-naming)

const Blas& lingauss::blas() {
  static const Blas table{sgemm_,  dgemm_,  dsyrk_,  dtrsm_,  dpotrf_, dsyevd_,
                          dsyevr_, dgeqrf_, dorgqr_, dpotri_, dstedc_};
  return table;
}
