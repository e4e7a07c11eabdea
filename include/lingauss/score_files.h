#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lingauss/files.h"
#include "lingauss/keys.h"
#include "lingauss/scoring.h"
#include "lingauss/shared_rows.h"
#include "lingauss/validation.h"

// Lists of trials, and the files of scores that answer them.

namespace lingauss {

enum class TrialFormat : std::uint8_t {
  kaldi,     ///< `enroll test [target|nontarget]`
  voxceleb,  ///< `1|0 enroll test`
};

struct TrialList {
  ListFile file;
  /// With none, the lines tell which, and a list that fits both is refused.
  std::optional<TrialFormat> format = std::nullopt;
  /// Reads VoxCeleb's `id/video/00001.wav` as `id-video-00001`.
  bool kaldi_keys = false;
  /// Trials with an unknown key are left out and counted, not refused.
  bool skip_missing = false;
  /// Only tabs part the fields.
  bool keys_have_spaces = false;
};

/// What a column of scores may be called, which says what they are.
inline constexpr std::array<std::string_view, 5> kScoreHeadings{"score", "log10_score", "normalized_score",
                                                                "bounded_score", "bounded_log10_score"};

/// `enroll test score [label]` lines, `score label` lines, or a table as `ScoreWriter` writes it. Such a
/// table may lack the keys, and may have a last column `label`.
struct ScoreFile {
  ListFile file;
  bool allow_infinite = true;
  /// Whether the result has each trial's keys.
  bool keeps_keys = false;
};

/// Whether the first rows are those of a `ScoreFile`. It uses up a pipe.
bool starts_as_score_file(const ListFile& file);

/// Whether a label such as `target`, `imp`, `1` or `False` marks a target. Nothing if it is no such label.
std::optional<bool> parse_trial_label(std::string_view field);

struct LabelledScores {
  /// A column headed `log10_score` has been turned into natural logarithms.
  Vector scores;
  Eigen::Array<bool, Eigen::Dynamic, 1> is_target;
  /// The header says that they were normalised against a cohort, so they are no likelihood ratios.
  bool normalized = false;
  std::vector<std::string> warnings;
  /// With `keeps_keys`: each trial's two keys, by their numbers in `keys`.
  KeyIndex keys = {};
  TrialSides sides = {};
  /// The keys are spelled as `TrialList::kaldi_keys` asks.
  bool kaldi_keys = false;
};

/// Each line is a trial. If the file holds no labels, the result is nothing, or with `keeps_keys` has none.
std::optional<LabelledScores> read_labelled_scores(const ScoreFile& scores, bool kaldi_keys = false,
                                                   const Execution& execution = {});
/// Each line is a trial, with its keys and no label.
LabelledScores read_unlabelled_scores(const ScoreFile& scores, bool kaldi_keys = false,
                                      const Execution& execution = {});
/// The score of each trial, in whatever order either file is.
LabelledScores read_scores_of_trials(const ScoreFile& scores, const TrialList& trials,
                                     const Execution& execution = {});
/// Trials whose two keys are equal are the targets.
LabelledScores read_scores_by_same_key(const ScoreFile& scores, bool kaldi_keys = false,
                                       const Execution& execution = {});

/// Another system's scores of trials that have their keys. A trial that it lacks is refused, or with
/// `skip_missing` is NaN.
LabelledScores read_scores_like(const ScoreFile& scores, const LabelledScores& trials,
                                bool skip_missing = false, const Execution& execution = {});

struct ScoreFormat {
  /// ',' or '\t' for a table with a header, and ' ' for Kaldi's lines.
  char delimiter = ' ';
  /// The header of the scores' column.
  std::string heading = "score";
  /// Each score is multiplied by this.
  double unit = 1;
};

/// Sets with their names.
struct NamedSets {
  const Sets& sets;
  const KeyIndex& names;
};

// Where both sides are made of the same rows, `shared` below keeps a row from being compared with itself.

/// Scores the trials of a list that labels them all.
LabelledScores score_labelled_trials(NamedSets enroll, NamedSets test, const TrialList& trials,
                                     const Execution& execution = {}, SharedRows* shared = nullptr);
/// Scores every pair. Those whose two names are equal are the targets.
LabelledScores score_by_same_name(NamedSets enroll, NamedSets test, const Execution& execution = {});

/// Scores and writes a few megabytes at a time, so that memory does not grow with the trials.
class ScoreWriter {
 public:
  ScoreWriter(OutputFile& output, ScoreFormat format) : output_(output), format_(std::move(format)) {}

  /// Returns a sentence on the trials skipped, if any were.
  std::vector<std::string> write_trials(NamedSets enroll, NamedSets test, const TrialList& trials,
                                        const Execution& execution = {}, SharedRows* shared = nullptr);
  void write_all_pairs(NamedSets enroll, NamedSets test, const Execution& execution = {},
                       SharedRows* shared = nullptr);
  /// New scores of trials that have their keys. Those that are NaN are left out.
  void write_scores(const LabelledScores& trials, std::span<const double> scores,
                    const Execution& execution = {}, bool with_labels = false);
  /// The matches of a block of probes. A probe with none over the threshold gets one line that names nobody.
  void write_matches(const Keys& probes, const std::vector<std::string>& labels, const Matches& matches,
                     Precision precision);

 private:
  void write_header(std::initializer_list<std::string_view> keys, bool with_labels = false);

  OutputFile& output_;
  ScoreFormat format_;
  bool started_ = false;
};

}  // namespace lingauss
