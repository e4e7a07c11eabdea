#include "verifier/scoring/row_screen.h"

#include <cmath>
#include <iomanip>
#include <limits>

#include "base/checks.h"
#include "base/parallel.h"
#include "identity/fit/row_record.h"
#include "verifier/chain/population.h"

namespace lingauss {
namespace {

/// A score is a difference of terms about as large as the sum of psi, so this is what rounding adds to it.
double score_rounding(const Verifier& verifier, Precision precision) {
  const double epsilon = precision == Precision::float32 ? std::numeric_limits<float>::epsilon()
                                                         : std::numeric_limits<double>::epsilon();
  return epsilon * verifier.calibration().parameters().line.slope *
         verifier.model().parameters().between_variances.sum();
}

bool is_unobserved(const Verifier& verifier, Rows rows, Index i) {
  const JointBayesian& model = verifier.model();
  return rows.visit_row(i, [&](const auto* row) {
    for (Index j = 0; j < rows.cols(); ++j) {
      if (!std::isnan(row[j]) && (rows.cols() != model.columns() || model.uses_column(j))) return false;
    }
    return true;
  });
}

/// A model that has no record of it is judged by what it does know.
bool are_zero_rows_ordinary(const Verifier& verifier) {
  // Feature extractors give at least this many columns.
  constexpr Index kLeastEmbeddingColumns = 8;
  // By Cantelli's inequality, a point at this squared Mahalanobis distance is at most 1% of a population.
  constexpr double kFarthestCommonPoint = 99;

  const JointBayesian& model = verifier.model();
  if (model.record().zeros != ZeroRows::unknown) return model.record().zeros == ZeroRows::ordinary;
  if (verifier.columns() == 1) return true;
  if (verifier.columns() < kLeastEmbeddingColumns) {
    const Matrix zeros = Matrix::Zero(1, verifier.columns());
    const Vector u = verifier.transform(zeros, kSerial).transpose();
    return (u.array().square() / (1 + model.parameters().between_variances.array())).sum() <
           kFarthestCommonPoint;
  }
  // Small counts begin at 0, and have means under their deviations.
  if (const Population* population = verifier.chain().population.get()) return population->least.isZero(0);
  if (is_imported(verifier) || !verifier.chain().stages.empty()) return false;
  const auto mean = model.parameters().mean.array();
  return (mean >= 0 && mean <= column_deviations(model).array()).all() && mean.sum() > 0;
}

}  // namespace

bool is_precise_enough(const Verifier& verifier, Precision precision) {
  // One percent of a likelihood ratio, which is far under the error of any calibration.
  constexpr double kHarmlessRounding = 0.01;
  return score_rounding(verifier, precision) <= kHarmlessRounding;
}

bool RowScreen::is_failed_extraction(Rows rows, Index i) {
  if (!is_zero_row(rows, i)) return false;
  std::call_once(judged_zeros_, [&] { zeros_are_ordinary_ = are_zero_rows_ordinary(verifier_); });
  return !zeros_are_ordinary_;
}

RowScreen::Fate RowScreen::fate_of(Rows rows, Index i, bool is_average) {
  if (is_failed_extraction(rows, i)) return Fate::zeros;
  if (is_unobserved(verifier_, rows, i)) return Fate::unobserved;
  const double factor = lengths_.factor(rows, i, is_average);
  if (factor == 0) return Fate::refused;
  if (factor == 1 && !far_cells_.may_be_in(rows, i)) return Fate::ordinary;
  Vector row(rows.cols());
  rows.copy_row(i, row.data());
  const bool is_far = !far_cells_.of(factor * row).empty();
  if (factor == 1) return is_far ? Fate::far : Fate::ordinary;
  return is_far ? Fate::scaled_and_far : Fate::scaled;
}

void RowScreen::note_far(Index number, Rows rows, Index i) {
  if (!far_.add(number)) return;
  Vector row(rows.cols());
  rows.copy_row(i, row.data());
  far_column_ = far_cells_.of(row).at(0);
  far_value_ = row[far_column_];
}

ScreenedRows RowScreen::look(Rows rows, std::span<const Index> sets, std::span<const Index> counts,
                             Index first_row, const Execution& execution) {
  constexpr Index kRowsInTask = 2048;
  const auto is_average = [&](Index i) { return !counts.empty() && counts[i] > 1; };
  std::vector<Fate> fates(rows.rows(), Fate::ordinary);
  for_each_tile(execution, rows.rows(), kRowsInTask, [&](Index first, Index count, int) {
    for (Index i = first; i < first + count; ++i) {
      if (sets.empty() || sets[i] >= 0) fates[i] = fate_of(rows, i, is_average(i));
    }
  });

  ScreenedRows result{.given = rows, .counts = {counts.begin(), counts.end()}};
  for (Index i = 0; i < rows.rows(); ++i) {
    const Fate fate = fates[i];
    if (fate == Fate::ordinary) continue;
    if (fate == Fate::refused) lengths_.refuse(rows, i);
    const bool is_scaled = fate == Fate::scaled || fate == Fate::scaled_and_far;
    const bool is_far = fate == Fate::far || fate == Fate::scaled_and_far;
    if (is_scaled) {
      if (result.scaled.size() == 0) result.scaled = rows.to_matrix();
      result.scaled.row(i) *= lengths_.factor(rows, i, is_average(i));
    }
    if (is_far) result.far.push_back(i);
    if (fate == Fate::zeros) {
      result.counts.resize(rows.rows(), 1);
      result.counts[i] = 0;
    }
    const std::scoped_lock lock(mutex_);
    if (fate == Fate::zeros) zeros_.add(first_row + i);
    if (fate == Fate::unobserved) unobserved_.add(first_row + i);
    if (is_scaled) scaled_.add(first_row + i);
    if (is_far) note_far(first_row + i, result.rows(), i);
  }
  return result;
}

bool RowScreen::trim(Vector& row) {
  const std::vector<Index> cells = far_cells_.of(row);
  const bool has_others = row.array().isNaN().count() + std::ssize(cells) < row.size();
  // Where no gap can pass, the mean stands in, which tells two rows next to nothing.
  if (takes_gaps(verifier_) && has_others) {
    row(cells).setConstant(std::numeric_limits<double>::quiet_NaN());
  } else {
    row(cells) = raw_centre(verifier_)(cells);
  }
  return has_others;
}

void RowScreen::warn(Warnings& warnings) const {
  constexpr const char* kOfBlankRows =
      "Such a row adds nothing to a set. Alone it scores 0, which is no evidence of a match, and in "
      "a search it matches nobody.";
  if (zeros_.count > 0) {
    warnings.add(
        "zero_row", zeros_.count, message(mention::row(zeros_.first), " is all zeros"),
        message("Extractors write zeros where they fail or pad, so it is taken to have nothing observed. ",
                kOfBlankRows));
  }
  if (unobserved_.count > 0) {
    warnings.add("empty_row", unobserved_.count,
                 message(mention::row(unobserved_.first), " has nothing observed"), kOfBlankRows);
  }
  if (scaled_.count > 0) {
    warnings.add("scaled_row", scaled_.count,
                 message(mention::row(scaled_.first), " differs in length from the training rows"),
                 text(std::setprecision(3), "Those all had a length of ",
                      verifier_.model().record().least_length, ", so such a row is scaled to it."));
  }
  if (far_.count > 0) {
    // Only a whole number is a likely code.
    const Message remedy =
        far_value_ == std::round(far_value_)
            ? message("If it is a code for a gap, ", mention::gap_code(far_value_), "; if not, check")
            : "Check";
    warnings.add("far_cell", far_.count,
                 message(mention::row(far_.first), ", ", mention::column(far_column_), ", is ", far_value_,
                         ", far outside ", far_cells_.describe_ordinary(far_column_)),
                 message("Such a row gets the lower of its scores with and without that value. ", remedy,
                         " that the units are those of training."));
  }
  if (!is_precise_enough(verifier_, Precision::float64)) {
    warnings.add(text(std::setprecision(1), "This model's identities lie ",
                      std::sqrt(verifier_.model().parameters().between_variances[0]),
                      " times further apart than the samples of one, so rounding can move a score by ",
                      score_rounding(verifier_, Precision::float64),
                      " or more. If a column gives the identity away, fit again without it."));
  }
}

ScreenedRows at_training_length(const Verifier& verifier, Rows rows, const Execution& execution) {
  require_columns(rows, verifier.columns());
  return RowLengths(verifier).scales() ? RowScreen(verifier).look(rows, {}, {}, 0, execution)
                                       : ScreenedRows{.given = rows};
}

void warn_of_rows(const Verifier& verifier, Rows rows, std::span<const Index> sets, Warnings& warnings) {
  RowScreen screen(verifier);
  screen.look(rows, sets, {}, 0, kSerial);
  screen.warn(warnings);
}

}  // namespace lingauss
