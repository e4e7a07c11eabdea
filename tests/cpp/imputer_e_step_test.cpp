#include <numeric>

#include "base/parallel.h"
#include "imputer/filling/trees.h"
#include "imputer/members/truncated_e_step.h"
#include "latent_support.h"
#include "linalg/decompositions.h"

namespace lingauss {
namespace {

/// Two clusters that overlap, and rows with any number of gaps from none to all.
struct OverlappingClusters {
  explicit OverlappingClusters(Index size) {
    Random random(size);
    const LowRankGaussian one = random_latent_model(size, 2, random);
    clusters = {one, LowRankGaussian({.mean = one.mean().array() + 0.05,
                                      .loadings = 1.1 * one.loadings(),
                                      .noise_variance = 1.05 * one.noise_variance()})};
    member = {0, 1, 1, Eigen::Vector2d(30, 10), Matrix(2, size), Matrix(2 * size, size)};
    for (Index k = 0; k < 2; ++k) {
      member.means.row(k) = clusters[k].mean();
      member.covariances.middleRows(k * size, size) = clusters[k].covariance();
    }
    rows.values = one.sample(2 * size + 1, 2);
    for (Index i = 0; i < rows.values.rows(); ++i) {
      const double share = static_cast<double>(i) / static_cast<double>(2 * size);
      rows.values.row(i) = with_gaps(rows.values.row(i), share, random);
    }
  }

