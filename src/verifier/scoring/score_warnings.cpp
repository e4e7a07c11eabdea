#include "verifier/scoring/score_warnings.h"

#include <cmath>
#include <iomanip>
#include <limits>

#include "base/checks.h"
#include "base/parallel.h"

namespace lingauss {
namespace {

/// A score is a difference of terms about as large as the sum of psi, so this is what rounding adds to it.
double score_rounding(const Verifier& verifier, Precision precision) {
  const double epsilon = precision == Precision::float32 ? std::numeric_limits<float>::epsilon()
                                                         : std::numeric_limits<double>::epsilon();
  return epsilon * verifier.calibration().parameters().line.slope *
         verifier.model().parameters().between_variances.sum();
}

bool is_all_zeros(Rows rows, Index i) {
  return rows.visit_row(i, [&](const auto* row) {
    return std::all_of(row, row + rows.cols(), [](auto cell) { return cell == 0; });
  });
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

/// Whether a whole row of zeros is to be expected, as among a few counts or indicators.
bool zero_rows_are_ordinary(const Verifier& verifier, Rows rows, Index zero_rows) {
  // Enough rows to see how often a column is zero, and so few that they cost nothing.
  constexpr Index kLeastRowsSeen = 32;
  constexpr Index kMostRowsSeen = 1024;
  // Columns tend to be zero together, so independent columns would give fewer zero rows by up to this factor.
  constexpr double kDependence = 100;
  // Feature extractors give at least this many columns.
  constexpr Index kLeastEmbeddingColumns = 8;
  // By Cantelli's inequality, a point at this squared Mahalanobis distance is at most 1% of a population.
  constexpr double kFarthestCommonPoint = 99;

  if (rows.cols() == 1) return true;
  Eigen::RowVectorXd row(rows.cols());
  Eigen::RowVectorXd zeros = Eigen::RowVectorXd::Zero(rows.cols());
  Index rows_seen = 0;
  for (Index i = 0; i < rows.rows(); i += tile_count(rows.rows(), kMostRowsSeen)) {
    if (is_all_zeros(rows, i)) continue;
    rows.copy_row(i, row.data());
    zeros += (row.array() == 0).cast<double>().matrix();
    ++rows_seen;
  }
  if (rows_seen >= kLeastRowsSeen) {
    const double expected =
        (zeros / static_cast<double>(rows_seen)).prod() * static_cast<double>(rows.rows());
    return kDependence * expected >= static_cast<double>(zero_rows);
  }
  if (rows.cols() >= kLeastEmbeddingColumns) return false;
  row.setZero();
  const Vector u = verifier.transform(row, kSerial).transpose();
  const Vector& psi = verifier.model().parameters().between_variances;
  return (u.array().square() / (1 + psi.array())).sum() < kFarthestCommonPoint;
}

struct FoundRows {
  Index first = 0;
  Index count = 0;

  void add(Index row) {
    if (count++ == 0) first = row;
  }
};

}  // namespace

bool is_precise_enough(const Verifier& verifier, Precision precision) {
  // One percent of a likelihood ratio, which is far under the error of any calibration.
  constexpr double kHarmlessRounding = 0.01;
  return score_rounding(verifier, precision) <= kHarmlessRounding;
}

void warn_of_blank_rows(const Verifier& verifier, Rows rows, std::span<const Index> sets,
                        Warnings& warnings) {
  FoundRows zeros;
  FoundRows unobserved;
  for (Index i = 0; i < rows.rows(); ++i) {
    if (!sets.empty() && sets[i] < 0) continue;
    if (is_all_zeros(rows, i)) zeros.add(i);
    if (is_unobserved(verifier, rows, i)) unobserved.add(i);
  }
  if (zeros.count > 0 && !zero_rows_are_ordinary(verifier, rows, zeros.count)) {
    warnings.add(
        "zero_row", zeros.count, message(mention::row(zeros.first), " is all zeros"),
        message("Extractors write zeros where they fail or pad, and such rows match each other strongly. "
                "Leave them out, or make them missing values (",
                mention::gap(), ")."));
  }
  if (unobserved.count > 0) {
    warnings.add(
        "empty_row", unobserved.count, message(mention::row(unobserved.first), " has nothing observed"),
        "Such a row adds nothing to a set. Alone it scores 0, which is no evidence of a match, and in "
        "a search it matches nobody.");
  }
  if (!is_precise_enough(verifier, Precision::float64)) {
    warnings.add(text(std::setprecision(1), "This model's identities lie ",
                      std::sqrt(verifier.model().parameters().between_variances[0]),
                      " times further apart than the samples of one, so rounding can move a score by ",
                      score_rounding(verifier, Precision::float64),
                      " or more. If a column gives the identity away, fit again without it."));
  }
}

}  // namespace lingauss
