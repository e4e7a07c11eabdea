#include <cmath>
#include <numeric>

#include "clustering/diarizer.h"
#include "clustering/progress.h"
#include "identity/sets/gap_patterns.h"
#include "io/text/lines.h"
#include "lingauss/cluster_files.h"
#include "lingauss/speaker_names.h"
#include "verifier/scoring/row_screen.h"
#include "verifier/scoring/sets.h"

namespace lingauss {
namespace {

std::string as_seconds(long long milliseconds) {
  return std::to_string(milliseconds / 1000) + '.' + std::to_string(1000 + milliseconds % 1000).substr(1);
}

/// One field of a line.
std::string as_field(std::string name) {
  if (name.starts_with('\0')) name.erase(0, 1);  // Python marks a label that is a number.
  std::ranges::replace_if(name, [](char c) { return static_cast<unsigned char>(c) <= ' '; }, '_');
  return name.empty() ? "_" : name;
}

void require_distinct_fields(const Gallery& gallery) {
  KeyIndex fields;
  for (const std::string& label : gallery.labels()) {
    if (const Index before = fields.size(); fields.insert(as_field(label)) < before)
      fail("two of the gallery's labels would both be ", in_quotes(as_field(label)), " in an RTTM");
  }
}

/// NIST's Rich Transcription Time Marked: type, file, channel, start, duration, two unused fields, speaker,
/// and two more. Both ends are rounded, so turns that touch still do.
std::string rttm_lines(const std::string& recording, const std::string& channel,
                       std::span<const SpeakerTurn> turns, std::span<const std::string> names) {
  std::string out;
  for (const SpeakerTurn& turn : turns) {
    const long long start = std::llround(1000 * turn.start);
    const long long duration = std::llround(1000 * turn.end) - start;
    if (duration == 0) continue;
    out += text("SPEAKER ", recording, ' ', channel, ' ', as_seconds(start), ' ', as_seconds(duration),
                " <NA> <NA> ", as_field(names[turn.speaker]), " <NA> <NA>\n");
  }
  return out;
}

std::string rttm_of_channels(const Recording& recording, const NamedSpeakers& speakers) {
  std::string out;
  std::span<const Index> labels = speakers.labels;
  for (std::span rest(recording.segments); !rest.empty();) {
    const std::string& channel = rest.front().channel;
    const auto count =
        std::ranges::find_if(rest, [&](const Segment& segment) { return segment.channel != channel; }) -
        rest.begin();
    out += rttm_lines(recording.name, channel, speaker_turns(rest.first(count), labels.first(count)),
                      speakers.names);
    rest = rest.subspan(count);
    labels = labels.subspan(count);
  }
  return out;
}

struct DiarizedRecording {
  std::string lines;
  bool lacks_rows = false;
};

DiarizedRecording diarize_recording(const Verifier& verifier, Rows rows, const Recording& recording,
                                    DiarizationOptions options, const SpeakerNamer* namer,
                                    const Execution& execution) {
  std::vector<Index> numbers;
  numbers.reserve(recording.segments.size());
  for (const Segment& segment : recording.segments) numbers.push_back(segment.row);
  Sets sets(verifier, Precision::float32);
  const Matrix own = gather_rows(rows, numbers);
  try {
    sets.add(own, {}, {}, execution);
  } catch (const InvalidRow& error) {
    throw error.at(numbers[error.row()]);
  }
  Index usable = 0;
  for (Index row = 0; row < sets.size(); ++row) usable += sets.samples(row);
  usable = std::max<Index>(usable, 1);

  if (recording.speakers) options.speakers = recording.speakers;
  at_place("the recording " + in_quotes(recording.name), [&] { check_diarization_options(options); });
  const bool lacks_rows = options.speakers.value_or(options.min_speakers) > usable;
  if (lacks_rows) options.speakers = options.min_speakers = usable;
  const std::vector<Index> labels = diarize_sets(verifier.model(), verifier.calibration().tangent(),
                                                 trimmed_sums(sets), options, {}, execution);
  NamedSpeakers speakers = namer ? namer->name(own, labels, execution) : NamedSpeakers{.labels = labels};
  for (const Index label : speakers.labels) {
    while (std::ssize(speakers.names) <= label)
      speakers.names.push_back("speaker" + std::to_string(speakers.names.size() + 1));
  }
  return {rttm_of_channels(recording, speakers), lacks_rows};
}

}  // namespace

std::vector<SpeakerTurn> speaker_turns(std::span<const Segment> segments, std::span<const Index> labels) {
  if (segments.size() != labels.size())
    fail("there are ", segments.size(), " segments but ", labels.size(), " labels");
  if (!std::ranges::is_sorted(segments, {}, &Segment::start)) fail("the segments are not in time order");
  std::vector<SpeakerTurn> turns;
  const auto append = [&](const SpeakerTurn& turn) {
    if (turn.end <= turn.start) return;
    if (turns.empty() || turns.back().speaker != turn.speaker || turns.back().end < turn.start) {
      turns.push_back(turn);
    } else {
      turns.back().end = turn.end;
    }
  };
  // The turn that reaches furthest. Those before it are settled.
  SpeakerTurn open{0, 0, 0};
  for (std::size_t i = 0; i < segments.size(); ++i) {
    const auto& [row, start, end, channel] = segments[i];
    if (end <= std::max(start, open.start)) continue;
    const double boundary =
        std::max(open.start, start < open.end ? std::midpoint(start, std::min(end, open.end)) : start);
    append({open.start, std::min(open.end, boundary), open.speaker});
    if (end < open.end) {  // It lies inside the open turn, which goes on after it.
      append({boundary, end, labels[i]});
      open.start = end;
    } else {
      open = {boundary, end, labels[i]};
    }
  }
  append(open);
  return turns;
}

void write_diarization(OutputFile& output, const Verifier& verifier, Rows rows,
                       std::span<const Recording> recordings, const DiarizationOptions& options,
                       const Execution& execution, Warnings& warnings, const Gallery* gallery) {
  require_columns(rows, verifier.columns());
  check_diarization_options(options);
  std::optional<SpeakerNamer> namer;
  if (gallery) {
    require_distinct_fields(*gallery);
    namer.emplace(verifier, *gallery);
  }
  std::vector<Index> used(rows.rows(), -1);
  for (const Recording& recording : recordings) {
    for (const Segment& segment : recording.segments) used.at(segment.row) = 0;
  }
  const Index count = std::ssize(recordings);
  std::vector<DiarizedRecording> results(count);
  const Execution on_one_thread = with_threads(execution, 1);
  const Execution cancellable = without_stages(on_one_thread);
  parallel_for(execution, count, [&](Index task, int worker) {
    const Execution& own = count == 1 ? execution : worker == 0 ? cancellable : kSerial;
    results[task] =
        diarize_recording(verifier, rows, recordings[task], options, namer ? &*namer : nullptr, own);
    if (worker == 0) poll(execution, {"Diarizing recordings", task + 1, count});
  });

  warn_of_rows(verifier, rows, used, warnings);
  FaultyKeys short_ones;
  for (Index i = 0; i < count; ++i) {
    output.write(results[i].lines);
    if (results[i].lacks_rows) short_ones.add(recordings[i].name);
  }
  if (short_ones.count() > 0) {
    warnings.add(text("In ", short_ones.describe("recording"),
                      " there are fewer segments than speakers, so each segment has a speaker of its own."));
  }
}

}  // namespace lingauss
