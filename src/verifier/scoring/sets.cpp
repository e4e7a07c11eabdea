#include "verifier/scoring/sets.h"

#include <cmath>
#include <numeric>

#include "base/checks.h"
#include "base/spare_rows.h"
#include "verifier/scoring/pooling.h"
#include "verifier/scoring/projection.h"
#include "verifier/scoring/score_warnings.h"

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
    state.sets.append(std::move(changed));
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
                       std::span<const Index> counts, const Execution& execution, FarRows* far_rows) {
  SetSums changed = project_rows(state.verifier, rows, counts, state.sets.precision(), execution, far_rows);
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

}  // namespace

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
  std::optional<FarRows> far_rows;
  if (warnings) far_rows.emplace(verifier(), rows, sets);
  if (verifier().chain().pooling == Pooling::before_stages) {
    pool_before_stages(*state_, rows, sets, counts, execution);
    if (far_rows) far_rows->look(0, rows.rows());
  } else {
    pool_after_stages(*state_, rows, sets, counts, execution, far_rows ? &*far_rows : nullptr);
  }
  state_->cohort_means.resize(0);
  if (!far_rows) return;
  warn_of_blank_rows(verifier(), rows, sets, *warnings);
  far_rows->warn(*warnings);
}

Sets Sets::join_sessions(std::span<const Index> sets, const Execution& execution) const {
  if (std::ssize(sets) != size()) fail("there are ", size(), " sessions but ", sets.size(), " labels");
  const Membership members(sets);
  Sets joined(verifier(), precision());
  State& state = *joined.state_;
  state.is_joined = true;
  if (members.sets().empty()) return joined;
  SetSums pooled = pool_sets(state_->sets, members, nullptr, execution);
  pooled.compute_evidence(verifier().model(), execution);
  state.sets.grow(members.sets().back() + 1);
  state.samples.resize(joined.size());
  for (Index place = 0; const Index set : members.sets()) {
    for (const Index session : members.rows(place)) state.samples[set] += samples(session);
    state.sets.assign(set, pooled, place++);
  }
  return joined;
}

void SetBuilder::add(Rows rows, std::span<const Index> sets, std::span<const Index> sessions,
                     std::span<const Index> counts, const Execution& execution, Warnings* warnings) {
  if (!sessions.empty() && std::ssize(sessions) != rows.rows())
    fail("there are ", rows.rows(), " rows but ", sessions.size(), " sessions");
  const bool are_correlated = parts_.verifier().chain().session_correlation > 0;
  if (warnings && !sessions.empty() && !are_correlated) {
    warnings->add(message(
        "This model's session correlation is 0, so the sessions change no score. Fit a verifier with ",
        mention::option("sessions"), ", or with ", mention::option("session_correlation"), "."));
  }
  if (!are_correlated || sessions.empty() || sets.size() != sessions.size())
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
