#pragma once

#include "io/scores/trials.h"
#include "io/text/csv.h"

namespace lingauss {

/// What is read beside each score.
enum class WantedCells : std::uint8_t {
  none,
  labels,           ///< If the file has any.
  keys,             ///< The labels come from elsewhere.
  labels_and_keys,  ///< The labels, if the file has any.
  matches,          ///< A probe's key and its match, which may be empty.
};

/// One row of a score file. The keys are empty unless they were asked for, and last until the next row.
struct ScoreRow {
  std::string_view enroll;
  std::string_view test;
  /// In natural logarithms, where the header names another base.
  double score = 0;
  bool is_target = false;
};

/// The rows of a score file, in order. A row that cannot be read is refused, never passed over.
class ScoreReader {
 public:
  ScoreReader(const ScoreFile& file, WantedCells wanted, const Execution& execution);

  /// False at the end.
  bool next(ScoreRow& row);

  [[nodiscard]] bool has_labels() const { return label_.has_value(); }
  [[nodiscard]] const std::string& name() const { return lines_.name(); }
  /// What the header says of the scores, as a result that lacks only them and their labels.
  [[nodiscard]] LabelledScores description() const;

 private:
  /// Each sets the layout if the file starts so.
  bool take_header(char delimiter);
  bool starts_with_lines();

  [[nodiscard]] std::string place() const { return lines_.place(splitter_.row()); }
  bool take_cells();
  [[nodiscard]] double parse_score(std::string_view cell) const;
  [[nodiscard]] bool parse_label(Index column) const;

  const Execution& execution_;
  bool wants_labels_;
  bool wants_keys_;
  bool allow_empty_match_;
  bool allow_infinite_;
  LineReader lines_;
  std::string_view unread_;
  CellSplitter splitter_{' '};
  Fields cells_;
  TrialLabels labels_;
  Index rows_ = 0;

  // The layout, which starts as that of Kaldi's lines. Columns count from 0, and the first key is in that
  // one.
  Index least_width_ = 3;
  Index most_width_ = 4;
  std::optional<Index> second_key_ = 1;
  Index score_ = 2;
  std::optional<Index> label_;
  std::string heading_;
  double unit_ = 1;
};

}  // namespace lingauss
