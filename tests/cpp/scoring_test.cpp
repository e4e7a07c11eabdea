#include <numeric>
#include <set>
#include <thread>

#include "identity/scoring/soft_tails.h"
#include "identity/sets/gaps.h"
#include "identity/sets/set_statistics.h"
#include "identity_support.h"
#include "lingauss/gallery.h"

namespace lingauss {
namespace {

template <class T>
void expect_library_logarithm() {
  const Bounds tails{.low = -4, .high = 6.5};
  MatrixOf<T> scores(2, 301);
  for (Index j = 0; j < scores.cols(); ++j) scores(0, j) = static_cast<T>(std::pow(1.2, j - 30));
  scores.row(1) = -scores.row(0);
  at_each_simd_level([&] {
    MatrixOf<T> found = scores;
    soften_scores<T>(found, tails);
    for (Index k = 0; k < scores.size(); ++k) {
      const double expected = softened(scores.data()[k], tails);
      const bool is_within = expected == scores.data()[k];
      EXPECT_NEAR(found.data()[k], expected,
                  is_within ? 0 : 3 * std::numeric_limits<T>::epsilon() * std::abs(expected));
    }
  });
}

TEST(SoftTails, TheKernelAgreesWithTheLibrarysLogarithm) {
  expect_library_logarithm<float>();
  expect_library_logarithm<double>();
}

/// Every way to score the sets agrees with dense algebra. `sizes` cuts the rows into sets.
void expect_dense_scores(const DenseIdentityModel& dense, const Matrix& rows,
                         const std::vector<Index>& sizes) {
  std::vector<Index> numbers;
  std::vector<Matrix> groups;
  for (const Index size : sizes) {
    groups.emplace_back(rows.middleRows(std::ssize(numbers), size));
    numbers.insert(numbers.end(), size, std::ssize(groups) - 1);
  }
  const Index count = std::ssize(groups);
  Matrix expected(count, count);
  std::vector<Trial> trials;
  for (Index i = 0; i < count; ++i) {
    for (Index j = 0; j < count; ++j) {
      expected(i, j) = j < i ? expected(j, i) : dense.ratio(groups[i], groups[j]);
      trials.push_back({i, j});
    }
  }
  at_each_simd_level([&] {
    for (const auto& [precision, tolerance] :
         {std::pair{Precision::float64, 1e-9}, {Precision::float32, 1e-4}}) {
      Sets sets(dense.model(), precision);
      sets.add(rows, numbers);
      EXPECT_TRUE(near(score_matrix(sets, sets), expected, tolerance));
      const Vector listed = score_trials(sets, sets, trials);
      EXPECT_TRUE(near(Rows(listed.data(), count, count, count).to_matrix(), expected, tolerance));
    }
  });
}

TEST(Scoring, PairsMatchDenseAlgebra) {
  Random random(1);
  // Ranks below, between and above the widths of the vector registers.
  for (const Index rank : {1, 5, 19, 35}) {
    const DenseIdentityModel dense(rank + 2, rank, random);
    const Matrix first = standard_normal(3, rank + 2, random);
    const Matrix second = standard_normal(3, rank + 2, random);
    const MatrixOf<float> first_single = first.cast<float>();
    const MatrixOf<float> second_single = second.cast<float>();
    Matrix expected(3, 1);
    for (Index i = 0; i < 3; ++i)
      expected(i, 0) = dense.ratio(first.middleRows(i, 1), second.middleRows(i, 1));
    at_each_simd_level([&] {
      EXPECT_TRUE(near(score_pairs(dense.model(), first, second), expected));
      EXPECT_TRUE(near(score_pairs(dense.model(), first_single, second_single), expected, 1e-4));
    });
  }
}

TEST(Scoring, SetsOfAnySizeMatchDenseAlgebra) {
  Random random(2);
  const DenseIdentityModel dense(18, 17, random);
  expect_dense_scores(dense, standard_normal(5, 18, random), {1, 1, 1, 1, 1});
  expect_dense_scores(dense, standard_normal(7, 18, random), {2, 1, 3, 1});
}

TEST(Scoring, RowsWithGapsMatchDenseAlgebra) {
  Random random(3);
  const DenseIdentityModel dense(7, 5, random);
  Matrix rows = standard_normal(11, 7, random);
  rows.topRows(8) = with_gaps(rows.topRows(8), 0.35, random);
  rows.middleRows(3, 1).setConstant(kGap);
  expect_dense_scores(dense, rows, {1, 2, 1, 1, 4, 1, 1});
  EXPECT_EQ(all_scores(dense.model(), rows).middleRows(3, 1).cwiseAbs().maxCoeff(), 0);
}

TEST(Scoring, RowsThatSharePatternsOfGapsMatchDenseAlgebra) {
  Random random(10);
  const DenseIdentityModel dense(9, 7, random);
  // Nine rows of each pattern make a run, the rest are scored pair by pair.
  Matrix rows = standard_normal(41, 9, random);
  for (Index i = 0; i < 41; ++i) {
    if (i % 3 == 1) rows.row(i).head(3).setConstant(kGap);
    if (i % 3 == 2) rows.row(i).segment(2, 6).setConstant(kGap);
  }
  rows(27, 8) = kGap;
  std::vector<Index> sizes(28, 1);
  sizes.insert(sizes.end(), {2, 3, 8});
  expect_dense_scores(dense, rows, sizes);
}

TEST(Scoring, ManyPatternsOfGapsMatchDenseAlgebra) {
  Random random(11);
  const DenseIdentityModel dense(10, 10, random);
  expect_dense_scores(dense, with_gaps(standard_normal(90, 10, random), 0.4, random),
                      std::vector<Index>(90, 1));
  // Unions whose gaps are many enough for BLAS to factor.
  const DenseIdentityModel wide(60, 55, random);
  expect_dense_scores(wide, with_gaps(standard_normal(7, 60, random), 0.5, random), {3, 4});
}

TEST(Scoring, ManyRowsAndUnorderedTrialsMatchDenseAlgebra) {
  Random random(21);
  const DenseIdentityModel dense(37, 35, random);
  // So many rows are projected by panels, and so many trials are sorted.
  const Matrix few = standard_normal(110, 37, random);
  const Matrix many = standard_normal(1200, 37, random);
  std::vector<Trial> trials(20'000), swapped;
  for (auto& [a, b] : trials) {
    a = static_cast<Index>(random() % 110);
    b = static_cast<Index>(random() % 1200);
    swapped.push_back({b, a});
  }
  at_each_simd_level([&] {
    const Sets first(dense.model(), few);
    const Sets second(dense.model(), many);
    const Matrix all = score_matrix(first, second);
    const Vector scores = score_trials(first, second, trials, {.threads = 2});
    EXPECT_EQ(score_trials(second, first, swapped, {.threads = 1}), scores);
    for (Index t = 0; const auto [a, b] : trials) {
      ASSERT_NEAR(scores[t], all(a, b), 1e-9);
      if (t++ % 4000 != 0) continue;
      EXPECT_NEAR(all(a, b), dense.ratio(few.row(a), many.row(b)), 1e-8);
      EXPECT_NEAR(all(a, b), score_pairs(dense.model(), few.row(a), many.row(b))[0], 1e-9);
    }
  });
}

TEST(Scoring, AFarCellIsFarAloneAsAmongManyRows) {
  Random random(22);
  const DenseIdentityModel dense(19, 19, random);
  const Verifier verifier(dense.model().with_record({.far_deviations = 24}));
  const Vector deviations = (dense.between + dense.within).diagonal().cwiseSqrt();
  for (const Index rows : {1, 40}) {
    for (Index j = 0; j < 19; ++j) {
      for (const double distance : {-24.1, 23.9, 24.1}) {
        Matrix given = dense.mean.transpose().replicate(rows, 1);
        given(0, j) += distance * deviations[j];
        Warnings warnings;
        Sets(verifier, Precision::float64).add(given, {}, {}, {}, &warnings);
        EXPECT_EQ(warnings.messages().size(), std::abs(distance) > 24 ? 1 : 0);
      }
    }
  }
}

TEST(SetStatistics, AddUpToTheEvidenceOfTheUnion) {
  Random random(12);
  const DenseIdentityModel dense(6, 6, random);
  const JointBayesian model = dense.model();
  const Vector& psi = model.parameters().between_variances;
  const Matrix rows = with_gaps(standard_normal(12, 6, random), 0.3, random);
  const auto statistics_of = [&](Index first, Index count) {
    SetStatistics total;
    total.sum.setZero(6);
    for (Index i = first; i < first + count; ++i) {
      const PartialRow row = project_partial(model, &rows(i, 0));
      total += {Information::of_sample(row.missing), row.seen};
    }
    return total;
  };
  SetStatistics both = statistics_of(0, 5);
  const double apart = both.evidence(psi) + statistics_of(5, 7).evidence(psi);
  both += statistics_of(5, 7);
  const double expected = dense.ratio(rows.topRows(5), rows.bottomRows(7));
  EXPECT_NEAR(both.evidence(psi) - apart, expected, 1e-9);
  ASSERT_TRUE(both.information.is_oversized());
  both.information = both.information.compacted();
  EXPECT_LE(both.information.missing_rows(), 6);
  EXPECT_NEAR(both.evidence(psi) - apart, expected, 1e-9);
}

TEST(SetStatistics, AFractionOfASampleIsANoisierSample) {
  Random random(13);
  DenseIdentityModel dense(5, 5, random);
  const JointBayesian model = dense.model();
  const Vector& psi = model.parameters().between_variances;
  Matrix rows = standard_normal(2, 5, random);
  rows(0, 1) = rows(1, 3) = kGap;
  constexpr double kWeight = 0.4;
  std::vector<SetStatistics> sets;
  for (Index i = 0; i < 2; ++i) {
    const PartialRow row = project_partial(model, &rows(i, 0));
    sets.push_back({Information::of_sample(row.missing), kWeight * row.seen});
    sets.back().information *= kWeight;
  }
  const double apart = sets[0].evidence(psi) + sets[1].evidence(psi);
  sets[0] += sets[1];
  dense.within /= kWeight;
  EXPECT_NEAR(sets[0].evidence(psi) - apart, dense.ratio(rows.topRows(1), rows.bottomRows(1)), 1e-9);
}

TEST(Scoring, ACancelledAdditionAddsNothing) {
  Random random(14);
  const Verifier verifier = DenseIdentityModel(8, 8, random).model();
  const Matrix rows = with_gaps(standard_normal(40, 8, random), 0.3, random);
  std::vector<Index> numbers(40);
  for (Index i = 0; i < 40; ++i) numbers[i] = i % 3;
  Sets sets(verifier, Rows(rows).slice(0, 2));
  const Matrix before = score_matrix(sets, sets);
  std::set<std::string> stages;
  // Each attempt is cancelled one poll later, until one comes through.
  for (int allowed = 0;; ++allowed) {
    int polls = 0;
    const auto cancel = [&](const Progress& progress) {
      stages.emplace(progress.stage);
      return polls++ < allowed;
    };
    try {
      sets.add(rows, numbers, {}, {1, cancel});
      break;
    } catch (const Cancelled&) {
      ASSERT_TRUE(near(score_matrix(sets, sets), before, 0));
    }
  }
  EXPECT_EQ(sets.size(), 3);
  EXPECT_EQ(stages, (std::set<std::string>{"", "Pooling sets", "Preparing rows", "Rows with gaps"}));
}

TEST(Scoring, RefusesBadInputByName) {
  Random random(4);
  const Verifier verifier = DenseIdentityModel(4, 4, random).model();
  Matrix rows = standard_normal(3, 4, random);
  Sets sets(verifier, rows);
  const Trial outside{0, 3};
  EXPECT_TRUE(refuses([&] { score_trials(sets, sets, {&outside, 1}); },
                      "trial 0 is (0, 3), but the sides have 3 and 3 sets"));
  EXPECT_TRUE(refuses([&] { sets.add(standard_normal(1, 5, random)); }, "the data has 5 columns"));
  rows(2, 1) = std::numeric_limits<double>::infinity();
  EXPECT_TRUE(refuses([&] { sets.add(rows); }, "row 2"));
  EXPECT_EQ(sets.size(), 3);
}

TEST(Scoring, EmbeddingsMultiplyToTheScores) {
  Random random(5);
  const Verifier verifier = staged_verifier(9, 6, random).with_calibration({0.5, -2});
  const Sets sets(verifier, standard_normal(5, 9, random));
  for (const bool compact : {false, true}) {
    const Matrix enroll = std::get<Matrix>(embed(sets, Side::enroll, {.compact = compact}));
    const Matrix test = std::get<Matrix>(embed(sets, Side::test, {.compact = compact}));
    EXPECT_TRUE(near(multiply(enroll, test.transpose()), score_matrix(sets, sets)));
  }
}

TEST(Scoring, ACohortGivesTheAverageOfTwoZScores) {
  Random random(6);
  const Verifier verifier = DenseIdentityModel(5, 5, random).model();
  Sets sets(verifier, standard_normal(2, 5, random));
  const Sets cohort(verifier, standard_normal(30, 5, random));
  const double raw = score_matrix(sets, sets)(0, 1);
  Matrix against = score_matrix(sets, cohort);
  double expected = 0;
  for (Index i = 0; i < 2; ++i) {
    double* scores = &against(i, 0);
    std::sort(scores, scores + 30, std::greater());
    const double mean = std::accumulate(scores, scores + 10, 0.0) / 10;
    const double square = std::inner_product(scores, scores + 10, scores, 0.0) / 10;
    expected += (raw - mean) / std::sqrt(square - mean * mean) / 2;
  }
  sets.normalize_against(cohort, 10);
  EXPECT_NEAR(score_matrix(sets, sets)(0, 1), expected, 1e-9 * std::abs(expected));
}

TEST(Scoring, OneModelServesManyThreads) {
  Random random(7);
  const Verifier verifier = DenseIdentityModel(10, 8, random).model();
  const Matrix rows = with_gaps(standard_normal(300, 10, random), 0.003, random);
  const Matrix expected = all_scores(verifier, rows, {.threads = 1});
  std::vector<std::thread> threads;
  for (int count = 1; count <= 4; ++count) {
    threads.emplace_back(
        [&, count] { EXPECT_TRUE(near(all_scores(verifier, rows, {.threads = count}), expected)); });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(Gallery, SearchFindsTheBestOfTheWholeMatrix) {
  Random random(8);
  const Verifier verifier = DenseIdentityModel(6, 6, random).model();
  const Sets gallery(verifier, with_gaps(standard_normal(2500, 6, random), 0.002, random));
  const Sets probes(verifier, standard_normal(3, 6, random));
  const Matrix scores = score_matrix(probes, gallery);
  Matrix sorted = scores;
  for (Index i = 0; i < 3; ++i) std::sort(&sorted(i, 0), &sorted(i, 0) + 2500, std::greater());
  at_each_simd_level([&] {
    const Matches matches = search(gallery, probes, 4);
    Matrix named(3, 4);
    for (Index i = 0; i < 12; ++i) named.data()[i] = scores(i / 4, matches.indices.data()[i]);
    EXPECT_TRUE(near(matches.scores, sorted.leftCols(4)));
    EXPECT_TRUE(near(matches.scores, named));
  });
}

TEST(Gallery, AddsAndRemovesWithoutTheEarlierRows) {
  Random random(9);
  const DenseIdentityModel dense(6, 4, random);
  const Matrix rows = with_gaps(standard_normal(5, 6, random), 0.2, random);
  const Matrix probe = standard_normal(1, 6, random);
  Gallery gallery(dense.model());
  gallery.add("gone", Rows(rows).slice(0, 2));
  gallery.add("kept", Rows(rows).slice(2, 1));
  gallery.remove("gone");
  gallery.add("kept", Rows(rows).slice(3, 2));
  EXPECT_TRUE(refuses([&] { gallery.add("new", standard_normal(1, 5, random)); }, "the data has 5 columns"));
  EXPECT_TRUE(refuses([&] { gallery.remove("gone"); }, "'gone'"));
  EXPECT_EQ(gallery.labels(), std::vector<std::string>{"kept"});
  const double expected = dense.ratio(rows.middleRows(2, 3), probe);
  EXPECT_NEAR(gallery.verify("kept", probe), expected, 1e-9);
  EXPECT_EQ(gallery.search(probe, 10, expected - 1).indices(0, 0), 0);
  EXPECT_EQ(gallery.search(probe, 10, expected + 1).indices(0, 0), -1);
}

}  // namespace
}  // namespace lingauss
