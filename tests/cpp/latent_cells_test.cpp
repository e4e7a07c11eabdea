#include "latent/e_step/covariance_pass.h"
#include "latent/fit/em.h"
#include "latent_support.h"
#include "linalg/outer_products.h"
#include "lingauss/ppca.h"
#include "math/truncated_normal.h"
#include "table/column_moments.h"
#include "table/expansion.h"

namespace lingauss {
namespace {

TEST(TruncatedNormal, MatchesSimpsonsRuleInTheTailsAndBetweenCloseLimits) {
  constexpr double kFar = HUGE_VAL;
  constexpr int kSteps = 20'000;
  const double limits[][2] = {{-kFar, 0.3}, {-kFar, -3.9}, {-kFar, -4.1}, {-kFar, -60},   {-kFar, 6},
                              {7, kFar},    {-1, 2},       {-9, -8.9},    {300, 300.001}, {1, 1.001},
                              {1, 1.01},    {-1e-9, 1e-9}, {-50, 40},     {-kFar, kFar}};
  for (const auto& [low, high] : limits) {
    SCOPED_TRACE(text(low, " to ", high));
    const double peak = std::clamp(0.0, low, high);
    const double reach = std::min(12.0, 40 / std::abs(peak));
    const double from = std::max(low, peak - reach) - peak;
    const double step = (std::min(high, peak + reach) - peak - from) / kSteps;
    double sums[3] = {};
    for (int k = 0; k <= kSteps; ++k) {
      const double x = from + k * step;
      const double weight = (k % kSteps == 0 ? 1 : 2 + k % 2 * 2) * step / 3 * std::exp(-x * (peak + x / 2));
      for (int power = 0; power < 3; ++power) sums[power] += weight * std::pow(x, power);
    }
    const double mean = sums[1] / sums[0];
    const double variance = sums[2] / sums[0] - mean * mean;
    const TruncatedNormal cell{0, 2, 2 * low, 2 * high};
    EXPECT_NEAR(cell.log_mass(), std::log(sums[0] / std::sqrt(2 * std::numbers::pi)) - peak * peak / 2, 1e-9);
    EXPECT_NEAR(cell.moments().mean / 2 - peak, mean, 1e-7 * std::sqrt(variance));
    EXPECT_NEAR(cell.moments().variance / 4, variance, 1e-5 * variance);
    for (const double share : {1e-3, 0.4, 0.999}) EXPECT_NEAR(cell.cdf(cell.quantile(share)), share, 1e-6);
  }
}

/// A table of 0, 1, 2 and gaps in all three forms.
struct ThreeForms {
  Matrix dense;
  std::vector<Index> starts = {0};
  std::vector<std::int32_t> columns;
  std::vector<double> values;
  MatrixOf<std::uint8_t> codes;

  ThreeForms(Index rows, Index width, Random& random)
      : dense(with_gaps((low_rank_rows(rows, width, 2, 1, random).array() - 2).round().max(0.0).min(2.0), 0.4,
                        random)),
        codes(MatrixOf<std::uint8_t>::Zero(width, (rows + 3) / 4)) {
    for (Index i = 0; i < rows; ++i) {
      for (std::int32_t j = 0; j < width; ++j) {
        const double value = dense(i, j);
        const unsigned code = std::isnan(value) ? 1 : value == 2 ? 0 : value == 1 ? 2 : 3;
        codes(j, i / 4) |= code << static_cast<unsigned>(i % 4 * 2);
        if (std::isnan(value)) continue;
        columns.push_back(j);
        values.push_back(value);
      }
      starts.push_back(std::ssize(values));
    }
  }

