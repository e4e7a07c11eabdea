#include "io/foreign/exporting.h"

#include "io/text/number_text.h"
#include "linalg/decompositions.h"

namespace lingauss {

SquareModel square_model(const JointBayesian& model) {
  const auto& [mean, projection, basis, psi, deviations] = model.parameters();
  const Index size = model.columns();
  const Index kept = model.directions();
  require_memory(32.0 * size * size, text("a square transform of ", size, " columns"),
                 "Keep the model in its own format");
  SquareModel square{mean, Matrix(size, size), Vector::Zero(size)};
  square.transform.topRows(kept) = projection.transpose();
  square.psi.head(kept) = psi;
  if (kept < size) {
    // The QR of [basis, 0] completes an orthonormal basis.
    const Vector scale = deviations.cwiseInverse();
    Matrix padded = Matrix::Zero(size, size);
    padded.leftCols(kept) = scale.asDiagonal() * basis;
    square.transform.bottomRows(size - kept) =
        thin_qr(padded).basis.rightCols(size - kept).transpose() * scale.asDiagonal();
  }
  return square;
}

void refuse_export(std::string_view format, const Message& stage) {
  fail("the ", format, " format cannot express this model exactly, because of ", stage,
       ". Fit a verifier with ", mention::option("compatible_with", std::string(format)));
}

void refuse_nonlinear_stages(std::string_view format, const Verifier& verifier) {
  for (const Stage& stage : verifier.chain().stages) {
    if (std::holds_alternative<RankWarp>(stage)) refuse_export(format, "its rank warp (warp)");
    if (std::holds_alternative<LogWarp>(stage)) refuse_export(format, "its logarithms (warp)");
    if (std::holds_alternative<KernelFeatures>(stage))
      refuse_export(format, "its kernel features (kernel_features)");
  }
}

void note_calibration(const Verifier::Chain& chain, std::vector<std::string>& notes) {
  const Calibration& line = chain.calibration.parameters().line;
  if (!chain.calibration.parameters().curve.straight()) {
    notes.emplace_back(
        "The format has no place for the calibration's curve, so its scores are this model's raw ones.");
  } else if (line != Calibration()) {
    std::string& note =
        notes.emplace_back("The format has no place for the calibration. Multiply its scores by ");
    append_number(note, line.slope);
    append_number(note += " and then add ", line.offset);
    note += chain.calibration.parameters().tails ? " to get this model's, before their soft tails."
                                                 : " to get this model's.";
  }
  if (chain.session_correlation > 0) {
    notes.emplace_back(
        "The format has no place for the session correlation, so only single samples will score alike.");
  }
}

}  // namespace lingauss
