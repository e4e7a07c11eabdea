#include "clustering/forward_backward.h"

#include <cmath>

namespace lingauss {

StatePosteriors forward_backward(Matrix log_emissions, const Vector& prior, double loop) {
  // Under a row's best by this much, a state is as good as excluded, and products stay clear of underflow.
  constexpr double kLeastLogEmission = -300;
  const Index steps = log_emissions.rows();
  const Eigen::RowVectorXd jumps = (1 - loop) * prior.transpose();
  StatePosteriors result{Matrix(steps, prior.size()), Vector::Zero(prior.size())};

  // alpha_t = e_t (loop alpha_(t-1) + (1 - loop) prior), where e_t is scaled so that alpha_t sums to 1.
  Matrix& emissions = log_emissions;
  Matrix& alpha = result.responsibilities;
  for (Index t = 0; t < steps; ++t) {
    const double highest = emissions.row(t).maxCoeff();
    emissions.row(t) = (emissions.row(t).array() - highest).max(kLeastLogEmission).exp();
    if (t == 0) {
      alpha.row(t) = emissions.row(t).cwiseProduct(prior.transpose());
    } else {
      alpha.row(t) = emissions.row(t).cwiseProduct(loop * alpha.row(t - 1) + jumps);
    }
    const double total = alpha.row(t).sum();
    alpha.row(t) *= 1 / total;
    emissions.row(t) *= 1 / total;
    result.log_likelihood += highest + std::log(total);
  }

  // beta_(t-1) = loop e_t beta_t + (1 - loop) prior . (e_t beta_t), and gamma_t = alpha_t beta_t.
  Eigen::RowVectorXd beta = Eigen::RowVectorXd::Ones(prior.size());
  for (Index t = steps - 1; t >= 0; --t) {
    alpha.row(t).array() *= beta.array();
    beta.array() *= emissions.row(t).array();
    result.entries += (t == 0 ? 1 : 1 - loop) * prior.cwiseProduct(beta.transpose());
    const double after_jump = jumps.dot(beta);
    beta = loop * beta.array() + after_jump;
  }
  return result;
}

}  // namespace lingauss
