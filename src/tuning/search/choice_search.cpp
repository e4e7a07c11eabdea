#include "tuning/search/choice_search.h"

#include <cmath>
#include <map>

#include "base/checks.h"

namespace lingauss {
namespace {

/// A smaller gain is as likely to be the noise of the held-out trials.
constexpr double kLeastGain = 0.003;
/// A candidate that is this much worse on two folds seldom wins on five.
constexpr double kClearLoss = 0.02;
/// A round tries each choice once. The third seldom moves one.
constexpr int kMostRounds = 3;
/// Of data that is cut to more axes than this, the stages are compared on half of them.
constexpr Index kCheapWidth = 512;
/// Each number of components tried is this many tenths of the one before.
constexpr Index kComponentTenths = 7;
constexpr double kUnmeasured = std::numeric_limits<double>::infinity();

class CoordinateSearch {
 public:
  CoordinateSearch(const Choices& start, std::vector<Rescaling> rescalings, const HeldOutLoss& loss)
      : rescalings_(std::move(rescalings)), loss_(loss), best_(measure(start, kUnmeasured)) {}

  [[nodiscard]] const Choices& best() const { return best_.choices; }

  template <class T>
  bool try_value(T Choices::* choice, T value) {
    Choices changed = best();
    changed.*choice = value;
    const Measured& tried = measure(changed, best_.early * (1 + kClearLoss));
    if (!(tried.loss < best_.loss * (1 - kLeastGain))) return false;
    best_ = tried;
    return true;
  }

  /// Walks down and then up an ascending grid, and turns back after `patience` steps without a gain.
  template <class T>
  void walk(T Choices::* choice, const std::vector<T>& grid, int patience) {
    const Index start = std::ranges::lower_bound(grid, best().*choice) - grid.begin();
    for (const Index step : {-1, 1}) {
      int misses = 0;
      for (Index at = start + step; at >= 0 && at < std::ssize(grid) && misses < patience; at += step) {
        misses = try_value(choice, grid[at]) ? 0 : misses + 1;
      }
      if (best().*choice != grid[start]) return;
    }
  }

 private:
  struct Measured {
    Choices choices;
    double loss;
    double early;
  };

  /// The rescalings share a fit, so all are tried at once.
  const Measured& measure(Choices choices, double bar) {
    choices.rescaling = rescalings_[0];
    if (const auto known = measured_.find(choices); known != measured_.end()) return known->second;
    const auto [early, losses] = loss_(choices, rescalings_, bar);
    Measured result{choices, losses.empty() ? kUnmeasured : losses[0], early};
    for (std::size_t r = 1; r < losses.size(); ++r) {
      if (!(losses[r] < result.loss * (1 - kLeastGain))) continue;
      result.choices.rescaling = rescalings_[r];
      result.loss = losses[r];
    }
    return measured_.emplace(choices, result).first->second;
  }

