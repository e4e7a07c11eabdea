#pragma once

#include <string>
#include <vector>

#include "lingauss/message.h"
#include "math/optimizer.h"

namespace lingauss {

enum class NoiseModel : std::uint8_t { shared, by_column };

// Floors for the noise, where the mean variance (for PCA) or each variance is 1.

/// An eigenvalue this small still has a few digits beside those of order 1.
inline constexpr double kNoiseFloor = 1e-12;
/// As in R's factanal.
inline constexpr double kUniquenessFloor = 0.005;

/// A model in a table's coordinates.
struct Factors {
  /// d x q
  Matrix loadings;
  Vector mean;
  Vector noise;
  /// Empty, or as in `LowRankGaussian::Parameters`.
  Matrix uncertainty;

  [[nodiscard]] Index rank() const { return loadings.cols(); }
  /// The loadings over the noise's deviations.
  [[nodiscard]] Matrix whitened_loadings() const { return loadings.array().colwise() / noise.array().sqrt(); }
};

/// A model and how it was reached. Its log-likelihoods are in the table's coordinates too.
struct LatentEstimate {
  Factors factors;
  double log_likelihood = 0;
  std::vector<double> history;
  Termination termination = Termination::converged;
  /// The rows' covariance with the gaps integrated out, if the fit formed it. It starts a fit of any rank
  /// well.
  Matrix expected_covariance;
  std::vector<Message> warnings;
};

/// The estimate at an optimum. Its history begins after the first step, unless none was needed.
LatentEstimate estimate_of(Factors factors, const Optimum& optimum);

/// Replaces each column's [w', m] by [w', m] T, and its uncertainty to match. T may drop or add components.
void transform_factors(Factors& factors, const Matrix& transform);

/// Replaces the loadings W by W R.
void turn_factors(Factors& factors, const Matrix& turn);

/// Turns the loadings so that W' Psi^-1 W is diagonal and descending.
void turn_to_principal_axes(Factors& factors);

/// A model as one vector for `maximize`: each column's [w', m], then the log noise or noises.
class ParameterLayout {
 public:
  ParameterLayout(Index columns, Index rank, NoiseModel noise)
      : columns_(columns), rank_(rank), noises_(noise == NoiseModel::shared ? 1 : columns) {}

  [[nodiscard]] Index noises() const { return noises_; }
  [[nodiscard]] Vector lower_bounds(double least_noise) const;
  [[nodiscard]] Vector flatten(const Factors& factors) const;
  [[nodiscard]] Factors unflatten(const Vector& point) const;

  /// From d x (q + 1) coefficients and a value for each noise.
  [[nodiscard]] static Vector join(const Matrix& coefficients, const Vector& noise);
  /// Adds up the columns that share a noise.
  [[nodiscard]] Vector pool(const Vector& by_column) const {
    return noises_ == columns_ ? by_column : Vector::Constant(1, by_column.sum());
  }

 private:
  Index columns_;
  Index rank_;
  Index noises_;
};

}  // namespace lingauss
