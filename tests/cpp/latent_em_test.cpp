#include "latent/fit/em.h"
#include "latent/fit/scatter_em.h"
#include "latent_support.h"
#include "lingauss/bayesian_pca.h"

namespace lingauss {
namespace {

ColumnTransform unchanged_columns(Index columns) {
  ColumnTransform transform{columns, {}, Vector::Zero(columns), Vector::Ones(columns)};
  for (Index j = 0; j < columns; ++j) transform.columns.push_back(j);
  return transform;
}

/// A whitened model, and its rows: a complete tile, one with few gaps and a short one with many.
struct EStepCase {
  static constexpr Index kColumns = 43;
  static constexpr Index kRank = 8;

  Random random{1};
  LowRankGaussian model{{.mean = Vector::Zero(kColumns),
                         .loadings = standard_normal(kColumns, kRank, random),
                         .noise_variance = Vector::Ones(kColumns)}};
  Matrix rows = model.sample(150, 0);
  Vector weights = standard_normal(150, 1, random).cwiseMax(0.0);

  EStepCase() {
    rows.middleRows(64, 64) = with_gaps(rows.middleRows(64, 64), 0.05, random);
    rows.bottomRows(22) = with_gaps(rows.bottomRows(22), 0.8, random);
    rows.bottomRows(1).setConstant(kGap);
  }

  void for_each_tile(const std::function<void(const MaskedTile&, std::span<const double>)>& use) const {
    MaskedTile tile(MaskedTile::kMostRows, kColumns);
    for (Index first = 0; first < rows.rows(); first += MaskedTile::kMostRows) {
      tile.load(Rows(rows).slice(first, std::min(MaskedTile::kMostRows, rows.rows() - first)), first,
                unchanged_columns(kColumns));
      use(tile, {&weights[first], static_cast<std::size_t>(tile.rows())});
    }
  }

