#include <cmath>
#include <tuple>

#include "io/lists/label_list.h"
#include "lingauss/cluster_files.h"

namespace lingauss {
namespace {

double seconds_of(const LineReader& lines, std::string_view field, std::string_view what) {
  constexpr double kMostSeconds = 1e10;  // Three centuries, so that times since 1970 fit too.
  const std::optional<double> seconds = parse_number(field);
  if (!seconds || !(*seconds >= 0 && *seconds <= kMostSeconds)) {
    fail(lines.place(field), ": the ", what, " is ", in_quotes(field),
         "; it must be seconds from the recording's beginning, such as 12.5");
  }
  return *seconds;
}

/// Kaldi numbers channels from 0, and NIST's lists also call them A and B.
std::string channel_of(const LineReader& lines, std::string_view field) {
  if (field.find_first_not_of("0123456789") != std::string_view::npos && field != "A" && field != "B") {
    fail(lines.place(field), ": the channel is ", in_quotes(field),
         "; it must be a whole number from 0, A or B. ", mention::option("channel"),
         " sets one for all segments");
  }
  return std::string(field);
}

class RecordingReader {
 public:
  RecordingReader(const SegmentFiles& files, const Keys& keys, Warnings& warnings)
      : files_(files), warnings_(warnings), has_segment_(keys.size()) {
    FaultyKeys repeated;
    insert_new(rows_, keys, repeated);
    if (repeated.count() > 0) fail("the vectors repeat ", repeated.describe("key"));
  }

  std::vector<Recording> read() && {
    LineReader lines(files_.segments);
    for (Fields fields; lines.next_line(fields);) add_segment(lines, fields);
    if (recordings_.empty())
      fail(lines.name(), " has no segments", skipped_.count() > 0 ? " with a vector" : "");
    warn_of_unpaired(lines.name());
    if (files_.speaker_counts) read_counts(*files_.speaker_counts, lines.name());

    const auto in_time = [&](const Segment& segment) {
      return std::tuple(std::string_view(segment.channel), segment.start, segment.end,
                        rows_.keys()[segment.row]);
    };
    for (Recording& recording : recordings_) std::ranges::sort(recording.segments, {}, in_time);
    std::ranges::sort(recordings_, {}, &Recording::name);
    return std::move(recordings_);
  }

 private:
  void add_segment(LineReader& lines, const Fields& fields) {
    if (fields.size() != 4 && fields.size() != 5) {
      fail(lines.place(fields[0]), " has ", counted(std::ssize(fields), "field"),
           ". Every line must be 'key recording start end', with spaces between them and none inside");
    }
    lines.check_key(fields[0]);
    lines.check_key(fields[1]);
    const double start = seconds_of(lines, fields[2], "start");
    const double end = seconds_of(lines, fields[3], "end");
    if (end < start)
      fail(lines.place(fields[0]), ": the end, ", fields[3], ", is before the start, ", fields[2]);
    const Index row = rows_.find(fields[0]);
    if (row == KeyIndex::kAbsent) {
      if (files_.skip_missing) return skipped_.add(fields[0]);
      fail(lines.place(fields[0]), ": no vector has the key ", in_quotes(fields[0]), ". ",
           mention::flag("skip_missing", true), " leaves such segments out");
    }
    if (has_segment_[row])
      fail(lines.place(fields[0]), ": the key ", in_quotes(fields[0]), " is there twice");
    has_segment_[row] = true;
    const Index recording = names_.insert(fields[1]);
    if (recording == std::ssize(recordings_)) {
      recordings_.push_back({std::string(fields[1])});
      first_lines_.push_back(lines.line_number());
    }
    Segment segment{.row = row, .start = start, .end = end};
    if (files_.channel) {
      segment.channel = std::to_string(*files_.channel);
    } else if (fields.size() == 5) {
      segment.channel = channel_of(lines, fields[4]);
    }
    recordings_[recording].segments.push_back(std::move(segment));
  }

  void warn_of_unpaired(const std::string& name) {
    if (skipped_.count() > 0)
      warnings_.add(text(name, " has ", skipped_.describe("segment"), " without a vector."));
    FaultyKeys unused;
    for (Index row = 0; row < rows_.size(); ++row) {
      if (!has_segment_[row]) unused.add(rows_.keys()[row]);
    }
    if (unused.count() > 0)
      warnings_.add(text("Leaving out ", unused.describe("vector"), " without a segment in ", name, "."));
  }

  void read_counts(const ListFile& counts, const std::string& segments) {
    constexpr double kMostSpeakers = 1e9;
    LineReader lines(counts);
    FaultyKeys unknown;
    for (Fields fields; lines.next_line(fields);) {
      if (fields.size() != 2) {
        fail(lines.place(fields[0]), " has ", counted(std::ssize(fields), "field"),
             ". Every line must be 'recording count', with a space between them");
      }
      const double count = parse_number(fields[1]).value_or(0);
      if (!(count >= 1 && count <= kMostSpeakers) || count != std::floor(count))
        fail(lines.place(fields[0]), ": the count is ", in_quotes(fields[1]),
             "; it must be a whole number from 1");
      const Index recording = names_.find(fields[0]);
      if (recording == KeyIndex::kAbsent) {
        if (!files_.skip_missing) {
          fail(lines.place(fields[0]), ": ", segments, " has no recording ", in_quotes(fields[0]), ". ",
               mention::flag("skip_missing", true), " leaves such counts out");
        }
        unknown.add(fields[0]);
        continue;
      }
      std::optional<Index>& speakers = recordings_[recording].speakers;
      if (speakers) fail(lines.place(fields[0]), ": the recording ", in_quotes(fields[0]), " is there twice");
      speakers = static_cast<Index>(count);
    }
    for (std::size_t i = 0; i < recordings_.size(); ++i) {
      if (recordings_[i].speakers) continue;
      fail(segments, ", line ", first_lines_[i], ": the recording ", in_quotes(recordings_[i].name),
           " has no count in ", lines.name());
    }
    if (unknown.count() > 0)
      warnings_.add(text(lines.name(), " has ", unknown.describe("recording"), " without segments."));
  }

  const SegmentFiles& files_;
  Warnings& warnings_;
  KeyIndex rows_;
  std::vector<bool> has_segment_;
  KeyIndex names_;
  std::vector<Recording> recordings_;
  /// Of each recording's first segment.
  std::vector<Index> first_lines_;
  FaultyKeys skipped_;
};

}  // namespace

std::vector<Recording> read_recordings(const SegmentFiles& files, const Keys& keys, Warnings& warnings) {
  return RecordingReader(files, keys, warnings).read();
}

}  // namespace lingauss
