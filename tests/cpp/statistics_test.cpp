#include "identity/fit/statistics.h"

#include "linalg/gram_kernel.h"
#include "support.h"

namespace lingauss {
namespace {

/// Labelled float32 rows, and their scatter by dense algebra in float64.
struct Float32Rows {
  MatrixOf<float> rows;
  std::vector<Index> labels;

  explicit Float32Rows(const Matrix& residuals, double spread = 100) : labels(residuals.rows()) {
    constexpr Index kIdentities = 50;
    Random random(2);
    const Matrix centres = spread * standard_normal(kIdentities, residuals.cols(), random);
    for (Index& label : labels) label = static_cast<Index>(random() % kIdentities);
    rows = (residuals + centres(labels, Eigen::all)).cast<float>();
  }

  [[nodiscard]] Matrix dense_scatter() const {
    Matrix centred = rows.cast<double>();
    Matrix sums = Matrix::Zero(std::ranges::max(labels) + 1, rows.cols());
    Vector counts = Vector::Zero(sums.rows());
    for (Index i = 0; i < rows.rows(); ++i) {
      sums.row(labels[i]) += centred.row(i);
      ++counts[labels[i]];
    }
    for (Index i = 0; i < rows.rows(); ++i) centred.row(i) -= sums.row(labels[i]) / counts[labels[i]];
    return multiply(centred.transpose(), centred);
  }

  /// The largest share by which the variance along any direction is wrong.
  [[nodiscard]] double worst_error(Rows given, Index block) const {
    IdentityStatistics statistics;
    for (Index first = 0; first < rows.rows(); first += block) {
      const Index count = std::min(block, rows.rows() - first);
      statistics.add({given.slice(first, count), std::span(labels).subspan(first, count), first},
                     {.threads = 2});
    }
    const Matrix exact = dense_scatter();
    Matrix error = statistics.scatter().dense(kSerial) - exact;
    const Matrix lower = cholesky(exact);
    solve_lower(lower, error);
    error.transposeInPlace();
    solve_lower(lower, error);
    return symmetric_eigen(error).values.cwiseAbs().maxCoeff();
  }
  [[nodiscard]] double worst_error() const { return worst_error(rows, rows.rows()); }
};

constexpr Index kManyRows = 40000;

/// Rows of 33 columns, whose variance along one oblique direction is `least`, and 1 along the others.
Matrix flattened_rows(double least) {
  Random random(1);
  const Matrix rows = standard_normal(kManyRows, 33, random);
  const Vector direction = standard_normal(33, 1, random).normalized();
  return rows - (1 - std::sqrt(least)) * multiply_vector(rows, direction).lazyProduct(direction.transpose());
}

/// Gives the level back at the end of a test.
struct Float32Products : testing::Test {
  void TearDown() override { limit_simd_level(SimdLevel::avx512); }
};

TEST_F(Float32Products, MatchTheDenseProductAtEachLevelAndWidth) {
  Random random(1);
  for (const SimdLevel level : {SimdLevel::portable, SimdLevel::avx2, SimdLevel::avx512}) {
    limit_simd_level(level);
    for (const Index columns : {32, 33, 44, 47, 64, 101}) {
      Matrix rows = standard_normal(600, columns, random);
      rows(300, columns - 1) = -11;
      // The frame around the sum shows any write past its edges.
      Matrix framed = Matrix::Zero(columns + 8, columns + 16);
      Float32Gram products(Eigen::VectorXf::Constant(columns, 10), framed.topLeftCorner(columns, columns));
      for (Index i = 0; i < rows.rows(); ++i) ASSERT_EQ(products.try_add(&rows(i, 0)), i != 300);
      products.flush();
      rows.row(300).setZero();
      mirror_lower(framed.topLeftCorner(columns, columns));
      framed.topLeftCorner(columns, columns) -= multiply(rows.transpose(), rows);
      EXPECT_LT(framed.cwiseAbs().maxCoeff(), 1e-6 * 600) << columns;
    }
  }
}

TEST_F(Float32Products, StayFarBelowTheSamplingError) {
  const double sampling_error = std::sqrt(33.0 / kManyRows);
  for (const double least : {1.0, 2e-3}) {
    const Float32Rows data(flattened_rows(least));
    for (const Index block : {kManyRows, Index{3000}}) {
      const double error = data.worst_error(data.rows, block);
      EXPECT_LT(error, 2e-6 / least * sampling_error);
      EXPECT_TRUE(error > 1e-10 || simd_level() == SimdLevel::portable) << "float32 was not used";
    }
  }
}

TEST_F(Float32Products, AreNotUsedOnFloat64OrIllConditionedRows) {
  const Float32Rows round(flattened_rows(1));
  EXPECT_LT(round.worst_error(Matrix(round.rows.cast<double>()), kManyRows), 1e-12);
  // In float32 these would be wrong by 1e-5 and 1e-1.
  EXPECT_LT(Float32Rows(flattened_rows(1e-4)).worst_error(), 1e-9);
  EXPECT_LT(Float32Rows(flattened_rows(1e-8), 1).worst_error(), 1e-5);
}

TEST_F(Float32Products, LeaveOutWhatTheyCannotHold) {
  const Matrix ordinary = flattened_rows(1);
  for (const double unit : {1e-30, 1e-12, 1e12, 1e30}) {
    Matrix rows = ordinary;
    rows.col(3) *= unit;
    EXPECT_LT(Float32Rows(rows, 0).worst_error(), 1e-6) << unit;
  }
  Matrix with_outlier = ordinary;
  with_outlier.row(kManyRows - 5000) *= 1e5;
  EXPECT_LT(Float32Rows(with_outlier).worst_error(), 1e-6);

  Matrix varies_late = ordinary;
  varies_late.col(5).head(kManyRows - 100).setZero();
  varies_late.col(5) *= 1e-25;
  EXPECT_LT(Float32Rows(varies_late, 0).worst_error(), 1e-6);
}

}  // namespace
}  // namespace lingauss
