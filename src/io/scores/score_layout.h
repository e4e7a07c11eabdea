#pragma once

#include <optional>
#include <string>

#include "io/text/lines.h"
#include "lingauss/score_files.h"

namespace lingauss {

inline constexpr std::string_view kLog10Heading = "log10_score";
inline constexpr std::string_view kNormalizedHeading = "normalized_score";
inline constexpr std::string_view kBoundedHeading = "bounded_score";
inline constexpr std::string_view kBoundedLog10Heading = "bounded_log10_score";
/// In lines of matches, where a table has an empty cell.
inline constexpr std::string_view kUnknownMatch = "<unknown>";

/// What is read beside each score.
enum class WantedCells : std::uint8_t {
  labels,           ///< If the file has any.
  keys,             ///< The labels come from elsewhere.
  labels_and_keys,  ///< The labels, if the file has any.
  matches,          ///< A probe's key and its match, which may be empty.
};

/// Where the cells of a score file are. Columns count from 0.
struct ScoreLayout {
  /// As `CellSplitter` takes it.
  char delimiter = ' ';
  /// The bytes of any title and header.
  std::size_t body_offset = 0;
  /// The cells of a row. Empty ones may follow.
  Index width = 0;
  Index score = 0;
  std::optional<Index> target;
  /// The enrolment's and the test's, where they were asked for.
  std::optional<std::pair<Index, Index>> keys;
  /// Kaldi's `enroll test score`, where any line may have a label after that.
  bool is_plain = false;
  /// Of the scores' column, if there is a header.
  std::string heading;
  std::vector<std::string> warnings;
};

/// Finds the layout from `chunk`, the first of `lines`. Refuses a file that leaves the scores' column in
/// doubt.
ScoreLayout find_score_layout(std::string_view chunk, const LineReader& lines, const ScoreFile& file,
                              WantedCells wanted);

}  // namespace lingauss
