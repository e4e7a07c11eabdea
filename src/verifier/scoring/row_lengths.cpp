#include "verifier/scoring/row_lengths.h"

#include <cmath>

#include "base/checks.h"
#include "identity/fit/row_record.h"
#include "linalg/small_products.h"
#include "verifier/scoring/far_cells.h"

namespace lingauss {
namespace {

/// With the gaps taken to be like the other cells. 0 where most are gaps.
double estimated_length(const Vector& row) {
  const auto is_gap = row.array().isNaN();
  const auto observed = static_cast<double>(row.size() - is_gap.count());
  const double share = observed / static_cast<double>(row.size());
  return share < 0.5 ? 0 : std::sqrt(is_gap.select(0, row.array()).square().sum() / share);
}

}  // namespace

RowLengths::RowLengths(const Verifier& verifier) : record_(verifier.model().record()) {
  // Rows are on average no shorter than their mean.
  if (is_imported(verifier)) {
    if (const Vector centre = raw_centre(verifier); length_tells_scale(centre))
      record_.least_length = centre.norm();
  }
  const double least = record_.least_length;
  const double most = record_.most_length;
  if (least == 0) return;
  // Rounding to two decimals changes a unit vector's length by less.
  constexpr double kRounding = 1.02;
  // Scaling embeddings to unit length shortens them by 10 times or more.
  constexpr double kShortening = 5;
  // A new channel may double a length.
  constexpr double kLeastFactor = 3;
  if (most == 0) {
    ordinary_.low = least / kShortening;
    return;
  }
  // In logarithms, the limits lie past the training range by twice its width.
  const double factor = scales() ? kRounding : std::max(kLeastFactor, (most / least) * (most / least));
  ordinary_ = {.low = least / factor, .high = most * factor};
}

bool RowLengths::fits(double length, double slack, bool is_average) const {
  if (length > ordinary_.high * slack || (!is_average && length * slack < ordinary_.low)) return false;
  // A length of exactly 1 is no chance where training had none near it.
  constexpr double kNear = 1.5;
  constexpr double kUnitRounding = 1e-3;
  const bool had_none =
      record_.least_length > kNear || (record_.most_length > 0 && kNear * record_.most_length < 1);
  return is_average || !had_none || std::abs(length - 1) > kUnitRounding;
}

double RowLengths::factor(Rows rows, Index i, bool is_average) const {
  if (record_.least_length == 0) return 1;
  const double whole = rows.visit_row(
      i, [&](const auto* cells) -> double { return std::sqrt(squared_length(cells, rows.cols())); });
  if (std::isfinite(whole) && fits(whole, 1, is_average)) return 1;

  // An estimate from half the cells or more is good to this factor.
  constexpr double kSlackForGaps = 2;
  Vector row(rows.cols());
  rows.copy_row(i, row.data());
  if (fits(estimated_length(row), row.hasNaN() ? kSlackForGaps : 1, is_average)) return 1;
  // A gap code says nothing of a row's scale, whether it is in some cells or in all.
  if ((row.array() == row[0]).all()) return 1;
  row(dwarfing_cells(row)).setConstant(std::numeric_limits<double>::quiet_NaN());
  const double length = estimated_length(row);
  if (!std::isnormal(length) || fits(length, row.hasNaN() ? kSlackForGaps : 1, is_average)) return 1;
  return scales() ? record_.least_length / length : 0;
}

void RowLengths::refuse(Rows rows, Index i) const {
  Vector row(rows.cols());
  rows.copy_row(i, row.data());
  const std::string known =
      record_.most_length > 0 ? text(std::setprecision(3), record_.least_length, " to ", record_.most_length)
                              : text(std::setprecision(3), record_.least_length, " or more");
  fail_at_row(
      i, "has a length of ", text(std::setprecision(3), estimated_length(row)),
      ", and the training rows had lengths of ", known,
      ". Give rows in the units and with the normalisation of training, or fit a model to rows like these");
}

}  // namespace lingauss
