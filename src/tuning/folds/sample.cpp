#include "tuning/folds/sample.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "base/parallel.h"
#include "base/row_bits.h"
#include "identity/fit/diagnostics.h"
#include "identity/fit/fit.h"
#include "identity/fit/row_record.h"
#include "verifier/chain/log_warp.h"

namespace lingauss {
namespace {

/// A number from 0 to 1 that depends on the row's values alone.
double lot_of(const Rows& rows, Index i) {
  std::uint64_t bits = 1;
  rows.visit_row(i, [&](const auto* row) {
    for (Index j = 0; j < rows.cols(); ++j) {
      const double value = row[j];
      bits = std::rotl(bits, 5) + (std::isnan(value) ? 1 : std::bit_cast<std::uint64_t>(value));
    }
  });
  return std::ldexp(static_cast<double>(scramble(bits) >> 11), -53);
}

struct IdentitySize {
  Index label;
  Index rows;
  /// How many of them are to be taken.
  Index taken;
};

RowShares shares_of(std::vector<IdentitySize> identities, double of_others) {
  std::ranges::sort(identities, {}, &IdentitySize::label);
  RowShares result{.of_others = of_others};
  for (const auto& [label, rows, taken] : identities) {
    result.labels.push_back(label);
    result.shares.push_back(static_cast<double>(taken) / static_cast<double>(rows));
  }
  return result;
}

/// Takes fewer rows of identities that would decide the scales and the within-identity covariance alone.
void thin_dominant_identities(std::vector<IdentitySize>& identities, const std::vector<Index>& sizes,
                              Index columns, TuningSample& sample) {
  constexpr Index kLeastRowsKept = 20;
  constexpr Index kRepeatsForAColumn = 5;  // With fewer in all, W needs even their rows.
  const DominantIdentities dominant = find_dominant_identities(sizes);
  if (dominant.count == 0) return;
  const Index other_repeats = dominant.all_rows - dominant.rows - (std::ssize(sizes) - dominant.count);
  const Index kept = std::max({kLeastRowsKept, dominant.largest_other,
                               (kRepeatsForAColumn * columns - other_repeats) / dominant.count});
  std::vector<IdentitySize> thinned;
  for (IdentitySize& identity : identities) {
    if (identity.rows <= kept) continue;
    identity.taken = kept;
    thinned.push_back(identity);
  }
  if (thinned.empty()) return;
  sample.filter.thinning = shares_of(std::move(thinned), 1);
  sample.warnings.push_back(message(dominant.describe(),
                                    ". So that they do not decide the model alone, the fit takes about ",
                                    kept, dominant.count == 1 ? " of them." : " rows of each."));
}

/// Leaves the identities of the sample, each with the rows to take. Returns whether that is all of them.
bool plan_sample(std::vector<IdentitySize>& identities, Index columns, std::uint64_t seed) {
  // More rows would not change the choices, and more cells would pass a gigabyte.
  constexpr Index kMostRows = 30'000;
  constexpr Index kMostCells = 100'000'000;
  constexpr Index kLeastRows = 2000;
  constexpr Index kLeastRowsOfEach = 20;  // Enough to place an identity's mean.
  const Index budget = std::clamp(kMostCells / columns, kLeastRows, kMostRows);
  Index taken = 0;
  for (const IdentitySize& identity : identities) taken += identity.taken;
  if (taken <= budget) return true;
  // Identities with repeats come first, since only they give target trials.
  const Index most_each = std::max(kLeastRowsOfEach, budget / std::ssize(identities));
  const auto last = identities.begin() + std::min(budget, std::ssize(identities));
  std::ranges::partial_sort(identities, last, {}, [&](const IdentitySize& identity) {
    return std::pair(identity.rows < 2, scramble(scramble(seed) + identity.label));
  });
  std::size_t kept = 0;
  for (taken = 0; kept < identities.size() && taken < budget; ++kept) {
    identities[kept].taken = std::min(identities[kept].taken, most_each);
    taken += identities[kept].taken;
  }
  identities.resize(kept);
  return false;
}

/// Identities in the order of their least rows, and each one's rows in their own order.
std::vector<Index> canonical_order(const Eigen::Map<const Matrix>& rows, const std::vector<Index>& labels) {
  std::vector<Index> order(rows.rows());
  std::iota(order.begin(), order.end(), 0);
  const auto value_less = [](double a, double b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
  std::ranges::stable_sort(order, [&](Index a, Index b) {
    const double* first = rows.row(a).data();
    const double* second = rows.row(b).data();
    return std::lexicographical_compare(first, first + rows.cols(), second, second + rows.cols(), value_less);
  });
  std::unordered_map<Index, Index> places;
  for (const Index i : order) places.try_emplace(labels[i], std::ssize(places));
  std::ranges::stable_sort(order, {}, [&](Index i) { return places[labels[i]]; });
  return order;
}

/// A row's distance is from the columns' centres, in units of their spreads. Nine rows in ten stay within
/// some distance, and so do the first rows of three identities in four. An outlier lies at five times the
/// greater.
OutlierRule fit_outlier_rule(const Matrix& rows, const std::vector<Index>& labels,
                             const std::vector<ColumnProfile>& profiles) {
  constexpr double kTypicalRows = 0.9;
  constexpr double kTypicalIdentities = 0.75;
  constexpr double kOutlierSquare = 25;
  constexpr Index kLeastRows = 20;     // Fewer do not show what is typical.
  constexpr Index kEnoughRows = 2000;  // They give a quantile to a few percent.
  const Index step = 1 + rows.rows() / kEnoughRows;
  OutlierRule rule = OutlierRule::of(profiles);
  std::vector<double> of_rows;
  std::vector<double> of_identities;
  for (Index i = 0; i < rows.rows(); ++i) {
    const bool starts_identity = i == 0 || labels[i] != labels[i - 1];
    if (i % step != 0 && !starts_identity) continue;
    const double distance = rule.distance(rows, i);
    if (std::isnan(distance)) continue;
    if (i % step == 0) of_rows.push_back(distance);
    if (starts_identity) of_identities.push_back(distance);
  }
  if (std::ssize(of_rows) < kLeastRows) return rule;
  const auto quantile = [](const std::vector<double>& values, double share) {
    return values.empty() ? 0 : quantile_of(Vector::Map(values.data(), std::ssize(values)), share);
  };
  const double typical =
      std::max(quantile(of_rows, kTypicalRows), quantile(of_identities, kTypicalIdentities));
  if (typical > 0) rule.limit = kOutlierSquare * typical;
  return rule;
}

Matrix after_logs(Matrix rows, const LogWarp& logs) {
  apply_log_warp(logs, rows);
  return rows;
}

ColumnMoments moments_of_columns(const Matrix& rows, const Execution& execution) {
  ColumnMomentsPass pass(0);
  Dataset(rows).run(pass, execution);
  return pass.take();
}

/// Takes rows out of the sample, and finds the statistics of its columns anew. Gives how many went.
Index remove_rows(TuningSample& sample, const auto& is_removed, const Execution& execution) {
  Index kept = 0;
  for (Index i = 0; i < sample.rows.rows(); ++i) {
    if (is_removed(i)) continue;
    if (kept < i) sample.rows.row(kept) = sample.rows.row(i);
    sample.row_numbers[kept] = sample.row_numbers[i];
    sample.labels[kept++] = sample.labels[i];
  }
  const Index removed = sample.rows.rows() - kept;
  if (removed > 0) {
    sample.rows.conservativeResize(kept, Eigen::NoChange);
    sample.labels.resize(kept);
    sample.row_numbers.resize(kept);
    sample.profiles = profile_columns(sample.rows, execution);
    sample.logs = fit_log_warp(sample.rows, sample.profiles);
  }
  sample.columns = moments_of_columns(sample.rows, execution);
  sample.coverage = ColumnCoverage(sample.rows.cols());
  for (const auto [first, count] : identity_ranges(sample.labels))
    sample.coverage.add(sample.rows.middleRows(first, count));
  // The model ignores these, and a floor would give one of their few cells away.
  for (const Index j : sample.coverage.unlearnable()) sample.logs.floors[j] = 0;
  return removed;
}

void remove_outliers(TuningSample& sample, const Execution& execution) {
  sample.profiles = profile_columns(sample.rows, execution);
  sample.logs = fit_log_warp(sample.rows, sample.profiles);
  RowFilter& filter = sample.filter;
  filter.logs = in_skewed_columns(sample.logs, sample.profiles);
  if (is_idle(filter.logs)) {
    filter.logs = {};
    filter.outliers = fit_outlier_rule(sample.rows, sample.labels, sample.profiles);
  } else {
    const Matrix logged = after_logs(sample.rows, filter.logs);
    filter.outliers = fit_outlier_rule(logged, sample.labels, profile_columns(logged, execution));
  }
  sample.outliers =
      remove_rows(sample, [&](Index i) { return filter.is_outlier(sample.rows, i); }, execution);
}

}  // namespace

std::vector<RowRange> identity_ranges(const std::vector<Index>& labels) {
  std::vector<RowRange> ranges;
  for (Index i = 0; i < std::ssize(labels); ++i) {
    if (i == 0 || labels[i] != labels[i - 1]) ranges.push_back({i, 0});
    ++ranges.back().count;
  }
  return ranges;
}

void require_same_shape(const Block& block, Index columns) {
  constexpr const char* kRule = ". A source of blocks must give the same rows each time it is read";
  if (block.rows.cols() != columns) {
    fail("the data had ", columns, " columns, and has ", block.rows.cols(), " when it is read again", kRule);
  }
  if (std::ssize(block.labels) != block.rows.rows())
    fail("the data lacks labels when it is read again", kRule);
}

bool RowShares::takes(const Block& block, Index i) const {
  if (!takes_zero_rows && is_zero_row(block.rows, i)) return false;
  const auto found = std::ranges::lower_bound(labels, block.labels[i]);
  const bool is_listed = found != labels.end() && *found == block.labels[i];
  const double share = is_listed ? shares[found - labels.begin()] : of_others;
  return share >= 1 || (share > 0 && lot_of(block.rows, i) < share);
}

bool RowFilter::is_outlier(const Rows& rows, Index i) const {
  if (logs.floors.size() == 0) return outliers.is_outlier(rows, i);
  Matrix row(1, rows.cols());
  rows.copy_row(i, row.data());
  apply_log_warp(logs, row);
  return outliers.is_outlier(row, 0);
}

void LabelCountPass::add(const Block& block, const Execution& /*execution*/) {
  if (std::ssize(block.labels) != block.rows.rows()) fail("this model needs a label for each row");
  columns = block.rows.cols();
  for (Index i = 0; i < block.rows.rows(); ++i) {
    if (count_gaps(block.rows, i, block.first_row) < columns) ++counts[block.labels[i]];
  }
}

void LabelCountPass::merge(const Pass& other) {
  const auto& part = dynamic_cast<const LabelCountPass&>(other);
  if (columns > 0 && part.columns > 0 && part.columns != columns) {
    fail("some rows have ", columns, " columns, and others ", part.columns);
  }
  columns = std::max(columns, part.columns);
  for (const auto& [label, count] : part.counts) counts[label] += count;
}

void LabelCountPass::exchange(Wire& wire) {
  std::vector<Index> pairs;
  for (const auto& [label, count] : counts) pairs.insert(pairs.end(), {label, count});
  wire(columns, pairs);
  for (std::size_t i = 0; wire.reading() && i < pairs.size(); i += 2) counts[pairs[i]] = pairs[i + 1];
}

void SamplePass::add(const Block& block, const Execution& /*execution*/) {
  require_same_shape(block, columns);
  for (Index i = 0; i < block.rows.rows(); ++i) {
    if (!wanted.takes(block, i) || count_gaps(block.rows, i, block.first_row) == columns) continue;
    block.rows.visit_row(i, [&](const auto* row) { values.insert(values.end(), row, row + columns); });
    labels.push_back(block.labels[i]);
    row_numbers.push_back(block.first_row + i);
  }
}

void SamplePass::merge(const Pass& other) {
  const auto& part = dynamic_cast<const SamplePass&>(other);
  values.insert(values.end(), part.values.begin(), part.values.end());
  labels.insert(labels.end(), part.labels.begin(), part.labels.end());
  row_numbers.insert(row_numbers.end(), part.row_numbers.begin(), part.row_numbers.end());
}

TuningSample draw_sample(const Dataset& data, std::uint64_t seed, bool trust_input,
                         const Execution& execution) {
  LabelCountPass counted;
  const ScreenReport screen =
      run_checked(data, counted, {.trust_input = trust_input, .leaves_out_zero_rows = true}, execution);
  TuningSample sample{.warnings = screen.suspicions, .record = record_of(screen)};
  std::vector<IdentitySize> identities;
  std::vector<Index> sizes;
  for (const auto& [label, count] : counted.counts) {
    identities.push_back({label, count, count});
    sizes.push_back(count);
  }
  require_learnable(sizes);
  thin_dominant_identities(identities, sizes, counted.columns, sample);
  sample.is_whole = plan_sample(identities, counted.columns, seed);

  Index cells = 0;
  for (const IdentitySize& identity : identities) cells += identity.taken * counted.columns;
  constexpr double kBytesForACell = 24;  // The sample, its sorted copy and its preprocessed one.
  require_memory(kBytesForACell * static_cast<double>(cells), "tuning on this many columns",
                 "Reduce the columns first, with PPCA");
  SamplePass pass;
  pass.columns = counted.columns;
  pass.wanted = shares_of(std::move(identities), 0);
  pass.wanted.takes_zero_rows = sample.filter.thinning.takes_zero_rows = screen.zeros_are_ordinary;
  pass.values.reserve(cells + cells / 16);  // Rows are taken by lot, so there may be a few more.
  data.run(pass, execution);
  if (pass.labels.empty()) fail("the data gave none of the same identities when it was read again");
  const Eigen::Map<const Matrix> rows(pass.values.data(), std::ssize(pass.labels), counted.columns);
  const std::vector<Index> order = canonical_order(rows, pass.labels);
  sample.rows.resize(rows.rows(), rows.cols());
  for (Index i = 0; i < rows.rows(); ++i) {
    sample.rows.row(i) = rows.row(order[i]);
    sample.labels.push_back(pass.labels[order[i]]);
    sample.row_numbers.push_back(pass.row_numbers[order[i]]);
  }
  remove_outliers(sample, execution);
  return sample;
}

void leave_out_suspects(TuningSample& sample, std::vector<Index> numbers, const Execution& execution) {
  remove_rows(
      sample, [&](Index i) { return std::ranges::binary_search(numbers, sample.row_numbers[i]); }, execution);
  sample.filter.suspects = std::move(numbers);
}

ColumnMoments moments_after(const TuningSample& sample, const LogWarp& logs, const Execution& execution) {
  return moments_of_columns(after_logs(sample.rows, logs), execution);
}

}  // namespace lingauss
