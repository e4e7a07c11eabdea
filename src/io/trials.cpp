#include "io/trials.h"

#include <cmath>

namespace lingauss {
namespace {

std::optional<bool> parse_trial_label(std::string_view field) {
  const auto is = [&](std::string_view word) {
    return std::ranges::equal(
        field, word, {}, [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter + 32 : letter; });
  };
  if (is("nontarget") || is("0") || is("imp") || is("non-target")) return false;
  if (is("target") || is("1") || is("tgt")) return true;
  return std::nullopt;
}

std::uint64_t pair_of(Index enroll, Index test) { return static_cast<std::uint64_t>(enroll) << 32 | test; }

}  // namespace

TrialFormat::TrialFormat(std::string_view first_lines) {
  // Keys may be 0 and 1 too, so a word in the third field settles it, as does any other first field.
  Fields fields;
  for (int line = 0; line < 1000 && label_first_ && take_line(first_lines, fields); ++line) {
    const bool label_last = fields.size() == 3 && fields[2].size() > 1 && parse_trial_label(fields[2]);
    if (label_last || (fields[0] != "0" && fields[0] != "1") || (line == 0 && fields.size() != 3))
      label_first_ = false;
  }
}

TrialLine TrialFormat::parse(const Fields& fields, const LineReader& lines) const {
  if (fields.size() == 2 && !label_first_) return {fields[0], fields[1], std::nullopt};
  if (fields.size() != 3) {
    fail(lines.place(fields[0]), " has ", fields.size(), " field", fields.size() == 1 ? "" : "s",
         ". A trial is 'enroll test [target|nontarget]' or '1|0 enroll test', with spaces between");
  }
  const std::string_view label = fields[label_first_ ? 0 : 2];
  const std::optional<bool> is_target = parse_trial_label(label);
  if (!is_target)
    fail(lines.place(label), ": ", in_quotes(label), " is not a label such as target, nontarget, 1 or 0");
  return label_first_ ? TrialLine{fields[1], fields[2], is_target}
                      : TrialLine{fields[0], fields[1], is_target};
}

std::string_view kaldi_key(std::string_view key, std::string& storage) {
  const std::size_t slash = key.rfind('/');
  if (slash == std::string_view::npos) return key;
  const std::size_t dot = key.rfind('.');
  storage = dot != std::string_view::npos && dot > slash ? key.substr(0, dot) : key;
  std::ranges::replace(storage, '/', '-');
  return storage;
}

ScoreList::ScoreList(LineReader lines, bool kaldi_keys) : name_(lines.name()), kaldi_keys_(kaldi_keys) {
  for (Fields fields; lines.next_line(fields);) {
    const bool has_label = fields.size() == 4 && parse_trial_label(fields[3]);
    if (fields.size() != 3 && !has_label) {
      fail(lines.place(fields[0]), " has ", fields.size(), " field", fields.size() == 1 ? "" : "s",
           ". A score line is 'enroll test score'; a table with commas must be named .csv");
    }
    const std::optional<double> score = parse_number(fields[2]);
    if (!score || !std::isfinite(*score)) {
      fail(lines.place(fields[2]), ": the score ", in_quotes(fields[2]), " is not a finite number");
    }
    lines.check_key(fields[0]);
    lines.check_key(fields[1]);
    add(fields[0], fields[1], *score);
  }
  sort();
}

ScoreList::ScoreList(std::string name, const Keys& enroll, const Keys& test, std::span<const double> scores,
                     bool kaldi_keys)
    : name_(std::move(name)), kaldi_keys_(kaldi_keys) {
  if (enroll.size() != std::ssize(scores) || test.size() != std::ssize(scores))
    fail("each score needs two keys");
  for (Index i = 0; i < enroll.size(); ++i) add(enroll[i], test[i], scores[i]);
  sort();
}

void ScoreList::add(std::string_view enroll, std::string_view test, double score) {
  std::string storage;
  const Index first = keys_.insert(kaldi_keys_ ? kaldi_key(enroll, storage) : enroll);
  entries_.push_back({pair_of(first, keys_.insert(kaldi_keys_ ? kaldi_key(test, storage) : test)), score});
}

void ScoreList::sort() {
  if (entries_.empty()) fail(name_, " has no scores");
  std::ranges::sort(entries_, {}, &Entry::pair);
  // A trial that was listed twice is scored twice, alike to rounding.
  const auto clash = std::ranges::adjacent_find(entries_, [](const Entry& a, const Entry& b) {
    return a.pair == b.pair && std::abs(a.score - b.score) > 1e-4 * (1 + std::abs(a.score));
  });
  if (clash == entries_.end()) return;
  fail(name_, " has two different scores for ", in_quotes(keys_.keys()[clash->pair >> 32]), " against ",
       in_quotes(keys_.keys()[clash->pair & 0xFFFFFFFF]));
}

ScoreList::Labelled ScoreList::label_by_trials(LineReader trials, bool skip_missing) const {
  Labelled result;
  std::vector<char> targets;
  KeyTally unscored;
  std::string storage;
  const auto number = [&](std::string_view key) {
    return keys_.find(kaldi_keys_ ? kaldi_key(key, storage) : key);
  };
  std::string_view chunk = trials.next_chunk();
  const TrialFormat format(chunk);
  for (Fields fields; !chunk.empty(); chunk = trials.next_chunk()) {
    while (take_line(chunk, fields)) {
      const TrialLine trial = format.parse(fields, trials);
      if (!trial.is_target) fail(trials.place(fields[0]), " does not say whether the trial is a target");
      const Index enroll = number(trial.enroll);
      const Index test = number(trial.test);
      const auto found = std::ranges::lower_bound(entries_, pair_of(enroll, test), {}, &Entry::pair);
      if (enroll < 0 || test < 0 || found == entries_.end() || found->pair != pair_of(enroll, test)) {
        unscored.add(std::string(trial.enroll).append(" ").append(trial.test));
        continue;
      }
      result.scores.push_back(found->score);
      targets.push_back(*trial.is_target ? 1 : 0);
    }
  }
  if (unscored.count() > 0) {
    const std::string fault =
        text(unscored.describe("trial"), " of ", trials.name(), " with no score in ", name_);
    if (!skip_missing) fail("found ", fault, ". --skip-missing leaves them out");
    result.notes.push_back(text("Skipped ", fault, "."));
  }
  if (result.scores.size() < entries_.size()) {
    result.notes.push_back(
        text(name_, " has ", entries_.size(), " scores, and the trials use ", result.scores.size(), "."));
  }
  result.is_target =
      Eigen::Map<Eigen::Array<char, Eigen::Dynamic, 1>>(targets.data(), std::ssize(targets)).cast<bool>();
  return result;
}

ScoreList::Labelled ScoreList::label_by_keys() const {
  Labelled result;
  result.is_target.resize(std::ssize(entries_));
  for (const Entry& entry : entries_) {
    result.is_target[std::ssize(result.scores)] = entry.pair >> 32 == (entry.pair & 0xFFFFFFFF);
    result.scores.push_back(entry.score);
  }
  return result;
}

}  // namespace lingauss
