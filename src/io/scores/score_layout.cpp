#include "io/scores/score_layout.h"

#include "io/scores/trials.h"
#include "io/text/csv.h"
#include "io/text/spelled_number.h"
#include "lingauss/limits.h"

namespace lingauss {
namespace {

/// A header is looked for this far down, which is past any title.
constexpr Index kHeadRows = 100;
constexpr std::string_view kDelimiters = "\t;,| ";
constexpr std::string_view kScoreHeadings[] = {"score", kLog10Heading, kNormalizedHeading, kBoundedHeading,
                                               kBoundedLog10Heading};
constexpr std::string_view kTargetHeadings[] = {"target", "is_target", "label"};

struct HeadRow {
  std::vector<std::string> cells;
  std::string_view text;

  [[nodiscard]] Index size() const { return std::ssize(cells); }
  /// The cells up to the last that is not empty.
  [[nodiscard]] Index extent() const {
    return std::find_if(cells.rbegin(), cells.rend(), [](auto& cell) { return !cell.empty(); }).base() -
           cells.begin();
  }
  [[nodiscard]] bool has_number(Index column) const {
    return column < size() && parse_spelled_number(cells[column]);
  }
  [[nodiscard]] bool has_label(Index column) const {
    return column < size() && parse_trial_label(cells[column]);
  }
};

/// The first rows of a file, as one delimiter splits them.
struct Head {
  char delimiter;
  std::vector<HeadRow> rows;

  Head(std::string_view chunk, char mark) : delimiter(mark) {
    CellSplitter splitter(delimiter);
    for (Fields cells; std::ssize(rows) < kHeadRows && splitter.take_row(chunk, cells);)
      rows.push_back({{cells.begin(), cells.end()}, splitter.row()});
  }
};

/// A column as the user gave it.
struct WantedColumn {
  std::optional<Index> position;
  std::optional<std::string> name;

  WantedColumn(const std::optional<std::string>& given, std::string_view option) {
    if (!given) return;
    if (given->empty() || given->find_first_not_of("0123456789") != std::string::npos) {
      name = given;
      return;
    }
    const double number = parse_number(*given).value_or(0);
    if (number < 1 || number > kMaxColumns)
      fail(mention::option(std::string(option)), " is ", *given, ", but columns count from 1");
    position = static_cast<Index>(number) - 1;
  }

  [[nodiscard]] bool is_given() const { return position || name; }
};

class LayoutFinder {
 public:
  LayoutFinder(std::string_view chunk, const LineReader& lines, const ScoreFile& file, WantedCells wanted)
      : chunk_(chunk),
        lines_(lines),
        score_(file.score_column, "score_column"),
        target_(file.target_column, "target_column"),
        needs_keys_(wanted != WantedCells::labels),
        needs_labels_(wanted == WantedCells::labels || wanted == WantedCells::labels_and_keys) {
    for (const char delimiter : kDelimiters) heads_.emplace_back(chunk, delimiter);
    if (heads_.back().rows.empty()) fail(lines.name(), " has no scores");
  }

  [[nodiscard]] ScoreLayout find() const {
    std::optional<ScoreLayout> layout = by_header();
    if (!layout && !score_.name && !target_.name) layout = by_position();
    if (!layout) refuse();
    if (layout->score == layout->target)
      fail(lines_.name(), ": column ", layout->score + 1, " cannot hold both the scores and the labels");
    return std::move(*layout);
  }

