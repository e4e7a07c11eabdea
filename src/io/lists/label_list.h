#pragma once

#include <vector>

#include "io/text/lines.h"
#include "lingauss/keys.h"

namespace lingauss {

/// Keys that are looked up mostly in their own order. While they ascend, as in Kaldi's lists, they cannot
/// repeat, so no index is built until one is asked for out of turn.
class ListedKeys {
 public:
  void reserve(Index count, std::size_t bytes) { unindexed_.reserve(count, bytes); }
  void push_back(std::string_view key) { unindexed_.push_back(key); }
  /// Ends the list, and returns the keys that it repeats.
  FaultyKeys finish();

  [[nodiscard]] Index size() const { return all().size(); }
  std::string_view operator[](Index position) const { return all()[position]; }
  /// The key's position, which is probably `likely`, or `KeyIndex::kAbsent`.
  Index find(std::string_view key, Index likely);

 private:
  [[nodiscard]] const Keys& all() const { return index_.size() > 0 ? index_.keys() : unindexed_; }
  FaultyKeys build_index();

  Keys unindexed_;
  KeyIndex index_;
};

/// The contents of a labels file.
struct LabelList {
  /// `key label` lines (utt2spk), or one label a line.
  static LabelList read(LineReader lines);
  /// `label key key ...` lines.
  static LabelList read_spk2utt(LineReader lines);

  std::string name;
  /// Empty where the labels go by position.
  ListedKeys keys;
  KeyIndex labels;
  /// For each key or position.
  std::vector<Index> label_numbers;
};

/// Inserts keys that should all be new, and counts those that are not.
void insert_new(KeyIndex& index, const Keys& keys, FaultyKeys& repeated);

}  // namespace lingauss
