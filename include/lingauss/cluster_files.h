#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lingauss/clustering.h"
#include "lingauss/files.h"
#include "lingauss/gallery.h"
#include "lingauss/keys.h"

// The files of clustering and diarization: lists of clusters, Kaldi's segments, and RTTM.

namespace lingauss {

/// `key cluster strength` for each row, which `RowGrouper::by_labels` reads as labels. The delimiter is ' '
/// for lines, and ',' or '\t' for a table with a header.
void write_clusters(OutputFile& output, const Keys& keys, const Clustering& clustering, char delimiter = ' ');

/// The stretch of a recording, in seconds, that one row was extracted from.
struct Segment {
  Index row;
  double start;
  double end;
  std::string channel = "1";
};

struct Recording {
  std::string name;
  /// By channel, then by start, and then by end.
  std::vector<Segment> segments;
  std::optional<Index> speakers = std::nullopt;
};

struct SegmentFiles {
  /// `key recording start end [channel]` lines, in any order.
  ListFile segments;
  /// `recording count` lines: Kaldi's reco2num_spk.
  std::optional<ListFile> speaker_counts = std::nullopt;
  /// Segments without a row, and counts without segments, are left out with a warning, not refused.
  bool skip_missing = false;
  /// Of every segment, in place of its own.
  std::optional<Index> channel = std::nullopt;
};

/// In the order of their names. `keys` are the rows'. Rows without a segment get a warning.
std::vector<Recording> read_recordings(const SegmentFiles& files, const Keys& keys, Warnings& warnings);

struct SpeakerTurn {
  double start;
  double end;
  Index speaker;
};

/// Joins each speaker's segments where they touch, and parts two speakers' in the middle of their overlap.
std::vector<SpeakerTurn> speaker_turns(std::span<const Segment> segments, std::span<const Index> labels);

/// Diarizes the recordings side by side, and writes their turns as RTTM. A recording's channels share their
/// speakers, and each has its own turns. A recording with fewer usable rows than it is to have speakers gets
/// one for each row, and a warning. With a gallery, `SpeakerNamer` names the speakers, and a name's white
/// space becomes underscores.
void write_diarization(OutputFile& output, const Verifier& verifier, Rows rows,
                       std::span<const Recording> recordings, const DiarizationOptions& options,
                       const Execution& execution, Warnings& warnings, const Gallery* gallery = nullptr);

}  // namespace lingauss
