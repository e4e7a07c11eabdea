#include "lingauss/mixture.h"

#include "latent_support.h"
#include "lingauss/ppca.h"

namespace lingauss {
namespace {

Mixture random_mixture(Index columns, Index rank, Random& random) {
  return {Eigen::Vector3d(0.5, 0.3, 0.2),
          {random_latent_model(columns, rank, random), random_latent_model(columns, rank, random),
           random_latent_model(columns, rank, random)}};
}

TEST(Mixture, AgreesWithDenseAlgebra) {
  Random random(1);
  const Mixture mixture = random_mixture(7, 2, random);
  Matrix rows = with_gaps(mixture.sample(70, 3), 0.35, random);
  rows.row(0).setConstant(kGap);
  at_each_simd_level([&] {
    const Vector densities = mixture.log_density(rows);
    const Matrix probabilities = mixture.probabilities(rows);
    const Imputation<double> filled = mixture.impute(rows, true);
    for (Index i = 0; i < rows.rows(); ++i) {
      Vector joint(3);
      Vector first = Vector::Zero(7);
      Vector second = Vector::Zero(7);
      for (Index k = 0; k < 3; ++k) {
        const DenseConditional dense(mixture.clusters()[k], rows.row(i));
        joint[k] = mixture.weights()[k] * std::exp(dense.log_density);
        first += joint[k] * dense.mean.tail(7);
        second += joint[k] * (dense.mean.cwiseAbs2() + dense.covariance.diagonal()).tail(7);
      }
      EXPECT_NEAR(densities[i], std::log(joint.sum()), 1e-9);
      EXPECT_TRUE(near(probabilities.row(i), joint.transpose() / joint.sum()));
      EXPECT_TRUE(near(filled.values.row(i), first.transpose() / joint.sum()));
      EXPECT_TRUE(near(filled.values.row(i).cwiseAbs2() + filled.deviations.row(i).cwiseAbs2(),
                       second.transpose() / joint.sum()));
    }
  });
}

TEST(Mixture, DrawsHaveTheImputedMoments) {
  Random random(2);
  const Mixture mixture = random_mixture(4, 1, random);
  const Matrix row = Eigen::RowVector4d(0.3, kGap, kGap, -0.5);
  const Imputation<double> filled = mixture.impute(row, true);
  const Matrix draws = mixture.sample_missing(row, 20000, 5);
  EXPECT_TRUE(near(draws.colwise().mean(), filled.values, 0.08));
  EXPECT_TRUE(near((draws.rowwise() - filled.values.row(0)).cwiseAbs2().colwise().mean().cwiseSqrt(),
                   filled.deviations, 0.03));
}

TEST(Mixture, ScatteredRowsGiveTheSameFitAndItsOwnLikelihood) {
  Random random(3);
  const Matrix rows = with_gaps(random_mixture(6, 1, random).sample(300, 1), 0.2, random);
  const MixtureOptions options{
      .clusters = 2, .components = 1, .noise = MixtureNoise::diagonal, .max_iterations = 10};
  const MixtureFit whole = fit_mixture(rows, options, {.threads = 2});
  const MixtureFit parts = fit_mixture(scattered_rows(rows, 70), options);
  EXPECT_TRUE(near(parts.model.impute(rows).values, whole.model.impute(rows).values, 1e-7));
  EXPECT_NEAR(whole.summary.log_likelihood, whole.model.log_density(rows).sum(), 1e-7);
}

TEST(Mixture, OneClusterIsPpca) {
  Random random(4);
  const Matrix rows = with_gaps(low_rank_rows(400, 8, 2, 0.5, random), 0.2, random);
  EXPECT_NEAR(fit_mixture(rows, {.clusters = 1, .components = 2, .tolerance = 1e-9}).summary.log_likelihood,
              fit_ppca(rows, {.components = 2}).summary.log_likelihood, 0.01);
}

}  // namespace
}  // namespace lingauss
