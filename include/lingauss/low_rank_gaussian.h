#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "lingauss/cells.h"
#include "lingauss/distance_distribution.h"
#include "lingauss/execution.h"
#include "lingauss/matrix.h"
#include "lingauss/possible_values.h"
#include "lingauss/summary.h"

namespace lingauss {

/// How well a factor model fits, as R's factanal and psych report it.
struct FitStatistics {
  /// The likelihood ratio against any covariance, with Bartlett's correction, and its degrees of freedom.
  double chi_square = 0;
  double df = 0;
  /// These three need a degree of freedom. The second is the root mean square error of approximation, and the
  /// third is Tucker and Lewis's index.
  double p_value = std::numeric_limits<double>::quiet_NaN();
  double rmsea = std::numeric_limits<double>::quiet_NaN();
  double tli = std::numeric_limits<double>::quiet_NaN();
  /// Kaiser, Meyer and Olkin's measure of sampling adequacy.
  double kmo = 0;
};

/// What a fit learned beside the parameters.
struct LatentFindings {
  /// The ranks that were compared, in ascending order. Empty where the rank was given.
  std::vector<Index> ranks;
  /// The log evidence of each of those ranks, less that of the best.
  std::vector<double> rank_evidence;
  /// Factor analysis: the columns whose uniqueness is at its floor.
  std::vector<Index> heywood_columns;
  /// 2 x d: each column's lowest and highest training value. Empty where they are not known.
  Matrix observed_range;
  /// d: each column's number of training values. Empty where they are not known.
  Vector observed_counts;
  /// Those of the table's covariance, or of its correlations if the fit standardised it, in descending order.
  /// Empty where they are not known.
  Vector eigenvalues;
  /// How many rows they are from. Of a large table, that may be a sample.
  Index eigenvalue_rows = 0;
  std::optional<FitStatistics> fit_statistics;
};

struct LatentPosterior {
  /// n x q
  Matrix means;
  /// n x q^2: each row is a q x q matrix.
  Matrix covariances;
};

template <class T>
struct Imputation {
  /// n x d. Observed cells are copied.
  MatrixOf<T> values;
  /// n x d standard deviations, 0 for an observed cell. Empty unless they were asked for.
  MatrixOf<T> deviations;
};

struct CellImputation {
  Vector values;
  /// Empty unless they were asked for.
  Vector deviations;
};

/// How well rows agree with a model. A gap takes no part, even if it has a limit.
struct Diagnosis {
  /// n: Hotelling's T^2, the squared Mahalanobis distance within the loadings' span.
  Vector t2;
  /// n: the squared prediction error, which is the squared distance from that span in noise deviations.
  Vector spe;
  /// n: the probability that a new row like the training rows lies further out, by the two together.
  Vector p_value;
  /// n x d: how many deviations a cell lies from what the row's other cells predict. NaN for a gap.
  Matrix cell_scores;
};

struct LatentComponents {
  /// q x d. Orthonormal axes for the two kinds of PCA, and the loadings themselves for factor analysis.
  Matrix directions;
  /// The model's variance along each axis, or the variance that each factor adds.
  Vector variances;
  /// The same, as shares of the model's total variance.
  Vector shares;
};

/// A model in the terms of a paper, where each column has variance 1.
struct StandardizedSolution {
  /// d x q: the correlations of columns and components, or the pattern of correlated factors.
  Matrix loadings;
  /// d: the share of a column's variance that the components explain.
  Vector communalities;
  /// q: each component's share of the variance of the columns as they were fitted, standardised or not.
  Vector variance_shares = {};
};

/// The model y = mean + loadings z + noise, with z ~ N(0, I) of size q and independent noise in each of d
/// columns. It is immutable, so one model serves many threads.
///
/// Rows may have any gaps, and each is conditioned exactly on its observed cells, and on its limits by
/// expectation propagation. A row's result does not depend on the other rows, so a large table can go through
/// in blocks.
class LowRankGaussian {
 public:
  enum class Kind : std::uint8_t { ppca, factor_analysis, bayesian_pca };

  struct Parameters {
    Kind kind = Kind::ppca;
    /// d
    Vector mean;
    /// d x q (W)
    Matrix loadings;
    /// d (the diagonal of Psi). 0 marks a constant column, which has no loadings and no part in the density.
    Vector noise_variance;
    /// The posterior covariance of a column's q loadings and its mean, divided by its noise variance. A row
    /// holds the lower triangle, row by row. There is one row for each column, or a single one for them all.
    /// Empty where all were fitted by maximum likelihood.
    Matrix uncertainty;
    LatentFindings findings;
    /// Empty, or d: the limit below which a column's gaps lie, unless they have their own. NaN is none.
    Vector detection_limits;
    /// Empty, or q x q: z then has this covariance in place of I, and the loadings are an oblique pattern.
    /// The uncertainty is that of the `independent_loadings`.
    Matrix factor_correlations;
    /// What fills, their intervals and their draws keep to. It changes no density or posterior.
    PossibleValues possible_values = {};
    /// What a gap's deviation is multiplied by, for intervals to hold their share of held-out cells. It stops
    /// at about the deviation of the gap's whole column.
    double deviation_scale = 1;
    /// Of held-out rows, for the p-values.
    DistanceDistribution held_out_distances = {};
    /// Of the `detection_limits`.
    SoftEdges detection_edges = {};
  };

