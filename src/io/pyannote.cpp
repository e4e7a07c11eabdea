#include "lingauss/pyannote.h"

#include <cmath>

#include "io/exporting.h"

namespace lingauss {

Verifier import_pyannote(const PyannoteArrays& arrays, bool unit_length) {
  const auto& [mean1, lda, mean2, mu, tr, psi] = arrays;
  if (lda.rows() != mean1.size() || lda.cols() != mean2.size() || lda.cols() != mu.size()) {
    fail("lda is ", lda.rows(), " x ", lda.cols(), ", but mean1 has ", mean1.size(), " values, mean2 ",
         mean2.size(), " and the model's mean ", mu.size());
  }
  const auto scaling = [&](Index size) {
    return LengthScaling{unit_length ? 1 : std::sqrt(static_cast<double>(size))};
  };
  return Verifier({{ColumnScaling{mean1, Vector::Ones(mean1.size())}, scaling(lda.rows()),
                    AffineMap{lda, -mean2}, scaling(lda.cols())},
                   JointBayesian::from_projection(mu, tr.transpose(), psi)});
}

PyannoteExport export_pyannote(const Verifier& verifier) {
  const Verifier::Chain& chain = verifier.chain();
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
  constexpr double kLeastPsi = 1e-12;  // pyannote divides by psi.
  PyannoteExport result{{.mean1 = scaling->centre,
                         .lda = map ? Matrix(first_ratio * map->linear) : Matrix::Identity(size, size),
                         .mean2 = map ? Vector(-map->offset) : Vector::Zero(size),
                         .mu = model.mean / last_ratio,
                         .tr = model.transform * last_ratio,
                         .psi = model.psi.cwiseMax(kLeastPsi)}};
  note_calibration(chain.calibration, result.notes);
  return result;
}

}  // namespace lingauss
