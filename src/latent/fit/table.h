#pragma once

#include <memory>
#include <optional>

#include "base/message.h"
#include "latent/e_step/factors.h"
#include "linalg/eigen_search.h"
#include "lingauss/dataset.h"
#include "lingauss/low_rank_gaussian.h"
#include "table/column_moments.h"
#include "table/column_transform.h"

namespace lingauss {

/// The widest table whose covariance is gathered in the first pass, before its height is known.
inline constexpr Index kWidestCovariance = 4096;
/// Up to this width, the covariance costs about as little as the passes that would replace it.
inline constexpr Index kWidestCheapCovariance = 512;

/// What the estimators' options say of the table. The defaults are those of a fit within a fit.
struct TableOptions {
  /// It also leaves constant columns out of the coordinates. Without a value, the columns' units decide.
  std::optional<bool> standardize = false;
  /// The first pass gathers the covariance of complete rows up to this width.
  Index widest_scatter = 0;
  DetectionLimit detection_limit = {};
  bool trust_input = true;
  bool keep_support = false;
  bool diagnostics = false;
  std::optional<Index> observations = std::nullopt;
  /// Such a fit costs more and may have few rows for each component, so its sample is larger.
  bool chooses_rank = false;

  /// From those of an estimator's options that it has. One that cannot standardise always does.
  static TableOptions of(const auto& given, Index widest_scatter) {
    TableOptions options{.standardize = true,
                         .widest_scatter = widest_scatter,
                         .trust_input = given.trust_input,
                         .keep_support = given.keep_support};
    if constexpr (requires { given.standardize; }) options.standardize = given.standardize;
    if constexpr (requires { given.detection_limit; }) options.detection_limit = given.detection_limit;
    if constexpr (requires { given.diagnostics; }) options.diagnostics = given.diagnostics;
    if constexpr (requires { given.observations; }) options.observations = given.observations;
    if constexpr (requires { given.max_components; }) options.chooses_rank = true;
    if constexpr (requires { given.method; }) options.chooses_rank = !given.components;
    return options;
  }
};

/// The data of a fit, and what the first pass found. Its coordinates centre the columns and scale them, each
/// to variance 1 or all alike to a mean variance of 1, so nothing in a fit depends on the units.
class LatentTable {
 public:
  LatentTable(const Dataset& data, TableOptions options, const Execution& execution);

  [[nodiscard]] const Dataset& data() const { return *data_; }
  [[nodiscard]] const Execution& execution() const { return *execution_; }
  [[nodiscard]] const TableOptions& options() const { return options_; }
  [[nodiscard]] bool is_standardized() const { return is_standardized_; }
  /// Whether the data is a covariance matrix. There are then no rows to pass over.
  [[nodiscard]] bool is_covariance() const { return options_.observations.has_value(); }
  /// Some rows in a random order, with all their columns in the data's units. A small table is there whole.
  /// There are none unless the options need them.
  [[nodiscard]] const Matrix& sample() const { return *sample_; }
  [[nodiscard]] const PossibleValues& possible_values() const { return possible_values_; }
  [[nodiscard]] const ColumnTransform& transform() const { return transform_; }
  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index size() const { return transform_.size(); }
  /// Each column's number of observed cells, and their variance.
  [[nodiscard]] const Vector& counts() const { return counts_; }
  [[nodiscard]] const Vector& variances() const { return variances_; }
  [[nodiscard]] double cells() const { return counts_.sum(); }
  [[nodiscard]] double observed_share() const { return counts_.mean() / static_cast<double>(rows_); }
  [[nodiscard]] bool complete() const { return counts_.minCoeff() == static_cast<double>(rows_); }
  /// Whether some gaps are censored. They are not among the observed cells.
  [[nodiscard]] bool has_limits() const { return has_limits_; }
  /// Empty, or one for each of the data's columns, in their units.
  [[nodiscard]] const Vector& detection_limits() const { return detection_limits_; }
  [[nodiscard]] const SoftEdges& detection_edges() const { return detection_edges_; }
  /// Whether columns that share a noise variance are plainly in different units.
  [[nodiscard]] bool has_mixed_units() const { return !mixed_units_.empty(); }

