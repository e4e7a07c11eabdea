#include "identity/fit/coverage.h"

#include <cmath>

namespace lingauss {

ColumnCoverage::ColumnCoverage(Index columns)
    : identities_(Vector::Zero(columns)),
      repeats_(Vector::Zero(columns)),
      repeated_identities_(Vector::Zero(columns)) {
  constexpr Index kMostPairedColumns = 4096;  // Comparing all pairs of more would outlast the fit.
  if (columns <= kMostPairedColumns) observed_.resize(columns);
}

ColumnCoverage::ColumnCoverage(const IdentityStatistics& statistics) : ColumnCoverage(statistics.columns()) {
  add(statistics);
}

void ColumnCoverage::add(const IdentityStatistics& statistics) {
  const auto members = statistics.gaps_by_identity();
  double complete_identities = 0;
  double complete_repeats = 0;
  double complete_repeated = 0;
  for (Index k = 0; k < statistics.identities(); ++k) {
    const Index count = statistics.counts()[k];
    if (!members[k].empty()) {
      add_identity(count, statistics.rows_with_gaps()(members[k], Eigen::all));
    } else if (count > 0) {
      complete_identities += 1;
      complete_repeats += static_cast<double>(count - 1);
      complete_repeated += count > 1 ? 1 : 0;
      observed_.clear();
    }
  }
  identities_.array() += complete_identities;
  repeats_.array() += complete_repeats;
  repeated_identities_.array() += complete_repeated;
  all_identities_ += complete_identities;
  all_repeats_ += complete_repeats;
  all_repeated_identities_ += complete_repeated;
}

void ColumnCoverage::add(const Eigen::Ref<const Matrix>& rows) { add_identity(0, rows); }

void ColumnCoverage::add_identity(Index complete_rows, const Eigen::Ref<const Matrix>& other_rows) {
  const auto size = static_cast<double>(complete_rows + other_rows.rows());
  Eigen::ArrayXd counts = Eigen::ArrayXd::Constant(identities_.size(), size);
  if (complete_rows > 0) observed_.clear();
  for (Index i = 0; i < other_rows.rows(); ++i, ++rows_) {
    if (!any_not_finite(other_rows.row(i).data(), other_rows.cols())) {
      observed_.clear();
      continue;
    }
    counts -= other_rows.row(i).transpose().array().isNaN().cast<double>();
    for (Index j = 0; j < std::ssize(observed_); ++j) {
      observed_[j].resize(rows_ / 64 + 1);
      if (!std::isnan(other_rows(i, j))) observed_[j].back() |= std::uint64_t{1} << (rows_ % 64);
    }
  }
  identities_.array() += counts.min(1.0);
  repeats_.array() += (counts - 1).max(0.0);
  repeated_identities_.array() += (counts - 1).max(0.0).min(1.0);
  all_identities_ += 1;
  all_repeats_ += size - 1;
  all_repeated_identities_ += size > 1 ? 1 : 0;
}

bool ColumnCoverage::is_unlearnable(Index column) const {
  return repeated_identities_[column] < std::min<double>(VaryingColumns::kEnough, all_repeated_identities_);
}

std::vector<Index> ColumnCoverage::unlearnable() const {
  std::vector<Index> columns;
  for (Index j = 0; j < identities_.size(); ++j) {
    if (is_unlearnable(j)) columns.push_back(j);
  }
  return columns;
}

std::vector<Index> ColumnCoverage::rare() const {
  // A column's covariances are its regressions on the d others, within and between identities. With d cases
  // or fewer a regression is perfect and the likelihood unbounded. With 2 d + 2, its error on new cases is
  // still twice the true one.
  const auto columns = static_cast<double>(identities_.size() - std::ssize(unlearnable()));
  const double enough = 2 * columns + 2;
  // Where the complete rows would be as short of cases, the gaps are not the cause.
  constexpr double kShareLeft = 0.5;
  std::vector<Index> found;
  for (Index j = 0; j < identities_.size(); ++j) {
    const bool is_unbounded = repeats_[j] <= columns && columns < all_repeats_;
    const bool is_short = repeats_[j] < std::min(enough, kShareLeft * all_repeats_) ||
                          identities_[j] < std::min(enough, kShareLeft * all_identities_);
    if (!is_unlearnable(j) && (is_unbounded || is_short)) found.push_back(j);
  }
  return found;
}

std::vector<Index> ColumnCoverage::never_together() const {
  const auto meet = [&](Index a, Index b) {
    for (std::size_t word = 0; word < observed_[a].size(); ++word) {
      if ((observed_[a][word] & observed_[b][word]) != 0) return true;
    }
    return false;
  };
  for (Index b = 0; b < std::ssize(observed_); ++b) {
    for (Index a = 0; a < b; ++a) {
      if (!is_unlearnable(a) && !is_unlearnable(b) && !meet(a, b)) return {a, b};
    }
  }
  return {};
}

}  // namespace lingauss
