#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "lingauss/dataset.h"
#include "lingauss/low_rank_gaussian.h"

namespace lingauss {

/// A row comes from one of several low-rank Gaussians, of one rank. It is immutable, and takes rows with any
/// gaps.
class Mixture {
 public:
  /// Throws `InvalidInput` unless the weights are positive and add up to 1, and the clusters have one shape.
  Mixture(Vector weights, std::vector<LowRankGaussian> clusters, PossibleValues possible_values = {});

  [[nodiscard]] const Vector& weights() const { return weights_; }
  [[nodiscard]] const std::vector<LowRankGaussian>& clusters() const { return clusters_; }
  /// What fills and their draws keep to.
  [[nodiscard]] const PossibleValues& possible_values() const { return possible_values_; }
  [[nodiscard]] Index columns() const { return clusters_[0].columns(); }
  [[nodiscard]] Index rank() const { return clusters_[0].rank(); }

  /// The log density of each row's observed cells; 0 where there are none.
  [[nodiscard]] Vector log_density(const Rows& rows, const Execution& execution = {}) const;

  /// n x k: the probability of each cluster, given the row's observed cells.
  [[nodiscard]] Matrix probabilities(const Rows& rows, const Execution& execution = {}) const;

  /// Fills each gap with the possible value nearest its conditional mean.
  [[nodiscard]] Imputation<double> impute(const Rows& rows, bool with_deviations = false,
                                          const Execution& execution = {}) const;

  // The draws are laid out and numbered as those of `LowRankGaussian`.

  [[nodiscard]] Matrix sample(Index count, std::uint64_t seed, Index first_row = 0,
                              const Execution& execution = {}) const;
  [[nodiscard]] Matrix sample_missing(const Rows& rows, Index draws, std::uint64_t seed, Index first_row = 0,
                                      const Execution& execution = {}) const;

 private:
  Vector weights_;
  std::vector<LowRankGaussian> clusters_;
  PossibleValues possible_values_;
};

enum class MixtureNoise : std::uint8_t {
  /// Each cluster is a PPCA, with one noise variance.
  shared,
  /// Each cluster is a factor analyser, with a noise variance for each column.
  diagonal
};

struct MixtureOptions {
  /// Without a value, each of these two is chosen by BIC on a bounded sample of the rows.
  std::optional<Index> clusters = std::nullopt;
  std::optional<Index> components = std::nullopt;
  MixtureNoise noise = MixtureNoise::shared;
  /// The fit stops when a step changes the log-likelihood by less than this for each observed cell.
  double tolerance = 1e-5;
  int max_iterations = 1000;
  std::uint64_t seed = 0;
  /// As in `PpcaOptions`. A diagonal noise does not depend on units.
  std::optional<bool> standardize = std::nullopt;
  /// Takes as samples what would stop the fit: a gap code, a row counter, a row of totals.
  bool trust_input = false;
  /// Keeps fills within a column's bounds, such as 0 for an amount.
  bool keep_support = true;
};

struct MixtureFit {
  Mixture model;
  FitSummary summary;
};

/// A mixture of PPCA (Tipping and Bishop 1999) or of factor analysers, by EM on the observed cells. The
/// clusters come in descending order of weight.
MixtureFit fit_mixture(const Dataset& data, const MixtureOptions& options = {},
                       const Execution& execution = {});

}  // namespace lingauss
