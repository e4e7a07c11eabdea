#include "lingauss/fill_check.h"

#include <cmath>
#include <limits>

#include "base/simd.h"
#include "table/screening.h"

namespace lingauss {

// Under a detection curve, fills are meant to lie below what was seen.
FillCheck::FillCheck(const LowRankGaussian& model)
    : observed_range_(model.detection_curve() ? Matrix() : model.findings().observed_range),
      noise_deviations_(model.noise_variance().cwiseSqrt()),
      lowest_(Vector::Constant(model.columns(), std::numeric_limits<double>::infinity())),
      highest_(-lowest_),
      fills_(Vector::Zero(model.columns())),
      negative_fills_(fills_) {}

void FillCheck::add(const Cells& rows, const Rows& filled) {
  constexpr Index kExpandedRows = 64;
  rows.validate();
  require_columns(rows.dense(), lowest_.size());
  require_columns(filled, lowest_.size());
  if (rows.rows() != filled.rows())
    fail("there are ", rows.rows(), " rows but ", filled.rows(), " filled ones");
  Matrix room;
  for (Index first = 0; first < rows.rows(); first += kExpandedRows) {
    const Index count = std::min(kExpandedRows, rows.rows() - first);
    add_dense(rows.slice(first, count).expanded(room).dense(), filled.slice(first, count));
  }
}

void FillCheck::add_dense(const Rows& rows, const Rows& filled) {
  with_simd([&]<int Bytes>() {
    const Index columns = rows.cols();
    double* lowest = lowest_.data();
    double* highest = highest_.data();
    double* fills = fills_.data();
    double* negative = negative_fills_.data();
    for (Index i = 0; i < rows.rows(); ++i) {
      rows.visit_row(i, [&](const auto* before) {
        filled.visit_row(i, [&](const auto* after) {
          for (Index j = 0; j < columns; ++j) {
            const double value = after[j];
            const double fill = std::isnan(before[j]) ? value : std::numeric_limits<double>::quiet_NaN();
            lowest[j] = fill < lowest[j] ? fill : lowest[j];
            highest[j] = fill > highest[j] ? fill : highest[j];
          }
          for (Index j = 0; j < columns; ++j) {
            const double gap = std::isnan(before[j]) ? 1 : 0;
            fills[j] += gap;
            negative[j] += after[j] < 0 ? gap : 0;
          }
        });
      });
    }
  });
}

std::vector<Message> FillCheck::warnings(std::vector<std::string> names) const {
  constexpr double kNoiseMargin = 3;  // Deviations. A column of a few cells has next to no range.
  constexpr double kStrayShare =
      0.005;  // Even on a rating scale, one fill in some hundreds lies that far out.
  std::vector<Index> negative;
  std::vector<Index> far;
  for (Index j = 0; j < observed_range_.cols(); ++j) {
    const double low = observed_range_(0, j);
    const double high = observed_range_(1, j);
    // A constant comes back only to rounding, in float32.
    const double margin =
        kNoiseMargin * noise_deviations_[j] + std::numeric_limits<float>::epsilon() * std::abs(high);
    const ValueRange limits = ValueRange{.low = low, .high = high}.far_limits().widened(margin);
    if (lowest_[j] < limits.low || highest_[j] > limits.high) far.push_back(j);
    if (low > 0 && negative_fills_[j] > kStrayShare * fills_[j]) negative.push_back(j);
  }
  Dataset named = Dataset::stream({});
  named.set_column_names(std::move(names));
  std::vector<Message> found;
  if (!far.empty()) {
    const Index j = far[0];
    const bool below = observed_range_(0, j) - lowest_[j] > highest_[j] - observed_range_(1, j);
    found.push_back(message("Imputed values lie far outside the training values of ",
                            describe_columns(named, far), ": one is ", below ? lowest_[j] : highest_[j],
                            ", where those span ", observed_range_(0, j), " to ", observed_range_(1, j),
                            ". Check those rows for outliers and gap codes, or fit fewer components."));
  }
  if (!negative.empty()) {
    found.push_back(
        message("Imputed values are negative in ", describe_columns(named, negative),
                ", whose training values are all positive. A Gaussian knows no such bound: fit the "
                "logarithms of skewed columns."));
  }
  return found;
}

}  // namespace lingauss
