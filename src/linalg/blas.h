#pragma once

namespace lingauss {

/// The Fortran routines that the library uses, with 32-bit integers.
struct Blas {
  using C = const char*;
  using I = const int*;
  template <class T>
  using Gemm = void(C, C, I, I, I, const T*, const T*, I, const T*, I, const T*, T*, I);
  using Syrk = void(C, C, I, I, const double*, const double*, I, const double*, double*, I);
  using Trsm = void(C, C, C, C, I, I, const double*, const double*, I, double*, I);
  using Potrf = void(C, I, double*, I, int*);
  using Syevd = void(C, C, I, double*, I, double*, double*, I, int*, I, int*);
  using Syevr = void(C, C, C, I, double*, I, const double*, const double*, I, I, const double*, int*, double*,
                     double*, I, int*, double*, I, int*, I, int*);
  using Stedc = void(C, I, double*, double*, double*, I, double*, I, int*, I, int*);
  using Geqrf = void(I, I, double*, I, double*, double*, I, int*);
  using Orgqr = void(I, I, I, double*, I, const double*, double*, I, int*);

  Gemm<float>* sgemm;
  Gemm<double>* dgemm;
  Syrk* dsyrk;
  Trsm* dtrsm;
  Potrf* dpotrf;
  Syevd* dsyevd;
  Syevr* dsyevr;
  Geqrf* dgeqrf;
  Orgqr* dorgqr;
  Potrf* dpotri;
  Stedc* dstedc;
};

/// The system's routines in the C++ library (blas_system.cpp), and SciPy's in the Python module.
const Blas& blas();

/// While any of these exists, BLAS runs on the calling thread alone: the library makes its own threads, and
/// two pools would fight for the cores. Where the setting is process-wide, the last one out restores it.
class SerialBlas {
 public:
  SerialBlas();
  SerialBlas(const SerialBlas&) = delete;
  SerialBlas& operator=(const SerialBlas&) = delete;
  ~SerialBlas();

  const Blas* operator->() const { return &blas(); }

 private:
  int own_threads_before_ = 1;
};

}  // namespace lingauss
