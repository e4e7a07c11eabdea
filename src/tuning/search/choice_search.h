#pragma once

#include <functional>
#include <span>

#include "lingauss/tuning.h"
#include "tuning/search/binned_cllr.h"

namespace lingauss {

inline constexpr Index kAllComponents = std::numeric_limits<Index>::max();

struct HeldOutLosses {
  /// The least loss on the first few folds alone.
  double early = std::numeric_limits<double>::infinity();
  /// On all folds, under each rescaling. Empty where the choices cannot be fitted, or were dropped early.
  std::vector<double> losses;
};

/// Measures some choices under each of the rescalings, unless their early loss is above the bar.
using HeldOutLoss = std::function<HeldOutLosses(const Choices&, std::span<const Rescaling>, double bar)>;

/// The options with what they rule out made fixed. Throws where they clash or are out of range.
VerifierOptions checked_options(VerifierOptions options);

/// Where a search starts, and what serves where none can be made.
Choices cautious_choices(const VerifierOptions& options);

std::vector<Rescaling> open_rescalings(const VerifierOptions& options);

/// Whether the first scores, given fold by fold, are so much better that it is neither chance nor a trifle.
bool wins_clearly(std::span<const TrialScores> challenger, std::span<const TrialScores> holder);

/// Moves one open choice at a time for as long as that lowers the loss. `width` is the most axes there are,
/// and `is_wide` says that the data has more columns than that.
Choices search_choices(Choices start, const VerifierOptions& options, Index width, bool is_wide,
                       const HeldOutLoss& loss);

}  // namespace lingauss
