#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "lingauss/dataset.h"
#include "lingauss/summary.h"

namespace lingauss {

/// What a row of zeros stands for: a measurement, as among small counts, or a failed extraction.
enum class ZeroRows : std::uint8_t { unknown, ordinary, failed };

/// What a fit saw of its raw rows, by which a scorer tells one that is no measurement.
struct RowRecord {
  ZeroRows zeros = ZeroRows::unknown;
  /// Euclidean. Each is 0 where it is not known, and they are equal where the rows were scaled to one length.
  double least_length = 0;
  double most_length = 0;
  /// For a model without stages: a value so many of its column's deviations from the mean is far. By
  /// Chebyshev's inequality, at most one training value in 10,000 passes the default.
  double far_deviations = 100;
};

/// The Joint Bayesian model, or two-covariance PLDA: a sample is mean + identity + variation, where the
/// identity ~ N(0, between) is shared by a source's samples and the variation ~ N(0, within) is not.
///
/// A model is immutable, cheap to copy and safe to share between threads. `Verifier` scores with it.
class JointBayesian {
 public:
  /// The model in the basis that makes `within` the identity and `between` diagonal. Of d columns it keeps
  /// r <= d directions: those in which the training identities varied.
  struct Parameters {
    Vector mean;               ///< d
    Matrix projection;         ///< d x r (V): u = V'(x - mean)
    Matrix basis;              ///< d x r (W V): x - mean = basis u, within the directions kept
    Vector between_variances;  ///< r (psi), descending and not negative
    /// d: the spread of each column outside the directions kept. Only rows with gaps need it.
    Vector residual_deviations;
  };

  struct Posterior {
    Vector identity;    ///< d, centred
    Matrix variations;  ///< n x d, with gaps filled in by their expectation
  };

  /// A pair of centred samples scores (x1'A x1 + x2'A x2) / 2 - x1'G x2 + a constant.
  struct PairForm {
    Matrix a;
    Matrix g;
  };

  struct Samples {
    Matrix rows;
    std::vector<Index> labels;
  };

  explicit JointBayesian(Parameters parameters);
  static JointBayesian from_covariances(const Vector& mean, const Matrix& between, const Matrix& within);
  /// From a square projection, as Kaldi and pyannote store a model.
  static JointBayesian from_projection(const Vector& mean, const Matrix& projection,
                                       const Vector& between_variances);

  [[nodiscard]] const Parameters& parameters() const { return state_->parameters; }
  [[nodiscard]] const RowRecord& record() const { return record_; }
  [[nodiscard]] JointBayesian with_record(const RowRecord& record) const;
  [[nodiscard]] Index columns() const { return parameters().mean.size(); }
  [[nodiscard]] Index directions() const { return parameters().between_variances.size(); }
  /// The leading directions in which identities differ. The others drop out of a score.
  [[nodiscard]] Index rank() const { return state_->rank; }
  /// Whether a column enters the model at all.
  [[nodiscard]] bool uses_column(Index column) const { return state_->used[column]; }
  [[nodiscard]] Index used_columns() const { return state_->used_columns; }
  /// `projection` for float32 input.
  [[nodiscard]] const MatrixOf<float>& projection_float32() const { return state_->projection_float32; }

  // Each of these is d x d.
  [[nodiscard]] Matrix between_covariance() const;
  [[nodiscard]] Matrix within_covariance() const;
  [[nodiscard]] PairForm pair_form() const;

  /// n x r: each row's u, or with gaps its expectation.
  [[nodiscard]] Matrix transform(Rows rows, const Execution& execution = {}) const;
  /// Splits the samples of one source into its identity and their variations.
  [[nodiscard]] Posterior posterior(Rows samples) const;
  [[nodiscard]] Samples sample(Index identities, Index per_identity, std::uint64_t seed) const;
  /// Of the observed cells of labelled rows.
  [[nodiscard]] double log_likelihood(const Dataset& data, const Execution& execution = {}) const;

 private:
  struct State {
    Parameters parameters;
    MatrixOf<float> projection_float32;
    std::vector<bool> used;
    Index used_columns = 0;
    Index rank = 0;
  };
  std::shared_ptr<const State> state_;
  RowRecord record_;
};

enum class JointBayesianMethod : std::uint8_t {
  em,       ///< Exact maximum likelihood.
  paper,    ///< The update of Chen et al. (2012), which leaves out the posterior covariance.
  scatter,  ///< LDA's scatter matrices.
};

struct JointBayesianOptions {
  JointBayesianMethod method = JointBayesianMethod::em;
  /// EM stops when a step gains less than this, in nats for each training cell.
  double tolerance = 1e-9;
  /// By default 1000 for `em` and 5 for `paper`.
  std::optional<int> max_iterations = std::nullopt;
  /// Takes a gap code, a row counter, a column that gives the label away and a row of zeros for measurements.
  /// With fewer repeats than columns, it fits in the directions that they span.
  bool trust_input = false;
};

struct JointBayesianFit {
  JointBayesian model;
  FitSummary summary;
};

/// Fits labelled rows in one pass. Rows with gaps are kept in memory; complete rows are not.
JointBayesianFit fit_joint_bayesian(const Dataset& data, const JointBayesianOptions& options = {},
                                    const Execution& execution = {});

}  // namespace lingauss
