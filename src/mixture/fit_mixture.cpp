#include <numeric>

#include "base/kept_threads.h"
#include "latent/fit/table.h"
#include "mixture/selection.h"
#include "table/expansion.h"

namespace lingauss {

MixtureFit fit_mixture(const Dataset& data, const MixtureOptions& options, const Execution& execution) {
  const KeptThreads threads;
  require_valid_options(options.components, options.tolerance, options.max_iterations);
  if (const Block* block = data.in_memory_in_any_form()) require_expandable(block->table);
  const bool diagonal = options.noise == MixtureNoise::diagonal;
  TableOptions reading = TableOptions::of(options, 0);
  if (diagonal) reading.standardize = true;
  const LatentTable table = LatentTable(data, reading, execution).varying_part();
  if (table.has_limits()) fail("a mixture cannot use the limits of censored cells. Use the imputer, or PPCA");
  if (options.components) table.require_rank(*options.components);
  if (options.clusters && (*options.clusters < 1 || *options.clusters > table.rows()))
    fail("the number of clusters is ", *options.clusters, "; it must be from 1 to the ", table.rows(),
         " rows");

  const MixtureProblem problem{&data,
                               &execution,
                               table.transform(),
                               table.variances(),
                               table.rows(),
                               diagonal ? NoiseModel::by_column : NoiseModel::shared};
  MixtureEstimate estimate = fit_mixture_by_em(problem, select_mixture(problem, options),
                                               {options.tolerance * table.cells(), options.max_iterations});

  const Vector& weights = estimate.mixture.weights;
  const std::vector<Index> noiseless = noiseless_coordinates(estimate.mixture, problem.noise);
  std::vector<Index> order(weights.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](Index k) { return weights[k]; });
  std::vector<LowRankGaussian> clusters;
  FitSummary summary;
  for (const Index k : order) {
    LatentEstimate own{std::move(estimate.mixture.clusters[k]),
                       estimate.log_likelihood(),
                       {estimate.history.begin() + 1, estimate.history.end()},
                       estimate.converged ? Termination::converged : Termination::out_of_steps};
    turn_to_principal_axes(own.factors);
    LatentFit fit = table.finish(
        diagonal ? LowRankGaussian::Kind::factor_analysis : LowRankGaussian::Kind::ppca, std::move(own), {});
    if (clusters.empty()) summary = std::move(fit.summary);
    clusters.push_back(std::move(fit.model));
  }
  if (!noiseless.empty()) {
    summary.warnings.push_back(message(
        "Within the clusters, no noise is left in ", table.describe(noiseless),
        ", as with codes or repeated rows, so densities and intervals there mean little. Leave such columns "
        "out, use fewer clusters, or fill the table with the imputer, which knows categories."));
  }
  if (weights.size() < options.clusters.value_or(1)) {
    summary.warnings.push_back(
        message("The model has ", weights.size(), " of the ", options.clusters.value_or(1),
                " clusters that were asked for. The others would have held under ",
                least_cluster_rows(clusters[0].rank()), " rows each. Use fewer clusters or components."));
  }
  return {Mixture(weights(order), std::move(clusters), table.possible_values()), std::move(summary)};
}

}  // namespace lingauss