  [[nodiscard]] std::vector<Cells> compact() const {
    return {SparseRows{dense.cols(), starts, columns, values},
            Genotypes{codes.data(), dense.rows(), dense.cols(), codes.cols()}};
  }
};

/// The rows in blocks, each seen by its own copy of the pass as on a cluster.
Dataset scattered_cells(const Cells& cells, Index block) {
  return Dataset::remote([cells, block](Pass& pass) {
    const std::string packed = pack(pass);
    for (Index first = 0; first < cells.rows(); first += block) {
      const auto part = unpack(packed);
      add_block(*part, Block::of(cells.slice(first, std::min(block, cells.rows() - first)), {}, first),
                kSerial);
      pass.merge(*unpack(pack(*part)));
    }
  });
}

TEST(CompactTables, GiveTheDenseTablesSumsAtEachLevelRankAndOffset) {
  Random random(1);
  const ThreeForms table(201, 581, random);
  const Dataset dense(table.dense);
  std::vector<Index> kept;
  for (Index j = 0; j < table.dense.cols(); j += 1 + j % 7 / 6) kept.push_back(j);
  const LatentTable expected = LatentTable(dense, {}, kSerial).part(kept);
  for (const Index rank : {0, 3, 8, 26}) {
    Factors factors{standard_normal(expected.size(), rank, random) / 4,
                    standard_normal(expected.size(), 1, random), Vector::LinSpaced(expected.size(), 0.5, 2),
                    Matrix(rank == 3, triangle(rank + 1))};
    if (rank == 3) pack_triangle(gram(standard_normal(9, 4, random)) / 100, factors.uncertainty.data());
    if (rank == 8) factors.noise *= 1e-6;  // The misfit then comes from the residuals.
    const LatentStatistics sums = e_step(expected, factors);
    const Matrix basis = standard_normal(rank + 1, expected.size(), random);
    at_each_simd_level([&] {
      for (const Cells& cells : table.compact()) {
        const Dataset blocks = scattered_cells(cells, 67);
        const LatentTable found = LatentTable(blocks, {}, kSerial).part(kept);
        EXPECT_TRUE(near(found.variances(), expected.variances()));
        EXPECT_TRUE(near(found.times_covariance(basis), expected.times_covariance(basis)));
        const LatentStatistics own = e_step(found, factors);
        EXPECT_NEAR(own.misfit, sums.misfit, 1e-9 * sums.misfit);
        EXPECT_TRUE(near(own.normal_matrices(), sums.normal_matrices()));
        EXPECT_TRUE(near(own.moments(), sums.moments()));
        EXPECT_TRUE(near(own.cross, sums.cross));
        EXPECT_TRUE(near(own.squares, sums.squares));
      }
    });
  }
}

TEST(OuterProductSum, IsTheGramMatrixOfTheChosenRowsAtEachLevelSizeAndLength) {
  Random random(1);
  for (const Index size : {0, 1, 7, 8, 13, 20, 24, 37}) {
    const Matrix vectors = standard_normal(50, size, random);
    // The padding need not be zeros.
    Matrix padded = Matrix::Ones(50, whole_lines(size + 1));
    padded.leftCols(size) = vectors;
    const Matrix base = identity_system(size);
    for (const Index count : {0, 1, 5, 128, 301}) {
      std::vector<int> places(count + OuterProductSum::kLookAhead);
      for (int& place : places) place = static_cast<int>(random() % 50);
      const std::vector<int> chosen(places.begin(), places.begin() + count);
      const Matrix values = standard_normal(1, count + 1, random);
      const Matrix listed = vectors(chosen, Eigen::all);
      Matrix plain = Matrix::Zero(1, base.cols());
      if (size > 0) pack_triangle(gram(listed), plain.data());
      Matrix weighted = plain;
      for (Index k = 0; k < count; ++k)
        weighted.middleCols(triangle(size), size) += values(k) * listed.row(k);
      at_each_simd_level([&] {
        OuterProductSum sum(padded, size);
        Matrix found(1, base.cols());
        sum.write({places.data(), chosen.size()}, values.data(), base.data(), 1, found.data());
        EXPECT_TRUE(near(found, base + weighted)) << size << " " << count;
        sum.write(chosen, nullptr, base.data(), -1, found.data());
        EXPECT_TRUE(near(found, base - plain)) << size << " " << count;
      });
    }
  }
}

/// Every row has cells in its first two columns.
struct TwoCellsInRow {
  explicit TwoCellsInRow(Index rows) : starts(rows + 1), columns(2 * rows), values(2 * rows) {
    for (Index i = 0; i <= rows; ++i) starts[i] = 2 * i;
    for (Index k = 0; k < 2 * rows; ++k) {
      columns[k] = static_cast<std::int32_t>(k % 2);
      values[k] = std::sin(static_cast<double>(k));
    }
  }

  [[nodiscard]] Cells cells(Index width) const { return SparseRows{width, starts, columns, values}; }

