#pragma once

#include <optional>

#include "compute/eigen_search.h"
#include "latent/frame.h"
#include "lingauss/dataset.h"
#include "lingauss/low_rank_gaussian.h"

namespace lingauss {

/// The widest table whose covariance is gathered in the first pass, before its height is known.
inline constexpr Index kWidestCovariance = 4096;
/// Up to this width, the covariance costs about as little as the passes that would replace it.
inline constexpr Index kWidestCheapCovariance = 512;

/// Floors for the noise, in a frame where the mean variance (for PCA) or each variance is 1.
inline constexpr double kNoiseFloor = 1e-12;
inline constexpr double kUniquenessFloor = 0.005;

/// A model in a table's frame.
struct Factors {
  Matrix loadings;
  Vector mean;
  Vector noise;
  Matrix uncertainty;
};

/// A model and how it was reached. Its log-likelihoods are in the frame's units too.
struct LatentEstimate {
  Factors factors;
  double log_likelihood = 0;
  std::vector<double> history;
  bool converged = true;
};

/// The data of a fit, and what the first pass found. Its frame centres the columns and scales them, each to
/// variance 1 or all alike to a mean variance of 1, so nothing in a fit depends on the units.
class LatentTable {
 public:
  /// `standardize` also leaves constant columns out of the frame.
  LatentTable(const Dataset& data, bool standardize, Index widest_scatter, const Execution& execution);

  [[nodiscard]] const Dataset& data() const { return *data_; }
  [[nodiscard]] const Execution& execution() const { return *execution_; }
  [[nodiscard]] const ColumnFrame& frame() const { return frame_; }
  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index size() const { return frame_.size(); }
  /// Each column's number of observed cells, and their variance.
  [[nodiscard]] const Vector& counts() const { return counts_; }
  [[nodiscard]] const Vector& variances() const { return variances_; }
  [[nodiscard]] double cells() const { return counts_.sum(); }
  [[nodiscard]] bool complete() const { return counts_.minCoeff() == static_cast<double>(rows_); }
  /// The highest rank that the shape can hold.
  [[nodiscard]] Index most_components() const { return std::min(size(), rows_) - 1; }

  /// The highest rank that PCA chooses unasked: below the number of observed cells in nearly every row. A
  /// model matches a row with fewer exactly, so the noise can collapse, and imputations then run wild.
  [[nodiscard]] Index most_chosen_components() const;
  /// Says so if a chosen rank is at that limit, and the gaps are what set it.
  void warn_of_limited_rank(Index rank, std::vector<std::string>& warnings) const;

  void require_rank(Index components) const;

  /// The table without its constant columns, on the same scale. They pass for directions without noise, and
  /// so would draw any choice of rank to its limit.
  [[nodiscard]] LatentTable varying_part() const;

  /// A model of `varying_part` for the whole table: a constant column gets no loadings, and the shared noise.
  [[nodiscard]] Factors with_constants(Factors varying) const;

  // The covariance is divided by n, and has the column's mean in place of each gap.

  [[nodiscard]] bool has_covariance() const { return covariance_.size() > 0; }
  /// Takes a pass unless it is known.
  const Matrix& covariance();
  /// rows x covariance. Takes a pass unless the covariance is known.
  [[nodiscard]] Matrix times_covariance(const Matrix& rows) const;

  /// Rough leading axes of the covariance, with row and column j times scales[j] if there are any.
  Spectrum rough_axes(Index count, std::uint64_t seed, const Vector& scales = {});

  /// The fit in the data's own units. The loadings get canonical signs here.
  [[nodiscard]] LatentFit finish(LowRankGaussian::Kind kind, LatentEstimate estimate,
                                 LatentFindings findings) const;

  /// "column 'a', column 'b' and 3 more", from the table's own column numbers.
  [[nodiscard]] std::string describe(const std::vector<Index>& columns) const;

 private:
  const Dataset* data_;
  const Execution* execution_;
  Index rows_ = 0;
  /// Of every column, in the data's units.
  Vector means_;
  std::vector<Index> left_out_;
  ColumnFrame frame_;
  Vector counts_;
  Vector variances_;
  Matrix covariance_;
  std::vector<std::string> warnings_;
};

void require_valid_options(std::optional<Index> components, double tolerance, int max_iterations);

/// Turns the loadings so that W' Psi^-1 W is diagonal and descending.
void turn_to_principal_axes(Factors& factors);

/// Replaces each column's [w', m] by [w', m] T, and its uncertainty to match. T may drop components.
void transform_factors(Factors& factors, const Matrix& transform);

/// For the two kinds of PCA: says so, with the data's rank, if the noise has fallen to its floor.
void warn_of_floored_noise(const Factors& factors, std::vector<std::string>& warnings);

}  // namespace lingauss
