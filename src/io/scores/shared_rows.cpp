#include "lingauss/shared_rows.h"

#include <algorithm>
#include <cmath>

#include "base/checks.h"
#include "base/parallel.h"
#include "identity/sets/gap_patterns.h"
#include "io/text/input.h"
#include "verifier/scoring/row_split.h"

namespace lingauss {
namespace {

std::pair<Index, Index> sets_of_trial(Trial trial) { return {trial.enroll, trial.test}; }

/// Makes sets of chosen rows, a few thousand rows at a time.
class SetsOfRows {
 public:
  SetsOfRows(SetBuilder builder, Rows rows, std::span<const Index> sessions, const Execution& execution)
      : builder_(std::move(builder)), rows_(rows), sessions_(sessions), execution_(execution) {}

  void add_set(std::span<const Index> members) {
    constexpr std::size_t kRowsAtOnce = 4096;
    for (const Index row : members) {
      waiting_.push_back(row);
      sets_.push_back(size_);
      if (waiting_.size() == kRowsAtOnce) flush();
    }
    ++size_;
  }

  Sets finish() && {
    flush();
    return std::move(builder_).finish(execution_);
  }

 private:
  void flush() {
    std::vector<Index> sessions(sessions_.empty() ? 0 : waiting_.size());
    for (std::size_t i = 0; i < sessions.size(); ++i) sessions[i] = sessions_[waiting_[i]];
    builder_.add(gather_rows(rows_, waiting_), sets_, sessions, {}, execution_);
    waiting_.clear();
    sets_.clear();
    poll(execution_);
  }

  SetBuilder builder_;
  Rows rows_;
  std::span<const Index> sessions_;
  const Execution& execution_;
  std::vector<Index> waiting_;
  std::vector<Index> sets_;
  Index size_ = 0;
};

}  // namespace

SharedRows::Side::Side(RowGroups given) : groups(std::move(given)) {
  for (Index row = 0; const Index set : groups.sets) {
    if (set >= std::ssize(rows_of_set)) rows_of_set.resize(set + 1);
    if (set >= 0) rows_of_set[set].push_back(row);
    ++row;
  }
}

SharedRows::SharedRows(Verifier verifier, Precision precision, Rows rows, RowGroups enroll, RowGroups test)
    : verifier_(std::move(verifier)),
      precision_(precision),
      rows_(rows),
      enroll_(std::move(enroll)),
      test_(std::move(test)) {
  for (const RowGroups* groups : {&enroll_.groups, &test_.groups}) {
    if (std::ssize(groups->sets) != rows.rows())
      fail("there are ", rows.rows(), " rows but ", groups->sets.size(), " labels");
    if (!groups->sessions.empty() && std::ssize(groups->sessions) != rows.rows())
      fail("there are ", rows.rows(), " rows but ", groups->sessions.size(), " sessions");
  }
  for (Index row = 0; row < rows.rows(); ++row) {
    const Trial pair{enroll_.groups.sets[row], test_.groups.sets[row]};
    if (pair.enroll >= 0 && pair.test >= 0) pairs_.push_back(pair);
  }
  std::ranges::sort(pairs_, {}, sets_of_trial);
  pairs_.erase(std::ranges::unique(pairs_, {}, sets_of_trial).begin(), pairs_.end());
}

void SharedRows::normalize_against(const Sets& cohort, Index nearest) {
  cohort_ = &cohort;
  nearest_ = nearest;
}

std::span<const Trial> SharedRows::pairs(Index first, Index last) const {
  return {std::ranges::lower_bound(pairs_, first, {}, &Trial::enroll),
          std::ranges::lower_bound(pairs_, last, {}, &Trial::enroll)};
}

bool SharedRows::is_one_set(Trial trial) const {
  return enroll_.rows_of_set[trial.enroll] == test_.rows_of_set[trial.test];
}

void SharedRows::rescore(std::span<const Trial> trials, std::span<double> scores,
                         const Execution& execution) {
  if (trials.size() != scores.size())
    fail("there are ", trials.size(), " trials but ", scores.size(), " scores");
  SetsOfRows known({verifier_, precision_}, rows_, enroll_.groups.sessions, execution);
  SetsOfRows questioned({verifier_, precision_}, rows_, test_.groups.sessions, execution);
  std::vector<std::size_t> places;
  std::vector<Trial> in_step;
  for (std::size_t i = 0; i < trials.size(); ++i) {
    const Trial trial = trials[i];
    if (!std::ranges::binary_search(pairs_, sets_of_trial(trial), {}, sets_of_trial)) continue;
    if (is_one_set(trial)) {
      scores[i] = std::nan("");
      ++left_out_;
      continue;
    }
    const auto is_shared = [&](Index row) {
      return enroll_.groups.sets[row] == trial.enroll && test_.groups.sets[row] == trial.test;
    };
    std::vector<Index> enroll = enroll_.rows_of_set[trial.enroll];
    std::vector<Index> test = test_.rows_of_set[trial.test];
    std::erase_if(std::ranges::all_of(test, is_shared) ? enroll : test, is_shared);
    known.add_set(enroll);
    questioned.add_set(test);
    in_step.push_back({std::ssize(places), std::ssize(places)});
    places.push_back(i);
  }
  if (places.empty()) return;
  Sets enroll = std::move(known).finish();
  Sets test = std::move(questioned).finish();
  if (cohort_ != nullptr) {
    enroll.normalize_against(*cohort_, nearest_, execution);
    test.normalize_against(*cohort_, nearest_, execution);
  }
  const Vector found = score_trials(enroll, test, in_step, execution);
  for (Index i = 0; i < found.size(); ++i) scores[places[i]] = found[i];
  reduced_ += found.size();
}

SharedRows::Halves SharedRows::halves(const Execution& execution) const {
  if (enroll_.rows_of_set != test_.rows_of_set)
    fail(
        "the two sides share rows, but their labels form different sets of them; give both the same labels, "
        "or no row to both");
  SetsOfRows first({verifier_, precision_}, rows_, enroll_.groups.sessions, execution);
  SetsOfRows second({verifier_, precision_}, rows_, test_.groups.sessions, execution);
  std::vector<Index> sets;
  for (Index set = 0; set < std::ssize(enroll_.rows_of_set); ++set) {
    const auto sides = split_rows(enroll_.rows_of_set[set], enroll_.groups.sessions);
    if (!sides) continue;
    first.add_set(sides->front());
    second.add_set(sides->back());
    sets.push_back(set);
  }
  if (sets.empty()) fail("no label has two rows, so no set can be halved");
  return {.first = std::move(first).finish(), .second = std::move(second).finish(), .sets = std::move(sets)};
}

std::vector<Message> SharedRows::warnings() const {
  std::vector<Message> sentences;
  if (reduced_ > 0) {
    sentences.push_back(message("In ", counted(reduced_, "trial"),
                                " both sides held the same row, so it was taken out of one."));
  }
  if (left_out_ > 0) {
    sentences.push_back(
        message("Left out ", counted(left_out_, "trial"), " of a set against itself",
                mention::offer("halves", "compares each set's first half with each one's second"), "."));
  }
  return sentences;
}

}  // namespace lingauss