  std::vector<LowRankGaussian> clusters;
  ImputerMember member;
  BoundedRows rows;
};

TEST(ImputerEStep, SumsAgreeWithDenseAlgebra) {
  for (const Index size : {3, 8, 27}) {
    const OverlappingClusters given(size);
    const Index height = given.rows.values.rows();
    const Vector weights = Vector::LinSpaced(height, 0.5, 2);
    std::vector<Matrix> wanted(2, Matrix::Zero(size + 1, size));
    for (Index i = 0; i < height; ++i) {
      const DenseConditional dense[] = {{given.clusters[0], given.rows.values.row(i)},
                                        {given.clusters[1], given.rows.values.row(i)}};
      const double odds = std::exp(dense[1].log_density - dense[0].log_density) / 3;
      for (Index k = 0; k < 2; ++k) {
        const double weight = weights[i] * (k == 0 ? 1 : odds) / (1 + odds);
        const Vector mean = dense[k].mean.tail(size) - given.clusters[k].mean();
        wanted[k].topRows(size) +=
            weight * (dense[k].covariance.bottomRightCorner(size, size) + mean.lazyProduct(mean.transpose()));
        wanted[k].row(size) += weight * mean;
      }
    }
    at_each_simd_level([&] {
      const MixturePrecisions mixture(given.member);
      const GappyRows rows(given.rows);
      TruncatedEStep e_step(mixture, rows, TruncatedEStep::likeliest_of(Matrix::Zero(height, 2)), weights);
      for (const bool searches : {false, true}) {
        if (searches) e_step.find_likeliest(kSerial);
        const std::span sums = e_step.run(kSerial);
        EXPECT_NEAR(sums[0].weight + sums[1].weight, weights.sum(), 1e-9);
        for (Index k = 0; k < 2; ++k) {
          EXPECT_TRUE(
              near(Matrix(sums[k].moments.topLeftCorner(size + 1, size)).triangularView<Eigen::Lower>(),
                   wanted[k].triangularView<Eigen::Lower>()));
        }
      }
    });
  }
}

TEST(ImputerEStep, ClustersInvertedTogetherAreThoseInvertedSingly) {
  ImputerMember member = OverlappingClusters(13).member;
  member = {0,
            1,
            1,
            Vector::LinSpaced(10, 1, 10),
            member.means.replicate(5, 1),
            member.covariances.replicate(5, 1)};
  const OverlappingClusters given(13);
  const GappyRows rows(given.rows);
  at_each_simd_level([&] {
    const MixturePrecisions singly(member);
    MixturePrecisions together(10, 13);
    together.update(member);
    EXPECT_TRUE(near(ClusterPosteriors(together, rows).log_shares(rows.order()),
                     ClusterPosteriors(singly, rows).log_shares(rows.order())));
  });
}

TEST(ImputerEStep, ARowGetsTheSameBitsBesideAnyOthers) {
  const OverlappingClusters given(14);
  const GappyRows rows(given.rows);
  const MixturePrecisions mixture(given.member);
  at_each_simd_level([&] {
    ClusterPosteriors alone(mixture, rows);
    ClusterPosteriors together(mixture, rows);
    together.for_each(1, rows.order(), ClusterPosteriors::Want::covariances, [&] {
      for (Index i = 0; i < std::ssize(together.chosen()); ++i) {
        alone.for_each(1, together.chosen().subspan(i, 1), ClusterPosteriors::Want::covariances, [&] {
          EXPECT_TRUE(alone.filled().row(0) == together.filled().row(i));
          EXPECT_TRUE(alone.covariance(0) == together.covariance(i));
        });
      }
    });
  });
}

TEST(ImputerEStep, DrawsHaveTheGapsCovariance) {
  const OverlappingClusters given(9);
  const GappyRows rows(given.rows);
  const MixturePrecisions mixture(given.member);
  const std::vector<Index> copies(8000, 12);
  at_each_simd_level([&] {
    ClusterPosteriors posteriors(mixture, rows);
    Matrix mean;
    Matrix covariance;
    posteriors.for_each(0, std::span(copies).first(1), ClusterPosteriors::Want::covariances, [&] {
      mean = posteriors.filled();
      covariance = posteriors.covariance(0);
    });
    for (const auto want : {ClusterPosteriors::Want::means, ClusterPosteriors::Want::covariances}) {
      RowBits bits(0, 0);
      Matrix sum = Matrix::Zero(covariance.rows(), covariance.cols());
      posteriors.for_each(0, copies, want, [&] {
        posteriors.draw(bits);
        const Matrix noise = Matrix(posteriors.filled().rowwise() - mean.row(0))(Eigen::all, rows.gaps(12));
        sum += noise.transpose().lazyProduct(noise);
      });
      EXPECT_LT((sum / 8000 - covariance).norm(), 0.06 * covariance.norm());
    }
  });
}

TEST(ImputerEStep, LimitsOnUnrelatedGapsAreMetOneByOneAndRelatedOnesStayConsistent) {
  constexpr Index kSize = 19;  // Past two rounds of pending changes.
  const BoundedRows rows{Matrix::Constant(1, kSize, kGap), Matrix::Constant(1, kSize, -HUGE_VAL),
                         Vector::LinSpaced(kSize, -1, 1).transpose()};
  std::vector<int> gaps(kSize);
  std::iota(gaps.begin(), gaps.end(), 0);
  const Vector centre = Vector::Zero(kSize);
  at_each_simd_level([&] {
    for (const double shared : {0.0, 0.5}) {
      const Matrix prior = Matrix::Identity(kSize, kSize).array() + shared;
      CensoredGaps censoring;
      View<double> covariance = censoring.start(kSize);
      covariance = prior;
      Vector filled = centre;
      std::vector<TruncatedNormal> marginals(kSize);
      censoring.condition(rows, 0, gaps, centre.data(), filled.data(), marginals.data());
      // At the fixed point, each cell has the moments of its cut distribution.
      for (Index a = 0; a < kSize; ++a) {
        const auto wanted =
            (shared == 0 ? TruncatedNormal{0, 1, -HUGE_VAL, rows.upper(0, a)} : marginals[a]).moments();
        EXPECT_NEAR(filled[a], wanted.mean, shared == 0 ? 1e-9 : 0.01);
        EXPECT_NEAR(covariance(a, a), wanted.variance, shared == 0 ? 1e-9 : 0.01);
      }
      // Pseudo-observations change only the precision's diagonal.
      Matrix before = prior;
      Matrix after = covariance;
      invert_positive_definite(before);
      invert_positive_definite(after);
      after.diagonal() = before.diagonal();
      EXPECT_TRUE(near(after, before));
    }
  });
}

TEST(ImputerTrees, AreTheSameAtEachSimdLevelAndFindAFeatureInAnyBand) {
  Random random(3);
  BinnedRows rows(600, 37);
  for (std::uint8_t& bin : rows.reshaped()) bin = random() % kTreeBins;
  Vector truth(rows.rows());
  for (Index i = 0; i < rows.rows(); ++i) truth[i] = (rows(i, 36) > 40 ? 1 : 0) - (rows(i, 17) < 12 ? 1 : 0);
  const auto fit = [&] { return fit_trees(rows, std::vector<bool>(37), truth, 4, RowBits(0, 0)); };
  const TreeRules rules = fit();
  at_each_simd_level([&] { EXPECT_EQ(fit().values, rules.values); });
  for (Index i = 0; i < rows.rows(); ++i) truth[i] -= apply_rules(rules, 0, rules.size(), &rows(i, 0));
  EXPECT_LT(truth.squaredNorm() / 600, 0.005);
}

}  // namespace
}  // namespace lingauss