  std::vector<Index> starts;
  std::vector<std::int32_t> columns;
  std::vector<double> values;
};

TEST(CompactTables, AddUpColumnsInFloat32ToItsPrecisionAtEachLevel) {
  Random random(2);
  const ThreeForms table(300, 37, random);
  const Dataset dense(table.dense);
  const LatentTable surveyed(dense, {}, kSerial);
  const Matrix observed = (!table.dense.array().isNaN()).cast<double>();
  const Cells sparse = table.compact()[0];
  for (const Index width : {32, 48, 104}) {
    const Matrix terms = standard_normal(300, width, random);
    at_each_simd_level([&] {
      Matrix sums = Matrix::Ones(37, width);
      CompactTile::of(sparse, 0, surveyed.transform())->add_by_column(terms, sums, Precision::float32);
      EXPECT_LT((sums.array() - 1 - multiply(observed.transpose(), terms).array()).abs().maxCoeff(), 3e-5);
    });
  }
}

TEST(CompactTables, NameTheirFirstBadRowWhenThreadsCheckThem) {
  TwoCellsInRow table(600'000);
  table.values[2 * 599'999] = HUGE_VAL;
  const auto fit = [&] { fit_ppca(table.cells(2), {}, {.threads = 2}); };
  EXPECT_TRUE(refuses(fit, "row 599999 holds infinity"));
  table.columns[2 * 123] = 1;
  EXPECT_TRUE(refuses(fit, "row 123 has two values"));
}

TEST(CompactTables, AreNotExpandedPastTheLimit) {
  EXPECT_NO_THROW(require_expandable(50'000, 20'000, 1));
  EXPECT_NO_THROW(require_expandable(100'000, 20'000, 100'000'000));
  EXPECT_TRUE(refuses([] { require_expandable(100'000, 20'000, 99'999'999); }, "imply 2.0 billion cells"));
  const TwoCellsInRow table(30'000);
  ColumnMomentsPass takes_sparse(0);
  EXPECT_NO_THROW(add_block(takes_sparse, Block::of(table.cells(100'000)), kSerial));
  WideRowsPass takes_dense(0);
  EXPECT_TRUE(
      refuses([&] { add_block(takes_dense, Block::of(table.cells(100'000)), kSerial); }, "3.0 billion"));
}

TEST(CompactTables, AreRefusedWhenTheirPartsDisagree) {
  const std::vector<double> values = {1, 2};
  const auto fit = [&](std::vector<Index> starts, std::vector<std::int32_t> columns) {
    return [=] { fit_ppca(Cells(SparseRows{3, starts, columns, values})); };
  };
  EXPECT_TRUE(refuses(fit({0, 3}, {0, 1}), "damaged"));
  EXPECT_TRUE(refuses(fit({0, 2, 1}, {0, 1}), "damaged"));
  EXPECT_TRUE(refuses(fit({0, 2}, {0, 3}), "has a cell in column 3"));
  EXPECT_TRUE(refuses(fit({0, 2}, {1, 0}), "ascending"));
  const std::uint8_t codes[2] = {};
  EXPECT_TRUE(refuses([&] { fit_ppca(Cells(Genotypes{codes, 5, 2, 1})); }, "do not hold 5 genotypes"));
  const Matrix rows = Matrix::Identity(3, 3);
  EXPECT_TRUE(refuses([&] { fit_ppca(Cells(rows, {rows.topRows(2)})); }, "the limits are 2 x 3"));
}

TEST(CensoredCells, GiveTheSlopeOfTheLikelihoodAlsoFromScatteredBlocks) {
  constexpr Index kRank = 9;
  Random random(2);
  Matrix rows = low_rank_rows(150, 30, kRank, 1, random);
  const Matrix below = with_gaps(Matrix::Constant(150, 30, 2), 0.3, random);
  rows = (rows.array() < 2).select(kGap, rows);
  const Dataset blocks = scattered_cells(Cells(rows, {below}), 70);
  LatentTable table(blocks, {}, kSerial);
  ASSERT_TRUE(table.has_limits());
  Factors factors = spectral_start(table, kRank, NoiseModel::shared, 0);
  const auto value = [&](double& parameter, double change) {
    parameter += change;
    const double result = table.log_likelihood(factors, e_step(table, factors).misfit);
    parameter -= change;
    return result;
  };
  const auto slope = [&](double& parameter) {
    return (value(parameter, 1e-3) - value(parameter, -1e-3)) / 2e-3;
  };
  at_each_simd_level([&] {
    const LatentStatistics sums = e_step(table, factors);
    Vector coefficients = Vector::Zero(kRank + 1);
    coefficients.head(kRank) = factors.whitened_loadings().row(4);
    const Vector cross = sums.cross.col(4);
    const Vector slopes =
        cross -
        multiply_vector(unpack_triangle(sums.normal_matrices().row(4).data(), kRank + 1), coefficients);
    const double noise = factors.noise[4];
    const double squares = sums.squares[4] - coefficients.dot(cross + slopes);
    const double expected[] = {slopes[2] / std::sqrt(noise), slopes[kRank] / std::sqrt(noise),
                               (squares - sums.with_censored(table.counts())[4]) / (2 * noise)};
    EXPECT_NEAR(slope(factors.loadings(4, 2)), expected[0], 2e-3 * std::abs(expected[0]));
    EXPECT_NEAR(slope(factors.mean[4]), expected[1], 2e-3 * std::abs(expected[1]));
    EXPECT_NEAR(slope(factors.noise[4]), expected[2], 2e-3 * std::abs(expected[2]));
  });
}

}  // namespace
}  // namespace lingauss
