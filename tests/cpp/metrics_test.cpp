#include "lingauss/metrics.h"

#include <cmath>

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

}  // namespace
}  // namespace lingauss