  std::vector<Rescaling> rescalings_;
  const HeldOutLoss& loss_;
  std::map<Choices, Measured> measured_;
  Measured best_;
};

std::vector<Index> component_grid(Index width) {
  std::vector<Index> grid{kAllComponents};
  for (Index size = width * kComponentTenths / 10; size >= 1; size = size * kComponentTenths / 10)
    grid.insert(grid.begin(), size);
  return grid;
}

template <class T>
void require_choice(std::optional<T>& option, T value, bool is_allowed, std::string_view name) {
  if (option && !is_allowed)
    fail(mention::option(std::string(name)), " cannot have that value in the format that ",
         mention::option("compatible_with"), " names");
  if (!option) option = value;
}

}  // namespace

VerifierOptions checked_options(VerifierOptions options) {
  for (const auto& weight : {options.within_shrinkage, options.between_shrinkage}) {
    if (weight && !(*weight >= 0 && *weight <= 1))
      fail("a shrinkage is ", *weight, "; it must be from 0 to 1");
  }
  if (options.components.value_or(1) < 1) fail("at least 1 component must be kept");
  if (!(options.tolerance >= 0) || options.max_iterations < 1) {
    fail("the tolerance cannot be negative, and at least 1 iteration must be allowed");
  }
  const Index features = options.kernel_features.value_or(0);
  if (features < 0 || features > kMostKernelFeatures)
    fail("there cannot be ", features, " kernel features; the most is ", kMostKernelFeatures);
  // Whoever fixes a part of the linear chain expects a linear chain.
  const bool is_for_export = options.compatible_with != Compatibility::none;
  if (is_for_export || options.components || options.standardization || options.length_norm) {
    require_choice(options.rank_warp, false, !is_for_export || options.rank_warp == false, "warp");
    require_choice(options.kernel_features, Index{0}, !is_for_export || features == 0, "kernel_features");
  }
  // The warp undoes any other scaling.
  if (options.rank_warp == true && !options.standardization) options.standardization = Standardization::scale;
  if (!is_for_export) return options;
  const bool is_kaldi = options.compatible_with == Compatibility::kaldi;
  // Kaldi's rescaling counts every direction, so it cannot follow a reduction.
  const bool kaldis_own = is_kaldi && options.rescaling == Rescaling::kaldi && !options.components;
  if (kaldis_own) options.components = kAllComponents;
  require_choice(options.rescaling, Rescaling::none, options.rescaling == Rescaling::none || kaldis_own,
                 "rescale");
  if (is_kaldi) {
    if (options.standardization == Standardization::soften)
      fail("Kaldi's format cannot hold ", mention::option("standardize", "soft"));
  } else {
    require_choice(options.standardization, Standardization::none,
                   options.standardization == Standardization::none, "standardize");
    require_choice(options.length_norm, true, options.length_norm == true, "length_norm");
  }
  return options;
}

Choices cautious_choices(const VerifierOptions& options) {
  // Near the middle of what the search picks for data with few identities.
  constexpr double kWithinShrinkage = 0.3;
  constexpr double kBetweenShrinkage = 0.5;
  return {options.components.value_or(kAllComponents),
          options.standardization.value_or(Standardization::scale),
          options.length_norm.value_or(false),
          options.within_shrinkage.value_or(kWithinShrinkage),
          options.between_shrinkage.value_or(kBetweenShrinkage),
          options.between_target.value_or(BetweenTarget::identity),
          options.rescaling.value_or(Rescaling::none),
          options.rank_warp.value_or(false)};
}

std::vector<Rescaling> open_rescalings(const VerifierOptions& options) {
  if (options.rescaling) return {*options.rescaling};
  return {Rescaling::none, Rescaling::weighted, Rescaling::kaldi};
}

bool wins_clearly(std::span<const TrialScores> challenger, std::span<const TrialScores> holder) {
  constexpr double kClearGain = 0.015;  // Less is not worth a slower model that cannot be exported.
  constexpr double kStandardErrors = 1.5;
  if (!(binned_min_cllr(challenger) < (1 - kClearGain) * binned_min_cllr(holder))) return false;
  Eigen::ArrayXd gains(holder.size());
  for (Index fold = 0; fold < gains.size(); ++fold)
    gains[fold] = binned_min_cllr(holder.subspan(fold, 1)) - binned_min_cllr(challenger.subspan(fold, 1));
  const auto folds = static_cast<double>(gains.size());
  return gains.mean() > kStandardErrors * std::sqrt((gains - gains.mean()).square().mean() / (folds - 1));
}

Choices search_choices(Choices start, const VerifierOptions& options, Index width, bool is_wide,
                       const HeldOutLoss& loss) {
  std::vector<Standardization> standardizations{Standardization::none, Standardization::scale};
  if (options.compatible_with == Compatibility::none) standardizations.push_back(Standardization::soften);

  const std::vector<Index> components = component_grid(width);
  if (is_wide && !options.components && width > kCheapWidth) start.components = components.end()[-3];
  CoordinateSearch search(start, open_rescalings(options), loss);
  for (int round = 0; round < kMostRounds; ++round) {
    const Choices before = search.best();
    for (const Standardization standardization : standardizations) {
      // Softening is a further step after scaling, and not worth new axes of wide data where scaling has
      // lost.
      const bool is_unpromising = is_wide && standardization == Standardization::soften &&
                                  search.best().standardization == Standardization::none;
      if (!options.standardization && !is_unpromising)
        search.try_value(&Choices::standardization, standardization);
    }
    if (!options.length_norm) search.try_value(&Choices::length_norm, !search.best().length_norm);
    if (!options.within_shrinkage) {
      search.walk(&Choices::within_shrinkage, {0, 0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.85, 0.95, 1}, 1);
    }
    if (!options.between_shrinkage)
      search.walk(&Choices::between_shrinkage, {0, 0.1, 0.3, 0.5, 0.7, 0.85, 0.95, 1}, 2);
    if (!options.between_target && search.best().between_shrinkage > 0) {
      const bool is_total = search.best().between_target == BetweenTarget::total;
      search.try_value(&Choices::between_target, is_total ? BetweenTarget::identity : BetweenTarget::total);
    }
    if (!options.components) search.walk(&Choices::components, components, 3);
    if (search.best() == before) break;
  }
  return search.best();
}

}  // namespace lingauss
