#include <cmath>

#include "base/kept_threads.h"
#include "base/parallel.h"
#include "io/scores/score_lines.h"
#include "io/scores/trials.h"

namespace lingauss {
namespace {

std::vector<Index> find_keys(const KeyIndex& names, std::span<const std::string_view> keys, bool kaldi_keys) {
  if (!kaldi_keys) return names.find_all(keys);
  Keys renamed;
  std::string storage;
  for (const std::string_view key : keys) renamed.push_back(kaldi_key(key, storage));
  return names.find_all(renamed.views());
}

/// Part of a chunk of trials, which one thread parses and one formats.
struct alignas(64) TrialPiece {
  std::string_view text;
  std::vector<Trial> trials;
  /// Of those trials, where labels are wanted.
  std::vector<char> labels;
  /// Of those trials, as the list spells them.
  std::vector<std::string_view> enroll_keys;
  std::vector<std::string_view> test_keys;
  std::vector<std::string_view> unknown_keys;
  /// The number of its first trial in the chunk.
  Index first = 0;
};

/// A chunk of the list goes through three steps, each on all threads: parsing, scoring and formatting. So
/// each step has the caches to itself, and the scorer has enough trials to reorder. Writing takes as long
/// as parsing and formatting together, so half of the chunk before is written during each. The chunk after is
/// read during the last step.
class TrialScoring {
 public:
  TrialScoring(NamedSets enroll, NamedSets test, const TrialList& list, SharedRows* shared)
      : enroll_(enroll),
        test_(test),
        list_(list),
        shared_(shared),
        reader_(list),
        chunk_(reader_.next_chunk()) {}

  std::vector<std::string> write_to(OutputFile& output, const ScoreFormat& format,
                                    const Execution& execution) {
    std::vector<std::string> lines;  // Of each piece.
    std::vector<std::string> unwritten;
    const auto write = [&](std::size_t first, std::size_t last) {
      for (std::size_t i = first; i < last; ++i) output.write(unwritten[i]);
    };
    const Execution silent = counting_trials(execution);
    while (!chunk_.empty()) {
      const Index count = cut_into_pieces();
      const std::size_t half = unwritten.size() / 2;
      parallel_for(silent, count + 1,
                   [&](Index task, int) { task == 0 ? write(0, half) : parse(pieces_[task - 1]); });
      gather(count);
      const Vector scores = score_gathered(silent);
      lines.resize(count);
      parallel_for(silent, count + 1, [&](Index task, int) {
        if (task > 0) return format_lines(pieces_[task - 1], scores, format, lines[task - 1]);
        write(half, unwritten.size());
        chunk_ = reader_.next_chunk();
      });
      lines.swap(unwritten);
    }
    write(0, unwritten.size());
    return warnings();
  }

  LabelledScores collect(const Execution& execution) {
    wants_labels_ = true;
    const Execution silent = counting_trials(execution);
    std::vector<double> scores;
    std::vector<char> labels;
    for (; !chunk_.empty(); chunk_ = reader_.next_chunk()) {
      const Index count = cut_into_pieces();
      parallel_for(silent, count, [&](Index task, int) { parse(pieces_[task]); });
      gather(count);
      const Vector found = score_gathered(silent);
      for (const TrialPiece& piece : std::span(pieces_).first(count)) {
        for (Index t = 0; t < std::ssize(piece.trials); ++t) {
          if (is_left_out(found[piece.first + t])) continue;
          scores.push_back(found[piece.first + t]);
          labels.push_back(piece.labels[t]);
        }
      }
    }
    return {
        .scores = Eigen::Map<const Vector>(scores.data(), std::ssize(scores)),
        .is_target = Eigen::Map<const Eigen::ArrayX<char>>(labels.data(), std::ssize(labels)).cast<bool>(),
        .warnings = warnings()};
  }

 private:
  /// The scorer's own count would start afresh with each chunk.
  [[nodiscard]] Execution counting_trials(const Execution& execution) const {
    return {execution.threads, [this, &execution](const Progress& /*progress*/) {
              poll(execution, {"Scoring trials", scored_});
              return true;
            }};
  }

  Index cut_into_pieces() {
    constexpr std::size_t kPieceBytes = std::size_t{64}
                                        << 10;  // A twentieth of a millisecond of work or more.
    Index count = 0;
    for (std::string_view rest = chunk_; !rest.empty(); rest.remove_prefix(pieces_[count++].text.size())) {
      if (count == std::ssize(pieces_)) pieces_.emplace_back();
      pieces_[count].text = whole_lines(rest, kPieceBytes);
    }
    return count;
  }

  void parse(TrialPiece& piece) const {
    piece.trials.clear();
    piece.labels.clear();
    piece.unknown_keys.clear();
    piece.enroll_keys.clear();
    piece.test_keys.clear();
    reader_.for_each_trial(piece.text, [&](const TrialLine& line) {
      piece.enroll_keys.emplace_back(line.enroll.data(), line.enroll.size());
      piece.test_keys.emplace_back(line.test.data(), line.test.size());
      if (wants_labels_) piece.labels.push_back(reader_.is_target(line) ? 1 : 0);
    });
    const std::vector<Index> firsts = find_keys(enroll_.names, piece.enroll_keys, list_.kaldi_keys);
    const std::vector<Index> seconds = find_keys(test_.names, piece.test_keys, list_.kaldi_keys);
    for (std::size_t t = 0; t < firsts.size(); ++t) {
      if (firsts[t] == KeyIndex::kAbsent) {
        note_unknown(piece, piece.enroll_keys[t], "enrolment", enroll_.names);
      } else if (seconds[t] == KeyIndex::kAbsent) {
        note_unknown(piece, piece.test_keys[t], "test", test_.names);
      } else {
        piece.enroll_keys[piece.trials.size()] = piece.enroll_keys[t];
        piece.test_keys[piece.trials.size()] = piece.test_keys[t];
        if (wants_labels_) piece.labels[piece.trials.size()] = piece.labels[t];
        piece.trials.push_back({firsts[t], seconds[t]});
      }
    }
  }

