#include "linalg/decompositions.h"
#include "linalg/products.h"
#include "lingauss/low_rank_gaussian.h"
#include "math/distributions.h"
#include "related/drift.h"
#include "related/keyed_sample.h"
#include "related/smoother.h"
#include "support.h"
#include "table/time_text.h"

namespace lingauss {
namespace {

/// Straight from the processes' textbook covariances.
double signal_covariance(const Drift& drift, double lag) {
  const double slowing = std::sqrt(1 - drift.damping * drift.damping);
  const double angle = drift.frequency * lag;
  const double wave = slowing > 0
                          ? std::cos(slowing * angle) + drift.damping / slowing * std::sin(slowing * angle)
                          : 1 + angle;
  return drift.level_variance * std::exp(-drift.decay * lag) +
         drift.wave_variance * std::exp(-drift.damping * angle) * wave;
}

struct RelatedCase {
  RelatedBlock block;
  Matrix keys;
  Matrix values;
  RowOrder order;
};

/// Three groups in no order, with uneven steps, ties, an empty row and a row without a group.
RelatedCase related_case(bool drifts) {
  Random random(3);
  Matrix signals(3, 5);
  signals << 4, 0.1, 9, 0.7, 1, 0.5, 0, 2, 1.3, 0.1, 30, 0.01, 0, 1, 0.5;
  const RelatedBlock block{{0, 1, 2},
                           standard_normal(3, 1, random),
                           standard_normal(3, 3, random) + 2 * Matrix::Identity(3, 3),
                           signals.leftCols(drifts ? 5 : 1)};
  Matrix keys(25, 2);
  for (auto row : keys.rowwise()) row << static_cast<double>(random() % 3), std::pow(random() % 9, 1.3);
  keys(4, 0) = kGap;
  Matrix values = with_gaps(standard_normal(25, 3, random), 0.35, random);
  values.row(7).setConstant(kGap);
  return {block, keys, values, RowOrder(keys, KeyChoice{0, {1}}.for_member(drifts))};
}

struct DenseGaps {
  std::vector<Index> cells;
  Vector means;
  Matrix covariance;
};

/// Conditions the Gaussian of all the table's cells.
DenseGaps dense_gaps(const RelatedCase& given) {
  const Index size = given.values.size();
  Matrix basis = given.block.projection;
  solve_cholesky(cholesky(gram(given.block.projection.transpose())), basis);  // V'^-1
  Matrix joint = Matrix::Zero(size, size);
  DenseGaps gaps;
  std::vector<Index> seen;
  Vector centred(size);
  for (Index a = 0; a < size; ++a) {
    centred[a] = given.values.data()[a] - given.block.mean[a % 3];
    (std::isnan(centred[a]) ? gaps.cells : seen).push_back(a);
    for (Index b = 0; b < size; ++b) {
      if (a / 3 != b / 3 && given.keys(a / 3, 0) != given.keys(b / 3, 0)) continue;
      const double lag = std::abs(given.keys(a / 3, 1) - given.keys(b / 3, 1));
      for (Index k = 0; k < 3; ++k) {
        joint(a, b) += basis(a % 3, k) * basis(b % 3, k) *
                       (signal_covariance(Drift::of(given.block.signals, k), lag) + (a / 3 == b / 3 ? 1 : 0));
      }
    }
  }
  const Matrix cross = joint(seen, gaps.cells);
  Matrix slopes = cross;
  solve_cholesky(cholesky(joint(seen, seen)), slopes);
  gaps.means = multiply_vector(slopes.transpose(), centred(seen));
  for (Index k = 0; k < gaps.means.size(); ++k) gaps.means[k] += given.block.mean[gaps.cells[k] % 3];
  gaps.covariance = Matrix(joint(gaps.cells, gaps.cells)) - multiply(cross.transpose(), slopes);
  return gaps;
}

Vector cells_at(const Matrix& table, const std::vector<Index>& cells) {
  return Eigen::Map<const Vector>(table.data(), table.size())(cells);
}

TEST(RelatedRows, MeansAndVariancesAreThoseOfDenseAlgebra) {
  for (const bool drifts : {false, true}) {
    const RelatedCase given = related_case(drifts);
    const DenseGaps expected = dense_gaps(given);
    Matrix means = given.values;
    Matrix deviations = given.values;
    condition_related(given.block, given.order, given.values, means, &deviations, kSerial);
    EXPECT_TRUE(near(cells_at(means, expected.cells), expected.means, 1e-8));
    EXPECT_TRUE(near(cells_at(deviations, expected.cells).cwiseAbs2(), expected.covariance.diagonal(), 1e-8));
  }
}

TEST(RelatedRows, DrawsHaveTheJointCovarianceOfAllGaps) {
  constexpr Index kDraws = 3000;
  for (const bool drifts : {false, true}) {
    const RelatedCase given = related_case(drifts);
    const DenseGaps expected = dense_gaps(given);
    Matrix whitened(expected.means.size(), kDraws);
    Matrix drawn = given.values;
    for (Index draw = 0; draw < kDraws; ++draw) {
      draw_related(given.block, given.order, given.values, draw, drawn, nullptr, kSerial);
      whitened.col(draw) = cells_at(drawn, expected.cells) - expected.means;
    }
    solve_lower(cholesky(expected.covariance), whitened);
    // An entry's standard error is at most sqrt(2 / draws), which is 0.026.
    EXPECT_TRUE(
        near(gram(whitened.transpose()) / kDraws, Matrix::Identity(whitened.rows(), whitened.rows()), 0.1));
  }
}

TEST(RelatedRows, ASeriesOfSeveralSegmentsIsFilledAsItsReverseIs) {
  // The model looks the same backward, and the segments of 520 moments then end elsewhere.
  constexpr Index kWidth = 24;
  Random random(5);
  RelatedBlock block{std::vector<Index>(kWidth), Vector::Zero(kWidth),
                     Matrix::Identity(kWidth, kWidth) + standard_normal(kWidth, kWidth, random) / 10,
                     Matrix(kWidth, 5)};
  for (Index k = 0; k < kWidth; ++k) {
    block.columns[k] = k;
    block.signals.row(k) << 3, 0.01, 5, 0.1 * static_cast<double>(k + 1), 0.3;
  }
  const Matrix values = with_gaps(standard_normal(1200, kWidth, random), 0.2, random);
  std::vector<Matrix> results;
  for (const double direction : {1, -1}) {
    const Matrix times = Vector::LinSpaced(1200, 0, 1199 * direction);
    Matrix means = values;
    Matrix deviations = Matrix::Zero(1200, kWidth);
    condition_related(block, RowOrder(times, {-1, {0}}), values, means, &deviations, kSerial);
    results.insert(results.end(), {means, deviations});
  }
  EXPECT_TRUE(near(results[0], results[2], 1e-8));
  EXPECT_TRUE(near(results[1], results[3], 1e-8));
}

TEST(RelatedRows, TheSampleKeepsWholeGroupsHoweverTheRowsCome) {
  // So wide a table has a budget of 2,000 rows.
  constexpr Index kHeight = 6000;
  Matrix values = Matrix::Zero(kHeight, 1000);
  Matrix keys(kHeight, 1);
  for (Index i = 0; i < kHeight; ++i) values(i, 0) = keys(i, 0) = static_cast<double>(i % 600);
  const Cells cells(values, {}, keys);
  KeyedSample whole({.groups = {0}}, 1);
  KeyedSample merged = whole;
  for (Index first = kHeight - 1000; first >= 0; first -= 1000) {
    KeyedSample part = whole;
    part.add(Block::of(cells.slice(first, 1000), {}, first));
    merged.merge(part);
  }
  whole.add(Block::of(cells));
  whole.finish();
  merged.finish();
  const SampledRowsAndKeys rows = whole.rows_for({0}, kHeight);
  EXPECT_EQ(rows.rows.numbers, merged.rows_for({0}, kHeight).rows.numbers);
  const RowOrder groups(rows.keys, {0});
  EXPECT_EQ(groups.moments(), 2000 / 32);
  for (Index g = 0; g < groups.moments(); ++g) EXPECT_EQ(groups.rows_at(g).size(), 10U);
}

TEST(RelatedRows, TimesAreReadAsPeopleWriteThem) {
  constexpr double kFirstOfMarch = 1'709'251'200;  // Of 2024.
  for (const char* cell : {"2024-03-01", "2024/3/1", "2024-03", "1.3.24", "01/03/2024", "1 Mar 2024",
                           "01-MAR-24", "March 1, 2024", "Mar 2024", "2024-03-01T01:00:00+01:00",
                           "1/3/2024 12:00 AM", "2024-02-29 19:00:00-0500", "2024-03-01 00:00:00.000Z"})
    EXPECT_EQ(parse_time(cell, false), kFirstOfMarch) << cell;
  EXPECT_EQ(parse_time("3/1/2024 1:30:00.5 PM", true), kFirstOfMarch + 13.5 * 3600 + 0.5);
  EXPECT_EQ(parse_time("9:30", false), 9.5 * 3600);
  for (const char* cell :
       {"", "2024", "12.5", "30/2/2024", "1/13/2024", "May", "2024-03-01 late", "A-1-2024"})
    EXPECT_FALSE(parse_time(cell, false)) << cell;
}

TEST(DetectionCurve, AGapHasTheMomentsAndTheLikelihoodOfQuadrature) {
  Matrix loadings(2, 1);
  loadings << 1.5, 0.8;
  const LowRankGaussian model({.mean = Eigen::Vector2d(20, 21),
                               .loadings = loadings,
                               .noise_variance = Eigen::Vector2d(0.3, 0.5),
                               .detection_limits = Eigen::Vector2d(19.5, 19.5),
                               .detection_edges = {Eigen::Vector2d(0.7, 0.7), 0.05}});
  for (const double seen : {16.0, 20.0, 23.0}) {
    // The second cell, given the first.
    const double mean = 21 + 1.2 / 2.55 * (seen - 20);
    const double variance = 1.14 - 1.2 * 1.2 / 2.55;
    Eigen::Array3d sums = Eigen::Array3d::Zero();
    double total = 0;
    for (int step = -800; step <= 800; ++step) {
      const double x = mean + std::sqrt(variance) * step / 100;
      const double density = std::exp(-step * step / 2e4);
      total += density;
      sums += density * (0.05 + 0.95 * normal_cdf((19.5 - x) / 0.7)) * Eigen::Array3d(1, x, x * x);
    }
    const double expected = sums[1] / sums[0];
    const double deviation = std::sqrt(sums[2] / sums[0] - expected * expected);

    Matrix row(1, 2);
    row << seen, kGap;
    const Imputation<double> filled = model.impute(row, true);
    EXPECT_NEAR(filled.values(0, 1), expected, 1e-7);
    EXPECT_NEAR(filled.deviations(0, 1), deviation, 1e-7);
    const double of_first = -std::log(2 * M_PI * 2.55) / 2 - std::pow(seen - 20, 2) / 5.1;
    EXPECT_NEAR(model.log_density(row)[0], of_first + std::log(sums[0] / total), 1e-7);
    const Eigen::ArrayXd draws = model.sample_missing(row, 4000, 1).col(1);
    EXPECT_NEAR(draws.mean(), expected, 0.05);
    EXPECT_NEAR(std::sqrt((draws - expected).square().mean()), deviation, 0.04);
  }
}

}  // namespace
}  // namespace lingauss
