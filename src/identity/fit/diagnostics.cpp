#include "identity/fit/diagnostics.h"

#include <cmath>
#include <iomanip>

#include "table/screening.h"

namespace lingauss {

bool identities_differ(const Moments& moments, const Execution& execution) {
  // Pillai's trace, against its exact mean and variance where all identities are one.
  const double n = moments.between.samples();
  const double k = moments.between.identities();
  const Index size = moments.within.rows();
  const auto r = static_cast<double>(size);
  const Matrix sums = moments.between.weighted_gram(1, execution);
  const Vector total = sums.row(size).head(size);
  Matrix between = sums.topLeftCorner(size, size) - total.lazyProduct(total.transpose()) / n;
  Matrix lower = between + moments.within;
  if (!try_cholesky(lower)) return true;  // The means dwarf the variation.
  solve_cholesky(lower, between);
  const double mean = r * (k - 1) / (n - 1);
  const double variance = 2 * mean * (n - k) * (n - 1 - r) / ((n - 1) * (n + 1) * (n - 2));
  // The trace cannot pass min(r, k - 1), so with very few rows it can show nothing either way.
  const double convincing = mean + 3 * std::sqrt(variance);
  return between.trace() > convincing || convincing >= std::min(r, k - 1);
}

DominantIdentities find_dominant_identities(std::vector<Index> sizes) {
  // Reference standards are few, and stand apart. The largest of a long-tailed collection do not.
  constexpr Index kMostDominant = 5;
  constexpr Index kTimesTheNext = 10;
  const Index all_rows = std::reduce(sizes.begin(), sizes.end());
  const Index ranked = std::min(kMostDominant + 1, std::ssize(sizes));
  std::ranges::partial_sort(sizes, sizes.begin() + ranked, std::greater());
  DominantIdentities found;
  Index rows = 0;
  // Beside identities of one sample, they are all that there is to learn variation from.
  for (Index count = 1; count < ranked && sizes[count] > 1; ++count) {
    rows += sizes[count - 1];
    if (2 * rows > all_rows && sizes[count - 1] > kTimesTheNext * sizes[count]) {
      found = {count, rows, all_rows, sizes[count]};
    }
  }
  return found;
}

std::string DominantIdentities::describe() const {
  return text(count == 1 ? "One identity holds " : text(count, " identities hold "), rows, " of the ",
              all_rows, " rows");
}

void warn_of_dominant_identities(const std::vector<Index>& sizes, std::vector<Message>& warnings) {
  if (const DominantIdentities dominant = find_dominant_identities(sizes); dominant.count > 0) {
    warnings.emplace_back(
        dominant.describe() +
        ", which decide the within-identity covariance almost alone. Unless the other identities "
        "vary just as much, keep fewer of those rows, or fit a Verifier, which does so itself.");
  }
}

void warn_of_coverage(const ColumnCoverage& coverage, const Dataset& data, std::vector<Message>& warnings) {
  if (const std::vector<Index> columns = coverage.unlearnable(); !columns.empty()) {
    warnings.push_back(message("The fit leaves out ", describe_columns(data, columns),
                               ". A column must be observed ", "twice in each of ", VaryingColumns::kEnough,
                               " identities to show how samples vary. ", "Measure more samples, or ",
                               mention::dropping(data.describe_column(columns[0])),
                               columns.size() > 1 ? " and the others." : "."));
  }
  if (const std::vector<Index> columns = coverage.rare(); !columns.empty()) {
    warnings.push_back(
        message("Too few values are observed in ", describe_columns(data, columns),
                " to determine the covariances with the other columns, so these are shrunk toward ",
                "zero. Measure more identities, or ", mention::dropping(data.describe_column(columns[0])),
                columns.size() > 1 ? " and the others." : "."));
  } else if (const std::vector<Index> pair = coverage.never_together(); !pair.empty()) {
    warnings.push_back(message("No row has both ", data.describe_column(pair[0]), " and ",
                               data.describe_column(pair[1]),
                               ", so their covariance is a guess, and a sample with ",
                               "both may count the same evidence twice. Measure both in some samples."));
  }
}

void warn_of_label_columns(const IdentityStatistics& statistics, const std::vector<bool>& usable,
                           const ColumnCoverage& coverage, const Dataset& data,
                           std::vector<Message>& warnings) {
  const std::vector<Index> unlearnable = coverage.unlearnable();
  const auto& counts = statistics.counts();
  const Index first = std::ranges::find_if(counts, [](Index count) { return count > 0; }) - counts.begin();
  for (Index j = 0; j < statistics.columns(); ++j) {
    if (usable[j] || statistics.varying().identities(j) > 0 || std::ranges::binary_search(unlearnable, j))
      continue;
    for (Index k = first; k < statistics.identities(); ++k) {
      if (counts[k] == 0 || statistics.means()(k, j) == statistics.means()(first, j)) continue;
      warnings.push_back(message("The fit leaves out ", data.describe_column(j),
                                 ", and any like it: it differs between identities but never within one."));
      return;
    }
  }
}

void warn_of_rounding(const JointBayesian& model, const Dataset& data, std::vector<Message>& warnings) {
  // Every psi, and so every score, is off by 1e-16 of the largest psi.
  constexpr double kLargestExactPsi = 1e14;
  const JointBayesian::Parameters& parameters = model.parameters();
  const double psi = parameters.between_variances[0];
  if (psi <= kLargestExactPsi) return;
  Index column = 0;
  parameters.projection.col(0).cwiseProduct(parameters.basis.col(0)).maxCoeff(&column);
  warnings.push_back(
      message("Identities lie ", std::setprecision(1), std::sqrt(psi), " deviations apart, most of all in ",
              data.describe_column(column), ", so rounding blurs the scores of close ones. If that ",
              "is a code for the identity, ", mention::dropping(data.describe_column(column)), "."));
}

}  // namespace lingauss
