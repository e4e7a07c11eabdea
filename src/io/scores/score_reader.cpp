#include "io/scores/score_reader.h"

#include <cmath>
#include <numbers>

#include "base/parallel.h"

namespace lingauss {

ScoreReader::ScoreReader(const ScoreFile& file, WantedCells wanted, const Execution& execution)
    : execution_(execution),
      wants_labels_(wanted == WantedCells::labels || wanted == WantedCells::labels_and_keys),
      wants_keys_(wanted != WantedCells::none && wanted != WantedCells::labels),
      allow_empty_match_(wanted == WantedCells::matches),
      allow_infinite_(file.allow_infinite),
      lines_(file.file),
      unread_(lines_.next_chunk()) {
  if (!starts_with_lines() && !take_header(',') && !take_header('\t')) {
    fail(name(), " starts with neither 'enroll test score [label]' nor the header 'enroll,test,score'. ",
         "Other tables are read from files, by the command line");
  }
  if (wants_keys_ && !second_key_)
    fail(name(), " lacks the two columns of keys that tell which trial is which");
}

bool ScoreReader::starts_with_lines() {
  if (std::string_view rest = unread_; !take_line(rest, cells_)) fail(name(), " has no scores");
  const Index width = std::ssize(cells_);
  if (width == 2 && parse_number(cells_[0]) && parse_trial_label(cells_[1]) && !parse_number(cells_[1])) {
    // The input of Kaldi's compute-eer.
    least_width_ = most_width_ = 2;
    second_key_.reset();
    score_ = 0;
    label_ = 1;
    return true;
  }
  if (width < 3 || !parse_number(cells_[2]) || (width > 3 && !parse_trial_label(cells_[3]))) return false;
  if (width > 3) label_ = 3;
  // After normalising, WeSpeaker adds the two vectors' lengths and their mean scores against the cohort.
  if (constexpr Index kNormalizedWidth = 8; width == kNormalizedWidth) {
    least_width_ = most_width_ = width;
    heading_ = "normalized_score";
    return std::ranges::all_of(std::span(cells_).subspan(4),
                               [](auto cell) { return parse_number(cell).has_value(); });
  }
  return width <= most_width_;
}

bool ScoreReader::take_header(char delimiter) {
  std::string_view body = unread_;
  splitter_ = CellSplitter(delimiter);
  if (!splitter_.take_row(body, cells_)) return false;
  least_width_ = most_width_ = std::ssize(cells_);
  label_ = cells_.size() > 1 && cells_.back() == "label" ? std::optional(most_width_ - 1) : std::nullopt;
  score_ = label_.value_or(most_width_) - 1;
  heading_ = cells_[score_];
  cells_.resize(score_);
  const bool has_keys = cells_ == Fields{"enroll", "test"} || cells_ == Fields{"probe", "rank", "match"};
  if (std::ranges::count(kScoreHeadings, heading_) == 0 || (score_ > 0 && !has_keys)) return false;
  second_key_ = has_keys ? std::optional(score_ - 1) : std::nullopt;
  unit_ = heading_.ends_with("log10_score") ? std::numbers::ln10 : 1;
  unread_ = body;
  return true;
}

LabelledScores ScoreReader::description() const { return {.normalized = heading_ == "normalized_score"}; }

bool ScoreReader::take_cells() {
  while (!splitter_.take_row(unread_, cells_)) {
    // What is left is a row whose quote goes on into the next chunk.
    const std::size_t unfinished = unread_.size();
    unread_ = lines_.next_chunk(unfinished);
    if (unread_.empty()) return false;
    if (unread_.size() <= unfinished) fail(lines_.place(unread_), ": a quote is opened and never closed");
    poll(execution_, {"Reading scores", rows_});
  }
  const Index width = std::ssize(cells_);
  if (width < least_width_ || width > most_width_)
    fail(place(), " has ", counted(width, "field"), " where ", least_width_, " are due");
  return true;
}

double ScoreReader::parse_score(std::string_view cell) const {
  const std::optional<double> score = parse_number(cell);
  if (!score || std::isnan(*score))
    fail(place(), cell.empty() ? " has no score" : text(": the score ", in_quotes(cell), " is not a number"));
  if (!allow_infinite_ && std::isinf(*score))
    fail(place(), ": the score ", in_quotes(cell), " is not finite, so no calibration can fit it");
  return *score;
}

bool ScoreReader::parse_label(Index column) const {
  if (column >= std::ssize(cells_) || cells_[column].empty()) fail(place(), " has no label");
  if (heading_.empty() && !parse_trial_label(cells_[column]) && parse_number(cells_[column])) {
    fail(place(), ": ", in_quotes(cells_[column]),
         " is not a label. If it is the score, choose its column with ", mention::option("score_column"));
  }
  return labels_.is_target(cells_[column], lines_, splitter_.row());
}

bool ScoreReader::next(ScoreRow& row) {
  if (!take_cells()) {
    if (rows_ == 0) fail(name(), " has no scores");
    return false;
  }
  row.score = unit_ * parse_score(cells_[score_]);
  if (wants_keys_) {
    row.enroll = cells_[0];
    row.test = cells_[second_key_.value_or(0)];
    if (row.enroll.empty() || (row.test.empty() && !allow_empty_match_)) fail(place(), " lacks a key");
    lines_.check_key(row.enroll, splitter_.row());
    lines_.check_key(row.test, splitter_.row());
  }
  // A fourth field that is no label shows that the third may not be the score.
  if (wants_keys_ && std::ssize(cells_) > least_width_) row.is_target = parse_label(least_width_);
  if (wants_labels_ && label_) row.is_target = parse_label(*label_);
  ++rows_;
  return true;
}

bool starts_as_score_file(const ListFile& file) {
  // A spreadsheet shows its decimal mark within these, and a later fault is still refused by its line.
  constexpr int kRowsTried = 1000;
  try {
    const Execution execution;
    ScoreReader reader({file}, WantedCells::none, execution);
    ScoreRow row;
    for (int tried = 0; tried < kRowsTried && reader.next(row);) ++tried;
    return true;
  } catch (const InvalidInput&) {
    return false;
  }
}

}  // namespace lingauss
