#include "lingauss/clustering.h"

#include <cmath>
#include <numeric>

#include "base/checks.h"
#include "clustering/agglomeration.h"
#include "clustering/diarizer.h"
#include "clustering/membership.h"
#include "clustering/progress.h"
#include "clustering/within_scale.h"
#include "identity/sets/gap_patterns.h"
#include "verifier/scoring/row_order.h"
#include "verifier/scoring/row_screen.h"
#include "verifier/scoring/sets.h"

namespace lingauss {
namespace {

/// A set for each row, in that order. Even their rounding is then free of the input's order.
Sets sets_in_order(const Verifier& verifier, Rows rows, std::span<const Index> order,
                   const Execution& execution) {
  constexpr Index kCellsAtOnce = Index{1} << 20;
  const Index block = std::max<Index>(1, kCellsAtOnce / rows.cols());
  Sets sets(verifier, Precision::float32);
  for (Index first = 0; first < rows.rows(); first += block) {
    poll(execution, {"Preparing rows", first, rows.rows()});
    const auto numbers = order.subspan(first, std::min(block, rows.rows() - first));
    try {
      sets.add(gather_rows(rows, numbers), {}, {}, without_stages(execution));
    } catch (const InvalidRow& error) {
      throw error.at(numbers[error.row()]);
    }
  }
  return sets;
}

void check_clustering_options(const ClusteringOptions& options, Index rows) {
  if (options.clusters && options.threshold)
    fail("give ", mention::option("n_clusters"), " or ", mention::option("threshold"), ", not both");
  if (options.clusters && (*options.clusters < 1 || *options.clusters > rows))
    fail(mention::option("n_clusters"), " is ", *options.clusters,
         "; it must be from 1 to the number of rows, ", rows);
  if (options.threshold && !std::isfinite(*options.threshold))
    fail(mention::option("threshold"), " is ", *options.threshold, "; it must be finite");
}

/// The verifier's own, or the default for its kind.
Linkage linkage_of(const Verifier& verifier) {
  // A calibration is fitted to pairs of rows, which an average keeps to.
  const bool is_calibrated = verifier.calibration().parameters().line != Calibration();
  return verifier.chain().linkage.value_or(Linkage{is_calibrated, kTypicalCorrelation});
}

Thresholds thresholds_of(const Linkage& linkage, const Calibration& line, double asked) {
  Thresholds thresholds{linkage.threshold + asked};
  // Given enough rows, a likelihood ratio tells the halves of any identity apart that is not quite Gaussian.
  // Their pairs still match, so a calibrated average that is clearly high enough joins them again.
  constexpr double kClearMargin = 1;
  if (!linkage.is_average && line != Calibration())
    thresholds.of_average = std::max(linkage.threshold, 0.0) + kClearMargin + asked;
  return thresholds;
}

/// Each row with nothing observed makes a cluster while there are fewer than `wanted`, and then joins the
/// largest, which is where the prior puts it.
void place_unobserved_rows(std::vector<Index>& names, Index wanted) {
  std::vector<Index> sizes(names.size());
  Index clusters = 0;
  for (const Index name : names) {
    if (name != kNoCluster && sizes[name]++ == 0) ++clusters;
  }
  const Index largest = std::ranges::max_element(sizes) - sizes.begin();
  for (Index row = 0; row < std::ssize(names); ++row) {
    if (names[row] == kNoCluster) names[row] = clusters++ < wanted ? row : largest;
  }
}

/// The labels are under the number of rows, in no order.
Clustering cluster_sums(const Verifier& verifier, SetSums sums, const ClusteringOptions& options,
                        const Execution& execution) {
  const JointBayesian& model = verifier.model();
  const Linkage linkage = linkage_of(verifier);
  const MergeRule own{linkage.is_average, linkage.correlation, verifier.calibration().tangent(),
                      verifier.calibration().parameters().information * complete_pair_information(model)};
  const MergeRule by_likelihood{false, own.correlation, own.line, own.information};
  if (!verifier.chain().linkage && own.line == Calibration()) {
    if (const double scale = scale_to_fit_clusters(model, sums, own, execution); scale < 1) {
      std::vector<Index> all(sums.size());
      std::iota(all.begin(), all.end(), 0);
      sums = scaled_rows(model, sums, all, scale, execution);
    }
  }
  // To reach a count, an average would join two identities sooner than give up an outlier's cluster.
  Agglomeration merged =
      options.clusters
          ? merge_to_count(model, sums, by_likelihood, linkage.threshold, *options.clusters, execution)
          : merge_by_posterior(model, sums, own,
                               thresholds_of(linkage, own.line, options.threshold.value_or(0)), execution);
  // A rival this far under the floor takes less than the last digit of a strength.
  constexpr double kNegligibleLogOdds = 10;
  Memberships memberships(
      model, sums, by_likelihood, std::move(merged.names),
      {options.find_strengths, options.clusters ? kNoFloor : merged.floor - kNegligibleLogOdds}, execution);
  memberships.move_rows();

  Clustering result{.labels = memberships.names()};
  place_unobserved_rows(result.labels, options.clusters.value_or(sums.size()));
  if (options.find_strengths) result.strengths = memberships.strengths(own, merged.floor);
  return result;
}

/// As a score is the lower of those with and without far cells, a row that has some keeps only the company
/// that it has in both clusterings. The other rows stay as they are `without`.
void part_far_rows(const std::map<Index, Index>& far, const Clustering& with, Clustering& without) {
  std::map<std::pair<Index, Index>, Index> names;
  const Index rows = std::ssize(with.labels);
  for (Index row = 0; row < rows; ++row) {
    if (!far.contains(row)) names.try_emplace({without.labels[row], with.labels[row]}, without.labels[row]);
  }
  for (const auto& [row, place] : far) {
    without.labels[row] =
        names.try_emplace({without.labels[row], with.labels[row]}, rows + row).first->second;
    if (without.strengths.size() > 0)
      without.strengths[row] = std::min(without.strengths[row], with.strengths[row]);
  }
}

}  // namespace

Clustering cluster(const Verifier& verifier, Rows rows, const ClusteringOptions& options,
                   const Execution& execution, Warnings* warnings) {
  require_columns(rows, verifier.columns());
  check_clustering_options(options, rows.rows());
  if (rows.rows() == 0) return {};
  const std::vector<Index> order = order_by_hash(row_hashes(rows, execution));
  Sets sets = sets_in_order(verifier, rows, order, execution);
  if (warnings) warn_of_rows(verifier, rows, {}, *warnings);

  Sets::State& state = sets.state();
  Clustering found =
      cluster_sums(verifier, state.trimmed ? trimmed_sums(sets) : std::move(state.sets), options, execution);
  // A given count leaves no cluster to spare for far rows.
  if (state.trimmed && !options.clusters)
    part_far_rows(state.trimmed_numbers, cluster_sums(verifier, std::move(state.sets), options, execution),
                  found);

  Clustering result{std::vector<Index>(rows.rows())};
  for (Index i = 0; i < rows.rows(); ++i) result.labels[order[i]] = found.labels[i];
  result.labels = numbered_by_appearance(result.labels);
  if (options.find_strengths) {
    result.strengths.resize(rows.rows());
    result.strengths(order) = found.strengths;
  }
  return result;
}

std::vector<Index> diarize(const Verifier& verifier, Rows rows, const DiarizationOptions& options,
                           std::span<const Index> initial, const Execution& execution, Warnings* warnings) {
  Sets sets(verifier, Precision::float32);
  sets.add(rows, {}, {}, execution, warnings);
  return diarize_sets(verifier.model(), verifier.calibration().tangent(), trimmed_sums(sets), options,
                      initial, execution);
}

}  // namespace lingauss
