#include "lingauss/labels.h"

#include "io/foreign/kaldi_objects.h"
#include "io/lists/label_list.h"
#include "io/text/specifier.h"

namespace lingauss {

struct RowGrouper::State {
  std::optional<LabelList> list;
  KeyIndex names;
  std::vector<Index> set_of_label;
  // These are of the current reading.
  KeyIndex keys_seen;
  std::vector<bool> entries_seen;
  Index next_entry = 0;
  FaultyKeys repeated;
  FaultyKeys unlabelled;

  void use(LabelList labels) {
    set_of_label.assign(labels.labels.size(), -1);
    entries_seen.resize(labels.label_numbers.size());
    list = std::move(labels);
  }

  Index set_in_list(LabelList& labels, std::string_view key) {
    const Index by_position = next_entry < std::ssize(labels.label_numbers) ? next_entry : KeyIndex::kAbsent;
    const Index entry = labels.keys.size() > 0 ? labels.keys.find(key, next_entry) : by_position;
    if (entry == KeyIndex::kAbsent) {
      unlabelled.add(key);
      return -1;
    }
    next_entry = entry + 1;
    if (entries_seen[entry]) repeated.add(key);
    entries_seen[entry] = true;
    const Index label = labels.label_numbers[entry];
    if (set_of_label[label] < 0) set_of_label[label] = names.insert(labels.labels.keys()[label]);
    return set_of_label[label];
  }
};

RowGrouper::RowGrouper() : state_(std::make_unique<State>()) {}
RowGrouper::RowGrouper(RowGrouper&&) noexcept = default;
RowGrouper& RowGrouper::operator=(RowGrouper&&) noexcept = default;
RowGrouper::~RowGrouper() = default;

RowGrouper RowGrouper::by_labels(const ListFile& file) {
  RowGrouper grouper;
  grouper.state_->use(LabelList::read(LineReader(file)));
  return grouper;
}

RowGrouper RowGrouper::by_spk2utt(const ListFile& file) {
  RowGrouper grouper;
  grouper.state_->use(LabelList::read_spk2utt(LineReader(file)));
  return grouper;
}

const KeyIndex& RowGrouper::names() const { return state_->names; }

void RowGrouper::restart() {
  State& state = *state_;
  state.keys_seen = {};
  state.entries_seen.assign(state.entries_seen.size(), false);
  state.next_entry = 0;
  state.repeated = state.unlabelled = {};
}

std::vector<Index> RowGrouper::assign(const Keys& keys, const Keys* labels) {
  State& state = *state_;
  if (labels && labels->size() != keys.size())
    fail("there are ", keys.size(), " keys but ", labels->size(), " labels");
  const bool grouped = state.list || labels;
  if (!state.list || state.list->keys.size() == 0)
    insert_new(grouped ? state.keys_seen : state.names, keys, state.repeated);
  std::vector<Index> sets(grouped ? keys.size() : 0);
  for (Index i = 0; i < std::ssize(sets); ++i) {
    if (state.list) {
      sets[i] = state.set_in_list(*state.list, keys[i]);
    } else if ((*labels)[i].empty()) {
      state.unlabelled.add(keys[i]);
      sets[i] = -1;
    } else {
      sets[i] = state.names.insert((*labels)[i]);
    }
  }
  return sets;
}

std::vector<std::string> RowGrouper::finish(const std::string& data, bool skip_missing) const {
  const State& state = *state_;
  const std::optional<LabelList>& list = state.list;
  if (state.repeated.count() > 0)
    fail(data, " repeats ", state.repeated.describe("key"), "; each vector needs its own");
  if (list && list->keys.size() == 0) {
    const Index rows = state.next_entry + state.unlabelled.count();
    if (rows == std::ssize(state.entries_seen)) return {};
    fail(list->name, " has ", state.entries_seen.size(), " labels, one a line, but ", data, " has ", rows,
         " rows");
  }
  FaultyKeys unused;
  for (Index entry = 0; list && entry < std::ssize(state.entries_seen); ++entry) {
    if (!state.entries_seen[entry]) unused.add(list->keys[entry]);
  }
  std::vector<std::string> faults;
  if (state.unlabelled.count() > 0)
    faults.push_back(text(state.unlabelled.describe("vector"), " of ", data, " without a label"));
  if (list && unused.count() > 0)
    faults.push_back(text(unused.describe("key"), " of ", list->name, " without a vector"));
  const bool any_match = state.names.size() > 0;
  if (!faults.empty() && (!skip_missing || !any_match)) {
    fail("found ", faults[0], faults.size() > 1 ? ", and " + faults[1] : "",
         any_match ? message(". ", mention::option("skip_missing"), " leaves them out") : ". No key matches");
  }
  for (std::string& fault : faults) fault = text("Skipped ", fault, ".");
  return faults;
}

SampleCounts::SampleCounts(const ListFile& file) {
  Input input = open_list(file);
  name_ = file.name.empty() ? input.name() : file.name;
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
  FaultyKeys absent;
  for (Index i = 0; i < keys.size(); ++i) {
    const Index entry = keys_.find(keys[i]);
    if (entry == KeyIndex::kAbsent) absent.add(keys[i]);
    if (entry != KeyIndex::kAbsent) counts.push_back(counts_[entry]);
  }
  if (absent.count() > 0) fail(name_, " has no count for ", absent.describe("key"));
  return counts;
}

}  // namespace lingauss
