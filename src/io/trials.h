#pragma once

#include <optional>
#include <vector>

#include "io/lines.h"
#include "lingauss/keys.h"

namespace lingauss {

struct TrialLine {
  std::string_view enroll;
  std::string_view test;
  std::optional<bool> is_target;
};

/// Kaldi's `enroll test [target|nontarget]`, or VoxCeleb's `1|0 enroll test`.
class TrialFormat {
 public:
  /// Tells which from the list's first lines.
  explicit TrialFormat(std::string_view first_lines);
  [[nodiscard]] TrialLine parse(const Fields& fields, const LineReader& lines) const;

 private:
  bool label_first_ = true;
};

/// VoxCeleb's `id/video/00001.wav` as Kaldi names it, `id-video-00001`. The result may live in `storage`.
std::string_view kaldi_key(std::string_view key, std::string& storage);

/// Scores by their pair of keys.
class ScoreList {
 public:
  struct Labelled {
    std::vector<double> scores;
    Eigen::Array<bool, Eigen::Dynamic, 1> is_target;
    std::vector<std::string> notes;
  };

  /// `enroll test score` lines. A fourth field is passed over.
  ScoreList(LineReader lines, bool kaldi_keys);
  ScoreList(std::string name, const Keys& enroll, const Keys& test, std::span<const double> scores,
            bool kaldi_keys);

  /// The score of each trial, in whatever order either list is.
  [[nodiscard]] Labelled label_by_trials(LineReader trials, bool skip_missing) const;
  /// Equal keys are the targets.
  [[nodiscard]] Labelled label_by_keys() const;

 private:
  struct Entry {
    std::uint64_t pair;
    double score;
  };
  void add(std::string_view enroll, std::string_view test, double score);
  void sort();

  std::string name_;
  bool kaldi_keys_;
  KeyIndex keys_;
  std::vector<Entry> entries_;
};

}  // namespace lingauss
