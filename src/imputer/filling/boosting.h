#pragma once

#include <optional>

#include "imputer/filling/category_shares.h"
#include "imputer/members/mixture_posteriors.h"

// Thresholds and interactions, such as a category that is a band of a number, are not Gaussian. So each
// column gets trees that predict what one Gaussian, the guide, leaves of it. Their features are the row's
// other columns as the guide fills them, and last the guide's own prediction.

namespace lingauss {

/// `weights` has one for each of the model's columns. Those at 0 get no trees.
ImputerBoosting fit_boosting(const Imputer::Parameters& table, const ColumnCoding& coding,
                             const BoundedRows& coded, ImputerMember guide, Vector weights,
                             std::uint64_t seed, const Execution& execution);

/// The guide, made ready to predict.
class BoostingGuide {
 public:
  /// The model's columns from one of the table's.
  struct Source {
    Index first;
    Index count;
    std::optional<CategoryShares> shares;
  };

  /// It refers to the coding's knots.
  BoostingGuide(const Imputer::Parameters& table, const ColumnCoding& coding, const ImputerMember& guide);

  /// The boosted means of the rows' gaps in the table's units, and NaN in the other cells.
  [[nodiscard]] Matrix predict(const ImputerBoosting& boosting, const BoundedRows& coded) const;

  /// A source's means in the table's units, from its coded mean and precision in a row.
  void find_means(const Source& source, const Vector& mean, const Matrix& precision, double* found) const;
  /// Of each source of a coded row. `filled` has the guide's means in its gaps.
  void find_bins(const Matrix& edges, const double* row, const double* filled, std::uint8_t* bins) const;

  MixturePrecisions gaussian;
  std::vector<ColumnMap> maps;
  std::vector<Source> sources;
};

}  // namespace lingauss
