#include "latent_support.h"
#include "linalg/eigen_search.h"
#include "linalg/thin_product.h"
#include "lingauss/bayesian_pca.h"
#include "lingauss/factor_analysis.h"
#include "lingauss/ppca.h"

namespace lingauss {
namespace {

using LatentFitter = std::function<LatentFit(const Dataset&)>;

std::vector<LatentFitter> latent_fitters(std::optional<Index> rank) {
  return {[=](const Dataset& data) { return fit_ppca(data, {.components = rank}); },
          [=](const Dataset& data) {
            return fit_ppca(data, {.components = rank, .method = PpcaMethod::em, .standardize = true});
          },
          [=](const Dataset& data) { return fit_factor_analysis(data, {.components = rank}); },
          [=](const Dataset& data) { return fit_bayesian_pca(data, {.max_components = rank}); }};
}

testing::AssertionResult warns_of(const FitSummary& summary, const std::string& words) {
  for (const Message& warning : summary.warnings) {
    if (warning.text().find(words) != std::string::npos) return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "the warnings are " << testing::PrintToString(summary.warnings);
}

/// No small move of the parameters raises the likelihood.
void expect_local_maximum(const LatentFit& fit, const Matrix& rows, bool shared_noise, Random& random) {
  EXPECT_TRUE(fit.summary.converged);
  double dense = 0;
  for (Index i = 0; i < rows.rows(); ++i) dense += DenseConditional(fit.model, rows.row(i)).log_density;
  EXPECT_NEAR(fit.summary.log_likelihood, dense, 1e-7);
  EXPECT_NEAR(fit.summary.log_likelihood_history.back(), dense, 1e-7);
  for (int trial = 0; trial < 10; ++trial) {
    const Matrix move = 1e-3 * standard_normal(rows.cols(), fit.model.rank() + 2, random);
    for (const double sign : {-1, 1}) {
      LowRankGaussian::Parameters moved = fit.model.parameters();
      moved.loadings += sign * move.rightCols(fit.model.rank());
      moved.mean += sign * move.col(0);
      for (Index j = 0; j < rows.cols(); ++j)
        moved.noise_variance[j] *= 1 + sign * move(shared_noise ? 0 : j, 1);
      EXPECT_LT(LowRankGaussian(moved).log_density(rows).sum(), fit.summary.log_likelihood);
    }
  }
}

TEST(LeadingEigen, MatchesTheWholeDecomposition) {
  Random random(2);
  for (const Index rank : {0, 4}) {  // Without a gap in the spectrum, the search gives way to LAPACK.
    const Matrix rows = low_rank_rows(150, 120, rank, 0.1, random).array() - 3;
    const Spectrum all = symmetric_eigen(gram(rows));
    const Spectrum axes = leading_eigen(gram(rows), 4, 1e-12, kSerial);
    EXPECT_TRUE(near(axes.values.head(4), all.values.head(4)));
    EXPECT_TRUE(near(gram(axes.vectors.leftCols(4).transpose()), gram(all.vectors.leftCols(4).transpose())));
  }
}

TEST(LeadingEigen, TellsApartCloseAndEqualEigenvaluesOfALargeMatrix) {
  constexpr Index kSize = 403;
  constexpr Index kWanted = 5;
  Random random(4);
  const Matrix basis = thin_qr(standard_normal(kSize, kSize, random)).basis;
  const Vector flat = Vector::LinSpaced(kSize, 2, 1);
  std::vector<Vector> spectra(4, flat);
  spectra[1].head(2) << 1e8, 300;
  spectra[2].head(kWanted).setConstant(2.01);
  spectra[3].tail(kSize - 3).setZero();
  for (const Vector& values : spectra) {
    const Matrix matrix = gram(Matrix(values.cwiseSqrt().asDiagonal() * basis));
    const Spectrum axes = leading_eigen(matrix, kWanted, 1e-12, kSerial);
    const Matrix vectors = axes.vectors.leftCols(kWanted);
    const double slack = 1e-11 + 1e-13 * values[0];
    EXPECT_LT((axes.values.head(kWanted) - values.head(kWanted)).norm(), slack);
    EXPECT_LT((multiply(matrix, vectors) - vectors * values.head(kWanted).asDiagonal()).norm(), slack);
    EXPECT_TRUE(near(gram(vectors), Matrix::Identity(kWanted, kWanted)));
  }
}

TEST(EigenSearch, NeedsFewDeepStepsWhereEigenvaluesLieClose) {
  Random random(5);
  const Vector values = Vector::LinSpaced(600, 2, 1);
  EigenSearch search([&](const Matrix& rows) -> Matrix { return rows * values.asDiagonal(); },
                     standard_normal(search_block(6), 600, random), 6, kSerial);
  EXPECT_FALSE(search.converge_within(10, 1e-10));
  for (int step = 0; step < 25 && search.error() > 1e-10; ++step) search.deep_step(8, 1e-10);
  EXPECT_LE(search.error(), 1e-10);
  EXPECT_TRUE(near(search.spectrum().values.head(6), values.head(6)));
}

TEST(MultiplySymmetric, IsThePlainProductAtEachLevel) {
  Random random(6);
  const Matrix symmetric = gram(standard_normal(20, 261, random));
  for (const Index count : {1, 9, 24, 41}) {
    const Matrix rows = standard_normal(count, symmetric.rows(), random);
    at_each_simd_level(
        [&] { EXPECT_TRUE(near(multiply_symmetric(rows, symmetric, kSerial), multiply(rows, symmetric))); });
  }
}

TEST(Ppca, EachMethodMeetsTheFormulaOnTallAndWideRows) {
  Random random(3);
  for (const auto& [count, columns] : {std::pair<Index, Index>{300, 12}, {15, 40}}) {
    const Matrix rows = low_rank_rows(count, columns, 3, 0.5, random);
    const Matrix centred = rows.rowwise() - rows.colwise().mean();
    const Spectrum spectrum = symmetric_eigen(gram(centred) / static_cast<double>(count));
    Vector values = spectrum.values;
    values.tail(columns - 3).setConstant(values.tail(columns - 3).mean());
    const Matrix scaled = spectrum.vectors.array().rowwise() * values.transpose().array();
    for (const PpcaMethod method : {PpcaMethod::closed_form, PpcaMethod::em}) {
      at_each_simd_level([&] {
        const auto [model, summary] = fit_ppca(rows, {.components = 3, .method = method});
        EXPECT_TRUE(near(model.covariance(), multiply(scaled, spectrum.vectors.transpose()), 1e-8));
        EXPECT_TRUE(near(model.components().variances, values.head(3)));
        EXPECT_NEAR(model.log_density(rows).sum(), summary.log_likelihood, 1e-7);
      });
    }
  }
}

TEST(LatentFits, ReachAMaximumOfTheObservedLikelihood) {
  Random random(4);
  for (const double share : {0.0, 0.3}) {
    const Matrix rows = with_gaps(low_rank_rows(200, 9, 2, 1, random), share, random);
    expect_local_maximum(fit_ppca(rows, {.components = 2}), rows, true, random);
    expect_local_maximum(fit_factor_analysis(rows, {.components = 2}), rows, false, random);
  }
  const Matrix wide = low_rank_rows(30, 520, 2, 2, random);
  expect_local_maximum(fit_factor_analysis(wide, {.components = 2}), wide, false, random);
}

TEST(LatentFits, AgreeInMemoryAndInScatteredBlocks) {
  Random random(5);
  for (const auto& [count, columns] : {std::pair<Index, Index>{90, 7}, {16, 530}}) {
    for (const double share : {0.0, 0.15}) {
      const Matrix rows =
          with_gaps(low_rank_rows(count, columns, 2, 1.5, random), share, random).array() + 1e6;
      for (const LatentFitter& fit : latent_fitters(2)) {
        const LatentFit whole = fit(rows);
        const LatentFit parts = fit(scattered_rows(rows, count / 2 - 1));
        EXPECT_NEAR(parts.summary.log_likelihood / whole.summary.log_likelihood, 1, 1e-9);
        EXPECT_TRUE(near(parts.model.loadings(), whole.model.loadings(), 1e-5));
      }
    }
  }
}

TEST(LatentFits, TakeOnePassOverCompleteTallRows) {
  Random random(6);
  const Matrix rows = low_rank_rows(100, 8, 2, 0.5, random);
  int passes = 0;
  EXPECT_EQ(fit_ppca(scattered_rows(rows, 30, &passes)).model.rank(), 2);
  EXPECT_EQ(fit_factor_analysis(scattered_rows(rows, 30, &passes)).model.rank(), 2);
  EXPECT_EQ(passes, 2);
}

TEST(Ppca, FindsTheRankOfAVeryWideStream) {
  Random random(7);
  const Matrix rows = low_rank_rows(12, 4200, 2, 0.5, random);
  const auto [model, summary] = fit_ppca(scattered_rows(rows, 5));
  EXPECT_EQ(model.rank(), 2);
  EXPECT_NEAR(summary.log_likelihood / fit_ppca(rows, {.components = 2}).summary.log_likelihood, 1, 1e-9);
}

TEST(LatentFits, AgreeOnAnyNumberOfThreads) {
  Random random(8);
  const Matrix rows = with_gaps(low_rank_rows(1500, 60, 6, 0.5, random), 0.2, random);
  const LatentFit one = fit_ppca(rows, {.components = 6}, {.threads = 1});
  const LatentFit three = fit_ppca(rows, {.components = 6}, {.threads = 3});
  EXPECT_TRUE(near(three.model.loadings(), one.model.loadings()));
  EXPECT_EQ(fit_ppca(rows, {.components = 6}, {.threads = 3}).model.loadings(), three.model.loadings());
  EXPECT_TRUE(near(one.model.impute(rows, false, {.threads = 3}).values,
                   one.model.impute(rows, false, kSerial).values));
}

TEST(LatentFits, FindTheRankAndCanAnswerZero) {
  Random random(9);
  for (const Index rank : {0, 3}) {
    for (const double share : {0.0, 0.2}) {
      const Matrix rows = with_gaps(low_rank_rows(150, 12, rank, 0.7, random), share, random);
      EXPECT_EQ(fit_ppca(rows).model.rank(), rank);
      EXPECT_EQ(fit_factor_analysis(rows).model.rank(), rank);
      // The prior lets a component of pure noise stay now and then.
      EXPECT_NEAR(fit_bayesian_pca(rows).model.rank(), rank + 0.5, 0.5);
    }
  }
}

TEST(Ppca, FloorsTheNoiseAndNamesTheRankOfExactData) {
  Random random(10);
  for (const double share : {0.0, 0.2}) {
    const Matrix rows = with_gaps(low_rank_rows(60, 12, 3, 0, random), share, random);
    const auto [model, summary] = fit_ppca(rows, {.components = 5});
    EXPECT_TRUE(warns_of(summary, "has rank 3"));
    EXPECT_TRUE(model.log_density(rows).allFinite());
  }
}

TEST(FactorAnalysis, NamesTheColumnOfAHeywoodCase) {
  Random random(11);
  const Matrix factor = standard_normal(200, 1, random);
  Matrix rows = standard_normal(200, 6, random).colwise() + factor.col(0);
  rows.col(4) = factor + 0.05 * (rows.leftCols(4).rowwise().mean() - factor);
  for (const double share : {0.0, 0.1}) {
    const Matrix gappy = with_gaps(rows, share, random);
    Dataset data(gappy);
    data.set_column_names({"a", "b", "c", "d", "pure", "f"});
    const auto [model, summary] = fit_factor_analysis(data, {.components = 1});
    EXPECT_EQ(model.findings().heywood_columns, std::vector<Index>{4});
    EXPECT_TRUE(warns_of(summary, "column 'pure'"));
    EXPECT_LT(summary.iterations, 60);
  }
}

TEST(LatentFits, NameWhatTheyCannotFit) {
  Random random(12);
  const Matrix rows = low_rank_rows(20, 4, 1, 1, random);
  const auto changed = [&](Index first, Index count, double value) {
    Matrix copy = rows;
    copy.col(2).segment(first, count).setConstant(value);
    return copy;
  };
  for (const LatentFitter& fit : latent_fitters(1)) {
    EXPECT_TRUE(refuses([&] { fit(changed(0, 20, kGap)); }, "nothing is observed in column 2"));
    EXPECT_TRUE(refuses([&] { fit(changed(7, 1, HUGE_VAL)); }, "row 7 holds infinity in column 2"));
    EXPECT_TRUE(refuses([&] { fit(changed(7, 1, 1e200)); }, "column 2 are too large"));
    EXPECT_TRUE(refuses([&] { fit(rows.topRows(1)); }, "at least 2 rows"));
    EXPECT_TRUE(refuses([&] { fit(Matrix(Matrix::Ones(5, 3))); }, "every column is constant"));
  }
  EXPECT_TRUE(refuses([&] { fit_ppca(rows, {.components = 4}); }, "at most 3"));
  EXPECT_TRUE(refuses([&] { fit_factor_analysis(rows, {.components = -1}); }, "negative"));
  EXPECT_TRUE(refuses([&] { fit_ppca(changed(3, 1, kGap), {.method = PpcaMethod::closed_form}); },
                      "column 2 has gaps"));
}

TEST(LatentFits, StopWhenCancelledOrOutOfSteps) {
  Random random(13);
  const Matrix rows = with_gaps(low_rank_rows(100, 8, 3, 1, random), 0.4, random);
  const auto [model, summary] = fit_ppca(rows, {.components = 3, .max_iterations = 2});
  EXPECT_FALSE(summary.converged);
  EXPECT_EQ(summary.iterations, 2);
  EXPECT_NEAR(model.log_density(rows).sum(), summary.log_likelihood, 1e-7);
  const Execution impatient{.on_progress = [](const Progress& progress) { return progress.done < 2; }};
  EXPECT_THROW(fit_bayesian_pca(rows, {}, impatient), Cancelled);
}

}  // namespace
}  // namespace lingauss
