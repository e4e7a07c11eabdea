#include <cmath>

#include "compute/parallel.h"
#include "io/score_reader.h"
#include "io/trials.h"

namespace lingauss {
namespace {

/// A `LabelledScores` that is still growing.
class ScoreCollector {
 public:
  void add(double score, bool is_target) {
    scores_.push_back(score);
    targets_.push_back(is_target ? 1 : 0);
  }

  [[nodiscard]] LabelledScores into(LabelledScores result) const {
    result.scores = Eigen::Map<const Vector>(scores_.data(), std::ssize(scores_));
    result.is_target =
        Eigen::Map<const Eigen::ArrayX<char>>(targets_.data(), std::ssize(targets_)).cast<bool>();
    return result;
  }

 private:
  std::vector<double> scores_;
  std::vector<char> targets_;
};

/// Scores by their pair of keys.
class ScoreIndex {
 public:
  struct Entry {
    /// The numbers of the two keys, with the enrolment's in the high half.
    std::uint64_t pair;
    double score;

    [[nodiscard]] Index enroll() const { return static_cast<Index>(pair >> 32); }
    [[nodiscard]] Index test() const { return static_cast<std::uint32_t>(pair); }
  };

  ScoreIndex(ScoreReader& reader, bool kaldi_keys) : kaldi_keys_(kaldi_keys) {
    for (ScoreRow row; reader.next(row);) {
      const Index enroll = keys_.insert(spelling(row.enroll));
      entries_.push_back({pair_of(enroll, keys_.insert(spelling(row.test))), row.score});
    }
    std::ranges::sort(entries_, {}, &Entry::pair);
    const auto clash = std::ranges::adjacent_find(entries_, [](const Entry& a, const Entry& b) {
      return a.pair == b.pair && !are_alike(a.score, b.score);
    });
    if (clash == entries_.end()) return;
    fail(reader.name(), " has two different scores for ", in_quotes(keys_.keys()[clash->enroll()]),
         " against ", in_quotes(keys_.keys()[clash->test()]));
  }

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

  /// The position of the trial's first entry, or nothing.
  std::optional<std::size_t> find(const TrialLine& trial) {
    const Index enroll = keys_.find(spelling(trial.enroll));
    const Index test = keys_.find(spelling(trial.test));
    if (enroll == KeyIndex::kAbsent || test == KeyIndex::kAbsent) return std::nullopt;
    const auto found = std::ranges::lower_bound(entries_, pair_of(enroll, test), {}, &Entry::pair);
    if (found == entries_.end() || found->pair != pair_of(enroll, test)) return std::nullopt;
    return found - entries_.begin();
  }

 private:
  static std::uint64_t pair_of(Index enroll, Index test) {
    return static_cast<std::uint64_t>(enroll) << 32 | test;
  }

  /// A trial that was listed twice is scored twice, perhaps by two kernels.
  static bool are_alike(double a, double b) {
    constexpr double kRoundingOfFloat32Scores = 1e-4;
    return a == b || std::abs(a - b) <= kRoundingOfFloat32Scores * (1 + std::min(std::abs(a), std::abs(b)));
  }

  std::string_view spelling(std::string_view key) { return kaldi_keys_ ? kaldi_key(key, storage_) : key; }

  bool kaldi_keys_;
  std::string storage_;
  KeyIndex keys_;
  std::vector<Entry> entries_;
};

Index count_unused(const std::vector<ScoreIndex::Entry>& entries, const std::vector<bool>& used) {
  Index count = 0;
  for (std::size_t i = 0, first = 0; i < entries.size(); ++i) {
    if (entries[i].pair != entries[first].pair) first = i;
    if (!used[first]) ++count;
  }
  return count;
}

}  // namespace

std::optional<LabelledScores> read_labelled_scores(const ScoreFile& scores, const Execution& execution) {
  ScoreReader reader(scores, /*needs_keys=*/false, execution);
  if (!reader.has_labels()) return std::nullopt;
  ScoreCollector collected;
  for (ScoreRow row; reader.next(row);) collected.add(row.score, row.is_target);
  return collected.into(reader.description());
}

LabelledScores read_scores_by_same_key(const ScoreFile& scores, bool kaldi_keys, const Execution& execution) {
  ScoreReader reader(scores, /*needs_keys=*/true, execution);
  const ScoreIndex index(reader, kaldi_keys);
  ScoreCollector collected;
  for (const auto& entry : index.entries()) collected.add(entry.score, entry.enroll() == entry.test());
  return collected.into(reader.description());
}

LabelledScores read_scores_of_trials(const ScoreFile& scores, const TrialList& trials,
                                     const Execution& execution) {
  TrialReader list(trials);
  ScoreReader reader(scores, /*needs_keys=*/true, execution);
  ScoreIndex index(reader, trials.kaldi_keys);
  ScoreCollector collected;
  std::vector<bool> used(index.entries().size());
  FaultyKeys unscored;
  Index scored = 0;
  for (std::string_view chunk; !(chunk = list.next_chunk()).empty();) {
    list.for_each_trial(chunk, [&](const TrialLine& trial) {
      if (!trial.is_target)
        fail(list.lines().place(trial.enroll), " does not say whether the trial is a target");
      if (const std::optional<std::size_t> found = index.find(trial)) {
        collected.add(index.entries()[*found].score, *trial.is_target);
        used[*found] = true;
        ++scored;
      } else {
        unscored.add(std::string(trial.enroll).append(" ").append(trial.test));
      }
    });
    poll(execution, {"Reading trials", scored});
  }
  if (scored + unscored.count() == 0) fail(list.lines().name(), " has no trials");

  LabelledScores result = collected.into(reader.description());
  if (unscored.count() > 0) {
    const std::string fault =
        text(unscored.describe("trial"), " of ", list.lines().name(), " with no score in ", reader.name());
    if (scored == 0) fail("found ", fault, ". No trial has one");
    if (!trials.skip_missing) fail("found ", fault, ". `skip_missing` leaves them out");
    result.warnings.push_back(text("Skipped ", fault, "."));
  }
  if (const Index unused = count_unused(index.entries(), used); unused > 0) {
    result.warnings.push_back(text("Left out ", unused, " of the ", used.size(), " scores of ", reader.name(),
                                   ", for which ", list.lines().name(), " has no trial."));
  }
  return result;
}

}  // namespace lingauss
