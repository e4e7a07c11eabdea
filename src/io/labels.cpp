#include "io/labels.h"

#include "io/kaldi_objects.h"

namespace lingauss {
namespace {

/// Inserts keys that should all be new.
void insert_new(KeyIndex& index, const Keys& keys, KeyTally& repeated) {
  Index next = index.size();
  const std::vector<Index> numbers = index.insert_all(keys);
  for (Index i = 0; i < keys.size(); ++i) {
    if (numbers[i] < next) repeated.add(keys[i]);
    next = std::max(next, numbers[i] + 1);
  }
}

/// `read_line(fields, add)` calls `add(key, label)` for each entry of a line. An empty key is a position.
template <class ReadLine>
LabelList read_label_lines(LineReader& lines, const ReadLine& read_line) {
  LabelList list{lines.name()};
  constexpr Index kKeysAtOnce = 4096;
  KeyTally repeated;
  Keys pending;
  const auto index_pending = [&] {
    insert_new(list.keys, pending, repeated);
    pending.clear();
  };
  const auto add = [&](std::string_view key, std::string_view label) {
    lines.check_key(key);
    lines.check_key(label);
    if (!key.empty()) pending.push_back(key);
    if (pending.size() == kKeysAtOnce) index_pending();
    const bool as_before =
        !list.label_numbers.empty() && list.labels.keys()[list.label_numbers.back()] == label;
    list.label_numbers.push_back(as_before ? list.label_numbers.back() : list.labels.insert(label));
  };
  for (Fields fields; lines.next_line(fields);) read_line(fields, add);
  index_pending();
  if (repeated.count() > 0) fail(list.name, " repeats ", repeated.describe("key"));
  if (list.label_numbers.empty()) fail(list.name, " has no labels");
  return list;
}

}  // namespace

LabelList LabelList::read(LineReader lines) {
  std::size_t width = 0;
  bool all_delimited = true;
  LabelList list = read_label_lines(lines, [&](const Fields& fields, const auto& add) {
    if (width == 0) width = fields.size();
    if (fields.size() != width || width > 2) {
      fail(lines.place(fields[0]), " has ", fields.size(),
           " fields. Every line must be 'key label', or every line ",
           "one label, with no spaces in either. For 'label key key ...' use --spk2utt");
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

RowGrouper::RowGrouper(std::optional<LabelList> list) : list_(std::move(list)) {
  if (list_) set_of_label_.assign(list_->labels.size(), -1);
  restart();
}

void RowGrouper::restart() {
  keys_seen_ = {};
  entries_seen_.assign(list_ ? list_->label_numbers.size() : 0, false);
  next_entry_ = 0;
  repeated_ = unlabelled_ = {};
}

Index RowGrouper::set_in_list(const LabelList& list, std::string_view key) {
  const Index entries = std::ssize(list.label_numbers);
  Index entry = next_entry_ < entries ? next_entry_ : KeyIndex::kAbsent;
  // Labels usually come in the rows' own order, which saves the look-up.
  if (list.keys.size() > 0 && (entry == KeyIndex::kAbsent || list.keys.keys()[entry] != key))
    entry = list.keys.find(key);
  if (entry == KeyIndex::kAbsent) {
    unlabelled_.add(key);
    return -1;
  }
  next_entry_ = entry + 1;
  if (entries_seen_[entry]) repeated_.add(key);
  entries_seen_[entry] = true;
  const Index label = list.label_numbers[entry];
  if (set_of_label_[label] < 0) set_of_label_[label] = names_.insert(list.labels.keys()[label]);
  return set_of_label_[label];
}

std::vector<Index> RowGrouper::assign(const Keys& keys, const Keys* labels) {
  const bool grouped = list_ || labels;
  if (!list_ || list_->keys.size() == 0) insert_new(grouped ? keys_seen_ : names_, keys, repeated_);
  std::vector<Index> sets(grouped ? keys.size() : 0);
  for (Index i = 0; i < std::ssize(sets); ++i) {
    if (list_) {
      sets[i] = set_in_list(*list_, keys[i]);
    } else if ((*labels)[i].empty()) {
      unlabelled_.add(keys[i]);
      sets[i] = -1;
    } else {
      sets[i] = names_.insert((*labels)[i]);
    }
  }
  return sets;
}

std::vector<std::string> RowGrouper::finish(const std::string& data, bool skip_missing) const {
  if (repeated_.count() > 0)
    fail(data, " repeats ", repeated_.describe("key"), "; each vector needs its own");
  if (list_ && list_->keys.size() == 0) {
    const Index rows = next_entry_ + unlabelled_.count();
    if (rows == std::ssize(entries_seen_)) return {};
    fail(list_->name, " has ", entries_seen_.size(), " labels, one a line, but ", data, " has ", rows,
         " rows");
  }
  KeyTally unused;
  for (Index entry = 0; list_ && entry < std::ssize(entries_seen_); ++entry) {
    if (!entries_seen_[entry]) unused.add(list_->keys.keys()[entry]);
  }
  std::vector<std::string> faults;
  if (unlabelled_.count() > 0)
    faults.push_back(text(unlabelled_.describe("vector"), " of ", data, " without a label"));
  if (list_ && unused.count() > 0)
    faults.push_back(text(unused.describe("key"), " of ", list_->name, " without a vector"));
  if (!faults.empty() && (!skip_missing || names_.size() == 0)) {
    fail("found ", faults[0], faults.size() > 1 ? ", and " + faults[1] : "",
         names_.size() > 0 ? ". --skip-missing leaves them out" : ". No key matches");
  }
  for (std::string& fault : faults) fault = text("Skipped ", fault, ".");
  return faults;
}

SampleCounts::SampleCounts(Input input) : name_(input.name()) {
  for (std::string key; !(key = at_place(name_, [&] { return KaldiParser::take_word(input); })).empty();) {
    at_place(text(name_, ", key ", in_quotes(key)), [&] {
      const Index count = KaldiParser::take_integer(input, KaldiParser::take_binary_marker(input));
      if (count < 1) fail("the count is ", count, "; it must be at least 1");
      if (keys_.insert(key) < std::ssize(counts_)) fail("the key is there twice");
      counts_.push_back(count);
    });
  }
}

std::vector<Index> SampleCounts::of(const Keys& keys) const {
  std::vector<Index> counts;
  KeyTally absent;
  for (Index i = 0; i < keys.size(); ++i) {
    const Index entry = keys_.find(keys[i]);
    if (entry == KeyIndex::kAbsent) absent.add(keys[i]);
    if (entry != KeyIndex::kAbsent) counts.push_back(counts_[entry]);
  }
  if (absent.count() > 0) fail(name_, " has no count for ", absent.describe("key"));
  return counts;
}

}  // namespace lingauss
