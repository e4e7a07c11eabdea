#pragma once

#include <vector>

#include "base/random.h"
#include "lingauss/joint_bayesian.h"

// The missing cells of one identity, given its observed ones, from the blocks of W^-1 at the gaps. That costs
// the cube of the number of columns with gaps, however many rows and columns there are.

namespace lingauss {

/// A model on the columns that it uses. Directions that it leaves out are added, with their residual spread.
struct PrecisionForm {
  explicit PrecisionForm(const JointBayesian& model);

  /// Whether there are none to add, so that the coordinates are the model's own.
  [[nodiscard]] static bool suits(const JointBayesian& model) {
    return model.directions() == model.used_columns();
  }

  /// Some of `rows`, on the model's columns, without those that have nothing observed there.
  [[nodiscard]] Matrix observed_rows(const Eigen::Ref<const Matrix>& rows, std::vector<Index> chosen) const;

  std::vector<Index> columns;
  Vector mean;
  Matrix projection;  ///< V, square
  Vector psi;
  Matrix precision;  ///< P = V V'
};

class GapPosterior {
 public:
  /// The identity has `complete` rows with the mean `complete_mean`, and `rows`, which have gaps.
  /// All are on the model's `columns`.
  GapPosterior(const PrecisionForm& model, Index complete, const Vector& complete_mean, Matrix rows);

  /// The expected mean of the identity's rows, in the model's coordinates.
  [[nodiscard]] const Vector& mean() const { return mean_; }
  /// Adds the covariance of that mean, in the columns' coordinates, to a lower triangle.
  void add_mean_uncertainty(Matrix& covariance) const;
  /// The rows' expected deviations from their mean. The last stands for the mean of the complete rows.
  [[nodiscard]] Matrix deviations() const;
  /// Adds what the gaps' uncertainty adds to the scatter of those deviations, to a lower triangle.
  void add_uncertainty(Matrix& scatter) const;
  /// The log of the integral over the gaps, divided by the density at their expectation.
  [[nodiscard]] double log_volume() const { return log_volume_; }

  /// The rows, with the gaps drawn at random.
  [[nodiscard]] Matrix draw(Random& random) const;

 private:
  struct RowGaps {
    /// Among `gap_columns_`.
    std::vector<Index> places;
    /// K: the gaps' covariance, were the identity's centre known.
    Matrix covariance;
  };

  void fill_with_own_means(const Vector& complete_mean);
  Vector condition_rows();
  /// Moves the gaps of `rows` so that their sum moves by `change`, in the likeliest way.
  void share_out(const Vector& change, Matrix& rows) const;

  const PrecisionForm& model_;
  double complete_;
  double samples_;
  /// Each column's observed mean in this identity, or the model's where it has none.
  Vector centre_;
  /// About `centre_`, with a last row for the complete ones. Gaps hold their mean given that centre.
  Matrix residuals_;
  std::vector<Index> gap_columns_;
  /// For each of those, 0 if it is missing from every row, and otherwise 1.
  Vector is_observed_;
  std::vector<RowGaps> gaps_;
  /// A, the sum of the rows' K, and its inverse J.
  Matrix summed_covariance_;
  Matrix summed_precision_;
  /// The sum s of the gaps in each column: as `residuals_` has it, and its posterior mean.
  Vector first_sum_;
  Vector sum_;
  /// C, the posterior covariance of s.
  Matrix sum_covariance_;
  Vector mean_;
  double log_volume_ = 0;
};

}  // namespace lingauss
