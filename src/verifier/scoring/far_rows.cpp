#include "verifier/scoring/far_rows.h"

#include <cmath>
#include <iomanip>

#include "base/checks.h"
#include "base/simd.h"
#include "verifier/chain/population.h"
#include "verifier/scoring/score_warnings.h"

namespace lingauss {
namespace {

/// By Chebyshev's inequality, at most one training value in 10,000 lay so many deviations from the mean.
constexpr double kFarDeviations = 100;
/// Scaling embeddings to unit length shortens them by 10 times or more.
constexpr double kShortening = 5;

template <class T>
bool is_outside(const T* row, const Eigen::VectorX<T>& lower, const Eigen::VectorX<T>& upper) {
  return with_simd([=, columns = lower.size(), low = lower.data(), high = upper.data()]<int Bytes>() {
    constexpr Index kLanes = Bytes / sizeof(T);
    Lanes<T, Bytes> below{}, above{}, x, least, most;
    Index j = 0;
    for (; j + kLanes <= columns; j += kLanes) {
      load_lanes(x, row + j);
      load_lanes(least, low + j);
      load_lanes(most, high + j);
      // A gap compares false.
      least -= x;
      x -= most;
      below = least > below ? least : below;
      above = x > above ? x : above;
    }
    for (; j < columns; ++j) {
      if (row[j] < low[j] || row[j] > high[j]) return true;
    }
    return sum_lanes<T, Bytes>(below) + sum_lanes<T, Bytes>(above) > 0;
  });
}

}  // namespace

FarRows::Limits::Limits(Vector least, Vector most, Precision precision)
    : lower(std::move(least)), upper(std::move(most)) {
  if (precision == Precision::float64) return;
  constexpr double kLargest = std::numeric_limits<float>::max();
  lower_float32 = lower.cwiseMax(-kLargest).cwiseMin(kLargest).cast<float>();
  upper_float32 = upper.cwiseMax(-kLargest).cwiseMin(kLargest).cast<float>();
}

bool FarRows::Limits::exclude(Rows rows, Index i) const {
  return rows.visit_row(i, [&]<class T>(const T* row) {
    if constexpr (std::is_same_v<T, float>) {
      return is_outside(row, lower_float32, upper_float32);
    } else {
      return is_outside(row, lower, upper);
    }
  });
}

FarRows::FarRows(const Verifier& verifier, Rows rows, std::span<const Index> sets)
    : model_(verifier.model()), population_(verifier.chain().population.get()), rows_(rows), sets_(sets) {
  if (population_) {
    inner_.emplace(population_->lower_limits, population_->upper_limits, rows.precision());
  } else if (verifier.chain().stages.empty()) {
    // A column's whole deviation costs as much as projecting a row. Nearly every row is within the limits
    // that a part of it gives: the residual's, or that of a few directions.
    constexpr Index kFewDirections = 16;
    const auto& [mean, projection, basis, psi, residuals] = model_.parameters();
    const Vector leading = basis.leftCols(std::min(kFewDirections, basis.cols())).rowwise().norm();
    inner_ = about_mean(residuals.cwiseMax(leading));
  }
}

FarRows::Limits FarRows::about_mean(const Vector& deviations) const {
  const Vector& mean = model_.parameters().mean;
  return {mean - kFarDeviations * deviations, mean + kFarDeviations * deviations, rows_.precision()};
}

FarRows::Limits FarRows::exact_limits() const {
  if (population_) return {population_->lower_limits, population_->upper_limits, rows_.precision()};
  const auto& [mean, projection, basis, psi, residuals] = model_.parameters();
  Vector deviations = Vector::Constant(mean.size(), std::numeric_limits<double>::infinity());
  for (Index j = 0; j < mean.size(); ++j) {
    if (!model_.uses_column(j)) continue;
    deviations[j] =
        std::max(std::sqrt(basis.row(j).cwiseAbs2().dot((1 + psi.array()).matrix())), residuals[j]);
  }
  return about_mean(deviations);
}

bool FarRows::is_short(Index row) const {
  constexpr Index kLeastColumns = 16;  // With fewer, an ordinary row can fall near 0.
  if (!population_ || rows_.cols() < kLeastColumns) return false;
  const double limit = population_->least_length * population_->least_length / (kShortening * kShortening);
  return rows_.visit_row(row, [&](const auto* cells) {
    double squares = 0;
    for (Index j = 0; j < rows_.cols() && squares < limit; ++j) squares += double{cells[j]} * cells[j];
    return squares > 0 && squares < limit;  // Rows of zeros have a warning of their own.
  });
}

void FarRows::look(Index first, Index count) {
  if (!inner_) return;
  for (Index i = first; i < first + count; ++i) {
    if (!sets_.empty() && sets_[i] < 0) continue;
    bool is_far = inner_->exclude(rows_, i);
    if (is_far) {
      std::call_once(settled_, [&] { exact_ = exact_limits(); });
      is_far = exact_.exclude(rows_, i);
    }
    if (!is_far && !is_short(i)) continue;
    const std::scoped_lock lock(mutex_);
    (is_far ? far_ : short_).add(i);
  }
}

void FarRows::warn(Warnings& warnings) const {
  if (far_.count > 0) {
    Vector row(rows_.cols());
    rows_.copy_row(far_.first, row.data());
    const Vector excess =
        (exact_.lower - row).cwiseMax(row - exact_.upper).cwiseQuotient(exact_.upper - exact_.lower);
    Index j = 0;
    for (Index other = 1; other < row.size(); ++other)
      j = excess[other] > excess[j] || std::isnan(excess[j]) ? other : j;
    const std::string known =
        population_ ? text(std::setprecision(3), "training values of ", population_->least[j], " to ",
                           population_->most[j])
                    : text(std::setprecision(3), "the training values about ", model_.parameters().mean[j]);
    // Only a whole number is a likely code.
    const Message remedy =
        row[j] == std::round(row[j])
            ? message("If it is a code for a gap, ", mention::gap_code(row[j]), "; if not, check")
            : "Check";
    warnings.add(
        "far_cell", far_.count,
        message(mention::row(far_.first), ", ", mention::column(j), ", is ", row[j], ", far outside ", known),
        message("The model knows nothing of such rows, and their scores mean nothing. ", remedy,
                " that the units are those of training."));
  }
  if (short_.count > 0) {
    warnings.add(
        "short_row", short_.count,
        message(mention::row(short_.first), " is over ", kShortening, " times shorter than any training row"),
        "The scores of such rows mean nothing. Check that they have the units and the normalisation of "
        "training.");
  }
}

void warn_of_rows(const Verifier& verifier, Rows rows, std::span<const Index> sets, Warnings& warnings) {
  warn_of_blank_rows(verifier, rows, sets, warnings);
  FarRows far_rows(verifier, rows, sets);
  far_rows.look(0, rows.rows());
  far_rows.warn(warnings);
}

}  // namespace lingauss
