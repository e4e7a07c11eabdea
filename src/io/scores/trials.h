#pragma once

#include <atomic>
#include <optional>

#include "io/text/lines.h"
#include "lingauss/score_files.h"

namespace lingauss {

/// VoxCeleb's `id/video/00001.wav` as Kaldi names it, `id-video-00001`. The result may live in `storage`.
std::string_view kaldi_key(std::string_view key, std::string& storage);

/// The labels of one file, which several threads may read.
class TrialLabels {
 public:
  /// Refuses a field that is no label. `line` lies in the current chunk of `lines`.
  [[nodiscard]] bool is_target(std::string_view field, const LineReader& lines, std::string_view line) const;

 private:
  mutable std::atomic<bool> has_minus_one_ = false;
  mutable std::atomic<bool> has_other_nontarget_ = false;
};

struct TrialLine {
  std::string_view enroll;
  std::string_view test;
  std::optional<bool> is_target;
};

/// A list of trials, in chunks that several threads may parse.
class TrialReader {
 public:
  explicit TrialReader(const TrialList& list)
      : lines_(list.file), format_(list.format), blank_(list.keys_have_spaces ? '\t' : ' ') {}

  /// Whole lines, which last until the call after next. Empty at the end.
  std::string_view next_chunk();
  /// Calls `visit(TrialLine)` for each line of `text`, which is whole lines of the current chunk.
  template <class Visit>
  void for_each_trial(std::string_view text, const Visit& visit) const {
    const bool label_first = format_ == TrialFormat::voxceleb;
    FieldCursor cursor(text, blank_);
    for (std::string_view first; !(first = cursor.start_line()).empty();) {
      const std::string_view second = cursor.next();
      const std::string_view third = cursor.next();
      if (second.empty() || (third.empty() ? label_first : !cursor.next().empty()))
        refuse_width({first.begin(), text.end()});
      if (label_first) {
        visit(TrialLine{second, third, label_of(first)});
      } else {
        visit(TrialLine{first, second, third.empty() ? std::nullopt : std::optional(label_of(third))});
      }
    }
  }

  /// Refuses a trial of the current chunk that has no label.
  [[nodiscard]] bool is_target(const TrialLine& trial) const;

  [[nodiscard]] const LineReader& lines() const { return lines_; }

 private:
  /// Nothing if the lines are all blank.
  [[nodiscard]] std::optional<TrialFormat> format_of(std::string_view chunk) const;
  [[nodiscard]] bool label_of(std::string_view field) const {
    return labels_.is_target(field, lines_, field);
  }
  /// Of the first line of `text`.
  [[noreturn]] void refuse_width(std::string_view text) const;

  LineReader lines_;
  std::optional<TrialFormat> format_;
  char blank_;
  TrialLabels labels_;
};

}  // namespace lingauss
