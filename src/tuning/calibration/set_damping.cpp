#include "tuning/calibration/set_damping.h"

#include <map>

#include "identity/scoring/evidence.h"
#include "identity/scoring/mutual_information.h"
#include "math/logistic.h"
#include "verifier/scoring/sets.h"

namespace lingauss {
namespace {

struct SessionTrial {
  double ratio;
  /// I, as a multiple of that of a single pair.
  double information;
};

struct SessionTrials {
  std::vector<SessionTrial> targets;
  std::vector<SessionTrial> nontargets;
};

/// Each session of a fold against the next few, which are first its identity's own and then others'.
void add_session_trials(const HeldOutFold& fold, std::span<const Index> sessions, double correlation,
                        const Execution& execution, SessionTrials& trials) {
  constexpr Index kTargetsForEach = 4;
  constexpr Index kNontargetsForEach = 8;
  // A trial with gaps of its own takes a factorisation.
  constexpr Index kMostSetsWithGaps = 40;
  std::map<std::pair<Index, Index>, Index> numbers;
  std::vector<Index> set_of_row;
  std::vector<Index> owners;
  for (Index i = 0; i < fold.rows.rows(); ++i) {
    const auto [entry, is_new] =
        numbers.try_emplace({fold.labels[i], sessions[fold.row_numbers[i]]}, owners.size());
    if (is_new) owners.push_back(fold.labels[i]);
    set_of_row.push_back(entry->second);
  }
  Verifier::Chain chain = fold.verifier.chain();
  chain.session_correlation = correlation;
  const Sets pooled(Verifier(std::move(chain)), fold.rows, set_of_row, execution);
  const SetSums& sets = pooled.state().sets;
  const double pair_information = complete_pair_information(fold.verifier.model());
  Evidence<double> evidence(fold.verifier.model());
  const auto trial = [&](Index a, Index b) {
    const auto [ratio, at_zero] = evidence.ratio(sets, a, sets, b);
    return SessionTrial{ratio, mutual_information(sets, a, sets, b, at_zero) / pair_information};
  };
  const Index size = sets.has_gaps() ? std::min(kMostSetsWithGaps, sets.size()) : sets.size();
  for (Index a = 0; a < size; ++a, poll(execution)) {
    Index b = a + 1;
    for (; b < size && owners[b] == owners[a]; ++b) {
      if (b - a <= kTargetsForEach) trials.targets.push_back(trial(a, b));
    }
    for (const Index end = std::min(size, b + kNontargetsForEach); b < end; ++b)
      trials.nontargets.push_back(trial(a, b));
  }
}

SessionTrial median_trial(std::vector<SessionTrial> trials) {
  const auto middle = trials.begin() + std::ssize(trials) / 2;
  std::ranges::nth_element(trials, middle, {}, &SessionTrial::ratio);
  return *middle;
}

}  // namespace

ScoreCalibration with_set_damping(std::span<const HeldOutFold> folds, std::span<const Index> sessions,
                                  const Verifier::Chain& chain, const Execution& execution) {
  SessionTrials trials;
  for (const HeldOutFold& fold : folds) {
    if (fold.verifier.model().rank() > 0)
      add_session_trials(fold, sessions, chain.session_correlation, execution, trials);
  }
  if (trials.targets.empty() || trials.nontargets.empty()) return chain.calibration;
  // As in Laplace's rule of succession, suppose that the next trial of each class is an error. A few sessions
  // that happen to be separated then cannot vouch for any size of score.
  const SessionTrial typical_target = median_trial(trials.targets);
  trials.targets.push_back(median_trial(trials.nontargets));
  trials.nontargets.push_back(typical_target);

  const auto mean_cost = [](const ScoreCalibration& damped, const std::vector<SessionTrial>& some,
                            double sign) {
    double sum = 0;
    for (const auto [ratio, information] : some) {
      const auto [slope, offset] = damped.tangent(information, false);
      sum += softplus(-sign * damped.from_tangent(slope * ratio + offset));
    }
    return sum / static_cast<double>(some.size());
  };
  constexpr int kSteps = 20;
  std::vector<ScoreCalibration> candidates;
  ScoreCalibration::Parameters parameters = chain.calibration.parameters();
  for (int step = 0; step <= kSteps; ++step) {
    parameters.set_damping = ScoreCalibration::kMostSetDamping / kSteps * step;
    candidates.emplace_back(parameters);
  }
  return std::ranges::min(candidates, {}, [&](const ScoreCalibration& damped) {
    return mean_cost(damped, trials.targets, 1) + mean_cost(damped, trials.nontargets, -1);
  });
}

}  // namespace lingauss
