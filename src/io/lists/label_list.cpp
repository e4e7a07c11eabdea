#include "io/lists/label_list.h"

#include <utility>

#include "base/short_text.h"
#include "io/lists/cluster_list.h"

namespace lingauss {
namespace {

/// Growing step by step took a third of the time of reading a million labels.
void reserve_by_first_line(LabelList& list, const LineReader& lines, std::string_view key) {
  constexpr double kSpare = 1.1;
  // A file that only looks long, or starts with an odd line, gets no more.
  constexpr double kMostLines = 1 << 24;
  constexpr std::size_t kMostKeyBytes = 64;
  const auto count = static_cast<Index>(
      std::min(kMostLines, kSpare * lines.chunks_in_file() * static_cast<double>(lines.lines_in_chunk())));
  list.keys.reserve(count, count * std::min(key.size(), kMostKeyBytes));
  list.label_numbers.reserve(count);
}

/// `read_line(fields, add)` calls `add(key, label)` for each entry of a line. An empty key is a position.
template <class ReadLine>
LabelList read_label_lines(LineReader& lines, const ReadLine& read_line) {
  LabelList list{lines.name()};
  std::string_view current;
  const auto add = [&](std::string_view key, std::string_view label) {
    lines.check_key(key, current);
    lines.check_key(label, current);
    if (!key.empty()) list.keys.push_back(key);
    const bool as_before =
        !list.label_numbers.empty() && are_same_key(list.labels.keys()[list.label_numbers.back()], label);
    list.label_numbers.push_back(as_before ? list.label_numbers.back() : list.labels.insert(label));
  };
  for (Fields fields; lines.next_line(fields);) {
    if (list.label_numbers.empty()) reserve_by_first_line(list, lines, fields[0]);
    current = fields[0];
    read_line(fields, add);
  }
  const FaultyKeys repeated = list.keys.finish();
  if (repeated.count() > 0) fail(list.name, " repeats ", repeated.describe("key"));
  if (list.label_numbers.empty()) fail(list.name, " has no labels");
  return list;
}

}  // namespace

void insert_new(KeyIndex& index, const Keys& keys, FaultyKeys& repeated) {
  Index next = index.size();
  const std::vector<Index> numbers = index.insert_all(keys);
  for (Index i = 0; i < keys.size(); ++i) {
    if (numbers[i] < next) repeated.add(keys[i]);
    next = std::max(next, numbers[i] + 1);
  }
}

FaultyKeys ListedKeys::build_index() {
  FaultyKeys repeated;
  insert_new(index_, std::exchange(unindexed_, {}), repeated);
  return repeated;
}

FaultyKeys ListedKeys::finish() {
  for (Index i = 1; i < unindexed_.size(); ++i) {
    if (!comes_before(unindexed_[i - 1], unindexed_[i])) return build_index();
  }
  return {};
}

Index ListedKeys::find(std::string_view key, Index likely) {
  if (likely < size() && are_same_key((*this)[likely], key)) return likely;
  if (unindexed_.size() > 0) build_index();
  return index_.find(key);
}

LabelList LabelList::read(LineReader lines) {
  std::size_t width = 0;
  bool all_delimited = true;
  ClusterListFilter clusters;
  LabelList list = read_label_lines(lines, [&](Fields& fields, const auto& add) {
    const std::string_view line = fields[0];
    if (!clusters.reduce(fields)) return;
    if (width == 0) width = fields.size();
    if (fields.size() != width || width > 2) {
      fail(lines.place(line), " has ", counted(std::ssize(fields), "field"),
           ". Every line must be 'key label', or every line one label, with no spaces in either",
           width > 2 || fields.size() > 2 ? ". A file of 'label key key ...' lines is Kaldi's spk2utt" : "");
    }
    all_delimited = all_delimited && fields[0].find_first_of(",;") != std::string_view::npos;
    add(width == 2 ? fields[0] : std::string_view(), fields.back());
  });
  if (width == 1 && all_delimited && list.labels.size() == std::ssize(list.label_numbers)) {
    fail(list.name,
         " looks like a table with commas or semicolons. Put a space between each key and its label");
  }
  return list;
}

LabelList LabelList::read_spk2utt(LineReader lines) {
  return read_label_lines(lines, [&](const Fields& fields, const auto& add) {
    if (fields.size() < 2) fail(lines.place(fields[0]), ": ", in_quotes(fields[0]), " has no keys after it");
    for (std::size_t i = 1; i < fields.size(); ++i) add(fields[i], fields[0]);
  });
}

}  // namespace lingauss
