#include <cmath>

#include "identity_support.h"
#include "linalg/tridiagonal.h"
#include "math/exponentials.h"
#include "math/sorted_columns.h"
#include "tuning/folds/folds.h"
#include "tuning/search/binned_cllr.h"
#include "tuning/search/column_fits.h"

namespace lingauss {
namespace {

/// Of full rank, of low rank, diagonal in part, and 0.
std::vector<Matrix> symmetric_matrices(Index size, Random& random) {
  Matrix partly_diagonal = gram(standard_normal(2 * size, size, random));
  partly_diagonal.bottomLeftCorner(size / 2, size - size / 2).setZero();
  mirror_lower(partly_diagonal);
  partly_diagonal.bottomRightCorner(size / 2, size / 2).setIdentity();
  return {gram(standard_normal(2 * size, size, random)), gram(standard_normal(2, size, random)),
          partly_diagonal, Matrix::Zero(size, size)};
}

TEST(Tridiagonalization, RotatesAMatrixOfAnySizeAndScaleToItsBands) {
  at_each_simd_level([] {
    Random random(1);
    for (const Index size : {1, 2, 3, 8, 9, 31, 50}) {
      for (const Matrix& symmetric : symmetric_matrices(size, random)) {
        for (const double scale : {1.0, 1e-200, 1e200}) {
          const Tridiagonalization reduction(scale * Matrix(symmetric.triangularView<Eigen::Lower>()));
          Matrix bands = reduction.bands().diagonal.asDiagonal();
          for (Index j = 0; j + 1 < size; ++j)
            bands(j, j + 1) = bands(j + 1, j) = reduction.bands().beside[j];
          Matrix axes = Matrix::Identity(size, size);
          reduction.rotate(axes);
          EXPECT_TRUE(near(multiply(multiply(axes, bands), axes.transpose()), scale * symmetric, 1e-13));
          reduction.rotate_back(axes);
          EXPECT_TRUE(near(axes, Matrix::Identity(size, size), 1e-13));
        }
      }
    }
  });
}

TEST(Tridiagonalization, GivesEigenvectorsAndRefusesOverflow) {
  at_each_simd_level([] {
    Random random(2);
    for (Matrix symmetric : symmetric_matrices(70, random)) {
      const auto [values, vectors] = symmetric_eigen(symmetric);
      EXPECT_TRUE(near(values, symmetric_eigenvalues(symmetric), 1e-13));
      EXPECT_TRUE(
          near(multiply(Matrix(vectors * values.asDiagonal()), vectors.transpose()), symmetric, 1e-13));
      EXPECT_TRUE(near(gram(vectors), Matrix::Identity(70, 70), 1e-13));
      symmetric(40, 3) = INFINITY;
      EXPECT_TRUE(refuses([&] { symmetric_eigen(symmetric); }, "too large"));
    }
  });
}

TEST(SortedColumns, AreThoseOfAPlainSort) {
  at_each_simd_level([] {
    Random random(3);
    for (const Index rows : {1, 2, 3, 7, 64, 65, 300}) {
      Matrix values = (5 * standard_normal(rows, 19, random)).array().round();
      values(0, 0) = INFINITY;
      MatrixOf<float> rounded = values.cast<float>();
      Matrix expected = values.transpose();
      for (Index j = 0; j < expected.rows(); ++j) std::sort(&expected(j, 0), &expected(j, 0) + rows);
      sort_columns(values);
      sort_columns(rounded);
      EXPECT_TRUE(values == expected.transpose());
      EXPECT_TRUE(rounded.cast<double>() == values);
    }
  });
}

TEST(Exponentials, AreThoseOfTheCLibrary) {
  at_each_simd_level([] {
    const Vector exponents = Vector::LinSpaced(2003, -700, 700);
    Vector values = exponents;
    exponentiate({values.data(), values.data() + values.size()});
    for (Index i = 0; i < values.size(); ++i) ASSERT_NEAR(values[i] / std::exp(exponents[i]), 1, 1e-15);
  });
}

TEST(BinnedCllr, IsNearTheExactOne) {
  Random random(4);
  TrialScores part{.scores = standard_normal(5000, 1, random).col(0), .targets = 1000};
  part.scores.head(1000).array() += 2;
  const double* first = part.scores.data();
  const double exact =
      Evaluation(std::vector(first, first + 1000), std::vector(first + 1000, first + 5000)).min_cllr();
  at_each_simd_level([&] { EXPECT_NEAR(binned_min_cllr({&part, 1}), exact, 0.005 * exact); });
}

void expect_scores_of_the_model(Candidates& candidates, const Choices& choices, const Matrix& rows) {
  std::vector<Trial> trials;
  for (Index a = 0; a + 1 < rows.rows(); ++a) trials.push_back({a, a + 1});
  const UnshrunkFit fit = candidates.fit(choices.components, kFoldEm, kSerial);
  const PairTerms terms = PairScorer(fit, rows).terms(choices, trials);
  for (const Rescaling rescaling : {Rescaling::none, Rescaling::weighted, Rescaling::kaldi}) {
    const Verifier verifier(Verifier::Chain{
        .model = candidates.model(fit, choices, Purpose::keeping, kSerial), .rescaling = rescaling});
    const Vector expected = all_scores(verifier, rows).diagonal(1);
    EXPECT_TRUE(near(terms.scores(rescaling, trials), expected, 1e-4));
  }
}

TEST(PairScorer, ScoresAsTheShrunkModelDoes) {
  constexpr Index kColumns = 18;
  Random random(5);
  const JointBayesian truth = DenseIdentityModel(kColumns, kColumns, random).model();
  const Matrix rows = truth.sample(4, 2, 1).rows;
  const Preprocessing none{.columns = kColumns};
  // B has a low rank, B is dense, and the scatter is singular.
  for (const auto& [identities, each] : {std::pair(5, 12), std::pair(40, 3), std::pair(7, 3)}) {
    const JointBayesian::Samples data = truth.sample(identities, each, 2);
    IdentityStatistics statistics;
    Dataset(data.rows, data.labels).run(statistics, kSerial);
    Candidates candidates(complete_moments(statistics, kColumns, kSerial), none, kSerial);
    at_each_simd_level([&] {
      for (const Choices& choices :
           {Choices{.components = kColumns, .within_shrinkage = 0.3},
            Choices{.components = kColumns, .within_shrinkage = 0.1, .between_shrinkage = 0.5},
            Choices{.components = 12, .between_shrinkage = 0.3, .between_target = BetweenTarget::total}})
        expect_scores_of_the_model(candidates, choices, rows);
    });
  }
}

}  // namespace
}  // namespace lingauss
