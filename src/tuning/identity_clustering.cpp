#include "lingauss/identity_clustering.h"

#include <cmath>

#include "base/checks.h"
#include "identity/sets/gap_patterns.h"
#include "tuning/cosine_clusters.h"
#include "tuning/row_numbers.h"
#include "verifier/scoring/row_screen.h"

// Cosines give a start. A verifier is fitted to that, clusters all the rows, and is fitted again to its own
// clusters. The round with the higher silhouette is kept, since a fit can also learn to split large
// identities. A third round changed the adjusted Rand index of seven real sets by 0.04 at most.

namespace lingauss {
namespace {

/// Real sets with less overlap had an adjusted Rand index of 0.9 or more, and those with twice as much had
/// 0.51 or less.
constexpr double kMostOverlapOfClear = 0.05;

/// A fit needs two identities, and one with two rows.
bool can_train(std::span<const Index> labels) {
  const Index clusters = std::ranges::max(labels) + 1;
  return clusters > 1 && clusters < std::ssize(labels);
}

/// The labels were its own, so it can neither doubt them nor be validated by them.
void drop_claims_of_labels(VerifierFit& fit) {
  if (fit.selection.suspect_count > 0) {
    std::erase_if(fit.summary.warnings, [](const Message& warning) {
      return std::ranges::find(warning.parts, "trust_input", &Message::Part::name) != warning.parts.end();
    });
  }
  fit.selection.suspect_count = 0;
  fit.selection.suspects.clear();
  Verifier::Chain chain = fit.model.chain();
  ScoreCalibration::Parameters calibration = chain.calibration.parameters();
  calibration.validation.reset();
  calibration.bounds.reset();
  chain.calibration = ScoreCalibration(std::move(calibration));
  chain.held_out.reset();
  fit.model = Verifier(std::move(chain));
}

/// Clusters always look cleaner than the identities behind them, and the more so the less they stand apart.
void temper(VerifierFit& fit, double overlap) {
  constexpr double kLeastTrust = 0.05;
  const double trust = std::max(kMostOverlapOfClear / overlap, kLeastTrust);
  Verifier::Chain chain = fit.model.chain();
  ScoreCalibration::Parameters calibration = chain.calibration.parameters();
  calibration.line = {.slope = trust * calibration.line.slope, .offset = trust * calibration.line.offset};
  if (chain.linkage) chain.linkage->threshold *= trust;
  if (const auto tails = calibration.tails) calibration.tails = {trust * tails->low, trust * tails->high};
  chain.calibration = ScoreCalibration(std::move(calibration));
  fit.model = Verifier(std::move(chain));
  fit.summary.warnings.emplace_back(
      "The clusters overlap, so many may be wrong, or the rows may be of one identity. The verifier's ratios "
      "are scaled down for that. Labelled rows would "
      "give a far better one.");
}

}  // namespace

IdentityClustering cluster_identities(Rows rows, const IdentityClusteringOptions& options,
                                      const std::vector<std::string>& column_names,
                                      const Execution& execution, Warnings* warnings) {
  if (options.clusters && (*options.clusters < 2 || *options.clusters >= rows.rows())) {
    fail(mention::option("n_clusters"), " is ", *options.clusters,
         "; without a model it must be at least 2, and less than the ", rows.rows(), " samples");
  }
  const auto fit_to = [&](Rows some, std::span<const Index> labels) {
    Dataset data(some, labels);
    data.set_column_names(column_names);
    return fit_verifier(data, {.seed = options.seed, .trust_input = options.trust_input}, execution);
  };
  const CosineClusters start(rows, options.seed, execution);
  // In the rows' own order, by which a fit knows a row counter.
  std::vector<std::pair<Index, Index>> labelled;
  for (const Index label : start.best_cut(options.clusters.value_or(0), execution))
    labelled.emplace_back(start.sample()[labelled.size()], label);
  std::ranges::sort(labelled);
  std::vector<Index> sample;
  std::vector<Index> labels;
  for (const auto& [row, label] : labelled) {
    sample.push_back(row);
    labels.push_back(label);
  }

  VerifierFit fit = [&] {
    try {
      return fit_to(gather_rows(rows, sample), labels);
    } catch (const InvalidInput& error) {
      fail(in_whole(error.message(), sample));
    }
  }();
  for (Message& warning : fit.summary.warnings) warning = in_whole(std::move(warning), sample);
  const ClusteringOptions asked{.clusters = options.clusters, .find_strengths = options.find_strengths};
  Clustering found = cluster(fit.model, rows, asked, execution);
  if (can_train(found.labels)) {
    VerifierFit second = fit_to(rows, found.labels);
    Clustering again = cluster(second.model, rows, asked, execution);
    if (start.merit(again.labels, execution) >= start.merit(found.labels, execution)) {
      fit = std::move(second);
      found = std::move(again);
    }
  }
  if (warnings) warn_of_rows(fit.model, rows, {}, *warnings);

  const Separation separation = start.separation(found.labels, execution);
  drop_claims_of_labels(fit);
  if (separation.overlap > kMostOverlapOfClear) temper(fit, separation.overlap);
  return {.clustering = std::move(found), .fit = std::move(fit), .separation = separation};
}

}  // namespace lingauss