  [[nodiscard]] double misfit(Index i) const {
    const auto cells = static_cast<double>(kColumns - rows.row(i).array().isNaN().count());
    return -2 * DenseConditional(model, rows.row(i)).log_density - cells * std::log(2 * std::numbers::pi);
  }
};

TEST(LatentEStep, MatchesDenseSumsWithAndWithoutWeights) {
  constexpr Index kRank = EStepCase::kRank;
  const EStepCase given;
  for (const bool weighted : {false, true}) {
    Matrix normal = Matrix::Zero(EStepCase::kColumns, packed_width(kRank + 1));
    Matrix cross = Matrix::Zero(kRank + 1, EStepCase::kColumns);
    Vector squares = Vector::Zero(EStepCase::kColumns);
    double misfit = 0;
    for (Index i = 0; i < given.rows.rows(); ++i) {
      const DenseConditional dense(given.model, given.rows.row(i));
      const double weight = weighted ? given.weights[i] : 1;
      Vector latent = Vector::Ones(kRank + 1);
      latent.head(kRank) = dense.mean.head(kRank);
      Matrix moments = gram(latent.transpose());
      moments.topLeftCorner(kRank, kRank) += dense.covariance.topLeftCorner(kRank, kRank);
      Vector packed = Vector::Zero(normal.cols());
      pack_triangle(moments, packed.data());
      misfit += given.misfit(i);
      for (Index j = 0; j < EStepCase::kColumns; ++j) {
        const double value = given.rows(i, j);
        if (std::isnan(value)) continue;
        normal.row(j) += weight * packed;
        cross.col(j) += weight * value * latent;
        squares[j] += weight * value * value;
      }
    }
    at_each_simd_level([&] {
      LatentStatistics sums;
      if (weighted) {
        const Conditioner conditioner(given.model.loadings(), Matrix(), given.rows.rows());
        LatentPosteriors posteriors(conditioner);
        given.for_each_tile([&](const MaskedTile& tile, std::span<const double> weights) {
          posteriors.condition(tile, PackedSolver::Want::moments);
          sums.accumulate(posteriors, weights);
        });
      } else {
        LatentEStep pass(unchanged_columns(EStepCase::kColumns), given.model.loadings(), Matrix(),
                         given.rows.rows());
        pass.add({given.rows}, kSerial);
        sums = pass.take();
        EXPECT_NEAR(sums.misfit, misfit, 1e-9 * misfit);
      }
      EXPECT_TRUE(near(sums.normal_matrices(), normal));
      EXPECT_TRUE(near(sums.cross, cross));
      EXPECT_TRUE(near(sums.squares, squares));
    });
  }
}

TEST(LatentEStep, GivesTheSameFromTheMomentsOfCompleteRows) {
  EStepCase given;
  const Matrix rows = given.rows.topRows(64);
  Matrix uncertainty(1, triangle(EStepCase::kRank + 1));
  pack_triangle(gram(standard_normal(20, EStepCase::kRank + 1, given.random)) / 1000, uncertainty.data());
  LatentEStep pass(unchanged_columns(rows.cols()), given.model.loadings(), uncertainty, 0);
  pass.add({rows}, kSerial);
  const LatentStatistics expected = pass.take();
  const LatentStatistics found = statistics_of_moments(Conditioner(given.model.loadings(), uncertainty, 0),
                                                       64, rows.colwise().mean(), gram(rows) / 64);
  EXPECT_NEAR(found.misfit, expected.misfit, 1e-9 * expected.misfit);
  EXPECT_TRUE(near(found.cross, expected.cross));
  EXPECT_TRUE(near(found.moments(), expected.moments()));
}

TEST(ScatterEStep, MatchesDenseSums) {
  constexpr Index kColumns = EStepCase::kColumns;
  const EStepCase given;
  const Matrix lower = cholesky(given.model.covariance());
  Matrix precision = Matrix::Identity(kColumns, kColumns);
  solve_cholesky(lower, precision);
  Vector sum = Vector::Zero(kColumns);
  Matrix scatter = Matrix::Zero(kColumns, kColumns);
  double misfit = 0;
  for (Index i = 0; i < given.rows.rows(); ++i) {
    const DenseConditional dense(given.model, given.rows.row(i));
    const Vector filled = dense.mean.tail(kColumns);
    sum += filled;
    scatter += gram(filled.transpose()) + dense.covariance.bottomRightCorner(kColumns, kColumns);
    misfit += given.misfit(i) - log_determinant(lower);
  }
  at_each_simd_level([&] {
    ScatterStatistics sums;
    GapPosteriors posteriors;
    given.for_each_tile([&](const MaskedTile& tile, std::span<const double> /*weights*/) {
      posteriors.condition(tile, precision, PackedSolver::Want::inverse);
      sums.accumulate(posteriors);
    });
    EXPECT_TRUE(near(sums.sum, sum));
    EXPECT_TRUE(near(sums.second_moment(), scatter / static_cast<double>(given.rows.rows())));
    EXPECT_NEAR(sums.misfit, misfit, 1e-9 * std::abs(misfit));
  });
}

TEST(ScatterEm, ReachesTheOptimumOfTheLatentFormAlsoFromScatteredBlocks) {
  Random random(2);
  const Matrix rows = with_gaps(low_rank_rows(300, 14, 6, 0.7, random), 0.1, random);
  const Dataset whole(rows);
  const Dataset blocks = scattered_rows(rows, 70);
  for (const NoiseModel noise : {NoiseModel::shared, NoiseModel::by_column}) {
    LatentTable table(whole, {.standardize = true}, kSerial);
    const Factors start = spectral_start(table, 6, noise, 0);
    const LatentEstimate expected = fit_by_latent_em(table, start, noise, {1e-9, 1000});
    const LatentEstimate found =
        fit_by_scatter_em(LatentTable(blocks, {.standardize = true}, kSerial), start, noise, {1e-9, 1000});
    EXPECT_EQ(found.termination, Termination::converged);
    EXPECT_NEAR(found.log_likelihood, expected.log_likelihood, 1e-6);
    EXPECT_TRUE(
        near(gram(found.factors.loadings.transpose()), gram(expected.factors.loadings.transpose()), 1e-4));
  }
}

TEST(ScatterEm, GivesWayWhereTheNoiseIsTooFaintForIt) {
  Random random(3);
  const Matrix rows = with_gaps(low_rank_rows(400, 16, 10, 1e-4, random), 0.05, random);
  const Dataset data(rows);
  LatentTable table(data, {}, kSerial);
  ASSERT_TRUE(scatter_form_is_cheaper(table, 10, NoiseModel::shared));
  const LatentEstimate found =
      fit_by_em(table, spectral_start(table, 10, NoiseModel::shared, 0), NoiseModel::shared, {1e-6, 1000});
  EXPECT_NEAR(std::sqrt(found.factors.noise[0]) / table.transform().weight[0], 1e-4, 1e-5);
}

/// -|x|^2 / 2, with half the way as its step, and `spoil` applied to each update after the first.
Termination end_of_descent(const std::function<void(EmUpdate&)>& spoil) {
  int calls = 0;
  const auto objective = [&](const Vector& x) {
    EmUpdate update{-x.squaredNorm() / 2, -x, -x / 2, -x / 2};
    if (calls++ > 0) spoil(update);
    return update;
  };
  return maximize(objective, Vector::Ones(3), Vector::Constant(3, -HUGE_VAL), {1e-9, 100}, kSerial)
      .termination;
}

TEST(Optimizer, CallsNeitherNanNorAFailedStepConverged) {
  EXPECT_EQ(end_of_descent([](EmUpdate&) {}), Termination::converged);
  EXPECT_EQ(end_of_descent([](EmUpdate& update) { update.value = kGap; }), Termination::failed);
  EXPECT_EQ(end_of_descent([](EmUpdate& update) { update.gradient[1] = kGap; }), Termination::failed);
  EXPECT_EQ(end_of_descent([](EmUpdate& update) { update.value -= 10; }), Termination::failed);
  const auto nowhere = [](const Vector& x) { return EmUpdate{kGap, 0 * x, 0 * x, 0 * x}; };
  EXPECT_EQ(maximize(nowhere, Vector::Ones(2), Vector::Zero(2), {1, 5}, kSerial).termination,
            Termination::failed);
}

TEST(BayesianPca, DoesNotCallAFallingBoundConverged) {
  Random random(4);
  Matrix rows = with_gaps(low_rank_rows(100, 8, 3, 1, random), 0.5, random);
  // The rows' noise grows from pass to pass, as if a step had gone wrong.
  const Dataset changing = Dataset::stream([&](const Dataset::BlockVisitor& visit) {
    visit({rows});
    rows += 0.3 * standard_normal(rows.rows(), rows.cols(), random);
  });
  const FitSummary summary = fit_bayesian_pca(changing).summary;
  EXPECT_FALSE(summary.converged);
  EXPECT_NE(summary.warnings.back().text().find("failed numerically"), std::string::npos);
}

}  // namespace
}  // namespace lingauss
