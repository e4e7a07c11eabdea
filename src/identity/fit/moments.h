#pragma once

#include <map>
#include <vector>

#include "identity/fit/statistics.h"

namespace lingauss {

/// The identities' means, grouped by their number of samples. The likelihood sees a group only through the
/// sum of outer products of [mean, 1], so a large group is replaced by d + 1 rows with the same sum. The
/// cost of an EM step then stops growing with the identities.
struct GroupedMeans {
  struct Group {
    double samples;
    double identities;
    Index first;
    Index size;
  };

  Matrix means;
  /// What stands beside each row in place of the 1.
  Vector units;
  std::vector<Group> groups;

  [[nodiscard]] double identities() const;
  [[nodiscard]] double samples() const;

  /// The share of W that the means' own variation adds to their covariance.
  [[nodiscard]] double mean_inverse_samples() const;

  /// Of the identities' means, each counted once.
  [[nodiscard]] Vector average() const;
  /// The sum of outer products of [mean, 1], each weighted by its identity's samples to the given power.
  [[nodiscard]] Matrix weighted_gram(int power, const Execution& execution) const;

  /// Each mean replaced by V'(mean - origin).
  [[nodiscard]] GroupedMeans transformed(const Vector& origin, const Matrix& projection,
                                         const Execution& execution) const;
  /// Adds other identities, in the same coordinates.
  void append(const GroupedMeans& other);
};

/// The covariance from a sum of outer products of [x, 1].
Matrix covariance_of(const Matrix& gram);

class MeanGrouper {
 public:
  explicit MeanGrouper(Index columns) : columns_(columns) {}

  /// Each row is a mean followed by 1, or a factor of the uncertainty of a mean followed by 0.
  void add(Index samples, Index identities, const Eigen::Ref<const Matrix>& rows, const Execution& execution);
  void merge(const MeanGrouper& other);
  [[nodiscard]] GroupedMeans finish() const;

 private:
  struct Group {
    Index identities = 0;
    Scatter scatter;
  };
  Group& group(Index samples);

  Index columns_;
  std::map<Index, Group> groups_;
};

/// The mean of the identities' means.
Vector average_identity(const IdentityStatistics& statistics);

/// The means of the complete rows, less `origin`.
GroupedMeans group_means(const IdentityStatistics& statistics, const Vector& origin,
                         const Execution& execution);

/// What an estimator reads, in coordinates of its own choice.
struct Moments {
  Matrix within;  ///< The scatter S about the identities' means.
  GroupedMeans between;
};

}  // namespace lingauss
