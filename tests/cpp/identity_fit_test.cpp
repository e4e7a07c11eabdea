#include "identity/fit/estimator.h"
#include "identity_support.h"

namespace lingauss {
namespace {

struct IdentityFit : testing::Test {
  Random random{1};
  DenseIdentityModel dense{5, 8, random};
  JointBayesian::Samples data = dense.model().sample(60, 4, 2);
};

TEST_F(IdentityFit, TheLikelihoodMatchesDenseAlgebra) {
  for (const double share : {0.0, 0.2}) {
    const Matrix rows = with_gaps(data.rows, share, random);
    double expected = 0;
    for (Index first = 0; first < rows.rows(); first += 4)
      expected += dense.log_density(rows.middleRows(first, 4));
    EXPECT_NEAR(dense.model().log_likelihood({rows, data.labels}), expected, 1e-9 * std::abs(expected));
  }
}

TEST_F(IdentityFit, EmRecoversTheModel) {
  const auto many = dense.model().sample(3000, 3, 3);
  const JointBayesian model = fit_joint_bayesian({many.rows, many.labels}).model;
  EXPECT_TRUE(near(model.between_covariance(), dense.between, 0.1));
  EXPECT_TRUE(near(model.within_covariance(), dense.within, 0.1));
}

TEST_F(IdentityFit, EmIsLikelierThanTheOtherMethodsAndTheTruth) {
  for (Index i = 0; i < 40; i += 2) data.labels[i] = 100 + i / 3;  // Sizes from 1 up.
  const Dataset complete(data.rows, data.labels);
  const double best = fit_joint_bayesian(complete).summary.log_likelihood;
  for (const auto method : {JointBayesianMethod::paper, JointBayesianMethod::scatter}) {
    EXPECT_GT(best, fit_joint_bayesian(complete, {.method = method}).summary.log_likelihood);
  }
  for (const double share : {0.0, 0.1}) {
    const Matrix rows = with_gaps(data.rows, share, random);
    const auto [model, summary] = fit_joint_bayesian({rows, data.labels});
    EXPECT_TRUE(summary.converged);
    EXPECT_NEAR(summary.log_likelihood_history.back(), model.log_likelihood({rows, data.labels}), 1e-6);
    EXPECT_GT(summary.log_likelihood, dense.model().log_likelihood({rows, data.labels}));
  }
}

TEST_F(IdentityFit, AStepThatFailsIsNotConvergence) {
  IdentityStatistics statistics;
  Dataset(data.rows, data.labels).run(statistics, kSerial);
  const DiagonalForm start = diagonalize(dense.mean, dense.between, dense.within);
  const Moments moments{statistics.scatter().dense(kSerial),
                        group_means(statistics, Vector::Zero(5), kSerial)};
  const Iterate first{start, in_coordinates(moments, start, kSerial), -100};
  const std::vector<EStep> failures{
      [](const Iterate& before, const DiagonalForm& step) { return Iterate{step, before.moments, kGap}; },
      [](const Iterate& before, const DiagonalForm& step) { return Iterate{step, before.moments, -101}; },
      [](const Iterate&, const DiagonalForm&) -> Iterate { throw SingularCovariance("singular"); }};
  for (const EStep& e_step : failures) {
    const Estimate result = maximize_likelihood(first, e_step, {1e-9, 1200, 10}, kSerial);
    EXPECT_FALSE(result.converged);
    EXPECT_TRUE(result.step_failed);
    EXPECT_EQ(result.history, std::vector<double>{-100});
    EXPECT_EQ(result.form.psi, start.psi);
  }
}

TEST_F(IdentityFit, StreamsAndClustersGiveTheSameModel) {
  for (const double share : {0.0, 0.02}) {
    const Matrix rows = with_gaps(data.rows, share, random);
    const Matrix expected = all_scores(fit_joint_bayesian({rows, data.labels}).model, data.rows);
    // Blocks of 15 rows split identities.
    const Dataset stream = Dataset::stream([&](const Dataset::BlockVisitor& visit) {
      for (Index first = 0; first < rows.rows(); first += 15) {
        visit({Rows(rows).slice(first, 15), std::span(data.labels).subspan(first, 15)});
      }
    });
    for (const Dataset& parts : {stream, scattered_rows(rows, 15, nullptr, data.labels)}) {
      EXPECT_TRUE(near(all_scores(fit_joint_bayesian(parts).model, data.rows), expected, 1e-6));
    }
  }
}

TEST_F(IdentityFit, DeadAndRepeatedColumnsChangeNoScore) {
  Matrix wide = Matrix::Constant(data.rows.rows(), 7, 3);
  wide.leftCols(5) = data.rows;
  wide.rightCols(1) = data.rows.leftCols(1);
  const Matrix expected = all_scores(fit_joint_bayesian({data.rows, data.labels}).model, data.rows);
  EXPECT_TRUE(near(all_scores(fit_joint_bayesian({wide, data.labels}).model, wide), expected, 1e-6));
}

TEST_F(IdentityFit, RefusesOneIdentityAndStopsWhenAsked) {
  const std::vector<Index> alike(data.labels.size(), 7);
  EXPECT_TRUE(refuses([&] { fit_joint_bayesian({data.rows, alike}); }, "identit"));
  const Execution stop{.on_progress = [](const Progress&) { return false; }};
  EXPECT_THROW(fit_joint_bayesian({data.rows, data.labels}, {}, stop), Cancelled);
}

TEST_F(IdentityFit, AdaptationMovesTheMeanAndWidens) {
  const Matrix shifted = 3 * data.rows;
  const JointBayesian adapted =
      Verifier(dense.model()).adapt(shifted, {.within_share = 0.3, .between_share = 0.7}).model();
  EXPECT_TRUE(near(adapted.parameters().mean, shifted.colwise().mean().transpose()));
  EXPECT_GT(symmetric_eigenvalues(adapted.within_covariance() - dense.within).minCoeff(), 0);
}

}  // namespace
}  // namespace lingauss
