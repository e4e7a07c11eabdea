#include "verifier/far_rows.h"

#include <cmath>
#include <iomanip>

#include "compute/checks.h"
#include "compute/simd.h"
#include "verifier/population.h"

namespace lingauss {
namespace {

/// By Chebyshev's inequality, at most one training value in 10,000 lay so many deviations from the mean.
constexpr double kFarDeviations = 100;
/// Scaling embeddings to unit length shortens them by 10 times or more.
constexpr double kShortening = 5;

bool is_outside(Rows rows, Index i, const Vector& lower, const Vector& upper) {
  return rows.visit_row(i, [&](const auto* row) {
    return with_simd([=, columns = rows.cols(), low = lower.data(), high = upper.data()]<int Bytes>() {
      Index outside = 0;
      for (Index j = 0; j < columns; ++j) outside |= Index{row[j] < low[j]} | Index{row[j] > high[j]};
      return outside != 0;
    });
  });
}

}  // namespace

FarRows::FarRows(const Verifier& verifier, Rows rows, std::span<const Index> sets)
    : model_(verifier.model()), population_(verifier.chain().population.get()), rows_(rows), sets_(sets) {
  if (population_) {
    inner_lower_ = population_->lower_limits;
    inner_upper_ = population_->upper_limits;
  } else if (verifier.chain().stages.empty()) {
    // A column's whole deviation costs as much as projecting a row, and the residual's is a part of it.
    inner_lower_ = model_.parameters().mean - kFarDeviations * model_.parameters().residual_deviations;
    inner_upper_ = 2 * model_.parameters().mean - inner_lower_;
  }
}

void FarRows::settle_limits() {
  lower_ = inner_lower_;
  upper_ = inner_upper_;
  if (population_) return;
  const auto& [mean, projection, basis, psi, residuals] = model_.parameters();
  for (Index j = 0; j < mean.size(); ++j) {
    const double variance = basis.row(j).cwiseAbs2().dot((1 + psi.array()).matrix());
    const double reach = model_.uses_column(j) ? kFarDeviations * std::max(std::sqrt(variance), residuals[j])
                                               : std::numeric_limits<double>::infinity();
    lower_[j] = mean[j] - reach;
    upper_[j] = mean[j] + reach;
  }
}

bool FarRows::is_short(Index row) const {
  constexpr Index kLeastColumns = 16;  // With fewer, an ordinary row can fall near 0.
  if (!population_ || rows_.cols() < kLeastColumns) return false;
  const double limit = std::pow(population_->least_length / kShortening, 2);
  return rows_.visit_row(row, [&](const auto* cells) {
    double squares = 0;
    for (Index j = 0; j < rows_.cols() && squares < limit; ++j) squares += double{cells[j]} * cells[j];
    return squares > 0 && squares < limit;  // Rows of zeros have a warning of their own.
  });
}

void FarRows::look(Index first, Index count) {
  if (inner_lower_.size() == 0) return;
  for (Index i = first; i < first + count; ++i) {
    if (!sets_.empty() && sets_[i] < 0) continue;
    bool is_far = is_outside(rows_, i, inner_lower_, inner_upper_);
    if (is_far) {
      std::call_once(settled_, &FarRows::settle_limits, this);
      is_far = is_outside(rows_, i, lower_, upper_);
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
    const Vector excess = (lower_ - row).cwiseMax(row - upper_).cwiseQuotient(upper_ - lower_);
    Index j = 0;
    for (Index other = 1; other < row.size(); ++other)
      j = excess[other] > excess[j] || std::isnan(excess[j]) ? other : j;
    const std::string known =
        population_ ? text(std::setprecision(3), "training values of ", population_->least[j], " to ",
                           population_->most[j])
                    : text(std::setprecision(3), "the training values about ", model_.parameters().mean[j]);
    // Only a whole number is a likely code.
    const std::string remedy = row[j] == std::round(row[j])
                                   ? text(std::setprecision(12), "If it is a code for a gap, replace ",
                                          row[j], " with NaN; if not, check")
                                   : "Check";
    warnings.add(far_.first, j, far_.count, text("is ", row[j], ", far outside ", known),
                 text("The model knows nothing of such rows, and their scores mean nothing. ", remedy,
                      " that the units are those of training."));
  }
  if (short_.count > 0) {
    warnings.add(
        short_.first, short_.count, text("is over ", kShortening, " times shorter than any training row"),
        "The scores of such rows mean nothing. Check that they have the units and the normalisation of "
        "training.");
  }
}

}  // namespace lingauss
