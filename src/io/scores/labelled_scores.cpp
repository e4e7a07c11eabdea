#include <cmath>

#include "base/parallel.h"
#include "io/scores/score_reader.h"
#include "io/scores/trials.h"

namespace lingauss {
namespace {

/// Numbers the keys of trials, as typed or as Kaldi spells them.
class TrialKeys {
 public:
  explicit TrialKeys(bool kaldi_keys) : kaldi_keys_(kaldi_keys) {}

  Index insert(std::string_view key) { return index_.insert(spelling(key)); }
  Index find(std::string_view key) { return index_.find(spelling(key)); }
  std::string_view operator[](Index number) const { return index_.keys()[number]; }

  void move_into(LabelledScores& result) {
    result.keys = std::move(index_);
    result.kaldi_keys = kaldi_keys_;
  }

 private:
  std::string_view spelling(std::string_view key) { return kaldi_keys_ ? kaldi_key(key, storage_) : key; }

  bool kaldi_keys_;
  std::string storage_;
  KeyIndex index_;
};

/// A `LabelledScores` that is still growing.
class ScoreCollector {
 public:
  explicit ScoreCollector(bool keeps_keys) : keeps_keys_(keeps_keys) {}

  void add(double score, bool is_target, Index enroll, Index test) {
    scores_.push_back(score);
    targets_.push_back(is_target ? 1 : 0);
    if (keeps_keys_)
      sides_.insert(sides_.end(), {static_cast<std::int32_t>(enroll), static_cast<std::int32_t>(test)});
  }

  [[nodiscard]] LabelledScores into(LabelledScores result, TrialKeys& keys) const {
    result.scores = Eigen::Map<const Vector>(scores_.data(), std::ssize(scores_));
    result.is_target =
        Eigen::Map<const Eigen::ArrayX<char>>(targets_.data(), std::ssize(targets_)).cast<bool>();
    if (!keeps_keys_) return result;
    result.sides = Eigen::Map<const TrialSides>(sides_.data(), std::ssize(scores_), 2);
    keys.move_into(result);
    return result;
  }

 private:
  bool keeps_keys_;
  std::vector<double> scores_;
  std::vector<char> targets_;
  std::vector<std::int32_t> sides_;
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

  ScoreIndex(ScoreReader& reader, bool kaldi_keys) : keys_(kaldi_keys) {
    for (ScoreRow row; reader.next(row);) {
      const Index enroll = keys_.insert(row.enroll);
      entries_.push_back({pair_of(enroll, keys_.insert(row.test)), row.score});
    }
    std::ranges::sort(entries_, {}, &Entry::pair);
    const auto clash = std::ranges::adjacent_find(entries_, [](const Entry& a, const Entry& b) {
      return a.pair == b.pair && !are_alike(a.score, b.score);
    });
    if (clash == entries_.end()) return;
    fail(reader.name(), " has two different scores for ", in_quotes(keys_[clash->enroll()]), " against ",
         in_quotes(keys_[clash->test()]));
  }

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  TrialKeys& keys() { return keys_; }

  /// The position of the trial's first entry, or nothing.
  std::optional<std::size_t> find(std::string_view enroll_key, std::string_view test_key) {
    const Index enroll = keys_.find(enroll_key);
    const Index test = keys_.find(test_key);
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

  TrialKeys keys_;
  std::vector<Entry> entries_;
};

/// The scores of a file, looked up for the trials of a list.
class ScoreLookup {
 public:
  ScoreLookup(const ScoreFile& file, bool kaldi_keys, const Execution& execution)
      : reader_(file, WantedCells::keys, execution),
        index_(reader_, kaldi_keys),
        used_(index_.entries().size()) {}

  /// Null if the trial has no score.
  const ScoreIndex::Entry* find(std::string_view enroll, std::string_view test) {
    const std::optional<std::size_t> found = index_.find(enroll, test);
    if (!found) {
      unscored_.add(std::string(enroll).append(" ").append(test));
      return nullptr;
    }
    used_[*found] = true;
    ++scored_;
    return &index_.entries()[*found];
  }

  TrialKeys& keys() { return index_.keys(); }
  [[nodiscard]] Index trials() const { return scored_ + unscored_.count(); }

