#include "lingauss/metrics.h"

#include <cmath>
#include <numbers>

#include "lingauss/calibration.h"
#include "support.h"

namespace lingauss {
namespace {

TEST(Metrics, MatchACaseWorkedByHand) {
  // One pool holds a target and a non-target, so the hull runs from (0, 1/2) to (1/2, 0).
  const Evaluation result({1, 3}, {0, 2}, {.p_target = 0.5});
  EXPECT_DOUBLE_EQ(result.eer(), 0.25);
  EXPECT_DOUBLE_EQ(result.min_dcf(), 0.5);
  EXPECT_DOUBLE_EQ(result.actual_dcf(), 1);
  EXPECT_DOUBLE_EQ(result.min_cllr(), 0.5);
  EXPECT_DOUBLE_EQ(result.tar_at_far(0.5), 1);
  EXPECT_EQ(result.roc().thresholds.size(), 5);
  EXPECT_TRUE(refuses([&] { static_cast<void>(result.tar_at_far(0.01)); }, "non-target"));
}

TEST(Metrics, ASystemThatAlwaysScoresZeroKnowsNothing) {
  const Evaluation result(std::vector<double>(3), std::vector<double>(5));
  EXPECT_DOUBLE_EQ(result.eer(), 0.5);
  EXPECT_DOUBLE_EQ(result.cllr(), 1);
  EXPECT_DOUBLE_EQ(result.min_cllr(), 1);
}

TEST(Metrics, CalibrationFindsTheTrueRatio) {
  // For N(4, 1) against N(2, 1), the log ratio is 2 s - 6.
  Random random(1);
  std::normal_distribution<double> normal;
  std::vector<double> targets(10000);
  std::vector<double> nontargets(30000);
  for (double& score : targets) score = 4 + normal(random);
  for (double& score : nontargets) score = 2 + normal(random);
  const auto [slope, offset] = fit_calibration(targets, nontargets);
  EXPECT_NEAR(slope, 2, 0.1);
  EXPECT_NEAR(offset, -6, 0.3);
  EXPECT_TRUE(std::isfinite(fit_calibration(std::vector{5.0, 6.0}, std::vector{0.0, 1.0}).slope));
}

std::vector<double> normal_scores(Index count, double mean, double deviation, Random& random) {
  std::normal_distribution<double> normal(mean, deviation);
  std::vector<double> scores(count);
  for (double& score : scores) score = normal(random);
  return scores;
}

TEST(Metrics, AFewWildTrialsLeaveTheCalibrationAlone) {
  Random random(2);
  const std::vector<double> targets = normal_scores(600, 4, 1, random);
  const std::vector<double> nontargets = normal_scores(2000, 1, 1, random);
  const Calibration clean = fit_calibration(targets, nontargets);
  for (const double wild : {30.0, 1e4, 1e200}) {
    std::vector<double> low = targets;
    std::vector<double> high = nontargets;
    low.insert(low.end(), 3, -wild);
    high.insert(high.end(), 3, wild);
    const Calibration line = fit_calibration(low, high);
    EXPECT_NEAR(line.slope, clean.slope, 0.01 * clean.slope) << wild;
    EXPECT_NEAR(line.offset, clean.offset, 0.1) << wild;
  }
}

TEST(Metrics, ScoresSeparatedButForAWildTrialClaimNoMoreThanTheirNumberShows) {
  Random random(3);
  std::vector<double> targets = normal_scores(100, 20, 1, random);
  targets.push_back(-1e6);
  const auto [slope, offset] = fit_calibration(targets, normal_scores(100, 0, 1, random));
  EXPECT_NEAR(slope * 20 + offset, std::log(100), 0.3);
}

TEST(Metrics, ACurveBendsOnlyWhereTheTrueRatioDoes) {
  // The true log ratio is the score itself.
  Random random(4);
  std::vector<double> targets = normal_scores(10000, 2, 2, random);
  std::vector<double> nontargets = normal_scores(10000, -2, 2, random);
  EXPECT_TRUE(fit_curve_calibration(targets, nontargets).curve.straight());
  const auto stretched = [](double ratio) { return 500 + 1e3 * std::sinh(ratio); };
  for (auto* part : {&targets, &nontargets}) std::ranges::transform(*part, part->begin(), stretched);
  const auto [curve, line] = fit_curve_calibration(targets, nontargets);
  for (const double ratio : {-5.0, -2.0, 0.0, 2.0, 5.0})
    EXPECT_NEAR(line.slope * curve(stretched(ratio)) + line.offset, ratio, 0.6);
}

TEST(Metrics, FusionAddsIndependentRatiosAndBearsIdleFeatures) {
  Random random(5);
  const auto features = [&](double sign) {
    const std::vector<double> first = normal_scores(4000, sign * 0.5, 1, random);
    const std::vector<double> second = normal_scores(4000, sign * 2, 2, random);
    Matrix rows(4000, 4);
    for (Index i = 0; i < rows.rows(); ++i) rows.row(i) << 1e6 * first[i], second[i], second[i], 7;
    return rows;
  };
  const Matrix targets = features(1);
  const auto [weights, offset] = fit_fusion(targets, features(-1));
  EXPECT_NEAR(1e6 * weights[0], 1, 0.12);
  EXPECT_NEAR(weights[1], 0.5, 0.05);
  EXPECT_NEAR(weights[2], weights[1], 1e-4);
  EXPECT_EQ(weights[3], 0);
  EXPECT_NEAR(offset, 0, 0.1);
}

TEST(Metrics, TheTrialsNumberBoundsAPerfectSystem) {
  // With no errors but the added ones, the ratio can reach 99 / 100 of 1,000 and fall to 1 / 100 over 0.999.
  const auto [low, high] = empirical_bounds(std::vector(99, 50.0), std::vector(999, -50.0));
  EXPECT_NEAR(low / std::numbers::ln10, -1.99, 1e-9);
  EXPECT_NEAR(high / std::numbers::ln10, 2.99, 1e-9);
  EXPECT_EQ(empirical_bounds(std::vector(99, -1.0), std::vector(999, 1.0)), Bounds());
}

}  // namespace
}  // namespace lingauss
