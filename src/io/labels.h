#pragma once

#include <optional>
#include <vector>

#include "io/lines.h"
#include "lingauss/keys.h"

namespace lingauss {

/// The contents of a labels file.
struct LabelList {
  /// `key label` lines (utt2spk), or one label a line.
  static LabelList read(LineReader lines);
  /// `label key key ...` lines.
  static LabelList read_spk2utt(LineReader lines);

  std::string name;
  /// Empty where the labels go by position.
  KeyIndex keys;
  KeyIndex labels;
  /// For each key or position.
  std::vector<Index> label_numbers;
};

/// Gives each row of a stream the number of its set, and counts the rows and labels that do not pair up.
/// Sets are numbered in order of first appearance.
class RowGrouper {
 public:
  explicit RowGrouper(std::optional<LabelList> list = std::nullopt);

  /// Starts to read the rows again.
  void restart();
  /// The rows' sets, with -1 for a row without a label. The labels come from the list or from `labels`. With
  /// neither, each row is a new set named by its key, and the result is empty.
  std::vector<Index> assign(const Keys& keys, const Keys* labels);
  /// Throws for what did not pair up, or with `skip_missing` returns a sentence on it. `data` names the rows.
  [[nodiscard]] std::vector<std::string> finish(const std::string& data, bool skip_missing) const;

  /// The sets' names.
  [[nodiscard]] const KeyIndex& names() const { return names_; }

 private:
  Index set_in_list(const LabelList& list, std::string_view key);

  std::optional<LabelList> list_;
  KeyIndex names_;
  std::vector<Index> set_of_label_;
  // These are of the current reading.
  KeyIndex keys_seen_;
  std::vector<bool> entries_seen_;
  Index next_entry_ = 0;
  KeyTally repeated_;
  KeyTally unlabelled_;
};

/// Kaldi's num_utts: an archive of integers.
class SampleCounts {
 public:
  explicit SampleCounts(Input input);
  [[nodiscard]] std::vector<Index> of(const Keys& keys) const;

 private:
  std::string name_;
  KeyIndex keys_;
  std::vector<Index> counts_;
};

}  // namespace lingauss
