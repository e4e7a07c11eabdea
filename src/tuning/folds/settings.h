#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "lingauss/matrix.h"

namespace lingauss {

/// By how much a candidate's held-out loss must be under the leader's.
struct Margin {
  /// Of the leader's loss.
  double share = 0;
  /// Of the mean gain, over folds that both were scored on.
  double standard_errors = 0;
};

/// All that steers the search. The sets named are those of docs/methods/accuracy.md.
struct SearchSettings {
  /// Multiply-adds that a candidate may spend before it must show promise. This pays for every fold of the
  /// keystrokes' 71 columns, and three of FaceNet's 128.
  double budget = 2.5e7;
  /// One fold alone gives no standard error.
  Index least_folds = 2;
  /// Where the budget pays for no more than those, and each holds this many identities, no others are dealt.
  /// The loss's noise falls with the root of the identities, so it is then that of five folds of 100.
  Index enough_identities = 250;

  /// To see the folds beyond the budget. What is this much worse on two folds seldom wins on five.
  Margin to_go_on{.share = -0.02};
  /// Where identities are many, the first folds foretell all far more closely than that. Once this many
  /// moves have shown how closely, a move goes on only if it is within so many of those errors of winning.
  int moves_to_judge_by = 3;
  double errors_to_go_on = 2;
  /// To walk on after a step without a gain. Patience is for a flat loss, and this one is rising.
  Margin to_walk_on{.share = -0.06};
  /// To move a choice. `binned_min_cllr` is itself only good to a fraction of a percent.
  Margin to_move{.share = 0.003};
  /// To add a stage, which makes a model slower and rules out its export. Where there
  /// is no gain, Student's distribution lets one candidate in ten pass the standard errors of five folds.
  Margin to_grow{.share = 0.015, .standard_errors = 1.5};
  /// To do without a rescaling, which bounds the score of a row far out. The folds lack such rows. On the
  /// keystrokes a rescaling lost up to 1.8% on them, and cut the Cllr of new typists from 2.8 to 0.39.
  Margin to_forgo_rescaling{.share = 0.02};
  /// To double the kernel features. More of them cost time and seldom accuracy, so this needs no proof.
  Margin to_double{.share = 0.015};
  /// For the first features over none, before that is tried. A doubling adds a third of their gain at most.
  Margin to_try_doubling{.share = 0.1};
  /// For cosine, which has nothing to overfit, and so wins a tie. Tuning won 0.7% on LibriSpeech's ECAPA
  /// vectors, by choosing among many candidates, and then lost 12% on VoxCeleb.
  Margin for_cosine{.share = -0.015};
  /// For cosine to see the folds beyond the budget. Two folds of eight voices misjudge it by over 2%.
  Margin for_cosine_to_go_on{.share = -0.25};
  /// A round tries each choice once. The third seldom moves one.
  int most_rounds = 3;

  /// Where the search starts. The sets with under 150 identities mostly pick from 0.3 to 0.85 for W,
  /// and from 0.1 to 0.95 for B.
  double first_within_shrinkage = 0.3;
  double first_between_shrinkage = 0.5;
  /// Finer toward the ends, where a step changes the ratio of the two weights most.
  std::array<double, 10> within_shrinkages{0, 0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.85, 0.95, 1};
  std::array<double, 8> between_shrinkages{0, 0.1, 0.3, 0.5, 0.7, 0.85, 0.95, 1};
  /// Each number of components is this many tenths of the one before, so two steps halve it.
  Index component_tenths = 7;
  /// Steps without a gain after which a walk turns back. The loss is flat in B's shrinkage, and flatter in
  /// the number of components, of which Omniglot does best with an eighth.
  int between_patience = 2;
  int component_patience = 3;

  /// The first try has a kernel feature for this many rows, within the next two. The first few dozen features
  /// only repeat the columns: handwriting gains nothing from 64.
  Index rows_for_a_first_feature = 8;
  Index least_features = 64;
  Index most_first_features = 192;
  /// Omniglot still gains at this many, where the features take most of its time.
  Index most_features = 768;
  /// With fewer, the features' own covariances are too unsure.
  Index rows_for_a_feature = 4;
  /// The features' variances span many powers of ten, so their W always starts with some shrinkage.
  double first_feature_shrinkage = 0.1;
  std::array<double, 3> column_weights{0.1, 0.3, 1};

  /// The margin for the best of many candidates. What that gains by chance grows as the loss's noise does,
  /// with fewer held-out `identities` than are enough.
  [[nodiscard]] Margin against_chance(Margin margin, Index identities) const {
    margin.share *=
        std::sqrt(std::max(1.0, static_cast<double>(enough_identities) / static_cast<double>(identities)));
    return margin;
  }

  /// How many folds of `rows` the budget pays for. A row's score costs the square of the model's `width`.
  [[nodiscard]] Index affordable_folds(Index rows, Index width) const {
    const double work = static_cast<double>(rows) * static_cast<double>(width) * static_cast<double>(width);
    return std::max(least_folds, static_cast<Index>(budget / work));
  }
};

inline constexpr SearchSettings kSearch;

}  // namespace lingauss
