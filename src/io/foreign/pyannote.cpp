#include "lingauss/pyannote.h"

#include <Eigen/LU>
#include <cmath>

#include "io/foreign/exporting.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

/// (a'a)^-1 by LU, as NumPy inverts. A Cholesky factor would round far less, and hide what pyannote will
/// meet.
Matrix inverse_gram(const Matrix& a) { return gram(a).partialPivLu().inverse(); }

/// pyannote's loader forms W = (T'T)^-1 and B = (T' psi^-1 T)^-1, and diagonalises their lower triangles
/// again. This says whether that gives every psi back to within the share `tolerance` of itself.
bool survives_loading(const PyannoteArrays& arrays, double tolerance) {
  Matrix within = inverse_gram(arrays.tr);
  Matrix between = inverse_gram(arrays.psi.cwiseSqrt().cwiseInverse().asDiagonal() * arrays.tr);
  if (!within.allFinite() || !try_cholesky(within)) return false;
  mirror_lower(between);
  solve_lower(within, between);
  between.transposeInPlace();
  solve_lower(within, between);
  if (!between.allFinite()) return false;
  const Vector psi = symmetric_eigenvalues(std::move(between));
  return ((psi - arrays.psi).array().abs() <= tolerance * arrays.psi.array()).all();
}

/// Rotates the space between `lda` and the model, which changes no length and so no score, until T is
/// triangular with its weakest direction along the first axis. The extremes of T'T and of T' psi^-1 T then
/// lie along the axes, where an inversion loses nothing by them. No floor under psi can do that for an
/// ill-conditioned T.
void make_triangular(PyannoteArrays& arrays) {
  const Matrix rotation = thin_qr(arrays.tr.colwise().reverse().transpose()).basis;
  arrays.lda = multiply(arrays.lda, rotation);
  arrays.mean2 = multiply_vector(rotation.transpose(), arrays.mean2);
  arrays.mu = multiply_vector(rotation.transpose(), arrays.mu);
  arrays.tr = multiply(arrays.tr, rotation);
}

void make_loadable(PyannoteArrays& arrays) {
  // pyannote divides by psi, and its eigenvalues are off by 1e-16 of the largest: this is far above that.
  constexpr double kLeastPsiShare = 1e-11;
  // Another LAPACK rounds otherwise, so both leave a wide margin before a variance would turn negative.
  constexpr double kSafeAsItIs = 1e-7;
  constexpr double kSafeWhenTriangular = 1e-2;
  arrays.psi = arrays.psi.cwiseMax(kLeastPsiShare * std::max(1.0, arrays.psi[0]));
  if (survives_loading(arrays, kSafeAsItIs)) return;
  make_triangular(arrays);
  if (survives_loading(arrays, kSafeWhenTriangular)) return;
  fail(
      "pyannote inverts this model's matrices as it loads them, and they are too ill-conditioned for that. "
      "Fit a verifier with fewer components, or with more shrinkage");
}

void note_directions(const JointBayesian& model, std::vector<std::string>& notes) {
  constexpr Index kKeptByDefault = 128;
  if (model.columns() <= kKeptByDefault) return;
  notes.push_back(text("pyannote keeps only the first ", kKeptByDefault,
                       " directions by default, and this model's scores use ", model.rank(), ". ",
                       model.rank() > kKeptByDefault
                           ? text("Give its PLDA class lda_dimension=", model.rank(), " to keep them all.")
                           : "So none is lost."));
}

}  // namespace

Verifier import_pyannote(const PyannoteArrays& arrays, bool unit_length) {
  const auto& [mean1, lda, mean2, mu, tr, psi] = arrays;
  if (lda.rows() != mean1.size() || lda.cols() != mean2.size() || lda.cols() != mu.size()) {
    fail("lda is ", lda.rows(), " x ", lda.cols(), ", but mean1 has ", mean1.size(), " values, mean2 ",
         mean2.size(), " and the model's mean ", mu.size());
  }
  const auto scaling = [&](Index size) {
    return LengthScaling{unit_length ? 1 : std::sqrt(static_cast<double>(size))};
  };
  return Verifier({.stages = {ColumnScaling{mean1, Vector::Ones(mean1.size())}, scaling(lda.rows()),
                              AffineMap{lda, -mean2}, scaling(lda.cols())},
                   .model = JointBayesian::from_projection(mu, tr.transpose(), psi),
                   .calibration = ScoreCalibration({.may_soften = true})});
}

PyannoteExport export_pyannote(const Verifier& verifier) {
  const Verifier::Chain& chain = verifier.chain();
  refuse_nonlinear_stages("pyannote", verifier);
  const auto stage = [&](std::size_t i) { return i < chain.stages.size() ? &chain.stages[i] : nullptr; };
  const auto* scaling = std::get_if<ColumnScaling>(stage(0));
  const auto* first_length = std::get_if<LengthScaling>(stage(1));
  const auto* map = std::get_if<AffineMap>(stage(2));
  const auto* last_length = map ? std::get_if<LengthScaling>(stage(3)) : first_length;
  if (!scaling || !first_length || !last_length || chain.stages.size() != (map ? 4 : 2)) {
    refuse_export("pyannote", "its lack of a length scaling right after the centring (length_norm)");
  }
  if (scaling->soften || !(scaling->scale[0] > 0) || !scaling->scale.isConstant(scaling->scale[0], 0)) {
    refuse_export("pyannote", "its scaling of the columns (standardize)");
  }
  if (chain.rescaling != Rescaling::none) refuse_export("pyannote", "its rescaling (rescale)");

  // pyannote scales to the root of the dimension, so other lengths are folded into the next step.
  SquareModel model = square_model(chain.model);
  const Index size = chain.model.columns();
  const double first_ratio = first_length->length / std::sqrt(static_cast<double>(verifier.columns()));
  const double last_ratio = last_length->length / std::sqrt(static_cast<double>(size));
  PyannoteExport result{{.mean1 = scaling->centre,
                         .lda = map ? Matrix(first_ratio * map->linear) : Matrix::Identity(size, size),
                         .mean2 = map ? Vector(-map->offset) : Vector::Zero(size),
                         .mu = model.mean / last_ratio,
                         .tr = model.transform * last_ratio,
                         .psi = model.psi}};
  make_loadable(result.arrays);
  note_directions(chain.model, result.notes);
  note_calibration(chain, result.notes);
  return result;
}

}  // namespace lingauss
