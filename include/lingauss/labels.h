#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lingauss/files.h"
#include "lingauss/keys.h"

// Lists that say whose each row is.

namespace lingauss {

/// Gives each row of a stream the number of its set, and counts the rows and labels that do not pair up.
/// Sets are numbered in order of first appearance.
class RowGrouper {
 public:
  /// For rows that come with their labels, or have none.
  RowGrouper();
  /// `key label` lines (utt2spk), or one label a line.
  static RowGrouper by_labels(const ListFile& file);
  /// `label key key ...` lines.
  static RowGrouper by_spk2utt(const ListFile& file);
  RowGrouper(RowGrouper&&) noexcept;
  RowGrouper& operator=(RowGrouper&&) noexcept;
  ~RowGrouper();

  /// Starts to read the rows again.
  void restart();
  /// The rows' sets, with -1 for a row without a label. The labels come from the list or from `labels`. With
  /// neither, each row is a new set named by its key, and the result is empty.
  std::vector<Index> assign(const Keys& keys, const Keys* labels = nullptr);
  /// Throws for what did not pair up, or with `skip_missing` returns a sentence on it. `data` names the rows.
  [[nodiscard]] std::vector<std::string> finish(const std::string& data, bool skip_missing) const;

  /// The sets' names.
  [[nodiscard]] const KeyIndex& names() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Kaldi's num_utts: an archive of integers, text or binary.
class SampleCounts {
 public:
  explicit SampleCounts(const ListFile& file);
  [[nodiscard]] std::vector<Index> of(const Keys& keys) const;

 private:
  std::string name_;
  KeyIndex keys_;
  std::vector<Index> counts_;
};

}  // namespace lingauss