  void note_unknown(TrialPiece& piece, std::string_view key, std::string_view side,
                    const KeyIndex& names) const {
    piece.unknown_keys.push_back(key);
    if (list_.skip_missing) return;
    std::string storage;
    const bool is_path = names.find(kaldi_key(key, storage)) != KeyIndex::kAbsent;
    fail(reader_.lines().place(key), ": the ", side, " side has no key ", in_quotes(key),
         is_path ? message(". ", mention::option("trial_keys", "kaldi"),
                           " reads VoxCeleb's paths as Kaldi's keys")
                 : message(". ", mention::option("skip_missing"), " leaves such trials out"));
  }

  void gather(Index count) {
    trials_.clear();
    for (TrialPiece& piece : std::span(pieces_).first(count)) {
      piece.first = std::ssize(trials_);
      trials_.insert(trials_.end(), piece.trials.begin(), piece.trials.end());
      for (const std::string_view key : piece.unknown_keys) unknown_.add(key);
    }
  }

  Vector score_gathered(const Execution& execution) {
    Vector scores = score_trials(enroll_.sets, test_.sets, trials_, execution);
    if (shared_) shared_->rescore(trials_, {scores.data(), trials_.size()}, execution);
    scored_ += scores.size();
    return scores;
  }

  [[nodiscard]] bool is_left_out(double score) const { return shared_ != nullptr && std::isnan(score); }

  void format_lines(const TrialPiece& piece, const Vector& scores, const ScoreFormat& format,
                    std::string& lines) const {
    const std::span own(scores.data() + piece.first, piece.trials.size());
    const ScoreEndings endings(own, enroll_.sets.precision(), format);
    // A table's cell may double its quotes, and add two and an apostrophe.
    constexpr std::size_t kMostAdded = ScoreEndings::kMostBytes + 6;
    lines.resize((format.delimiter == ' ' ? 1 : 2) * piece.text.size() + kMostAdded * own.size());
    char* out = lines.data();
    std::string respelled;
    for (std::size_t t = 0; t < own.size(); ++t) {
      if (is_left_out(own[t])) continue;
      const std::string_view enroll = piece.enroll_keys[t];
      const std::string_view test = piece.test_keys[t];
      // Most lists hold the pair just as it is to be written.
      std::string_view pair(enroll.begin(), test.end());
      if (format.delimiter != ' ' || pair.size() != enroll.size() + 1 + test.size() ||
          pair[enroll.size()] != ' ') {
        require_one_word(enroll, format);
        require_one_word(test, format);
        respelled.clear();
        append_key(respelled, enroll, format);
        append_key(respelled += format.delimiter, test, format);
        pair = respelled;
      }
      out = endings.write(std::ranges::copy(pair, out).out, t);
    }
    lines.resize(out - lines.data());
  }

  [[nodiscard]] std::vector<std::string> warnings() const {
    const std::string& name = reader_.lines().name();
    if (scored_ + unknown_.count() == 0) fail(name, " has no trials");
    if (unknown_.count() == 0) return {};
    const std::string skipped = unknown_.describe("trial") + " with an unknown key";
    if (scored_ == 0) fail(name, " has nothing but ", skipped);
    return {"Skipped " + skipped + "."};
  }

  KeptThreads threads_;
  NamedSets enroll_;
  NamedSets test_;
  const TrialList& list_;
  SharedRows* shared_;
  bool wants_labels_ = false;
  TrialReader reader_;
  std::string_view chunk_;
  std::vector<TrialPiece> pieces_;
  std::vector<Trial> trials_;
  FaultyKeys unknown_;
  Index scored_ = 0;
};

}  // namespace

LabelledScores score_labelled_trials(NamedSets enroll, NamedSets test, const TrialList& trials,
                                     const Execution& execution, SharedRows* shared) {
  return TrialScoring(enroll, test, trials, shared).collect(execution);
}

LabelledScores score_by_same_name(NamedSets enroll, NamedSets test, const Execution& execution) {
  const Matrix scores = score_matrix(enroll.sets, test.sets, execution);
  LabelledScores result{Eigen::Map<const Vector>(scores.data(), scores.size()),
                        Eigen::ArrayX<bool>::Zero(scores.size())};
  for (Index row = 0; row < enroll.names.size(); ++row) {
    const Index column = test.names.find(enroll.names.keys()[row]);
    if (column != KeyIndex::kAbsent) result.is_target[row * scores.cols() + column] = true;
  }
  return result;
}

std::vector<std::string> ScoreWriter::write_trials(NamedSets enroll, NamedSets test, const TrialList& trials,
                                                   const Execution& execution, SharedRows* shared) {
  TrialScoring scoring(enroll, test, trials, shared);
  write_header({"enroll", "test"});
  return scoring.write_to(output_, format_, execution);
}

}  // namespace lingauss
