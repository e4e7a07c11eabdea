#pragma once

#include <optional>

#include "imputer/members/mixture_posteriors.h"

namespace lingauss {

/// One cluster's say about one gap: a normal distribution in a coding, perhaps cut at a limit.
struct GapComponent {
  Index row;
  /// Among the model's columns.
  Index column;
  double weight;
  const ColumnMap* map;
  TruncatedNormal coded;

  // In the table's units.

  [[nodiscard]] TruncatedNormal::Moments moments() const;
  [[nodiscard]] double cdf(double value) const;
};

/// A positive column's distribution is cut at its floor, so that a fill is the mean of what the cell could
/// be.
GapComponent component_of(Index row, Index column, double weight, const ColumnMap& map,
                          TruncatedNormal coded);

/// The value below which these components of one gap have this share of their weight.
double mixture_quantile(std::span<const GapComponent> components, double share);

/// The share of a gap's distribution that an interval leaves out on each side.
struct IntervalTails {
  double ordinary;
  double censored;
};

IntervalTails interval_tails(double level, double widening);

/// A member, made ready to predict.
struct PreparedMember {
  explicit PreparedMember(const ImputerMember& member, const DetectionLimit& curve = {});

  /// Hands the components of every gap to `use`, some of one row at a time. A gap's weights add up to 1. A
  /// linear coding's means need no deviations, which are then 0 unless they are asked for.
  void predict(const BoundedRows& coded, const std::vector<ColumnMap>& maps, bool with_deviations,
               const std::function<void(std::span<const GapComponent>)>& use) const;

  // One of the two.
  std::optional<MixturePrecisions> mixture;
  std::optional<LowRankGaussian> low_rank;
};

/// The likeliest category, given the means of the indicators from `first` to `end`.
double likeliest_category(const Imputer::Parameters& table, Index first, Index end, const double* indicators);

/// The nearest value to a fill of column j that the column can take and its limits allow.
double allowed_value(const Imputer::Parameters& table, const BoundedRows& rows, Index i, Index j,
                     double value);

/// A mean of column j, less the part of its step past the observed range that the column's errors and its
/// own deviation do not warrant.
double within_reach(const Imputer::Parameters& table, Index j, double mean, double deviation = 0);

}  // namespace lingauss
