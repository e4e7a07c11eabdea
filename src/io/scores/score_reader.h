#pragma once

#include "io/scores/score_layout.h"
#include "io/text/csv.h"

namespace lingauss {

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

  [[nodiscard]] bool has_labels() const { return layout_.target.has_value(); }
  [[nodiscard]] const std::string& name() const { return lines_.name(); }
  /// What the header says of the scores, as a result that lacks only them and their labels.
  [[nodiscard]] LabelledScores description() const;

 private:
  [[nodiscard]] bool is_headed(std::string_view heading) const {
    return equal_but_for_case(layout_.heading, heading);
  }
  [[nodiscard]] std::string place() const { return lines_.place(splitter_.row()); }
  bool take_cells();
  void check_width() const;
  double parse_score(std::string_view cell);
  [[nodiscard]] bool parse_label(Index column) const;

  const Execution& execution_;
  WantedCells wanted_;
  bool allow_infinite_;
  LineReader lines_;
  std::string_view unread_;
  ScoreLayout layout_;
  CellSplitter splitter_;
  Fields cells_;
  double unit_;
  Index rows_ = 0;
  /// Of the scores so far, or 0.
  char decimal_mark_ = 0;
  /// The message for a score such as 1,234, until another settles what its comma means.
  std::string doubt_;
};

}  // namespace lingauss
