#include "lingauss/imputer.h"

#include "imputer/filling/category_shares.h"
#include "imputer/filling/trees.h"
#include "imputer/members/gap_patterns.h"
#include "latent_support.h"

namespace lingauss {
namespace {

/// An imputer whose one member is this mixture. With `logged`, that is of the logarithms.
Imputer imputer_of(const std::vector<LowRankGaussian>& clusters, const Vector& rows, bool logged = false) {
  const Index size = clusters[0].columns();
  const Index count = rows.size();
  ImputerMember member{0, 1, 1, rows, Matrix(count, size), Matrix(count * size, size)};
  for (Index k = 0; k < count; ++k) {
    member.means.row(k) = clusters[k].mean();
    member.covariances.middleRows(k * size, size) = clusters[k].covariance();
  }
  ColumnCoding coding{
      Warp::none, Vector::Zero(size),      Vector::Ones(size), Matrix::Constant(3, size, kGap),
      {},         std::vector<Index>(size)};
  if (logged) coding.logarithms = Eigen::Vector3d(0, 1e-30, 1e30).replicate(1, size);
  Imputer::Parameters parameters{.defaults = Vector::Zero(size),
                                 .floors = Vector::Constant(size, -HUGE_VAL),
                                 .outlier_limits = Matrix::Constant(6, size, kGap),
                                 .categories = std::vector<Index>(size, -1),
                                 .codings = {coding},
                                 .members = {member},
                                 .replicates = {member}};
  for (Index j = 0; j < size; ++j) parameters.sources.push_back(j);
  parameters.validation.column_errors = Matrix::Zero(2, size);
  return Imputer(std::move(parameters));
}

TEST(Imputer, FillsAndIntervalsAgreeWithDenseAlgebra) {
  Random random(1);
  const LowRankGaussian one = random_latent_model(6, 2, random);
  // Close enough to the first that neither cluster's share is ever negligible.
  const LowRankGaussian other({.mean = one.mean().array() + 0.3,
                               .loadings = 1.1 * one.loadings(),
                               .noise_variance = 1.2 * one.noise_variance()});
  const Eigen::Vector2d weights(30, 10);
  const Imputer imputer = imputer_of({one, other}, weights);
  const Matrix rows = with_gaps(one.sample(80, 2), 0.3, random);
  at_each_simd_level([&] {
    const Imputation<double> filled = imputer.impute(rows, true);
    const Intervals intervals = imputer.interval(rows, 0.9);
    for (Index i = 0; i < rows.rows(); ++i) {
      const DenseConditional dense[] = {{one, rows.row(i)}, {other, rows.row(i)}};
      Eigen::Vector2d shares(weights[0] * std::exp(dense[0].log_density),
                             weights[1] * std::exp(dense[1].log_density));
      shares /= shares.sum();
      for (Index j = 0; j < rows.cols(); ++j) {
        if (!std::isnan(rows(i, j))) {
          EXPECT_EQ(filled.values(i, j), rows(i, j));
          continue;
        }
        Eigen::Vector4d sums = Eigen::Vector4d::Zero();
        for (Index k = 0; k < 2; ++k) {
          const double mean = dense[k].mean[2 + j];
          const double variance = dense[k].covariance(2 + j, 2 + j);
          const auto below = [&](double x) { return std::erfc((mean - x) / std::sqrt(2 * variance)) / 2; };
          sums += shares[k] * Eigen::Vector4d(mean, mean * mean + variance, below(intervals.low(i, j)),
                                              below(intervals.high(i, j)));
        }
        EXPECT_NEAR(filled.values(i, j), sums[0], 1e-9);
        EXPECT_NEAR(filled.deviations(i, j), std::sqrt(sums[1] - sums[0] * sums[0]), 1e-9);
        EXPECT_NEAR(sums[2], 0.05, 1e-6);
        EXPECT_NEAR(sums[3], 0.95, 1e-6);
      }
    }
  });
}

TEST(Imputer, AFillThroughTheLogarithmIsTheLognormalMean) {
  const LowRankGaussian model({.mean = Eigen::Vector2d(1, 2),
                               .loadings = Eigen::Vector2d(0.7, 0.6),
                               .noise_variance = Eigen::Vector2d(0.2, 0.3)});
  const DenseConditional dense(model, Eigen::Vector2d(0.4, kGap));
  const Matrix row = Eigen::RowVector2d(std::exp(0.4), kGap);
  EXPECT_NEAR(imputer_of({model}, Vector::Ones(1), true).impute(row).values(0, 1),
              std::exp(dense.mean[2] + dense.covariance(2, 2) / 2), 1e-6);
}

TEST(Imputer, CensoredFillsAndDrawsAgreeWithIntegrationOnAGrid) {
  const LowRankGaussian model({.mean = Eigen::Vector3d(0, 0.5, 1),
                               .loadings = Eigen::Vector3d(0.6, 0.5, -0.4),
                               .noise_variance = Eigen::Vector3d(0.1, 0.15, 0.2)});
  const DenseConditional dense(model, Eigen::Vector3d(0.2, kGap, kGap));
  Matrix precision = dense.covariance.bottomRightCorner(2, 2);
  invert_positive_definite(precision);
  for (const bool logged : {false, true}) {
    const auto unit = [&](double x) { return logged ? std::exp(x) : x; };
    // The second cell is below 0.1 and the third above 0.8.
    double total = 0;
    Eigen::Vector2d mean = Eigen::Vector2d::Zero();
    for (int a = 0; a < 150; ++a) {
      for (int b = 0; b < 150; ++b) {
        const double x = 0.1 - 0.02 * (a + 0.5);
        const double y = 0.8 + 0.02 * (b + 0.5);
        const double u = x - dense.mean[2];
        const double v = y - dense.mean[3];
        const double density =
            std::exp(-(precision(0, 0) * u * u + 2 * precision(0, 1) * u * v + precision(1, 1) * v * v) / 2);
        total += density;
        mean += density * Eigen::Vector2d(unit(x), unit(y));
      }
    }
    const Matrix row = Eigen::RowVector3d(unit(0.2), kGap, kGap);
    const Matrix below = Eigen::RowVector3d(kGap, unit(0.1), kGap);
    const Matrix above = Eigen::RowVector3d(kGap, kGap, unit(0.8));
    const Cells cells(row, {below, above});
    const Imputer imputer = imputer_of({model}, Vector::Ones(1), logged);
    EXPECT_TRUE(near(imputer.impute(cells).values.rightCols(2), mean.transpose() / total, 2e-3));
    const Matrix draws = imputer.sample_missing(cells, 3000, 1);
    EXPECT_TRUE(near(draws.colwise().mean().rightCols(2), mean.transpose() / total, 0.02));
    EXPECT_LE(draws.col(1).maxCoeff(), unit(0.1));
    EXPECT_GE(draws.col(2).minCoeff(), unit(0.8));
  }
}

TEST(Imputer, TheFitDependsOnNeitherThreadsNorParts) {
  Random random(2);
  Matrix rows = low_rank_rows(60, 4, 1, 0.5, random);
  rows.col(3) = (rows.col(3).array() > 3).cast<double>();
  rows = with_gaps(rows, 0.15, random);
  const ImputerOptions options{.warp = Warp::rank, .categorical_columns = {3}};
  const Imputer whole = fit_imputer(rows, options, {.threads = 2}).model;
  const Imputer parts = fit_imputer(scattered_rows(rows, 17), options, {.threads = 1}).model;
  EXPECT_TRUE(near(parts.impute(rows).values, whole.impute(rows).values, 1e-12));
  const Matrix draws = whole.sample_missing(rows, 1, 7);
  EXPECT_TRUE(near(whole.sample_missing(Rows(rows).slice(20, 9), 1, 7, 20), draws.middleRows(20, 9)));
}

TEST(Imputer, UnseenPairsGetZerosInThePrecisionAndTheRestIsKept) {
  Random random(4);
  const Matrix before = random_latent_model(5, 2, random).covariance();
  Matrix after = before;
  claim_no_relation({{.columns = {0, 1}, .others = {4}}}, after);
  EXPECT_TRUE(near(after.topLeftCorner(4, 4), before.topLeftCorner(4, 4)));
  EXPECT_TRUE(near(after.bottomRightCorner(3, 3), before.bottomRightCorner(3, 3)));
  invert_positive_definite(after);
  EXPECT_LT(after.topRightCorner(2, 1).norm(), 1e-10);
}

TEST(Imputer, CategorySharesAreThoseOfBayesRule) {
  // Two indicators, and a number whose mean is 2, -1 or, in the commonest category, 0. Its variance is 1.
  const Eigen::Vector2d shares(0.2, 0.3);
  const Eigen::Vector2d centres(2, -1);
  const Matrix prior = Matrix(shares.asDiagonal()) - shares.lazyProduct(shares.transpose());
  const Vector across = prior.lazyProduct(centres);
  const double variance = 1 + centres.dot(across);
  const double x = 0.7;
  Matrix precision = prior - across.lazyProduct(across.transpose()) / variance;
  invert_positive_definite(precision);
  const ColumnCoding coding{Warp::none, Vector::Zero(2), Vector::Ones(2), Matrix::Constant(3, 2, kGap),
                            {},         {0, 0}};
  const Vector found = CategoryShares({ColumnMap(coding, 0), ColumnMap(coding, 1)}, 0, shares, prior)(
      shares + across * (x - shares.dot(centres)) / variance, precision);
  const Eigen::Array3d wanted =
      Eigen::Array3d(0.2, 0.3, 0.5) * (-(x - Eigen::Array3d(2, -1, 0)).square() / 2).exp();
  EXPECT_LT((found.array() - wanted / wanted.sum()).abs().maxCoeff(), 1e-12);
}

TEST(Imputer, TreesLearnARuleAndNextToNothingOfNoise) {
  Random random(5);
  std::normal_distribution<double> normal;
  BinnedRows rows(2000, 3);
  for (std::uint8_t& bin : rows.reshaped()) bin = random() % kTreeBins;
  for (const double height : {0.0, 2.0}) {
    Vector truth(rows.rows());
    Vector noisy(rows.rows());
    for (Index i = 0; i < rows.rows(); ++i) {
      truth[i] = rows(i, 0) > 20 && rows(i, 1) % 2 == 0 ? height : 0;
      noisy[i] = truth[i] + normal(random);
    }
    const TreeRules rules = fit_trees(rows, {false, true, false}, noisy, 8, RowBits(0, 0));
    for (Index i = 0; i < rows.rows(); ++i) truth[i] -= apply_rules(rules, 0, rules.size(), &rows(i, 0));
    EXPECT_LT(truth.squaredNorm() / 2000, height > 0 ? 0.1 : 0.02);
  }
}

TEST(Imputer, PartsThatDisagreeAreRefused) {
  Random random(3);
  const Imputer sound = imputer_of({random_latent_model(3, 1, random)}, Vector::Ones(1));
  const auto refuses_after = [&](const std::function<void(Imputer::Parameters&)>& spoil,
                                 const std::string& words) {
    Imputer::Parameters parameters = sound.parameters();
    spoil(parameters);
    return refuses([&] { (void)Imputer(parameters); }, words);
  };
  EXPECT_TRUE(refuses_after([](auto& own) { own.sources[2] = 3; }, "categories"));
  EXPECT_TRUE(refuses_after([](auto& own) { own.codings[0].knot_ends[2] = 5; }, "knots"));
  EXPECT_TRUE(refuses_after([](auto& own) { own.replicates[0].coding = 1; }, "members"));
  EXPECT_TRUE(refuses_after([](auto& own) { own.members[0].covariances.resize(2, 3); }, "covariances"));
  EXPECT_TRUE(refuses_after([](auto& own) { own.replicates[0].bands.setZero(2, 9); }, "bands"));
  EXPECT_TRUE(refuses_after([](auto& own) { own.possible.floors.setZero(3); }, "possible values"));
  EXPECT_TRUE(refuses_after([](auto& own) { own.class_densities.emplace_back(); }, "categories"));
  EXPECT_TRUE(refuses_after([](auto& own) { own.boosting = {own.members[0], Vector::Ones(3)}; }, "trees"));
}

}  // namespace
}  // namespace lingauss
