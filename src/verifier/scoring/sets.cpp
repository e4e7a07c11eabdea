#include "verifier/scoring/sets.h"

#include <cmath>
#include <numeric>

#include "base/checks.h"
#include "base/spare_rows.h"
#include "identity/sets/gap_patterns.h"
#include "verifier/scoring/pooling.h"
#include "verifier/scoring/projection.h"
#include "verifier/scoring/row_screen.h"

// An addition first computes all the sets that it changes, which may fail or be cancelled, and only then
// stores them.

namespace lingauss {
namespace {

/// Whether each row makes a new set, in order, after the `size` that there are.
bool only_appends(std::span<const Index> numbers, Index size) {
  return std::ranges::all_of(numbers, [&](Index number) { return number == size++; });
}

/// `changed` holds the plain sums of samples, and gets its evidence. `numbers` is empty for new sets.
void store_sets(Sets::State& state, SetSums changed, std::span<const Index> numbers,
                const Execution& execution) {
  std::vector<Index> samples(changed.size());
  for (Index place = 0; place < changed.size(); ++place)
    samples[place] = std::llround(changed.information(place).count);
  if (const double correlation = state.verifier.chain().session_correlation; correlation > 0) {
    changed.reweigh([&](double count) { return session_weight(count, correlation); });
  }
  changed.compute_evidence(state.verifier.model(), execution);

  if (only_appends(numbers, state.sets.size())) {
    state.sets.append(std::move(changed), execution);
    state.samples.insert(state.samples.end(), samples.begin(), samples.end());
    return;
  }
  state.sets.grow(numbers.back() + 1);
  state.samples.resize(state.sets.size());
  for (Index place = 0; place < changed.size(); ++place) {
    state.sets.assign(numbers[place], changed, place);
    state.samples[numbers[place]] = samples[place];
  }
}

/// Adds a set's samples to an empty `total`, each counted in full again.
void restore_samples(const Sets::State& state, Index set, SetStatistics& total) {
  if (set >= state.sets.size() || state.samples[set] == 0) return;
  state.sets.add_to(total, set);
  const auto samples = static_cast<double>(state.samples[set]);
  total *= samples / total.information.count;
  total.information.count = samples;
}

void pool_after_stages(Sets::State& state, Rows rows, std::span<const Index> numbers,
                       std::span<const Index> counts, const Execution& execution) {
  SetSums changed = project_rows(state.verifier, rows, counts, state.sets.precision(), execution);
  std::vector<Index> changed_numbers;
  if (!only_appends(numbers, state.sets.size())) {
    const Membership members(numbers);
    changed = pool_sets(
        changed, members, [&](Index set, SetStatistics& total) { restore_samples(state, set, total); },
        execution);
    changed_numbers = members.sets();
  }
  store_sets(state, std::move(changed), changed_numbers, execution);
}

/// The raw rows are added up, and each set that they touch is projected anew from its average.
void pool_before_stages(Sets::State& state, Rows rows, std::span<const Index> numbers,
                        std::span<const Index> counts, const Execution& execution) {
  SetSums& sets = state.sets;
  const Index before = sets.size();
  std::vector<Index> new_numbers(numbers.empty() ? rows.rows() : 0);
  std::iota(new_numbers.begin(), new_numbers.end(), before);
  const Membership members(numbers.empty() ? new_numbers : numbers);
  const Index count = std::ssize(members.sets());
  if (count == 0) return;

  Matrix raw(0, rows.cols());
  reserve_rows(raw, count);
  Matrix averages(count, rows.cols());
  std::vector<Index> totals(count);
  Eigen::RowVectorXd row(rows.cols());
  for (Index place = 0; place < count; ++place) {
    const Index set = members.sets()[place];
    Index& total = totals[place];
    total = set < before ? state.samples[set] : 0;
    raw.row(place).setZero();
    if (total > 0) raw.row(place) = state.raw_sums.row(set);
    for (const Index i : members.rows(place)) {
      if (count_gaps(rows, i, 0) == rows.cols()) continue;
      const Index samples = counts.empty() ? 1 : counts[i];
      rows.copy_row(i, row.data());
      raw.row(place) += static_cast<double>(samples) * row;
      total += samples;
    }
    // With no samples, this is a row of zeros with a count of 0, which makes an empty set.
    averages.row(place) = raw.row(place) / static_cast<double>(std::max<Index>(total, 1));
  }

  SetSums changed = [&] {
    try {
      return project_rows(state.verifier, averages, totals, sets.precision(), execution);
    } catch (const InvalidRow& error) {
      throw error.at(members.rows(error.row()).front());
    }
  }();
  const Index after = std::max(before, members.sets().back() + 1);
  reserve_rows(state.raw_sums, after);
  store_sets(state, std::move(changed), members.sets(), execution);
  state.raw_sums.middleRows(before, after - before).setZero();
  state.raw_sums(members.sets(), Eigen::all) = raw;
}

void pool_rows(Sets& sets, Rows rows, std::span<const Index> numbers, std::span<const Index> counts,
               const Execution& execution) {
  const bool is_before = sets.verifier().chain().pooling == Pooling::before_stages;
  (is_before ? pool_before_stages : pool_after_stages)(sets.state(), rows, numbers, counts, execution);
}

/// `set` is one of `to`, or the next. A `source_set` that does not exist yet is empty.
void copy_set(Sets& to, Index set, const Sets& source, Index source_set) {
  Sets::State& state = to.state();
  const bool has_raw_sums =
      to.verifier().chain().pooling == Pooling::before_stages && !source.state().is_joined;
  state.sets.grow(set + 1);
  state.samples.resize(to.size());
  if (has_raw_sums) {
    reserve_rows(state.raw_sums, to.size());
    state.raw_sums.row(set).setZero();
  }
  if (source_set >= source.size()) return;
  state.sets.assign(set, source.state().sets, source_set);
  state.samples[set] = source.samples(source_set);
  if (has_raw_sums) state.raw_sums.row(set) = source.state().raw_sums.row(source_set);
}

/// The sets that an addition changes and that then have far cells, without those.
struct TrimmedChange {
  Sets sets;
  /// Of each set, its number in `sets`.
  std::map<Index, Index> numbers = {};
};

TrimmedChange pool_trimmed(const Sets& sets, RowScreen& screen, const ScreenedRows& screened,
                           std::span<const Index> numbers, const Execution& execution) {
  TrimmedChange change{.sets = Sets(sets.verifier(), sets.precision())};
  const auto set_of = [&](Index row) { return numbers.empty() ? sets.size() + row : numbers[row]; };
  const auto take = [&](Index set) {
    if (!change.numbers.try_emplace(set, change.sets.size()).second) return;
    const auto [source, place] = trimmed_place(sets, set);
    copy_set(change.sets, change.sets.size(), *source, place);
  };
  for (const Index row : screened.far) take(set_of(row));
  for (const Index set : numbers) {
    if (sets.state().trimmed_numbers.contains(set)) take(set);
  }
  if (change.numbers.empty()) return change;

  std::vector<Index> chosen;
  std::vector<Index> places;
  std::vector<Index> counts;
  for (Index i = 0; i < screened.given.rows(); ++i) {
    const auto found = change.numbers.find(set_of(i));
    if (found == change.numbers.end()) continue;
    chosen.push_back(i);
    places.push_back(found->second);
    counts.push_back(screened.counts.empty() ? 1 : screened.counts[i]);
  }
  Matrix rows = gather_rows(screened.rows(), chosen);
  for (Index k = 0; k < rows.rows(); ++k) {
    if (!std::ranges::binary_search(screened.far, chosen[k])) continue;
    Vector row = rows.row(k);
    if (!screen.trim(row)) counts[k] = 0;
    rows.row(k) = row;
  }
  try {
    pool_rows(change.sets, rows, places, counts, execution);
  } catch (const InvalidRow& error) {
    throw error.at(chosen[error.row()]);
  }
  return change;
}

/// `places` has, for some of `sets`, their numbers in `source`.
void store_trimmed(Sets& sets, const Sets& source, const std::map<Index, Index>& places) {
  if (places.empty()) return;
  Sets::State& state = sets.state();
  if (!state.trimmed) state.trimmed.emplace(sets.verifier(), sets.precision());
  Sets& trimmed = *state.trimmed;
  for (const auto& [set, place] : places)
    copy_set(trimmed, state.trimmed_numbers.try_emplace(set, trimmed.size()).first->second, source, place);
}

/// As `Sets::remove` renumbers, and before it.
void remove_trimmed(Sets::State& state, Index set) {
  if (!state.trimmed) return;
  std::map<Index, Index>& numbers = state.trimmed_numbers;
  if (const auto removed = numbers.extract(set)) {
    for (auto& [owner, number] : numbers) {
      if (number == state.trimmed->size() - 1) number = removed.mapped();
    }
    state.trimmed->remove(removed.mapped());
  }
  if (const auto last = numbers.extract(state.sets.size() - 1)) numbers.emplace(set, last.mapped());
  if (numbers.empty()) state.trimmed.reset();
}

/// `parts` has the sums of the `sessions`, with or without their far cells.
Sets join_parts(const Sets& sessions, const SetSums& parts, std::span<const Index> sets,
                const Execution& execution) {
  const Membership members(sets);
  Sets joined(sessions.verifier(), sessions.precision());
  Sets::State& state = joined.state();
  state.is_joined = true;
  if (members.sets().empty()) return joined;
  SetSums pooled = pool_sets(parts, members, nullptr, execution);
  pooled.compute_evidence(sessions.verifier().model(), execution);
  state.sets.grow(members.sets().back() + 1);
  state.samples.resize(joined.size());
  for (Index place = 0; const Index set : members.sets()) {
    for (const Index session : members.rows(place)) state.samples[set] += sessions.samples(session);
    state.sets.assign(set, pooled, place++);
  }
  return joined;
}

}  // namespace

void add_screened(Sets& sets, RowScreen& screen, Rows rows, std::span<const Index> numbers,
                  std::span<const Index> counts, Index first_row, const Execution& execution) {
  const ScreenedRows screened = screen.look(rows, numbers, counts, first_row, execution);
  std::optional<TrimmedChange> change;
  if (!screened.far.empty() || sets.state().trimmed)
    change = pool_trimmed(sets, screen, screened, numbers, execution);
  pool_rows(sets, screened.rows(), numbers, screened.counts, execution);
  if (change) store_trimmed(sets, change->sets, change->numbers);
  sets.state().cohort_means.resize(0);
}

void assign_set(Sets& to, Index set, const Sets& source, Index source_set) {
  copy_set(to, set, source, source_set);
  const auto [trimmed, place] = trimmed_place(source, source_set);
  if (trimmed != &source) store_trimmed(to, *trimmed, {{set, place}});
}

bool sessions_matter(const Verifier& verifier, Warnings* warnings) {
  const bool are_correlated = verifier.chain().session_correlation > 0;
  if (warnings && !are_correlated) {
    warnings->add(message(
        "This model's session correlation is 0, so the sessions change no score. Fit a verifier with ",
        mention::option("sessions"), ", or with ", mention::option("session_correlation"), "."));
  }
  return are_correlated;
}

std::pair<const Sets*, Index> trimmed_place(const Sets& sets, Index set) {
  const Sets::State& state = sets.state();
  const auto found = state.trimmed_numbers.find(set);
  if (!state.trimmed || found == state.trimmed_numbers.end()) return {&sets, set};
  return {&*state.trimmed, found->second};
}

SetSums gather_sets(const Sets& sets, std::span<const Index> numbers, bool is_trimmed) {
  SetSums gathered(sets.verifier().model().rank(), sets.precision());
  gathered.grow(std::ssize(numbers));
  for (Index k = 0; const Index set : numbers) {
    const auto [source, place] = is_trimmed ? trimmed_place(sets, set) : std::pair(&sets, set);
    gathered.assign(k++, source->state().sets, place);
  }
  return gathered;
}

SetSums trimmed_sums(const Sets& sets) {
  std::vector<Index> all(sets.size());
  std::iota(all.begin(), all.end(), 0);
  return gather_sets(sets, all, true);
}

Sets::Sets(Verifier verifier, Precision precision) {
  SetSums sets(verifier.model().rank(),
               is_precise_enough(verifier, precision) ? precision : Precision::float64);
  Matrix raw_sums(0, verifier.columns());
  state_ = std::make_unique<State>(State{std::move(verifier), std::move(sets), std::move(raw_sums)});
}

Sets::Sets(Verifier verifier, Rows rows, std::span<const Index> sets, const Execution& execution)
    : Sets(std::move(verifier), rows.precision()) {
  add(rows, sets, {}, execution);
}

Sets::Sets(Sets&&) noexcept = default;
Sets& Sets::operator=(Sets&&) noexcept = default;
Sets::~Sets() = default;

void Sets::add(Rows rows, std::span<const Index> sets, std::span<const Index> counts,
               const Execution& execution, Warnings* warnings) {
  if (state_->is_joined) fail("these sets were joined from sessions, and take no more rows");
  require_columns(rows, verifier().columns());
  if (!sets.empty() && std::ssize(sets) != rows.rows()) {
    fail("there are ", rows.rows(), " rows but ", sets.size(), " labels");
  }
  if (!counts.empty() && std::ssize(counts) != rows.rows()) {
    fail("there are ", rows.rows(), " rows but ", counts.size(), " counts");
  }
  constexpr Index kMostSamples = 1'000'000'000;
  for (Index i = 0; i < std::ssize(counts); ++i) {
    if (counts[i] < 1 || counts[i] > kMostSamples) {
      fail_at_row(i, "has a count of ", counts[i], "; a count is from 1 to ", kMostSamples);
    }
  }
  if (rows.rows() == 0) return;
  RowScreen screen(verifier());
  add_screened(*this, screen, rows, sets, counts, 0, execution);
  if (warnings) screen.warn(*warnings);
}

Sets Sets::join_sessions(std::span<const Index> sets, const Execution& execution) const {
  if (std::ssize(sets) != size()) fail("there are ", size(), " sessions but ", sets.size(), " labels");
  Sets joined = join_parts(*this, state_->sets, sets, execution);
  std::map<Index, Index>& numbers = joined.state_->trimmed_numbers;
  for (const auto& [session, place] : state_->trimmed_numbers) {
    if (sets[session] >= 0) numbers.try_emplace(sets[session], std::ssize(numbers));
  }
  if (numbers.empty()) return joined;
  std::vector<Index> places(size(), -1);
  for (Index session = 0; session < size(); ++session) {
    if (const auto found = numbers.find(sets[session]); found != numbers.end())
      places[session] = found->second;
  }
  joined.state_->trimmed = join_parts(*this, trimmed_sums(*this), places, execution);
  return joined;
}

void SetBuilder::add(Rows rows, std::span<const Index> sets, std::span<const Index> sessions,
                     std::span<const Index> counts, const Execution& execution, Warnings* warnings) {
  if (!sessions.empty() && std::ssize(sessions) != rows.rows())
    fail("there are ", rows.rows(), " rows but ", sessions.size(), " sessions");
  if (sessions.empty() || !sessions_matter(parts_.verifier(), warnings) || sets.size() != sessions.size())
    return parts_.add(rows, sets, counts, execution, warnings);
  std::vector<Index> parts(sets.size(), -1);
  for (std::size_t i = 0; i < sets.size(); ++i) {
    if (sets[i] < 0) continue;
    const auto [entry, is_new] = numbers_.try_emplace({sets[i], sessions[i]}, std::ssize(owners_));
    if (is_new) owners_.push_back(sets[i]);
    parts[i] = entry->second;
  }
  parts_.add(rows, parts, counts, execution, warnings);
}

Sets SetBuilder::finish(const Execution& execution) && {
  return owners_.empty() ? std::move(parts_) : parts_.join_sessions(owners_, execution);
}

void Sets::remove(Index set) {
  if (set < 0 || set >= size()) fail("there is no set ", set, " among ", size());
  remove_trimmed(*state_, set);
  if (state_->raw_sums.rows() > 0) state_->raw_sums.row(set) = state_->raw_sums.row(size() - 1);
  state_->sets.remove(set);
  state_->samples[set] = state_->samples.back();
  state_->samples.pop_back();
  state_->cohort_means.resize(0);
}

Index Sets::size() const { return state_->sets.size(); }

Index Sets::samples(Index set) const {
  if (set < 0 || set >= size()) throw std::out_of_range(text("there is no set ", set, " among ", size()));
  return state_->samples[set];
}

Precision Sets::precision() const { return state_->sets.precision(); }

const Verifier& Sets::verifier() const { return state_->verifier; }

}  // namespace lingauss