 private:
  /// The column of `header` with this name, as typed or else in another case.
  [[nodiscard]] std::optional<Index> column_named(const HeadRow& header, std::string_view name) const {
    for (const bool as_typed : {true, false}) {
      const auto matches = [&](std::string_view cell) {
        return as_typed ? cell == name : equal_but_for_case(cell, name);
      };
      const Index count = std::ranges::count_if(header.cells, matches);
      if (count == 1) return std::ranges::find_if(header.cells, matches) - header.cells.begin();
      if (count > 1 && !has_any_number(header))
        fail(lines_.place(header.text), " has ", count, " columns named ", in_quotes(name));
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Index> column_of(const HeadRow& header, const WantedColumn& wanted,
                                               std::span<const std::string_view> usual_names,
                                               std::string_view option) const {
    if (wanted.is_given()) return wanted.name ? column_named(header, *wanted.name) : wanted.position;
    std::optional<Index> found;
    for (const std::string_view name : usual_names) {
      const std::optional<Index> column = column_named(header, name);
      if (column && found) {
        fail(lines_.name(), " has both ", in_quotes(header.cells[*found]), " and ",
             in_quotes(header.cells[*column]), ". Choose one with ", option);
      }
      if (column) found = column;
    }
    return found;
  }

  static bool has_any_number(const HeadRow& row) {
    return std::ranges::any_of(row.cells,
                               [](const std::string& cell) { return parse_number(cell).has_value(); });
  }

  /// Whether `row` has the columns that the user named, or else a usual name for the scores.
  [[nodiscard]] bool is_header(const HeadRow& row) const {
    const auto has = [&](std::string_view name) { return column_named(row, name).has_value(); };
    if (row.extent() < 2 || (target_.name && !has(*target_.name))) return false;
    if (score_.is_given()) return score_.name ? has(*score_.name) : target_.name.has_value();
    // A trial whose key is "score" has a number beside it.
    return std::ranges::any_of(kScoreHeadings, has) &&
           (!has_any_number(row) || (has("enroll") && has("test")));
  }

  /// A title may hold a column's name too, so a header with a score under it is preferred.
  [[nodiscard]] std::optional<ScoreLayout> by_header() const {
    for (const bool over_a_score : {true, false}) {
      for (const Head& head : heads_) {
        for (std::size_t i = 0; i < head.rows.size(); ++i) {
          if (!is_header(head.rows[i])) continue;
          const HeadRow header = with_row_names(head, i);
          const Index score = column_of(header, score_, kScoreHeadings, "score_column").value_or(0);
          if (!over_a_score || (i + 1 < head.rows.size() && head.rows[i + 1].has_number(score)))
            return under_header(head, i, header, score);
        }
      }
    }
    return std::nullopt;
  }

  /// R's write.table numbers the rows, and leaves out the corner above the numbers.
  static HeadRow with_row_names(const Head& head, std::size_t at) {
    HeadRow header = head.rows[at];
    const auto is_numbered = [&](std::size_t number) {
      return at + number < head.rows.size() && head.rows[at + number].extent() == header.size() + 1 &&
             head.rows[at + number].cells[0] == std::to_string(number);
    };
    if (is_numbered(1) && is_numbered(2)) header.cells.emplace(header.cells.begin());
    return header;
  }

  [[nodiscard]] ScoreLayout under_header(const Head& head, std::size_t at, const HeadRow& header,
                                         Index score) const {
    ScoreLayout layout{.delimiter = head.delimiter,
                       .body_offset = static_cast<std::size_t>(header.text.end() - chunk_.begin()),
                       .width = header.extent(),
                       .score = score};
    if (needs_labels_ || target_.is_given())
      layout.target = column_of(header, target_, kTargetHeadings, "target_column");
    if (std::max(score, layout.target.value_or(0)) >= layout.width)
      fail(lines_.place(header.text), " has only ", counted(layout.width, "column"));
    for (const HeadRow& above : std::span(head.rows).first(at)) {
      if (above.extent() == layout.width && above.has_number(score))
        fail(lines_.place(above.text), " holds a score, but lies above the header");
    }
    layout.heading = header.cells[score];
    if (!needs_keys_) return layout;
    for (const auto& [first, second] : {std::pair("enroll", "test"), std::pair("probe", "match")}) {
      const std::optional<Index> one = column_named(header, first);
      const std::optional<Index> other = column_named(header, second);
      if (one && other && !layout.keys) layout.keys = {*one, *other};
    }
    if (!layout.keys) take_first_columns_as_keys(layout, header);
    return layout;
  }

  /// `first` is the header, where a column without a name holds no keys, or else the first row.
  void take_first_columns_as_keys(ScoreLayout& layout, const HeadRow& first) const {
    std::vector<Index> others;
    for (Index column = 0; column < layout.width; ++column) {
      if (column != layout.score && column != layout.target && !first.cells[column].empty())
        others.push_back(column);
    }
    if (others.size() < 2)
      fail(lines_.name(), " lacks the two columns of keys that tell which trial is which");
    layout.keys = {others[0], others[1]};
    // Keys come before their score in every list that we know, so only a third column there is a doubt.
    if (others.size() > 2 && (others[2] < layout.score || others[1] > layout.score)) {
      layout.warnings.push_back(text(lines_.name(), ": taking columns ", others[0] + 1, " and ",
                                     others[1] + 1,
                                     " for the keys. A header with 'enroll' and 'test' would choose them."));
    }
  }

  [[nodiscard]] std::optional<ScoreLayout> layout_of_row(const HeadRow& row) const {
    if (score_.position || target_.position) {
      const Index score = score_.position.value_or(target_.position == 2 ? 3 : 2);
      if (!row.has_number(score) || (target_.position && !row.has_label(*target_.position)))
        return std::nullopt;
      return ScoreLayout{.width = row.size(), .score = score, .target = target_.position};
    }
    if (row.has_number(2) && (row.extent() == 3 || (row.extent() == 4 && row.has_label(3)))) {
      const std::optional<Index> target = row.extent() == 4 ? std::optional<Index>(3) : std::nullopt;
      return ScoreLayout{.width = 3, .score = 2, .target = target, .is_plain = true};
    }
    // The input of Kaldi's compute-eer.
    if (row.extent() == 2 && row.has_number(0) && row.has_label(1) && !row.has_number(1))
      return ScoreLayout{.width = 2, .score = 0, .target = 1};
    return std::nullopt;
  }

  /// Of a row that stands above the first score.
  static bool has_names_for(const HeadRow& row, const ScoreLayout& layout) {
    if (row.size() != layout.width || (layout.target && row.has_label(*layout.target))) return false;
    return !row.cells[layout.score].empty() && !row.has_number(layout.score);
  }

  [[nodiscard]] std::optional<ScoreLayout> by_position() const {
    // Kaldi's lines may mix tabs and spaces, but a table's empty cell between two tabs is a column.
    const std::string_view order = score_.position || target_.position ? ";,|\t " : ";,| \t";
    for (const char delimiter : order) {
      const Head& head = heads_[kDelimiters.find(delimiter)];
      std::optional<ScoreLayout> layout = head.rows.empty() ? std::nullopt : layout_of_row(head.rows[0]);
      if (!layout) continue;
      layout->delimiter = delimiter;
      if (needs_keys_) take_first_columns_as_keys(*layout, head.rows[0]);
      return layout;
    }
    for (const Head& head : heads_) {
      if (!score_.position || head.rows.size() < 2) continue;
      const std::optional<ScoreLayout> below = layout_of_row(head.rows[1]);
      const HeadRow header = with_row_names(head, 0);
      if (!below || !has_names_for(header, *below)) continue;
      ScoreLayout layout = under_header(head, 0, header, below->score);
      // With no label to vouch for it, the row could also be a trial whose score is a word.
      if (!target_.position && !equal_but_for_case(layout.heading, "score"))
        layout.warnings.push_back(text(lines_.place(header.text), " is taken for a header."));
      return layout;
    }
    return std::nullopt;
  }

  /// The options that fit, where one column alone holds numbers and at most one holds labels.
  [[nodiscard]] Message likely_options(const Head& head) const {
    const auto body = std::span(head.rows).subspan(head.rows.size() > 1 ? 1 : 0);
    std::vector<Index> numbers;
    std::vector<Index> labels;
    for (Index column = 0; column < body[0].size(); ++column) {
      if (std::ranges::all_of(body, [&](const HeadRow& row) { return row.has_label(column); })) {
        labels.push_back(column + 1);
      } else if (std::ranges::all_of(body, [&](const HeadRow& row) { return row.has_number(column); })) {
        numbers.push_back(column + 1);
      }
    }
    if (numbers.size() != 1 || labels.size() > 1) return "";
    return message(", here perhaps ", mention::option("score_column", text(numbers[0])),
                   labels.empty() || !needs_labels_
                       ? ""
                       : message(" ", mention::option("target_column", text(labels[0]))));
  }

  [[noreturn]] void refuse() const {
    const auto first_width = [](const Head& head) { return head.rows.empty() ? 0 : head.rows[0].extent(); };
    const Head& head = *std::ranges::max_element(heads_, {}, first_width);
    const HeadRow& first = head.rows[0];
    const std::string shown = text(lines_.place(first.text), " is ", in_quotes(first.text));
    for (const auto* wanted : {&score_, &target_}) {
      if (wanted->name && !column_named(first, *wanted->name))
        fail(shown, ", which has no column named ", in_quotes(*wanted->name));
    }
    if (score_.position) {
      fail(shown, ", which has no score in column ", *score_.position + 1,
           target_.position ? text(" with a label such as target or 0 in column ", *target_.position + 1)
                            : "");
    }
    fail(shown, ", which is neither 'enroll test score [label]' nor a header with a column 'score'. ",
         "Choose the scores with ", mention::option("score_column"), likely_options(head));
  }

  std::string_view chunk_;
  const LineReader& lines_;
  WantedColumn score_;
  WantedColumn target_;
  bool needs_keys_;
  bool needs_labels_;
  std::vector<Head> heads_;
};

}  // namespace

ScoreLayout find_score_layout(std::string_view chunk, const LineReader& lines, const ScoreFile& file,
                              WantedCells wanted) {
  return LayoutFinder(chunk, lines, file, wanted).find();
}

}  // namespace lingauss
