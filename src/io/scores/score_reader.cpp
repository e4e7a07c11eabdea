#include "io/scores/score_reader.h"

#include <cmath>
#include <numbers>

#include "base/parallel.h"
#include "io/scores/trials.h"
#include "io/text/spelled_number.h"

namespace lingauss {

ScoreReader::ScoreReader(const ScoreFile& file, WantedCells wanted, const Execution& execution)
    : execution_(execution),
      wanted_(wanted),
      allow_infinite_(file.allow_infinite),
      lines_(file.file),
      unread_(lines_.next_chunk()),
      layout_(find_score_layout(unread_, lines_, file, wanted)),
      splitter_(layout_.delimiter),
      unit_(is_headed(kLog10Heading) || is_headed(kBoundedLog10Heading) ? std::numbers::ln10 : 1) {
  unread_.remove_prefix(layout_.body_offset);
}

LabelledScores ScoreReader::description() const {
  return {.normalized = is_headed(kNormalizedHeading),
          .warnings = layout_.warnings,
          .bounded = is_headed(kBoundedHeading) || is_headed(kBoundedLog10Heading)};
}

bool ScoreReader::take_cells() {
  while (!splitter_.take_row(unread_, cells_)) {
    // What is left is a row whose quote goes on into the next chunk.
    const std::size_t unfinished = unread_.size();
    unread_ = lines_.next_chunk(unfinished);
    if (unread_.empty()) return false;
    if (unread_.size() <= unfinished) fail(lines_.place(unread_), ": a quote is opened and never closed");
    poll(execution_, {"Reading scores", rows_});
  }
  return true;
}

void ScoreReader::check_width() const {
  const Index most = layout_.width + (layout_.is_plain ? 1 : 0);
  Index width = std::ssize(cells_);
  while (width > most && cells_[width - 1].empty()) --width;
  if (width >= layout_.width && width <= most) return;
  fail(place(), " has ", counted(width, layout_.delimiter == ' ' ? "field" : "cell"),
       layout_.is_plain ? ". A score line is 'enroll test score [label]'"
                        : text(" where the table has ", layout_.width));
}

double ScoreReader::parse_score(std::string_view cell) {
  const std::optional<SpelledNumber> number = parse_spelled_number(cell);
  if (!number || std::isnan(number->value)) {
    fail(place(), cell.empty() ? " has no score" : text(": the score ", in_quotes(cell), " is not a number"));
  }
  if (!allow_infinite_ && std::isinf(number->value))
    fail(place(), ": the score ", in_quotes(cell), " is not finite, so no calibration can fit it");
  if (number->decimal_mark == 0) return number->value;
  if (decimal_mark_ != 0 && decimal_mark_ != number->decimal_mark) {
    fail(place(), ": ", in_quotes(cell), " lacks the decimal mark of the scores before it, '", decimal_mark_,
         "'. Use one mark throughout, and none between thousands");
  }
  if (!number->is_ambiguous) {
    doubt_.clear();
  } else if (decimal_mark_ == 0) {
    doubt_ =
        text(place(), ": ", in_quotes(cell), " can be read two ways. Write the scores with a decimal point");
  }
  decimal_mark_ = number->decimal_mark;
  return number->value;
}

bool ScoreReader::parse_label(Index column) const {
  if (column >= std::ssize(cells_) || cells_[column].empty()) fail(place(), " has no label");
  const std::optional<bool> is_target = parse_trial_label(cells_[column]);
  if (is_target) return *is_target;
  fail(place(), ": ", in_quotes(cells_[column]), " is not a label such as target, nontarget, 1 or 0",
       layout_.is_plain
           ? message(". If it is the score, choose its column with ", mention::option("score_column"))
           : "");
}

bool ScoreReader::next(ScoreRow& row) {
  if (!take_cells()) {
    if (rows_ == 0) fail(name(), " has no scores");
    if (!doubt_.empty()) fail(doubt_);
    return false;
  }
  check_width();
  row.score = unit_ * parse_score(cells_[layout_.score]);
  if (layout_.keys) {
    row.enroll = cells_[layout_.keys->first];
    row.test = cells_[layout_.keys->second];
    if (row.enroll.empty() || (row.test.empty() && wanted_ != WantedCells::matches))
      fail(place(), " lacks a key");
    lines_.check_key(row.enroll, splitter_.row());
    lines_.check_key(row.test, splitter_.row());
    // A fourth field that is no label shows that the third may not be the score.
    if (layout_.is_plain && cells_.size() > 3 && !cells_[3].empty()) row.is_target = parse_label(3);
  }
  if (layout_.target && (wanted_ == WantedCells::labels || wanted_ == WantedCells::labels_and_keys))
    row.is_target = parse_label(*layout_.target);
  ++rows_;
  return true;
}

}  // namespace lingauss
