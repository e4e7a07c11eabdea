#include "io/exporting.h"

#include "compute/decompositions.h"
#include "io/number_text.h"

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

void refuse_export(std::string_view format, std::string_view stage) {
  fail("the ", format, " format cannot express this model exactly, because of ", stage,
       ". Fit a verifier with `compatible_with='", format, "'`");
}

void note_calibration(const Calibration& calibration, std::vector<std::string>& notes) {
  if (calibration == Calibration()) return;
  std::string& note =
      notes.emplace_back("The format has no place for the calibration. Multiply its scores by ");
  append_number(note, calibration.slope);
  append_number(note += " and then add ", calibration.offset);
  note += " to get this model's.";
}

}  // namespace lingauss
