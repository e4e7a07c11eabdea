#pragma once

#include <optional>

#include "io/lines.h"
#include "lingauss/score_files.h"

namespace lingauss {

/// Whether a label such as `target`, `imp`, `1` or `False` marks a target. Nothing if it is no such label.
std::optional<bool> parse_trial_label(std::string_view field);

/// VoxCeleb's `id/video/00001.wav` as Kaldi names it, `id-video-00001`. The result may live in `storage`.
std::string_view kaldi_key(std::string_view key, std::string& storage);

struct TrialLine {
  std::string_view enroll;
  std::string_view test;
  std::optional<bool> is_target;
};

/// A list of trials, in chunks that several threads may parse.
class TrialReader {
 public:
  explicit TrialReader(const TrialList& list) : lines_(list.file), format_(list.format) {}

  /// Whole lines, which last until the call after next. Empty at the end.
  std::string_view next_chunk();
  /// Takes the next trial off `text`, which is part of the current chunk. `fields` is scratch space.
  std::optional<TrialLine> take_trial(std::string_view& text, Fields& fields) const;

  [[nodiscard]] const LineReader& lines() const { return lines_; }

 private:
  /// Nothing if the lines are all blank.
  [[nodiscard]] std::optional<TrialFormat> format_of(std::string_view chunk) const;

  LineReader lines_;
  std::optional<TrialFormat> format_;
};

}  // namespace lingauss
