#include <atomic>

#include "base/checks.h"
#include "base/kept_threads.h"
#include "base/parallel.h"
#include "base/short_text.h"
#include "linalg/decompositions.h"
#include "linalg/panel_product.h"
#include "linalg/small_products.h"
#include "lingauss/keys.h"
#include "support.h"

namespace lingauss {

TEST(Products, MatchPlainLoopsForEveryLayoutAndThreadCount) {
  Random random(1);
  const Matrix a = standard_normal(37, 11, random);
  const Matrix b = standard_normal(11, 23, random);
  const Matrix a_transposed = a.transpose();
  const Matrix expected = a.lazyProduct(b);
  EXPECT_TRUE(near(multiply(a, b), expected));
  EXPECT_TRUE(near(multiply(a_transposed.transpose(), b), expected));
  EXPECT_TRUE(near(multiply(a.middleRows(3, 5), b.rightCols(4)), expected.block(3, 19, 5, 4)));
  EXPECT_TRUE(near(multiply_vector(a, b.col(2)), expected.col(2)));
  EXPECT_TRUE(near(multiply(a.leftCols(0), b.topRows(0)), Matrix::Zero(37, 23)));

  const Matrix large = standard_normal(700, 210, random);
  const Matrix serial = multiply(large.transpose(), large);
  EXPECT_TRUE(near(multiply(large.transpose(), large, {.threads = 3}), serial));
  EXPECT_TRUE(near(gram(large, {.threads = 3}), serial));
  EXPECT_TRUE(near(gram(large.transpose(), {.threads = 3}), multiply(large, large.transpose())));
}

TEST(Products, GramPanelsMatchPlainLoopsForRaggedShapes) {
  at_each_simd_level([] {
    Random random(3);
    for (const Index columns : {32, 33, 47, 56, 75}) {
      for (const Index rows : {32, 129, 300}) {
        const Matrix wider = standard_normal(rows, columns + 3, random);
        const auto a = wider.middleCols(1, columns);
        Matrix sum = Matrix::Ones(columns + 1, columns + 2);
        Matrix expected = sum;
        expected.topLeftCorner(columns, columns) -= 0.5 * a.transpose().lazyProduct(a);
        add_gram(a, sum.topLeftCorner(columns, columns), -0.5);
        EXPECT_TRUE(near(Matrix(sum.triangularView<Eigen::Lower>()),
                         Matrix(expected.triangularView<Eigen::Lower>())));
        EXPECT_TRUE(near(sum.rightCols(2), expected.rightCols(2)));
      }
    }
  });
}

TEST(Products, PanelProductsMatchPlainLoopsForRaggedShapes) {
  at_each_simd_level([] {
    Random random(4);
    for (const auto [rows, columns, depth] :
         {std::array<Index, 3>{16, 48, 20}, {13, 53, 3}, {9, 613, 9}, {8, 20, 11}, {3, 5, 0}}) {
      const Matrix left = standard_normal(rows, depth + 1, random);
      const Matrix right = standard_normal(columns, depth + 1, random);
      const Vector row_terms = left.col(depth);
      const Vector column_terms = right.col(depth);
      Matrix out = Matrix::Ones(rows + 1, columns + 2);
      Matrix expected = out;
      for (Index i = 0; i < rows; ++i) {
        for (Index j = 0; j < columns; ++j) {
          expected(i, j) =
              left.row(i).head(depth).dot(right.row(j).head(depth)) + row_terms[i] + column_terms[j];
        }
      }
      PanelProduct<double> product;
      product.pack(right.leftCols(depth), column_terms.data());
      Index visited = 0;
      product.multiply(left.leftCols(depth), row_terms.data(), out.topLeftCorner(rows, columns),
                       [&](const View<double>& part) { visited += part.size(); });
      EXPECT_TRUE(near(out, expected));
      EXPECT_EQ(visited, rows * columns);

      // Without terms, and with the factor as it is.
      const MatrixOf<float> factor = right.transpose().cast<float>();
      MatrixOf<float> plain(rows, columns);
      PanelProduct<float> in_float32;
      in_float32.pack(factor.transpose(), nullptr);
      in_float32.multiply(MatrixOf<float>(left.cast<float>()), nullptr, plain);
      EXPECT_TRUE(near(plain.cast<double>(), left.lazyProduct(right.transpose()), 1e-5));
      EXPECT_NEAR(squared_length(right.data(), right.size()), right.squaredNorm(), 1e-9);
    }
  });
}

TEST(Decompositions, RebuildTheirMatrix) {
  Random random(2);
  const Matrix tall = standard_normal(20, 7, random);
  const Matrix symmetric = gram(tall);

  const auto [values, vectors] = symmetric_eigen(symmetric);
  EXPECT_TRUE(std::is_sorted(values.begin(), values.end(), std::greater()));
  EXPECT_TRUE(near(multiply(symmetric, vectors), vectors * values.asDiagonal()));

  const Matrix lower = cholesky(symmetric);
  Matrix solved = symmetric;
  solve_lower(lower, solved);
  EXPECT_TRUE(near(solved, lower.transpose()));
  EXPECT_NEAR(log_determinant(lower), values.array().log().sum(), 1e-10);
  solved = symmetric;
  solve_cholesky(lower, solved);
  EXPECT_TRUE(near(solved, Matrix::Identity(7, 7)));

  const auto [basis, upper] = thin_qr(tall);
  EXPECT_TRUE(near(multiply(basis, upper), tall));
  EXPECT_TRUE(near(gram(basis), Matrix::Identity(7, 7)));
}

TEST(KeyIndex, NumbersKeysInBatchesAsOneByOne) {
  // So many that some differing keys share their 32-bit hash.
  constexpr Index kDistinct = 200'000;
  Keys present;
  Keys absent;
  for (Index i = 0; i < kDistinct + 100; ++i) {
    present.push_back(std::to_string(i % kDistinct));
    absent.push_back("x" + std::to_string(i));
  }
  KeyIndex index;
  const std::vector<Index> numbers = index.insert_all(present);
  ASSERT_EQ(index.size(), kDistinct);
  for (Index i = 0; i < present.size(); ++i) ASSERT_EQ(numbers[i], i % kDistinct);
  EXPECT_EQ(index.find_all(present.views()), numbers);
  EXPECT_EQ(index.find_all(absent.views()), std::vector<Index>(absent.size(), KeyIndex::kAbsent));
  EXPECT_EQ(index.find("7"), 7);
  EXPECT_EQ(index.insert("007"), kDistinct);
}

TEST(Parallel, RethrowsTheEarliestFailure) {
  const auto work = [] {
    parallel_for({.threads = 4}, 100, [](Index task, int) {
      if (task >= 40) fail("task ", task, ".");
    });
  };
  EXPECT_TRUE(refuses(work, "task 40."));
}

TEST(Parallel, KeptThreadsServeStepAfterStep) {
  const KeptThreads kept;
  thread_local int steps_of_this_thread = 0;
  std::vector<int> steps(3);
  for (const int threads : {3, 2, 3, 1, 3}) {
    std::atomic<int> inner_tasks = 0;
    parallel_for_fixed({.threads = threads}, threads, [&](Index task, int) {
      steps[task] = ++steps_of_this_thread;
      parallel_for({.threads = 2}, 5, [&](Index, int) { ++inner_tasks; });
    });
    EXPECT_EQ(inner_tasks, 5 * threads);
    EXPECT_TRUE(refuses([] { parallel_for({.threads = 3}, 9, [](Index task, int) { fail("task ", task); }); },
                        "task 0"));
    std::this_thread::sleep_for(std::chrono::milliseconds(threads));  // They fall asleep.
  }
  EXPECT_EQ(steps[1], 4);
  EXPECT_EQ(steps[2], 3);
}

TEST(Keys, CompareByWordsAsByBytes) {
  Random random(3);
  for (int trial = 0; trial < 20000; ++trial) {
    std::string a(random() % 28, 'k');
    std::string b(trial % 4 == 0 ? random() % 28 : a.size(), 'k');
    for (std::string* key : {&a, &b}) {
      if (!key->empty() && random() % 3 > 0) (*key)[random() % key->size()] = static_cast<char>(random());
    }
    ASSERT_EQ(are_same_key(a, b), a == b);
    ASSERT_EQ(comes_before(a, b), a < b);
  }
}

TEST(Parallel, StopsWhenTheCallbackSaysSo) {
  std::atomic<int> done = 0;
  const Execution execution{.threads = 1, .on_progress = [&](const Progress&) { return done < 3; }};
  EXPECT_THROW(parallel_for(execution, 100, [&](Index, int) { ++done; }), Cancelled);
  EXPECT_EQ(done, 3);
}

TEST(Checks, CountGapsAndNameInfinity) {
  at_each_simd_level([] {
    Matrix rows = Matrix::Zero(2, 45);
    rows(0, 44) = rows(0, 3) = std::nan("");
    rows(1, 17) = -std::numeric_limits<double>::infinity();
    EXPECT_EQ(count_gaps(rows, 0, 0), 2);
    EXPECT_TRUE(refuses([&] { count_gaps(rows, 1, 10); }, "row 11 holds infinity in column 17"));
  });
}

}  // namespace lingauss
