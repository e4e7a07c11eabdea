#include "mixture/selection.h"

#include <cmath>
#include <numeric>
#include <set>

#include "mixture/starts.h"
#include "table/row_sample.h"

namespace lingauss {
namespace {

/// Enough for BIC to tell some tens of clusters apart.
constexpr RowSamplePass::Size kSelectionSample{1000, 4000, 200'000};
constexpr Index kMostAutomaticClusters = 64;
/// A step costs the cube of the rank, and clusters are there so that each needs few components.
constexpr Index kMostAutomaticMixtureRank = 24;

constexpr int kSelectionSteps = 20;

struct ScoredMixture {
  MixtureFactors mixture;
  /// log-likelihood - parameters x log(rows) / 2
  double evidence = -std::numeric_limits<double>::infinity();
};

class MixtureSearch {
 public:
  MixtureSearch(const MixtureProblem& whole, Matrix sample, const MixtureOptions& options)
      : options_(options),
        sample_(std::move(sample)),
        data_(sample_),
        quiet_(with_threads(*whole.execution, whole.execution->threads)),
        problem_(whole),
        filled_(sample_.array().isNaN().select(0.0, sample_)),
        random_(options.seed) {
    const Index size = sample_.cols();
    problem_.data = &data_;
    problem_.execution = &quiet_;
    problem_.rows = sample_.rows();
    problem_.coordinates = {size, std::vector<Index>(size), Vector::Zero(size), Vector::Ones(size)};
    std::iota(problem_.coordinates.columns.begin(), problem_.coordinates.columns.end(), 0);
  }

  MixtureFactors run(const Execution& execution) {
    constexpr int kPatience = 3;
    // One cluster's model fills the gaps for k-means, and its rank is as high as the clusters' is likely to
    // be.
    ScoredMixture best =
        with_best_rank(fit(std::vector<Index>(sample_.rows(), 0),
                           options_.components.value_or(std::min<Index>(1, highest_rank(1)))));
    filled_ = model_of(best.mixture).impute(sample_, false, quiet_).values;
    if (options_.clusters) return with_given_clusters(best).mixture;

    ScoredMixture latest = best;
    for (Index clusters = 2, failures = 0; clusters <= kMostAutomaticClusters && failures < kPatience;
         clusters += std::max<Index>(1, clusters / 3)) {
      poll(execution, {"Numbers of clusters", clusters, 0});
      if (highest_rank(clusters) < options_.components.value_or(0)) break;
      latest = with_best_rank(best_start(latest, clusters, 1), true);
      const bool better = latest.mixture.size() > best.mixture.size() && latest.evidence > best.evidence;
      failures = better ? 0 : failures + 1;
      if (better) best = latest;
    }
    return best.mixture.size() == 1 ? best.mixture
                                    : without_spare_clusters(with_best_rank(std::move(best))).mixture;
  }

 private:
  /// The highest at which this many equal clusters would hold twice their fewest rows. It may be negative.
  [[nodiscard]] Index highest_rank(Index clusters) const {
    const Index by_rows = sample_.rows() / (2 * clusters) - static_cast<Index>(least_cluster_rows(0));
    return std::min({sample_.cols() - 1, clusters == 1 ? std::max<Index>(by_rows, 0) : by_rows,
                     std::max(kMostAutomaticMixtureRank, options_.components.value_or(0))});
  }

  static Mixture model_of(const MixtureFactors& mixture) {
    std::vector<LowRankGaussian> clusters;
    clusters.reserve(mixture.size());
    for (const Factors& own : mixture.clusters)
      clusters.emplace_back(LowRankGaussian::Parameters{LowRankGaussian::Kind::factor_analysis, own.mean,
                                                        own.loadings, own.noise});
    return {mixture.weights, std::move(clusters)};
  }

  [[nodiscard]] std::vector<Index> labels_of(const MixtureFactors& mixture) const {
    const Matrix shares = model_of(mixture).probabilities(sample_, quiet_);
    std::vector<Index> labels(shares.rows());
    for (Index i = 0; i < shares.rows(); ++i) shares.row(i).maxCoeff(&labels[i]);
    return labels;
  }

  [[nodiscard]] ScoredMixture refined(MixtureFactors start, int steps = kSelectionSteps) const {
    // A step must gain this share of what BIC charges for one more component.
    constexpr double kTolerance = 0.03;
    const Index size = sample_.cols();
    const double price = std::log(static_cast<double>(sample_.rows())) / 2;
    const StoppingRule stopping{kTolerance * price * static_cast<double>(start.size() * size), steps};
    MixtureEstimate estimate = fit_mixture_by_em(problem_, std::move(start), stopping);
    const Index rank = estimate.mixture.rank();
    const Index each =
        1 + size * (rank + 1) - triangle(rank - 1) + (problem_.noise == NoiseModel::shared ? 1 : size);
    const double evidence =
        estimate.log_likelihood() - price * static_cast<double>(estimate.mixture.size() * each);
    return {std::move(estimate.mixture), evidence};
  }

  ScoredMixture fit(const std::vector<Index>& labels, Index rank, int steps = kSelectionSteps) {
    return refined(start_from_labels(filled_, labels, rank, random_), steps);
  }

  /// Without each cluster's weakest components, whose variance goes to its noise.
  [[nodiscard]] MixtureFactors lowered(MixtureFactors mixture, Index rank) const {
    for (Factors& own : mixture.clusters) {
      turn_to_principal_axes(own);
      Vector lost = own.loadings.rightCols(own.rank() - rank).rowwise().squaredNorm();
      if (problem_.noise == NoiseModel::shared)
        lost.setConstant(lost.sum() / static_cast<double>(lost.size() - rank));
      own = {own.loadings.leftCols(rank), own.mean, own.noise + lost};
    }
    return mixture;
  }

  /// A pattern search on the rank, from these clusters.
  ScoredMixture with_best_rank(ScoredMixture best, bool rough = false) {
    if (options_.components) return best;
    const Index clusters = best.mixture.size();
    const std::vector<Index> labels = labels_of(best.mixture);
    std::set<Index> tried{best.mixture.rank()};
    const auto improves = [&](Index rank) {
      rank = std::clamp<Index>(rank, 0, std::max<Index>(highest_rank(clusters), 0));
      if (!tried.insert(rank).second) return false;
      ScoredMixture other =
          rank < best.mixture.rank() ? refined(lowered(best.mixture, rank)) : fit(labels, rank);
      if (other.evidence <= best.evidence || other.mixture.size() < clusters) return false;
      best = std::move(other);
      return true;
    };
    // While the clusters are still being counted, their rank only falls, and need not be exact.
    constexpr Index kRoughStrides = 6;
    const Index least_step = rough ? std::max<Index>(1, best.mixture.rank() / kRoughStrides) : 1;
    for (Index step = least_step; step >= least_step;) {
      const Index rank = best.mixture.rank();
      step = improves(rank - step) || (!rough && improves(rank + step)) ? 2 * step : step / 2;
    }
    return best;
  }

  /// From k-means, and from a fit with fewer clusters whose largest are cut in two.
  ScoredMixture best_start(const ScoredMixture& fewer, Index clusters, int k_means_starts) {
    const Index rank =
        options_.components.value_or(std::clamp<Index>(highest_rank(clusters), 0, fewer.mixture.rank()));
    std::vector<Index> labels = labels_of(fewer.mixture);
    for (Index fresh = fewer.mixture.size(); fresh < clusters; ++fresh) {
      Vector counts = Vector::Zero(fresh);
      for (const Index label : labels) ++counts[label];
      Index largest = 0;
      counts.maxCoeff(&largest);
      labels = split_cluster(filled_, std::move(labels), largest, fresh, random_);
    }
    constexpr int kRaceSteps = 5;  // By then it is plain which start will end best.
    ScoredMixture best = fit(labels, rank, kRaceSteps);
    for (int start = 0; start < k_means_starts; ++start) {
      ScoredMixture other = fit(k_means(filled_, clusters, random_), rank, kRaceSteps);
      if (std::pair(other.mixture.size(), other.evidence) > std::pair(best.mixture.size(), best.evidence))
        best = std::move(other);
    }
    return refined(std::move(best.mixture));
  }

  ScoredMixture with_given_clusters(const ScoredMixture& one) {
    constexpr int kStarts = 4;
    const Index clusters = options_.clusters.value_or(1);
    if (clusters == 1) return one;
    // The best clusters can differ at the rank that they turn out to need.
    const ScoredMixture first = with_best_rank(best_start(one, clusters, kStarts));
    return with_best_rank(
        best_start(first, clusters, first.mixture.rank() == one.mixture.rank() ? 0 : kStarts));
  }

  /// The search takes long strides, and a poor start can leave one true cluster in two parts.
  ScoredMixture without_spare_clusters(ScoredMixture best) {
    constexpr Index kTries = 3;
    for (Index attempt = 0; attempt < std::min(kTries, best.mixture.size() - 1);) {
      std::vector<Index> order(best.mixture.size());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, {}, [&](Index k) { return best.mixture.weights[k]; });
      order.erase(order.begin() + attempt++);
      MixtureFactors fewer{best.mixture.weights(order) / best.mixture.weights(order).sum(), {}};
      for (const Index k : order) fewer.clusters.push_back(best.mixture.clusters[k]);
      ScoredMixture other = refined(std::move(fewer));
      if (other.evidence <= best.evidence) continue;
      best = std::move(other);
      attempt = 0;
    }
    return best;
  }

  MixtureOptions options_;
  /// In the problem's coordinates.
  Matrix sample_;
  Dataset data_;
  Execution quiet_;
  MixtureProblem problem_;
  Matrix filled_;
  Random random_;
};

}  // namespace

MixtureFactors select_mixture(const MixtureProblem& problem, const MixtureOptions& options) {
  // Each cluster that was asked for should find several times its fewest rows in the sample.
  constexpr double kRoom = 8;
  RowSamplePass::Size size = kSelectionSample;
  const double wanted = kRoom * static_cast<double>(options.clusters.value_or(1)) *
                        least_cluster_rows(options.components.value_or(0));
  size.least_rows = std::max(size.least_rows, static_cast<Index>(wanted));
  size.most_rows = std::max(size.most_rows, size.least_rows);
  RowSamplePass pass(size, options.seed);
  problem.data->run(pass, *problem.execution);
  const ColumnTransform& coordinates = problem.coordinates;
  const Matrix rows = pass.take().values;
  require_columns(rows, coordinates.width);
  Matrix sample = (rows(Eigen::all, coordinates.columns).rowwise() - coordinates.centre.transpose()) *
                  coordinates.weight.asDiagonal();
  return MixtureSearch(problem, std::move(sample), options).run(*problem.execution);
}

}  // namespace lingauss
