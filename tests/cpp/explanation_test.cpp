#include "lingauss/explanation.h"

#include "identity_support.h"
#include "lingauss/model_file.h"
#include "math/distributions.h"

namespace lingauss {
namespace {

/// Fitted with two sessions of two rows for each identity.
Verifier verifier_with_sessions(const JointBayesian& truth) {
  const auto [rows, labels] = truth.sample(80, 4, 1);
  std::vector<Index> sessions(labels.size());
  for (Index i = 0; i < std::ssize(sessions); ++i) sessions[i] = i % 2;
  VerifierOptions options{.length_norm = false, .sessions = sessions, .session_correlation = 0.3};
  options.calibration = CalibrationShape::curve;
  return fit_verifier({rows, labels}, options, {.threads = 2}).model;
}

TEST(ChiSquare, HasTheTailsThatAreKnownInClosedForm) {
  for (const double x : {1e-6, 0.5, 2.9, 3.1, 40.0, 900.0}) {
    EXPECT_NEAR(chi_square_tail(x, 1) / std::erfc(std::sqrt(x / 2)), 1, 1e-10);
    EXPECT_NEAR(chi_square_tail(x, 4) / (std::exp(-x / 2) * (1 + x / 2)), 1, 1e-10);
  }
  EXPECT_NEAR(chi_square_tail(1e6 - 2.0 / 3, 1e6), 0.5, 1e-6);
}

TEST(Explanation, AgreesWithScoringOnThreadsAndAfterSaving) {
  Random random(1);
  const JointBayesian truth = DenseIdentityModel(40, 40, random).model();
  const Verifier verifier =
      ModelFile::deserialize(ModelFile{verifier_with_sessions(truth)}.serialize()).verifier();
  Matrix rows = truth.sample(1, 5, 2).rows;
  rows(1, 3) = rows(4, 7) = kGap;
  const std::vector<Index> sessions{0, 1, 0};
  const auto score = [&](const Matrix& all) {
    const Sets enroll = Sets(verifier, all.topRows(3), sessions).join_sessions(std::vector<Index>{0, 0});
    return score_matrix(enroll, Sets(verifier, all.bottomRows(2), std::vector<Index>{0, 0}))(0, 0);
  };
  Warnings warnings;
  const Explanation told =
      explain(verifier, {rows.topRows(3), sessions}, {rows.bottomRows(2)}, {.threads = 3}, &warnings);
  EXPECT_TRUE(warnings.messages().empty());
  EXPECT_NEAR(told.score, score(rows), 1e-9);
  for (const Index column : {0, 7, 39}) {
    Matrix without = rows;
    without.col(column).setConstant(kGap);
    EXPECT_NEAR(told.contributions[column], score(rows) - score(without), 1e-9);
  }
  EXPECT_GT(std::min(told.enroll_homogeneity, told.test_homogeneity), 1e-3);
  const Matrix far = rows.bottomRows(2).array() + 3;
  EXPECT_TRUE(explain(verifier, {rows}, {far}).test_checks.is_atypical);
  EXPECT_THROW(explain(verifier, {rows, sessions}, {rows}), InvalidInput);
}

TEST(FarRows, TheFirstIsNamedAtEachLevelAndPrecision) {
  Random random(2);
  const JointBayesian truth = DenseIdentityModel(21, 21, random).model();
  for (const Verifier& verifier : {Verifier(truth), verifier_with_sessions(truth)}) {
    Matrix rows = truth.sample(900, 1, 3).rows;
    rows(5, 2) = kGap;
    rows(300, 20) = -999;
    rows(600, 0) = rows(899, 9) = 1e4;
    const MatrixOf<float> single = rows.cast<float>();
    at_each_simd_level([&] {
      for (const Rows given : {Rows(rows), Rows(single)}) {
        Warnings warnings;
        Sets(verifier, given.precision()).add(given, {}, {}, {.threads = 3}, &warnings);
        const std::vector<Message> messages = warnings.messages();
        ASSERT_EQ(messages.size(), 1);
        EXPECT_TRUE(messages[0].text().starts_with("row 300, column 20, is -999")) << messages[0].text();
        EXPECT_NE(messages[0].text().find("like 2 more rows"), std::string::npos);
      }
    });
  }
}

}  // namespace
}  // namespace lingauss