  /// The sum over the rows of `function` of their number of observed cells. In a part of the table, each row
  /// is taken to keep the same share of its cells.
  [[nodiscard]] double sum_over_rows(const std::function<double(double)>& function) const;

  /// The highest rank that the shape can hold.
  [[nodiscard]] Index most_components() const { return std::min(size(), rows_) - 1; }
  void require_rank(Index components) const;

  /// These of its coordinates, on the same scale.
  [[nodiscard]] LatentTable part(const std::vector<Index>& kept) const;

  /// The part without constant columns. They pass for directions without noise, and so would draw any choice
  /// of rank to its limit.
  [[nodiscard]] LatentTable varying_part() const;

  /// A model of a part, for this table. Another column gets no loadings, and the mean of the noises.
  [[nodiscard]] Factors extend(const LatentTable& part, Factors factors) const;

  // The covariance is divided by n, and has the column's mean in place of each gap.

  [[nodiscard]] bool has_covariance() const { return covariance_.size() > 0; }
  /// Takes a pass unless it is known.
  const Matrix& covariance();
  [[nodiscard]] const Matrix& known_covariance() const { return covariance_; }
  /// rows x covariance. Takes a pass unless the covariance is known.
  [[nodiscard]] Matrix times_covariance(const Matrix& rows) const;

  /// Rough leading axes of the covariance, with row and column j times scales[j] if there are any.
  Spectrum rough_axes(Index count, std::uint64_t seed, const Vector& scales = {});

  /// The coordinates in which a model's mean is 0 and its noise is 1.
  [[nodiscard]] ColumnTransform whitening(const Factors& factors) const;
  /// From the sum over the rows of log |C_oo| + y' C_oo^-1 y in those coordinates.
  [[nodiscard]] double log_likelihood(const Factors& factors, double misfit) const;
  /// What a log-likelihood in the table's coordinates lacks of that in the data's units.
  [[nodiscard]] double log_jacobian() const { return counts_.dot(transform_.weight.array().log().matrix()); }

  /// Refuses a pass that saw another number of rows than the first did.
  void require_rows(double seen) const;

  /// The fit in the data's own units. The loadings get canonical signs here. For correlated factors,
  /// the estimate's are the pattern times the Cholesky factor of `correlations`, whose signs are settled.
  [[nodiscard]] LatentFit finish(LowRankGaussian::Kind kind, LatentEstimate estimate, LatentFindings findings,
                                 const Matrix& correlations = {}) const;

  /// "column 'a', column 'b' and 3 more", from the numbers of the table's coordinates.
  [[nodiscard]] Message describe(std::vector<Index> coordinates) const;

 private:
  ColumnMoments survey();
  void choose_scale(const ColumnMoments& moments);

  const Dataset* data_;
  const Execution* execution_;
  TableOptions options_;
  bool is_standardized_ = false;
  std::shared_ptr<const Matrix> sample_;
  PossibleValues possible_values_;
  Index rows_ = 0;
  // Of every column, in the data's units.
  Vector means_;
  Matrix observed_range_;
  Vector observed_counts_;
  Vector detection_limits_;
  SoftEdges detection_edges_;
  bool has_limits_ = false;
  /// How many rows have 0, 1, 2 and so on observed cells.
  Vector rows_by_cells_;
  std::vector<Index> left_out_;
  std::vector<Message> input_warnings_;
  /// The warning, if there is one.
  Message mixed_units_;

  ColumnTransform transform_;
  Vector counts_;
  Vector variances_;
  Matrix covariance_;
};

void require_valid_options(std::optional<Index> components, double tolerance, int max_iterations);

}  // namespace lingauss
