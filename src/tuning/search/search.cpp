#include "tuning/search/search.h"

#include <bit>
#include <utility>

#include "tuning/search/race.h"
#include "verifier/chain/log_warp.h"

namespace lingauss {
namespace {

std::vector<Rescaling> open_rescalings(const VerifierOptions& options) {
  if (options.rescaling) return {*options.rescaling};
  return {Rescaling::none, Rescaling::weighted, Rescaling::kaldi};
}

std::vector<Index> component_grid(Index width) {
  std::vector<Index> grid{kAllComponents};
  while ((width = width * kSearch.component_tenths / 10) >= 1) grid.insert(grid.begin(), width);
  return grid;
}

BetweenTarget other_target(BetweenTarget target) {
  return target == BetweenTarget::total ? BetweenTarget::identity : BetweenTarget::total;
}

/// Repeats `moves` until they leave the leader as it is.
void repeat_moves(const Race& race, const auto& moves) {
  for (int round = 0; round < kSearch.most_rounds; ++round) {
    const Candidate before = race.leader();
    moves();
    if (race.leader() == before) return;
  }
}

/// Softening and the warps go further than scaling does. Where each would need new principal axes of wide
/// rows, they are not tried once scaling has lost.
bool may_transform_columns(const Race& race, const Preprocessing& preprocessing) {
  return preprocessing.keeps_every_direction() || race.leader().standardization != Standardization::none;
}

void tune_columns(Race& race, const VerifierOptions& options, const Preprocessing& preprocessing) {
  const Candidate& leader = race.leader();
  repeat_moves(race, [&] {
    if (!options.standardization) {
      race.try_value(&Candidate::standardization, Standardization::none);
      race.try_value(&Candidate::standardization, Standardization::scale);
      if (options.compatible_with == Compatibility::none && may_transform_columns(race, preprocessing))
        race.try_value(&Candidate::standardization, Standardization::soften);
    }
    if (!options.length_norm) race.try_value(&Candidate::length_norm, !leader.length_norm);
    if (!options.within_shrinkage) race.walk(&Candidate::within_shrinkage, kSearch.within_shrinkages);
    if (!options.between_shrinkage)
      race.walk(&Candidate::between_shrinkage, kSearch.between_shrinkages, kSearch.between_patience);
    if (!options.between_target && leader.between_shrinkage > 0)
      race.try_value(&Candidate::between_target, other_target(leader.between_target));
    if (!options.components)
      race.walk(&Candidate::components, component_grid(preprocessing.width()), kSearch.component_patience);
  });
}

/// Cosine is the model with B and W both multiples of I, on rows of one length. There is none where the
/// options rule it out.
std::optional<Candidate> cosine_candidate(const VerifierOptions& options) {
  const Candidate cosine{{.components = options.components.value_or(kAllComponents),
                          .standardization = Standardization::none,
                          .length_norm = options.length_norm.value_or(true),
                          .within_shrinkage = 1,
                          .between_shrinkage = 1,
                          .between_target = BetweenTarget::identity}};
  const auto allows = [](const auto& option, auto value) { return option.value_or(value) == value; };
  if (allows(options.standardization, cosine.standardization) && allows(options.warp, cosine.warp) &&
      allows(options.within_shrinkage, 1.0) && allows(options.between_shrinkage, 1.0) &&
      allows(options.between_target, cosine.between_target))
    return cosine;
  return std::nullopt;
}

/// The leader with a warp challenges it, after its choices are tuned anew. With `must_lead`, or past the
/// budget, it gets that far only if it is ahead on the first folds with the leader's choices.
void try_warp(CrossValidation& validation, Race& race, ColumnWarp warp, bool must_lead,
              VerifierOptions options, const Preprocessing& preprocessing) {
  Candidate warped = race.leader();
  warped.warp = warp;
  // Ranks undo any scaling before them, so that is not tuned again.
  if (warp == ColumnWarp::rank)
    options.standardization = warped.standardization =
        options.standardization.value_or(Standardization::scale);
  const Index folds = validation.affordable_folds(warped);
  if ((must_lead || folds < validation.folds()) && !race.beats_leader(warped, folds, {})) return;
  // Tuned on the first folds alone, it can lose where it should win, which cost 3% of EER on Omniglot.
  Race of_warps(validation, warped, validation.folds(), open_rescalings(options));
  tune_columns(of_warps, options, preprocessing);
  race.challenge(of_warps.leader(), kSearch.to_grow);
}

/// No option bears on this, so that the choices which a selection shows give its model again.
Candidate with_tuned_features(CrossValidation& validation, const Candidate& start, Index folds) {
  Race race(validation, start, folds, open_rescalings({}));
  const Candidate& leader = race.leader();
  repeat_moves(race, [&] {
    race.walk(&Candidate::column_weight, kSearch.column_weights);
    race.walk(&Candidate::feature_within_shrinkage, kSearch.within_shrinkages);
    race.walk(&Candidate::feature_between_shrinkage, kSearch.between_shrinkages, kSearch.between_patience);
    if (leader.feature_between_shrinkage > 0)
      race.try_value(&Candidate::feature_between_target, other_target(leader.feature_between_target));
  });
  return leader;
}

}  // namespace

Candidate first_candidate(CrossValidation& validation, const VerifierOptions& options) {
  Candidate first{{.components = options.components.value_or(kAllComponents),
                   .standardization = options.standardization.value_or(Standardization::scale),
                   .length_norm = options.length_norm.value_or(false),
                   .within_shrinkage = options.within_shrinkage.value_or(kSearch.first_within_shrinkage),
                   .between_shrinkage = options.between_shrinkage.value_or(kSearch.first_between_shrinkage),
                   .between_target = options.between_target.value_or(BetweenTarget::identity),
                   .rescaling = options.rescaling.value_or(Rescaling::none),
                   .warp = options.warp.value_or(ColumnWarp::none)}};
  // Where wide rows are cut to their leading axes, the stages are compared on half of those, at an eighth of
  // the cost. Where the axes span the rows, as the Olivetti faces' do, that start loses 2% and saves nothing.
  const Preprocessing& preprocessing = validation.columns(first).preprocessing();
  const bool is_cut =
      !preprocessing.keeps_every_direction() && preprocessing.width() < validation.rows().rows() - 1;
  if (is_cut && !options.components && validation.folds() > 0) {
    const std::vector<Index> grid = component_grid(preprocessing.width());
    first.components = grid[std::max<Index>(0, std::ssize(grid) - 3)];
  }
  return first;
}

Candidate search_columns(CrossValidation& validation, const Candidate& start,
                         const VerifierOptions& options) {
  const Preprocessing& preprocessing = validation.columns(start).preprocessing();
  Race race(validation, start, validation.folds(), open_rescalings(options));
  tune_columns(race, options, preprocessing);
  if (validation.folds() == 0) return race.leader();
  if (!options.warp && may_transform_columns(race, preprocessing)) {
    // Many columns are positive by chance, so logarithms must show promise at once.
    if (bends_some_column(validation.sample().logs, validation.sample().profiles))
      try_warp(validation, race, ColumnWarp::log, true, options, preprocessing);
    try_warp(validation, race, ColumnWarp::rank, false, options, preprocessing);
  }
  if (const std::optional<Candidate> cosine = cosine_candidate(options))
    race.challenge(*cosine, kSearch.against_chance(kSearch.for_cosine, validation.identities()),
                   kSearch.for_cosine_to_go_on);
  return race.leader();
}

Candidate search_kernel_features(CrossValidation& validation, const Candidate& columns,
                                 const VerifierOptions& options) {
  const std::optional<Index> asked = options.kernel_features;
  if (asked == 0) return columns;
  const auto share = static_cast<std::size_t>(validation.rows().rows() / kSearch.rows_for_a_first_feature);
  const Index first_count = std::clamp(static_cast<Index>(std::bit_floor(share)), kSearch.least_features,
                                       kSearch.most_first_features);
  Candidate start = columns;
  start.kernel_features = std::min(first_count, asked.value_or(first_count));
  start.feature_within_shrinkage = std::max(kSearch.first_feature_shrinkage, columns.within_shrinkage);
  start.feature_between_shrinkage = columns.between_shrinkage;
  start.feature_between_target = columns.between_target;
  const Index folds = validation.affordable_folds(start);
  const auto tuned = [&](const Candidate& candidate) {
    return with_tuned_features(validation, candidate, folds);
  };

  Race race(validation, tuned(start), folds, open_rescalings({}));
  start.metric = KernelMetric::all_components;
  race.challenge(tuned(start));
  start = race.leader();
  if (asked) {
    if (std::exchange(start.kernel_features, *asked) != *asked) start = tuned(start);
    return Race(validation, start, validation.folds(), open_rescalings(options)).leader();
  }
  Race without(validation, columns, folds, open_rescalings({}));
  if (!without.beats_leader(start, folds, kSearch.to_move)) return columns;
  const bool may_double = without.beats_leader(start, folds, kSearch.to_try_doubling);
  while (may_double && start.kernel_features < kSearch.most_features) {
    start.kernel_features = std::min(2 * start.kernel_features, kSearch.most_features);
    const bool has_rows = kSearch.rows_for_a_feature * start.kernel_features <= validation.rows().rows();
    if (!has_rows || !race.challenge(tuned(start), kSearch.to_double)) break;
  }
  Race on_all(validation, columns, validation.folds(), open_rescalings(options));
  const Margin clear = kSearch.against_chance(kSearch.to_grow, validation.identities());
  return on_all.challenge(race.leader(), clear) ? on_all.leader() : columns;
}

Candidate with_safe_rescaling(CrossValidation& validation, const Candidate& chosen,
                              const VerifierOptions& options) {
  if (options.rescaling || chosen.rescaling != Rescaling::none) return chosen;
  Race plain(validation, chosen, validation.folds(), {Rescaling::none});
  Race rescaled(validation, chosen, validation.folds(), {Rescaling::weighted, Rescaling::kaldi});
  return (1 - kSearch.to_forgo_rescaling.share) * rescaled.loss() < plain.loss() ? rescaled.leader() : chosen;
}

}  // namespace lingauss
