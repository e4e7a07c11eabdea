#include "latent_support.h"
#include "linalg/packed.h"

namespace lingauss {
namespace {

void expect_dense_conditioning(const LowRankGaussian& model, const Matrix& rows) {
  const Index rank = model.rank();
  const Index columns = model.columns();
  Vector densities(rows.rows());
  Matrix means(rows.rows(), rank + columns);
  Matrix covariances(rows.rows(), rank * rank);
  Matrix variances(rows.rows(), columns);
  for (Index i = 0; i < rows.rows(); ++i) {
    const DenseConditional dense(model, rows.row(i));
    densities[i] = dense.log_density;
    means.row(i) = dense.mean;
    const Matrix latent = dense.covariance.topLeftCorner(rank, rank);
    std::copy_n(latent.data(), latent.size(), covariances.data() + i * latent.size());
    variances.row(i) = dense.covariance.diagonal().tail(columns);
  }
  at_each_simd_level([&] {
    EXPECT_TRUE(near(model.log_density(rows), densities));
    const auto [values, deviations] = model.impute(rows, true);
    EXPECT_TRUE(near(values, means.rightCols(columns)));
    EXPECT_TRUE(near(model.impute(rows).values, values));
    EXPECT_TRUE(near(1 + deviations.array().square(), 1 + variances.array()));
    if (rank == 0) return;
    EXPECT_TRUE(near(model.transform(rows), means.leftCols(rank)));
    const LatentPosterior posterior = model.posterior(rows);
    EXPECT_TRUE(near(posterior.means, means.leftCols(rank)));
    EXPECT_TRUE(near(posterior.covariances, covariances));
  });
}

Matrix covariance_of_rows(const Matrix& rows) {
  const Matrix centred = rows.rowwise() - rows.colwise().mean();
  return gram(centred) / static_cast<double>(rows.rows());
}

TEST(PackedSolver, MatchesCholeskyAtEverySize) {
  Random random(1);
  for (Index size = 1; size <= 13; ++size) {
    constexpr Index kCount = 11;
    const Matrix sides = standard_normal(kCount, size, random);
    Matrix systems = Matrix::Zero(kCount, packed_width(size));
    Matrix expected = systems;
    Matrix scalars(2, kCount);
    for (Index i = 0; i < kCount; ++i) {
      const Matrix matrix = gram(standard_normal(size + 3, size, random));
      pack_triangle(matrix, &systems(i, 0));
      const Matrix lower = cholesky(matrix);
      Matrix moments = Matrix::Identity(size, size);
      Matrix solution = sides.row(i).transpose();
      solve_cholesky(lower, moments);
      solve_cholesky(lower, solution);
      pack_triangle(moments + gram(solution.transpose()), &expected(i, 0));
      expected.row(i).segment(triangle(size), size) = solution.col(0);
      expected(i, triangle(size) + size) = 1;
      scalars(0, i) = log_determinant(lower);
      scalars(1, i) = sides.row(i).dot(solution.col(0));
    }
    systems.middleCols(triangle(size), size) = sides;
    at_each_simd_level([&] {
      Matrix solved = systems;
      Matrix found(2, kCount);
      PackedSolver(size).solve(solved, PackedSolver::Want::moments, &found(0, 0), &found(1, 0));
      EXPECT_TRUE(near(solved, expected)) << "size " << size;
      EXPECT_TRUE(near(found, scalars)) << "size " << size;
    });
  }
}

TEST(LowRankGaussian, MatchesDenseConditioningForAnyShareOfGaps) {
  Random random(2);
  for (const Index rank : {0, 1, 4, 9}) {
    const LowRankGaussian model = random_latent_model(13, rank, random);
    for (const double share : {0.0, 0.2, 0.8}) {
      SCOPED_TRACE(testing::Message() << "rank " << rank << ", gaps " << share);
      const Matrix rows = with_gaps(model.sample(70, 3), share, random);
      expect_dense_conditioning(model, rows);
      expect_dense_conditioning(model, rows.topRows(2));
    }
  }
}

TEST(LowRankGaussian, KeepsItsDigitsWhenAGapHidesADominantColumn) {
  Random random(3);
  LowRankGaussian::Parameters parameters = random_latent_model(9, 3, random).parameters();
  parameters.noise_variance[0] = 1e-12;
  const LowRankGaussian model(parameters);
  Matrix rows = model.sample(10, 4);
  rows.col(0).setConstant(kGap);
  expect_dense_conditioning(model, rows);
}

TEST(LowRankGaussian, GivesThePriorToARowWithNothingObserved) {
  Random random(4);
  const LowRankGaussian model = random_latent_model(6, 2, random);
  const Matrix row = Matrix::Constant(1, 6, kGap);
  EXPECT_EQ(model.log_density(row)[0], 0);
  const auto [values, deviations] = model.impute(row, true);
  EXPECT_TRUE(near(values.transpose(), model.mean()));
  EXPECT_TRUE(near(deviations.transpose(), model.covariance().diagonal().cwiseSqrt()));
}

TEST(LowRankGaussian, LeavesAConstantColumnOutAndImputesIt) {
  Random random(5);
  LowRankGaussian::Parameters parameters = random_latent_model(6, 2, random).parameters();
  parameters.noise_variance[2] = 0;
  parameters.loadings.row(2).setZero();
  const LowRankGaussian model(parameters);
  Matrix rows = model.sample(5, 0);
  const Vector densities = model.log_density(rows);
  rows.col(2).setConstant(kGap);
  EXPECT_TRUE(near(model.log_density(rows), densities));
  EXPECT_EQ(model.impute(rows).values(3, 2), model.mean()[2]);
  expect_dense_conditioning(model, rows);
}

TEST(LowRankGaussian, AddsTheUncertaintyOfTheLoadingsToAnImputation) {
  Random random(6);
  const LowRankGaussian certain = random_latent_model(5, 2, random);
  LowRankGaussian::Parameters parameters = certain.parameters();
  const Matrix doubt = gram(standard_normal(4, 3, random));
  parameters.uncertainty.resize(1, triangle(3));
  pack_triangle(doubt, parameters.uncertainty.data());
  const LowRankGaussian model(parameters);
  Matrix row = certain.sample(1, 0);
  row(0, 4) = kGap;

  const DenseConditional dense(certain, row.row(0));
  Matrix latent = Matrix::Ones(1, 3);
  latent.row(0).head(2) = dense.mean.head(2);
  Matrix moments = gram(latent);
  moments.topLeftCorner(2, 2) += dense.covariance.topLeftCorner(2, 2);
  const double variance =
      dense.covariance(6, 6) + model.noise_variance()[4] * doubt.cwiseProduct(moments).sum();
  EXPECT_NEAR(model.impute(row, true).deviations(0, 4), std::sqrt(variance), 1e-9);
  EXPECT_NEAR(covariance_of_rows(model.sample_missing(row, 20000, 1))(4, 4), variance, 0.06 * variance);
}

TEST(LowRankGaussian, DrawsRowsAndGapsWithTheRightMoments) {
  Random random(7);
  const LowRankGaussian model = random_latent_model(5, 2, random);
  const Matrix rows = model.sample(20000, 1);
  EXPECT_TRUE(near(covariance_of_rows(rows), model.covariance(), 0.04));
  EXPECT_TRUE(near(rows.colwise().mean().transpose(), model.mean(), 0.06));

  Matrix row = rows.topRows(1);
  row.leftCols(3).setConstant(kGap);
  const DenseConditional dense(model, row.row(0));
  const Matrix draws = model.sample_missing(row, 20000, 2);
  EXPECT_TRUE(near(covariance_of_rows(draws), dense.covariance.bottomRightCorner(5, 5), 0.04));
  EXPECT_TRUE(near(draws.colwise().mean().transpose(), dense.mean.tail(5), 0.04));
}

TEST(LowRankGaussian, DrawsTheSameInBlocksAsInOnePiece) {
  Random random(8);
  const LowRankGaussian model = random_latent_model(5, 2, random);
  const Matrix rows = model.sample(30, 9);
  EXPECT_TRUE(near(model.sample(10, 9, 20), rows.bottomRows(10)));
  EXPECT_FALSE(near(model.sample(30, 10), rows, 0.1));
  const Matrix gappy = with_gaps(rows, 0.4, random);
  EXPECT_TRUE(near(model.sample_missing(gappy.bottomRows(10), 2, 9, 20).bottomRows(10),
                   model.sample_missing(gappy, 2, 9).bottomRows(10)));
}

TEST(LowRankGaussian, RefusesWhatItCannotUse) {
  Random random(9);
  const LowRankGaussian model = random_latent_model(4, 1, random);
  Matrix rows = model.sample(70, 0);
  EXPECT_TRUE(refuses([&] { (void)model.transform(rows.leftCols(3)); }, "3 columns"));
  rows(66, 2) = -std::numeric_limits<double>::infinity();
  EXPECT_TRUE(refuses([&] { (void)model.log_density(rows); }, "row 66 holds infinity in column 2"));
  rows(66, 2) = 1e300;
  EXPECT_TRUE(refuses([&] { (void)model.impute(rows); }, "row 66 holds a value more than"));
  EXPECT_TRUE(refuses([&] { (void)model.sample(Index{1} << 50, 0); }, "GB of memory"));
  EXPECT_TRUE(
      refuses([&] { (void)model.reconstruct(Matrix(Matrix::Constant(1, 1, kGap))); }, "row 0 has a gap"));

  LowRankGaussian::Parameters parameters = model.parameters();
  parameters.noise_variance[1] = -1;
  EXPECT_TRUE(refuses([&] { (void)LowRankGaussian(parameters); }, "column 1"));
  const LowRankGaussian wide({.mean = Vector::Zero(900'000),
                              .loadings = Matrix(900'000, 0),
                              .noise_variance = Vector::Ones(900'000)});
  EXPECT_TRUE(refuses([&] { (void)wide.covariance(); }, "Use the loadings"));
}

}  // namespace
}  // namespace lingauss
