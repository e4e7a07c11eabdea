#pragma once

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

/// Inserts keys that should all be new, and counts those that are not.
void insert_new(KeyIndex& index, const Keys& keys, FaultyKeys& repeated);

}  // namespace lingauss
