#include <numeric>

#include "identity_support.h"
#include "linalg/byte_screen.h"
#include "lingauss/gallery.h"

namespace lingauss {
namespace {

/// W = I, and psi falls from 4 to `weakest`. Every row is a measurement, so that the search itself meets it.
JointBayesian diagonal_model(Index columns, double weakest) {
  const Vector psi = Vector::LinSpaced(columns, std::log(4), std::log(weakest)).array().exp();
  return JointBayesian::from_projection(Vector::Zero(columns), Matrix::Identity(columns, columns), psi)
      .with_record({.zeros = ZeroRows::ordinary, .far_deviations = INFINITY});
}

/// The search gives the indices and the very scores of a stable sort of the whole matrix.
void expect_brute_force(const Verifier& verifier, const Matrix& enrolled, const Matrix& probes, Index k,
                        std::span<const Index> numbers = {}) {
  at_each_simd_level([&] {
    for (const Precision precision : {Precision::float32, Precision::float64}) {
      Sets gallery(verifier, precision);
      Sets unknown(verifier, precision);
      gallery.add(enrolled, numbers);
      unknown.add(probes);
      const Matrix scores = score_matrix(unknown, gallery);
      Matches expected{Matrix(probes.rows(), k), MatrixOf<Index>(probes.rows(), k)};
      std::vector<Index> order(gallery.size());
      for (Index i = 0; i < probes.rows(); ++i) {
        std::iota(order.begin(), order.end(), 0);
        std::ranges::partial_sort(order, order.begin() + k, {},
                                  [&](Index j) { return std::pair(-scores(i, j), j); });
        for (Index j = 0; j < k; ++j) {
          expected.indices(i, j) = order[j];
          expected.scores(i, j) = scores(i, order[j]);
        }
      }
      const Matches matches = search(gallery, unknown, k, {.threads = 2});
      EXPECT_EQ((matches.indices.array() != expected.indices.array()).count(), 0);
      // Without panels, BLAS rounds a score as it sees fit for the tile's shape.
      EXPECT_TRUE(near(matches.scores, expected.scores, simd_level() == SimdLevel::portable ? 1e-5 : 0));
    }
  });
}

TEST(Search, MatchesBruteForceAtAnyWidth) {
  Random random(1);
  // Widths that end within a word, within a vector, and within a second segment.
  for (const Index columns : {9, 50, 261}) {
    expect_brute_force(Verifier(diagonal_model(columns, 0.05)).with_calibration({0.3, 2}),
                       standard_normal(3000, columns, random), standard_normal(97, columns, random), 3);
  }
}

TEST(Search, TiesAndDuplicatesGoToTheLowerIndex) {
  Random random(2);
  const Matrix distinct = standard_normal(700, 24, random);
  const Matrix enrolled = distinct.replicate(6, 1);
  // At the mean, a row and its negative tie too.
  Matrix probes = standard_normal(100, 24, random);
  probes.topRows(5).setZero();
  probes.middleRows(5, 20) = distinct.topRows(20);
  Matrix mirrored = enrolled;
  mirrored.bottomRows(2100) *= -1;
  expect_brute_force(diagonal_model(24, 1), mirrored, probes, 8);
  expect_brute_force(diagonal_model(24, 1), distinct.topRows(1).replicate(2100, 1), probes, 4);
}

TEST(Search, WildlyScaledRowsChangeNothing) {
  Random random(3);
  Matrix enrolled = standard_normal(4000, 32, random);
  Matrix probes = standard_normal(100, 32, random);
  std::uniform_real_distribution<double> exponent(-30, 11);
  for (Index i = 0; i < enrolled.rows(); i += 3) enrolled.row(i) *= std::pow(10, exponent(random));
  for (Index i = 1; i < enrolled.rows(); i += 30) enrolled(i, i % 32) *= 1e3;
  probes.topRows(2) = enrolled.topRows(2);
  probes.row(2) *= 1e10;
  probes.row(3) *= 1e-25;
  expect_brute_force(diagonal_model(32, 1e-9), enrolled, probes, 5);
}

TEST(Search, SetsAndSharedGapsAreScreenedToo) {
  Random random(4);
  Matrix enrolled = standard_normal(6000, 20, random);
  Matrix probes = standard_normal(200, 20, random);
  enrolled.topLeftCorner(3000, 5).setConstant(kGap);
  probes.topRightCorner(100, 3).setConstant(kGap);
  std::vector<Index> numbers(6000);
  for (Index i = 0; i < 6000; ++i) numbers[i] = i / 3 * 2 + (i % 3 == 2 ? 1 : 0);
  expect_brute_force(DenseIdentityModel(20, 20, random).model(), enrolled, probes, 2, numbers);
}

/// Enough for two blocks for each of two threads.
constexpr Index kRowsInBlocks = 33'000;

TEST(Search, BlocksOfRowsGiveTheMatchesOfTheWholeGallery) {
  Random random(6);
  MatrixOf<float> enrolled = standard_normal(kRowsInBlocks, 9, random).cast<float>();
  MatrixOf<float> probes = standard_normal(100, 9, random).cast<float>();
  // Ties across blocks, far cells on either side, gaps, and rows with nothing observed.
  enrolled.bottomRows(3000) = enrolled.topRows(3000);
  enrolled(20'000, 0) = probes(0, 0) = 999;
  enrolled.row(9000).setConstant(kGap);
  probes.row(1).setConstant(kGap);
  enrolled.block(10'000, 0, 500, 2).setConstant(kGap);
  const Verifier verifier(
      {.model = diagonal_model(9, 0.5).with_record({.zeros = ZeroRows::ordinary}),
       .calibration = ScoreCalibration(
           {.line = {0.8, 0.3}, .bounds = Bounds{-2, 2}, .may_soften = true, .tails = Bounds{-2, 2}})});
  at_each_simd_level([&] {
    const Sets unknown(verifier, probes);
    Sets gallery(verifier, Precision::float32);
    Warnings of_whole, of_blocks;
    gallery.add(enrolled, {}, {}, {}, &of_whole);
    const Matches expected = search(gallery, unknown, 5);
    const Matches found = search_rows(enrolled, unknown, 5, {.threads = 2}, &of_blocks);
    EXPECT_EQ(found.indices, expected.indices);
    EXPECT_TRUE(near(found.scores, expected.scores, 1e-6));
    EXPECT_EQ(of_whole.messages().size(), 2);
    EXPECT_EQ(of_blocks.messages(), of_whole.messages());
  });
}

TEST(Search, BlocksOfRowsNameABadRowAndCanBeCancelled) {
  Random random(7);
  const Sets probes(diagonal_model(4, 1), standard_normal(3, 4, random));
  Matrix enrolled = Matrix::Constant(kRowsInBlocks, 4, kGap);
  enrolled.row(30'000).setOnes();
  const Matches found = search_rows(enrolled, probes, 2, {.threads = 2});
  EXPECT_EQ(found.indices, (MatrixOf<Index>{{30'000, -1}, {30'000, -1}, {30'000, -1}}));
  EXPECT_EQ(found.scores(0, 1), -INFINITY);
  const Execution cancelling{.threads = 2, .on_progress = [](const Progress&) { return false; }};
  EXPECT_THROW(search_rows(enrolled, probes, 2, cancelling), Cancelled);
  EXPECT_TRUE(refuses([&] { search_rows(enrolled.leftCols(3), probes, 2, {.threads = 2}); }, "3 columns"));
  enrolled(25'000, 1) = INFINITY;
  EXPECT_TRUE(refuses([&] { search_rows(enrolled, probes, 2, {.threads = 2}); }, "row 25000 holds infinity"));
}

TEST(Gallery, FindsEachLabelAfterAnyAdditionsAndRemovals) {
  Random random(8);
  Gallery gallery(diagonal_model(2, 1));
  std::vector<std::string> expected;
  for (int step = 0; step < 1500; ++step) {
    const std::string label = std::to_string(random() % 120);
    const auto known = std::ranges::find(expected, label);
    ASSERT_EQ(gallery.contains(label), known != expected.end());
    if (known == expected.end()) {
      gallery.add(label, Matrix::Ones(1, 2).eval());
      expected.push_back(label);
    } else {
      gallery.remove(label);
      std::swap(*known, expected.back());
      expected.pop_back();
    }
    ASSERT_EQ(gallery.labels(), expected);
  }
  const auto with_twins = [&] {
    Gallery(Sets(diagonal_model(2, 1), Matrix::Ones(3, 2).eval()), {"a", "b", "a"});
  };
  EXPECT_TRUE(refuses(with_twins, "'a' names two identities"));
}

/// Screens all pairs against floors at each left row's third best sum. Returns the share that survived.
double expect_none_missed(const Matrix& left, const Matrix& right, const Vector& terms) {
  const Matrix sums = multiply(left, right.transpose()).rowwise() + terms.transpose();
  ByteScreen<double> screen;
  screen.set_left(left, Vector::LinSpaced(left.cols(), 1, 1.1));
  Vector floors(left.rows());
  for (Index i = 0; i < left.rows(); ++i) {
    Vector sorted = sums.row(i);
    std::ranges::sort(sorted, std::greater());
    floors[i] = sorted[2];
    screen.set_floor(i, 0, floors[i]);
  }
  std::vector<const double*> rows(right.rows());
  for (Index j = 0; j < right.rows(); ++j) rows[j] = &right(j, 0);
  EXPECT_TRUE(screen.find_survivors(rows, terms.data(), sums.size()));
  Matrix missed =
      (sums.colwise() - floors).array().unaryExpr([](double excess) { return excess >= 0 ? 1.0 : 0.0; });
  for (const auto [i, j] : screen.survivors()) missed(i, j) = 0;
  EXPECT_EQ(missed.sum(), 0);
  return static_cast<double>(screen.survivors().size()) / static_cast<double>(sums.size());
}

TEST(ByteScreen, MissesNoPairAndPassesFew) {
  Random random(5);
  at_each_simd_level([&] {
    for (const Index width : {8, 67, 256, 600}) {
      if (!ByteScreen<double>::serves(width)) continue;
      const Matrix left = standard_normal(13, width, random);
      Matrix right = standard_normal(500, width, random);
      EXPECT_LT(expect_none_missed(left, right, standard_normal(500, 1, random)), 0.1);
      // Parallel rows, rows of one value and rows in one half of each word give the largest sums of codes.
      Matrix extreme = left;
      extreme.topRows(3).setOnes();
      extreme.row(1) *= -1;
      for (Index j = 0; j < width; ++j) extreme(2, j) = j % 4 < 2 ? 1 : 0;
      extreme.row(3).tail(width - 2).setZero();
      extreme.row(3).head(2).setOnes();
      right.topRows(13) = 5 * extreme;
      right.middleRows(13, 13) = -5 * extreme;
      expect_none_missed(extreme, right, Vector::Zero(500));
      // Past float32's range on either side.
      right.row(30) *= 1e100;
      right.row(31) *= 1e-100;
      extreme.row(5) *= 1e100;
      extreme.row(6) *= 1e-100;
      expect_none_missed(extreme, right, Vector::Zero(500));
      expect_none_missed(extreme, right, 1e60 * standard_normal(500, 1, random));
    }
  });
}

}  // namespace
}  // namespace lingauss
