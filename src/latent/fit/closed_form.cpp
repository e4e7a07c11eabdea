#include "latent/fit/closed_form.h"

#include <cmath>
#include <numbers>

#include "latent/fit/m_step.h"
#include "linalg/eigen_search.h"

namespace lingauss {
namespace {

/// The profile likelihood of the log uniquenesses. With (theta, u) the eigenpairs of Psi^-1/2 S Psi^-1/2, the
/// best loadings are Psi^1/2 u (theta - 1)^1/2.
class ProfileLikelihood {
 public:
  ProfileLikelihood(const Matrix& covariance, Index rows, Index rank, const Execution& execution)
      : covariance_(&covariance), rows_(static_cast<double>(rows)), rank_(rank), execution_(&execution) {}

  Factors factors(const Vector& log_noise) {
    constexpr double kAxisTolerance = 1e-7;  // The likelihood's error is its square.
    const Vector noise = log_noise.array().exp();
    const Vector weights = noise.array().rsqrt();
    const Matrix whitened =
        (covariance_->array().colwise() * weights.array()).rowwise() * weights.transpose().array();
    axes_ = leading_eigen(whitened, rank_, kAxisTolerance, *execution_, axes_);
    const Matrix loadings =
        axes_.vectors.leftCols(rank_).array().rowwise() * (strengths() - 1).sqrt().transpose();
    return {loadings.array().colwise() / weights.array(), Vector::Zero(noise.size()), noise};
  }

  EmUpdate update(const Vector& log_noise) {
    const Factors best = factors(log_noise);
    const Eigen::ArrayXd variances = covariance_->diagonal();
    const Eigen::ArrayXd noise = best.noise;
    // EM's update: Psi = diag(S - W W')
    const Eigen::ArrayXd after = variances - best.loadings.rowwise().squaredNorm().array();
    const Vector leverage = axes_.vectors.leftCols(rank_).rowwise().squaredNorm();
    EmUpdate update;
    // -2 log L / n = sum (log 2 pi Psi_j + S_jj / Psi_j) + sum (log theta_k - theta_k + 1)
    update.value = -rows_ / 2 *
                   (((2 * std::numbers::pi * noise).log() + variances / noise).sum() +
                    (strengths().log() - strengths() + 1).sum());
    update.gradient = rows_ / 2 * (after / noise - 1);
    update.em_step = (after.max(kUniquenessFloor) / noise).log();
    update.overrelaxed_step.resize(noise.size());
    for (Index j = 0; j < noise.size(); ++j) {
      const double longer = std::min(overrelaxed_noise(noise[j], after[j], leverage[j]), variances[j]);
      update.overrelaxed_step[j] = std::log(std::max(longer, kUniquenessFloor) / noise[j]);
    }
    return update;
  }

 private:
  [[nodiscard]] Eigen::ArrayXd strengths() const { return axes_.values.head(rank_).array().max(1.0); }

  const Matrix* covariance_;
  double rows_;
  Index rank_;
  const Execution* execution_;
  Spectrum axes_;
};

}  // namespace

LatentEstimate ppca_of_axes(const Spectrum& axes, double trace, Index rows, Index rank, double least_noise) {
  constexpr double kRounding = kNoiseFloor / 50;  // Of what is left of the trace, for each column.
  const Index columns = axes.vectors.rows();
  const auto size = static_cast<double>(columns);
  // sigma^2 = the mean of the other eigenvalues
  const auto noise_beyond = [&](Index kept) {
    return (trace - axes.values.head(kept).sum()) / (size - static_cast<double>(kept));
  };
  Index kept = rank;
  while (kept > 0 && axes.values[kept - 1] <= std::max(noise_beyond(kept), least_noise)) --kept;
  const double rest = noise_beyond(kept) > kRounding ? noise_beyond(kept) : 0;
  const double noise = std::max(rest, least_noise);
  // W = U (Lambda - sigma^2)^1/2
  const auto values = axes.values.head(kept).array();
  Matrix loadings = Matrix::Zero(columns, rank);
  loadings.leftCols(kept) =
      axes.vectors.leftCols(kept).array().rowwise() * (values - noise).sqrt().transpose();
  const double log_likelihood = -static_cast<double>(rows) / 2 *
                                (size * std::log(2 * std::numbers::pi) + (values.log() + 1).sum() +
                                 (size - static_cast<double>(kept)) * (std::log(noise) + rest / noise));
  return {{std::move(loadings), Vector::Zero(columns), Vector::Constant(columns, noise)},
          log_likelihood,
          {log_likelihood}};
}

LatentEstimate factor_analysis_of_covariance(const Matrix& covariance, Index rows, Index rank,
                                             const Vector& noise, StoppingRule stopping,
                                             const Execution& execution) {
  ProfileLikelihood profile(covariance, rows, rank, execution);
  const Optimum optimum =
      maximize([&](const Vector& point) { return profile.update(point); }, noise.array().log(),
               Vector::Constant(noise.size(), std::log(kUniquenessFloor)), stopping, execution);
  return estimate_of(profile.factors(optimum.point), optimum);
}

}  // namespace lingauss
