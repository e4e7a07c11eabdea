#include "identity/fit/rare_column_prior.h"

#include <cmath>

namespace lingauss {
namespace {

/// The 5% quantile of chi-square, by Wilson and Hilferty's cube.
double low_chi_square(double freedom) {
  constexpr double kNormalQuantile = -1.645;
  constexpr double kAtOneDegree = 0.004;  // There the cube fails.
  const double variance = 2 / (9 * freedom);
  return std::max(kAtOneDegree, freedom * std::pow(1 - variance + kNormalQuantile * std::sqrt(variance), 3));
}

}  // namespace

RareColumnPrior::RareColumnPrior(const IdentityStatistics& statistics, const IdentityStatistics& filled,
                                 const ColumnCoverage& coverage, const std::vector<bool>& usable)
    : columns_(coverage.rare()) {
  std::erase_if(columns_, [&](Index j) { return !usable[j]; });
  const Index count = std::ssize(columns_);
  means_ = between_deviations_ = within_deviations_ = Vector(count);
  if (empty()) return;
  const auto members = statistics.gaps_by_identity();
  const Vector scatter = filled.scatter().diagonal();  // A gap filled by its identity's mean adds nothing.
  for (Index c = 0; c < count; ++c) {
    const Index j = columns_[c];
    const auto is_observed = [&](Index i) { return !std::isnan(statistics.rows_with_gaps()(i, j)); };
    std::vector<Index> observers;
    for (Index k = 0; k < statistics.identities(); ++k) {
      if (statistics.counts()[k] > 0 || std::ranges::any_of(members[k], is_observed)) observers.push_back(k);
    }
    const Vector own_means = filled.means()(observers, j);
    means_[c] = own_means.mean();
    // Too small a W gives false evidence, and too large a one only loses some, so it takes its upper bound.
    // The means' variance is that of Student's t, which predicts a new one.
    const double identities = coverage.identities(j);
    const double within = scatter[j] / low_chi_square(coverage.repeats(j));
    const double of_means =
        (own_means.array() - means_[c]).square().sum() * (1 + 1 / identities) / std::max(1.0, identities - 3);
    const double share_of_within = identities / (identities + coverage.repeats(j));
    within_deviations_[c] = std::sqrt(within);
    between_deviations_[c] = std::sqrt(std::max(0.0, of_means - share_of_within * within));
  }
}

RareColumnPrior::Population RareColumnPrior::population(const DiagonalForm& form,
                                                        const Execution& execution) const {
  // A unit step in u moves the rare columns by their rows of the basis. Without that part, it is the step
  // I - basis_rare' V_rare. Each rare column then adds a direction of its own.
  const Index size = form.psi.size();
  const Matrix rare_projection = form.projection(columns_, Eigen::all);
  const Matrix rare_basis = form.basis(columns_, Eigen::all);
  const Matrix others =
      Matrix::Identity(size, size) - multiply(rare_basis.transpose(), rare_projection, execution);
  Population result{multiply_vector(rare_projection.transpose(), means_ - form.origin(columns_)),
                    Matrix(size + std::ssize(columns_), size), Matrix(size + std::ssize(columns_), size)};
  result.between << form.psi.cwiseSqrt().asDiagonal() * others,
      between_deviations_.asDiagonal() * rare_projection;
  result.within << others, within_deviations_.asDiagonal() * rare_projection;
  return result;
}

DiagonalForm RareColumnPrior::applied_to(DiagonalForm form, const Execution& execution) const {
  if (empty()) return form;
  const auto [mean, between, within] = population(form, execution);
  return form.then(diagonalize(mean, gram(between, execution), gram(within, execution), execution),
                   execution);
}

void RareColumnPrior::add_to(Moments& moments, const DiagonalForm& form, const Execution& execution) const {
  if (empty()) return;
  // Ridge regression on d columns that explain half the variance is best with the weight of d cases. EM moves
  // a rare column by the share of all rows that speak of it, so in large data the prior must weigh more.
  constexpr double kLeastShare = 0.2;
  const auto [mean, between, within] = population(form, execution);
  const auto size = static_cast<double>(form.psi.size());
  const double real_identities = moments.between.identities();
  const double repeats = std::max(size, kLeastShare * (moments.between.samples() - real_identities));
  const double identities = std::clamp(size, kLeastShare * real_identities, real_identities);
  const double samples = 1 + repeats / identities;
  moments.within += repeats * gram(within, execution);

  const Index rows = between.rows() + within.rows() + 1;
  GroupedMeans means{Matrix(rows, mean.size()), Vector::Zero(rows), {{samples, identities, 0, rows}}};
  means.means << between, within / std::sqrt(samples), mean.transpose();
  means.means *= std::sqrt(identities);
  means.units[rows - 1] = std::sqrt(identities);
  moments.between.append(means);
}

}  // namespace lingauss
