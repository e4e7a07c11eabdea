#pragma once

#include "io/lines.h"
#include "io/output.h"
#include "lingauss/keys.h"
#include "lingauss/scoring.h"

namespace lingauss {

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

/// Scores and writes a few megabytes at a time, so that memory does not grow with the trials.
class ScoreWriter {
 public:
  ScoreWriter(OutputFile& output, ScoreFormat format) : output_(output), format_(std::move(format)) {}

  /// Returns a sentence on the trials skipped, if any were.
  std::string write_trials(NamedSets enroll, NamedSets test, LineReader trials, bool kaldi_keys,
                           bool skip_missing, const Execution& execution);
  void write_all_pairs(NamedSets enroll, NamedSets test, const Execution& execution);
  /// The matches of a block of probes. A probe with none over the threshold gets one line that names nobody.
  void write_matches(const Keys& probes, const std::vector<std::string>& labels, const Matches& matches,
                     Precision precision);

 private:
  void write_header(std::initializer_list<std::string_view> keys);
  void append_key(std::string& out, std::string_view key) const;
  /// Both keys lie in one line of a list.
  void append_keys(std::string& out, std::string_view enroll, std::string_view test) const;
  void append_score(std::string& out, double score, Precision precision) const;
  [[nodiscard]] Keys cells_of(const KeyIndex& names) const;

  OutputFile& output_;
  ScoreFormat format_;
  bool started_ = false;
};

}  // namespace lingauss
