#include "related/key_screen.h"

#include <algorithm>
#include <optional>

#include "math/distributions.h"
#include "related/row_order.h"

namespace lingauss {
namespace {

/// A column's ranks about their mean, as shares of its cells. Of categories, those of being the commonest.
Vector centred_ranks(Vector column, bool is_categorical) {
  std::vector<Index> order;
  for (Index i = 0; i < column.size(); ++i) {
    if (!std::isnan(column[i])) order.push_back(i);
  }
  const auto value_of = [&](Index i) { return column[i]; };
  std::ranges::sort(order, {}, value_of);
  const auto count = static_cast<double>(order.size());
  Vector ranks = column;
  std::span<const Index> commonest;
  for (auto first = order.begin(), end = first; first != order.end(); first = end) {
    end = std::find_if(first, order.end(), [&](Index i) { return column[i] != column[*first]; });
    const std::span<const Index> tied(first, end);
    for (const Index i : tied)
      ranks[i] = static_cast<double>(first - order.begin() + (end - order.begin())) / (2 * count) - 0.5;
    if (tied.size() > commonest.size()) commonest = tied;
  }
  if (!is_categorical) return ranks;
  for (const Index i : order) ranks[i] = -static_cast<double>(commonest.size()) / count;
  for (const Index i : commonest) ranks[i] += 1;
  return ranks;
}

struct NeighbourEvidence {
  /// About the nats that a row gains.
  double gain = 0;
  /// The highest of the columns' correlations, in standard errors.
  double deviations = 0;
};

/// Each cell is predicted from earlier ones alone, so that chance leaves the products uncorrelated: by the
/// last in a series, and by the mean of those in its group.
NeighbourEvidence neighbour_evidence(const SampledRowsAndKeys& sample, const KeyChoice& choice,
                                     const std::vector<Index>& categorical) {
  constexpr double kMostExplained = 0.95;  // Lest one constant column decide.
  constexpr double kLeastCorrelation = 0.1;
  const Matrix& values = sample.rows.values;
  const RowOrder order(sample.keys, choice);
  const auto groups = choice.group < 0 ? std::nullopt : std::optional(RowOrder(sample.keys, {choice.group}));
  const bool has_gaps = values.hasNaN();  // Then only the columns with gaps have anything to gain.
  NeighbourEvidence evidence;
  for (Index j = 0; j < values.cols(); ++j) {
    const bool is_categorical = std::ranges::count(categorical, j) > 0;
    if (is_categorical && groups && names_groups(values.col(j), *groups)) {
      // As a category it is a predictor already, which does as well unless its groups are many and small.
      if (choice.time.empty() && 4 * groups->moments() * groups->moments() < values.rows()) return {};
      continue;
    }
    const Vector ranks = centred_ranks(values.col(j), is_categorical);
    double pairs = 0;
    double products = 0;
    double squares = 0;
    double predicted_squares = 0;
    double product_squares = 0;
    order.for_each_group([&](Index first, Index end) {
      double sum = 0;
      double count = 0;
      for (const Index i : order.rows_between(first, end)) {
        if (std::isnan(ranks[i])) continue;
        const double predicted = sum / (count + 1);
        pairs += count > 0 ? 1 : 0;
        squares += count > 0 ? ranks[i] * ranks[i] : 0;
        products += ranks[i] * predicted;
        predicted_squares += predicted * predicted;
        product_squares += ranks[i] * ranks[i] * predicted * predicted;
        sum = choice.time.empty() ? sum + ranks[i] : ranks[i];
        count = choice.time.empty() ? count + 1 : 1;
      }
    });
    const double correlation = products / std::sqrt(squares * predicted_squares);
    if (!(correlation > kLeastCorrelation) || (has_gaps && !ranks.hasNaN())) continue;
    evidence.gain -= pairs * std::log1p(-std::min(correlation * correlation, kMostExplained)) /
                     (2 * static_cast<double>(values.rows()));
    // The second does not let a few rare values decide. Where the cells are few it is too low, by up to half.
    const double deviations =
        std::min(correlation * std::sqrt(pairs), 2 * products / std::sqrt(product_squares));
    evidence.deviations = std::max(evidence.deviations, deviations);
  }
  return evidence;
}

}  // namespace

KeyChoice screen_keys(const KeyedSample& sample, const std::vector<Index>& categorical_columns) {
  constexpr RowSamplePass::Size kScreened{1000, 4000, 100'000};
  constexpr double kFalseAlarms = 0.01;   // Held-out cells have the last word.
  constexpr double kLeadOverTime = 1.05;  // A month's name only cuts a series into pieces.
  std::vector<std::vector<Index>> times = sample.times();
  times.emplace_back();
  std::vector<Index> groups = sample.groups();
  groups.insert(groups.begin(), -1);
  const auto tests = static_cast<double>(times.size() * groups.size() - 1);

  KeyChoice best;
  double most = 0;
  for (const Index group : groups) {
    // Groups that hold are tried with their best time, since the model of a series covers that of groups.
    KeyChoice own{group};
    double best_time = 0;
    double gain = 0;
    for (const std::vector<Index>& time : times) {
      const KeyChoice choice{group, time};
      if (choice.empty()) continue;
      const SampledRowsAndKeys rows = sample.rows_for(choice, kScreened.rows(sample.columns()));
      const NeighbourEvidence found = neighbour_evidence(rows, choice, categorical_columns);
      const auto columns = static_cast<double>(sample.columns());
      if (found.deviations < -normal_quantile(kFalseAlarms / (tests * columns))) continue;
      gain = std::max(gain, found.gain);
      if (time.empty() || found.gain <= best_time) continue;
      best_time = found.gain;
      own.time = time;
    }
    if (gain <= (best.group < 0 ? kLeadOverTime : 1) * most) continue;
    most = gain;
    best = own;
  }
  return best;
}

bool names_groups(const Vector& column, const RowOrder& groups) {
  std::vector<double> names;
  for (Index g = 0; g < groups.moments(); ++g) {
    const std::size_t before = names.size();
    for (const Index i : groups.rows_at(g)) {
      if (std::isnan(column[i])) continue;
      if (names.size() == before) names.push_back(column[i]);
      if (column[i] != names.back()) return false;
    }
  }
  std::ranges::sort(names);
  return std::ssize(names) == groups.moments() && std::ranges::adjacent_find(names) == names.end();
}

std::vector<Index> constant_within_groups(const Matrix& values, const RowOrder& groups) {
  constexpr double kMostChance = 1e-3;
  std::vector<Index> columns;
  for (Index j = 0; j < values.cols(); ++j) {
    std::vector<double> own_values;
    double repeats = 0;
    bool is_constant = true;
    for (Index g = 0; g < groups.moments() && is_constant; ++g) {
      const std::size_t before = own_values.size();
      for (const Index i : groups.rows_at(g)) {
        if (std::isnan(values(i, j))) continue;
        if (own_values.size() == before) {
          own_values.push_back(values(i, j));
        } else {
          is_constant = is_constant && values(i, j) == own_values.back();
          ++repeats;
        }
      }
    }
    if (!is_constant) continue;
    // The chance that two cells agree, were they unrelated.
    std::ranges::sort(own_values);
    double agreement = 0;
    for (const double value : own_values) {
      agreement += static_cast<double>(std::ranges::equal_range(own_values, value).size()) /
                   std::pow(static_cast<double>(own_values.size()), 2);
    }
    if (std::pow(agreement, repeats) < kMostChance) columns.push_back(j);
  }
  return columns;
}

}  // namespace lingauss