  /// What the header says, and what did not match the trials of `list`.
  [[nodiscard]] LabelledScores description(const std::string& list, bool skip_missing) const {
    if (trials() == 0) fail(list, " has no trials");
    LabelledScores result = reader_.description();
    if (unscored_.count() > 0) {
      const std::string fault =
          text(unscored_.describe("trial"), " of ", list, " with no score in ", reader_.name());
      if (scored_ == 0) fail("found ", fault, ". No trial has one");
      if (!skip_missing) fail("found ", fault, ". ", mention::option("skip_missing"), " leaves them out");
      result.warnings.push_back(text("Skipped ", fault, "."));
    }
    if (const Index unused = count_unused(); unused > 0) {
      result.warnings.push_back(text("Left out ", unused, " of the ", used_.size(), " scores of ",
                                     reader_.name(), ", for which ", list, " has no trial."));
    }
    return result;
  }

 private:
  [[nodiscard]] Index count_unused() const {
    const std::vector<ScoreIndex::Entry>& entries = index_.entries();
    Index count = 0;
    for (std::size_t i = 0, first = 0; i < entries.size(); ++i) {
      if (entries[i].pair != entries[first].pair) first = i;
      if (!used_[first]) ++count;
    }
    return count;
  }

  ScoreReader reader_;
  ScoreIndex index_;
  std::vector<bool> used_;
  FaultyKeys unscored_;
  Index scored_ = 0;
};

LabelledScores collect_rows(ScoreReader& reader, bool keeps_keys, bool kaldi_keys) {
  ScoreCollector collected(keeps_keys);
  TrialKeys keys(kaldi_keys);
  for (ScoreRow row; reader.next(row);) {
    const Index enroll = keeps_keys ? keys.insert(row.enroll) : 0;
    collected.add(row.score, row.is_target, enroll, keeps_keys ? keys.insert(row.test) : 0);
  }
  return collected.into(reader.description(), keys);
}

}  // namespace

std::optional<LabelledScores> read_labelled_scores(const ScoreFile& scores, bool kaldi_keys,
                                                   const Execution& execution) {
  ScoreReader reader(scores, scores.keeps_keys ? WantedCells::labels_and_keys : WantedCells::labels,
                     execution);
  if (!reader.has_labels() && !scores.keeps_keys) return std::nullopt;
  LabelledScores result = collect_rows(reader, scores.keeps_keys, kaldi_keys);
  if (!reader.has_labels()) result.is_target.resize(0);
  return result;
}

LabelledScores read_unlabelled_scores(const ScoreFile& scores, bool kaldi_keys, const Execution& execution) {
  ScoreReader reader(scores, WantedCells::keys, execution);
  LabelledScores result = collect_rows(reader, /*keeps_keys=*/true, kaldi_keys);
  result.is_target.resize(0);
  return result;
}

LabelledScores read_scores_by_same_key(const ScoreFile& scores, bool kaldi_keys, const Execution& execution) {
  ScoreReader reader(scores, WantedCells::keys, execution);
  ScoreIndex index(reader, kaldi_keys);
  ScoreCollector collected(scores.keeps_keys);
  for (const auto& entry : index.entries())
    collected.add(entry.score, entry.enroll() == entry.test(), entry.enroll(), entry.test());
  return collected.into(reader.description(), index.keys());
}

LabelledScores read_scores_of_trials(const ScoreFile& scores, const TrialList& trials,
                                     const Execution& execution) {
  TrialReader list(trials);
  ScoreLookup lookup(scores, trials.kaldi_keys, execution);
  ScoreCollector collected(scores.keeps_keys);
  for (std::string_view chunk; !(chunk = list.next_chunk()).empty();) {
    list.for_each_trial(chunk, [&](const TrialLine& trial) {
      const bool is_target = list.is_target(trial);
      if (const ScoreIndex::Entry* entry = lookup.find(trial.enroll, trial.test))
        collected.add(entry->score, is_target, entry->enroll(), entry->test());
    });
    poll(execution, {"Reading trials", lookup.trials()});
  }
  return collected.into(lookup.description(list.lines().name(), trials.skip_missing), lookup.keys());
}

LabelledScores read_scores_like(const ScoreFile& scores, const LabelledScores& trials, bool skip_missing,
                                const Execution& execution) {
  constexpr Index kTrialsBetweenPolls = Index{1} << 16;
  ScoreLookup lookup(scores, trials.kaldi_keys, execution);
  Vector found(trials.sides.rows());
  for (Index i = 0; i < found.size(); ++i) {
    const ScoreIndex::Entry* entry =
        lookup.find(trials.keys.keys()[trials.sides(i, 0)], trials.keys.keys()[trials.sides(i, 1)]);
    found[i] = entry != nullptr ? entry->score : std::nan("");
    if (i % kTrialsBetweenPolls == 0) poll(execution, {"Matching trials", i, found.size()});
  }
  LabelledScores result = lookup.description("the first system", skip_missing);
  result.scores = std::move(found);
  result.is_target = trials.is_target;
  return result;
}

}  // namespace lingauss