  /// Throws `InvalidInput` unless the shapes agree and the values are finite.
  explicit LowRankGaussian(Parameters parameters);

  [[nodiscard]] const Parameters& parameters() const { return parameters_; }
  [[nodiscard]] Kind kind() const { return parameters_.kind; }
  [[nodiscard]] Index columns() const { return parameters_.loadings.rows(); }
  [[nodiscard]] Index rank() const { return parameters_.loadings.cols(); }
  [[nodiscard]] const Vector& mean() const { return parameters_.mean; }
  [[nodiscard]] const Matrix& loadings() const { return parameters_.loadings; }
  /// The loadings of uncorrelated factors that give the same covariance: W L, where L L' is z's.
  [[nodiscard]] const Matrix& independent_loadings() const {
    return independent_loadings_.size() > 0 ? independent_loadings_ : loadings();
  }
  [[nodiscard]] const Vector& noise_variance() const { return parameters_.noise_variance; }
  [[nodiscard]] const LatentFindings& findings() const { return parameters_.findings; }

  /// Of the first column that has one, without its evidence. A fit gives all the same.
  [[nodiscard]] std::optional<DetectionCurve> detection_curve() const;

  [[nodiscard]] LatentComponents components() const;
  [[nodiscard]] StandardizedSolution standardized() const;
  /// Whether each column was scaled to variance 1 for the fit, and so has a noise of its own.
  [[nodiscard]] bool is_standardized() const;

  /// Points on the ellipse of Hotelling's T^2 for the first two scores, which holds this share of new
  /// complete rows. At rank 1 they are the two ends of an interval.
  [[nodiscard]] Matrix score_limit(double level = 0.95) const;

  /// q: how large new rows' scores are beside those of training rows of their kind (Lee, Zou and Wright
  /// 2010). It is well under 1 only in a wide table, and is 1 for a component that cannot be told from noise.
  [[nodiscard]] Vector projection_shrinkage() const;

  /// d x d. No other call forms a matrix of this size.
  [[nodiscard]] Matrix covariance(const Execution& execution = {}) const;

  /// The log density of each row's observed cells, plus the log probability of its limits; 0 where there are
  /// neither.
  [[nodiscard]] Vector log_density(const Cells& rows, const Execution& execution = {}) const;

  /// n x q: the posterior mean of z.
  [[nodiscard]] Matrix transform(const Cells& rows, const Execution& execution = {}) const;

  [[nodiscard]] LatentPosterior posterior(const Cells& rows, const Execution& execution = {}) const;

  /// n x d: mean + loadings z for each row of the n x q matrix `latent`.
  [[nodiscard]] Matrix reconstruct(const Rows& latent, const Execution& execution = {}) const;

  /// Fills each gap with the possible value nearest its conditional mean. T is float or double.
  template <class T = double>
  [[nodiscard]] Imputation<T> impute(const Cells& rows, bool with_deviations = false,
                                     const Execution& execution = {}) const;

  /// The same for the cells (`row_numbers[k]`, `column_numbers[k]`) alone, so a sparse table stays sparse.
  [[nodiscard]] CellImputation impute_cells(const Cells& rows, std::span<const Index> row_numbers,
                                            std::span<const Index> column_numbers,
                                            bool with_deviations = false,
                                            const Execution& execution = {}) const;

  /// The lower and upper ends of each gap's central interval, n x d each. Both are the value of an observed
  /// cell.
  [[nodiscard]] std::pair<Matrix, Matrix> interval(const Cells& rows, double level = 0.95,
                                                   const Execution& execution = {}) const;

  [[nodiscard]] Diagnosis diagnose(const Cells& rows, const Execution& execution = {}) const;

  // A row's draws depend on the seed and on the row's number, which counts from `first_row`. Blocks of a
  // table therefore get the same draws as the whole.

  /// count x d
  [[nodiscard]] Matrix sample(Index count, std::uint64_t seed, Index first_row = 0,
                              const Execution& execution = {}) const;

  /// (draws n) x d: copies of the table, one below the other, with the gaps drawn given the observed cells.
  [[nodiscard]] Matrix sample_missing(const Cells& rows, Index draws, std::uint64_t seed, Index first_row = 0,
                                      const Execution& execution = {}) const;

 private:
  Parameters parameters_;
  /// L and W L, for correlated factors.
  Matrix correlation_root_;
  Matrix independent_loadings_;
};

struct LatentFit {
  LowRankGaussian model;
  FitSummary summary;
};

}  // namespace lingauss
