#include "verifier/sample.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "compute/parallel.h"
#include "identity/fit.h"

namespace lingauss {
namespace {

/// SplitMix64's finaliser.
std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

/// A number from 0 to 1 that depends on the values alone.
double lot_of(const std::vector<double>& row) {
  std::uint64_t bits = 1;
  for (const double value : row)
    bits = scramble(bits + (std::isnan(value) ? 1 : std::bit_cast<std::uint64_t>(value)));
  return std::ldexp(static_cast<double>(bits), -64);
}

/// Returns whether the plan takes every row.
bool plan_sample(const CensusPass& census, std::uint64_t seed, SamplePass& plan) {
  const Index budget = std::clamp<Index>(100'000'000 / census.columns, 2000, 30'000);
  std::vector<std::pair<Index, Index>> identities(census.counts.begin(), census.counts.end());
  std::vector<Index> counts;
  counts.reserve(identities.size());
  for (const auto& [label, count] : identities) counts.push_back(count);
  require_learnable(counts);
  const bool whole = std::reduce(counts.begin(), counts.end()) <= budget;
  // Identities with repeats come first, since only they give target trials.
  std::ranges::sort(identities, {}, [&](const auto& identity) {
    return std::pair(identity.second < 2, scramble(scramble(seed) + identity.first));
  });
  const Index most_each = whole ? budget : std::max<Index>(20, budget / std::ssize(identities));
  Index taken = 0;
  std::size_t kept = 0;
  for (; kept < identities.size() && taken < budget; ++kept)
    taken += std::min(identities[kept].second, most_each);
  identities.resize(kept);
  std::ranges::sort(identities);
  for (const auto& [label, count] : identities) {
    plan.wanted.push_back(label);
    plan.shares.push_back(static_cast<double>(most_each) / static_cast<double>(count));
  }
  return whole;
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

double quantile_of(std::vector<double>& values, double share) {
  if (values.empty()) return 0;
  const auto at = values.begin() + static_cast<Index>(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, at);
  return *at;
}

/// A row is wild at five times the distance that nine rows in ten stay within.
WildScreen fit_screen(const Matrix& rows, const Execution& execution) {
  constexpr double kTypical = 0.9;
  constexpr double kWildSquare = 25;
  constexpr Index kLeastRows = 20;
  const Index step = 1 + rows.rows() / 2000;
  WildScreen screen{Vector(rows.cols()), Vector(rows.cols())};
  for_each_tile(execution, rows.cols(), 64, [&](Index first, Index count, int) {
    std::vector<double> values;
    for (Index j = first; j < first + count; ++j) {
      values.clear();
      for (Index i = 0; i < rows.rows(); i += values.empty() ? 1 : step) {
        if (!std::isnan(rows(i, j))) values.push_back(rows(i, j));
      }
      screen.centre[j] = quantile_of(values, 0.5);
      for (double& value : values) value = std::abs(value - screen.centre[j]);
      const double spread = quantile_of(values, kTypical);
      screen.scale[j] = spread > std::numeric_limits<double>::min() ? 1 / spread : 0;
    }
  });
  std::vector<double> distances;
  for (Index i = 0; i < rows.rows(); i += step) {
    if (const double distance = screen.distance(rows, i); !std::isnan(distance))
      distances.push_back(distance);
  }
  const double typical = quantile_of(distances, kTypical);
  if (std::ssize(distances) >= kLeastRows && typical > 0) screen.limit = kWildSquare * typical;
  return screen;
}

}  // namespace

void CensusPass::add(const Block& block, const Execution& /*execution*/) {
  if (std::ssize(block.labels) != block.rows.rows()) fail("this model needs a label for each row");
  columns = block.rows.cols();
  for (Index i = 0; i < block.rows.rows(); ++i) {
    if (count_gaps(block.rows, i, block.first_row) < columns) ++counts[block.labels[i]];
  }
}

void CensusPass::merge(const Pass& other) {
  const auto& part = dynamic_cast<const CensusPass&>(other);
  if (columns > 0 && part.columns > 0 && part.columns != columns) {
    fail("some rows have ", columns, " columns, and others ", part.columns);
  }
  columns = std::max(columns, part.columns);
  for (const auto& [label, count] : part.counts) counts[label] += count;
}

void CensusPass::exchange(Wire& wire) {
  std::vector<Index> pairs;
  for (const auto& [label, count] : counts) pairs.insert(pairs.end(), {label, count});
  wire(columns, pairs);
  for (std::size_t i = 0; wire.reading() && i < pairs.size(); i += 2) counts[pairs[i]] = pairs[i + 1];
}

void SamplePass::add(const Block& block, const Execution& /*execution*/) {
  std::vector<double> row(block.rows.cols());
  for (Index i = 0; i < block.rows.rows(); ++i) {
    const auto found = std::ranges::lower_bound(wanted, block.labels[i]);
    if (found == wanted.end() || *found != block.labels[i]) continue;
    block.rows.copy_row(i, row.data());
    const double share = shares[found - wanted.begin()];
    if (count_gaps(block.rows, i, block.first_row) == block.rows.cols() ||
        (share < 1 && lot_of(row) >= share))
      continue;
    values.insert(values.end(), row.begin(), row.end());
    labels.push_back(block.labels[i]);
  }
}

void SamplePass::merge(const Pass& other) {
  const auto& part = dynamic_cast<const SamplePass&>(other);
  values.insert(values.end(), part.values.begin(), part.values.end());
  labels.insert(labels.end(), part.labels.begin(), part.labels.end());
}

double WildScreen::distance(const Rows& rows, Index i) const {
  return rows.visit_row(i, [&]<class T>(const T* row) {
    const Eigen::Map<const Eigen::Array<T, Eigen::Dynamic, 1>> values(row, rows.cols());
    const auto squares = ((values.template cast<double>() - centre.array()) * scale.array()).square();
    if (!any_not_finite(row, rows.cols())) return squares.mean();
    return values.isNaN().select(0.0, squares).sum() /
           static_cast<double>(rows.cols() - values.isNaN().count());
  });
}

TuningSample draw_sample(const Dataset& data, std::uint64_t seed, const Execution& execution) {
  CensusPass census;
  data.run(census, execution);
  SamplePass pass;
  TuningSample sample{.is_whole = plan_sample(census, seed, pass)};
  double rows_wanted = 0;
  for (std::size_t k = 0; k < pass.wanted.size(); ++k)
    rows_wanted += std::min(1.0, pass.shares[k]) * census.counts[pass.wanted[k]];
  require_memory(24.0 * census.columns * rows_wanted, "tuning on this many columns",
                 "Reduce the columns first, with PPCA");
  pass.values.reserve(static_cast<std::size_t>(rows_wanted * census.columns));
  data.run(pass, execution);
  if (pass.labels.empty()) fail("the data gave no rows when it was read again");
  const Eigen::Map<const Matrix> rows(pass.values.data(), std::ssize(pass.labels), census.columns);
  const std::vector<Index> order = canonical_order(rows, pass.labels);
  sample.rows.resize(rows.rows(), rows.cols());
  for (Index i = 0; i < rows.rows(); ++i) {
    sample.rows.row(i) = rows.row(order[i]);
    sample.labels.push_back(pass.labels[order[i]]);
  }
  sample.screen = fit_screen(sample.rows, execution);
  return sample;
}

}  // namespace lingauss
