#include "verifier/sets.h"

#include <sys/mman.h>
#include <unistd.h>

#include "compute/checks.h"
#include "compute/parallel.h"
#include "identity/gaps.h"
#include "verifier/doubts.h"
#include "verifier/projection.h"

namespace lingauss {
namespace {

/// Makes room for `rows` rows, and doubles so that a stream of blocks is seldom moved.
template <class T>
void reserve_rows(MatrixOf<T>& matrix, Index rows) {
  if (rows <= matrix.rows()) return;
  require_memory(static_cast<double>(rows) * matrix.cols() * sizeof(T), text("holding ", rows, " sets"),
                 "Score them in parts, or give embed's vectors to a vector index");
  matrix.conservativeResize(std::max(rows, 2 * matrix.rows()), Eigen::NoChange);
#ifdef MADV_HUGEPAGE
  // Trials jump about in this matrix, and small pages would cost a fault and a TLB miss for every few rows.
  const std::size_t bytes = matrix.size() * sizeof(T);
  if (bytes < std::size_t{4} << 20) return;
  auto* begin = reinterpret_cast<char*>(matrix.data());
  const std::size_t into_page = reinterpret_cast<std::uintptr_t>(begin) % sysconf(_SC_PAGESIZE);
  madvise(begin - into_page, bytes + into_page, MADV_HUGEPAGE);
#endif
}

template <class T>
void grow(SetSums& sets, MatrixOf<T>& sums, Index size) {
  if (size <= sets.size()) return;
  reserve_rows(sums, size);
  sums.middleRows(sets.size(), size - sets.size()).setZero();
  sets.counts.resize(size);
  sets.evidence.resize(size);
}

void refresh_sets(Sets::State& state, const std::vector<Index>& sets, const Execution& execution) {
  state.refresh_evidence(std::ssize(sets), [&](Index i) { return sets[i]; }, execution);
}

/// Once the sums change, the work must finish, so it takes no cancelling.
Execution uninterrupted(const Execution& execution) { return {.threads = execution.threads}; }

template <class T>
void append_rows(Sets::State& state, MatrixOf<T>& sums, Rows rows, std::span<const Index> counts,
                 const Execution& execution) {
  SetSums& sets = state.sets;
  const Index before = sets.size();
  reserve_rows(sums, before + rows.rows());
  auto projected =
      project_rows<T>(state.verifier, rows, counts, sums.middleRows(before, rows.rows()), execution);
  sets.counts.insert(sets.counts.end(), projected.counts.begin(), projected.counts.end());
  sets.evidence.resize(sets.size());
  for (auto& [row, lost] : projected.lost) sets.lost.emplace(before + row, std::move(lost));
  state.refresh_evidence(rows.rows(), [&](Index i) { return before + i; }, uninterrupted(execution));
}

template <class T>
void pool_after_stages(Sets::State& state, MatrixOf<T>& sums, Rows rows, std::span<const Index> numbers,
                       std::span<const Index> counts, const Execution& execution) {
  SetSums& sets = state.sets;
  MatrixOf<T> added(rows.rows(), sums.cols());
  const auto projected = project_rows<T>(state.verifier, rows, counts, added, execution);
  grow(sets, sums, std::ranges::max(numbers) + 1);
  std::vector<Index> touched;
  for (Index i = 0; i < rows.rows(); ++i) {
    const Index set = numbers[i];
    if (set < 0) continue;
    touched.push_back(set);
    sums.row(set) += added.row(i);
    sets.counts[set] += projected.counts[i];
    if (projected.lost.contains(i)) sets.lost[set] = join_lost(sets.lost[set], projected.lost.at(i));
  }
  std::ranges::sort(touched);
  touched.erase(std::unique(touched.begin(), touched.end()), touched.end());
  refresh_sets(state, touched, uninterrupted(execution));
}

/// The raw rows are added up, and each set that they touch is projected anew from its average.
template <class T>
void pool_before_stages(Sets::State& state, MatrixOf<T>& sums, Rows rows, std::span<const Index> numbers,
                        std::span<const Index> counts, const Execution& execution) {
  SetSums& sets = state.sets;
  std::vector<Index> touched;
  std::vector<Index> first_rows;
  std::vector<Index> totals;
  std::unordered_map<Index, Index> places;
  Matrix raw(0, rows.cols());
  Eigen::RowVectorXd row(rows.cols());
  for (Index i = 0; i < rows.rows(); ++i) {
    const Index set = numbers.empty() ? sets.size() + i : numbers[i];
    if (set < 0 || count_gaps(rows, i, 0) == rows.cols()) continue;
    const auto [place, is_new] = places.try_emplace(set, std::ssize(touched));
    if (is_new) {
      touched.push_back(set);
      first_rows.push_back(i);
      totals.push_back(set < sets.size() ? sets.counts[set] : 0);
      reserve_rows(raw, std::ssize(touched));
      raw.row(place->second).setZero();
      if (totals.back() > 0) raw.row(place->second) = state.raw_sums.row(set);
    }
    const Index count = counts.empty() ? 1 : counts[i];
    rows.copy_row(i, row.data());
    raw.row(place->second) += static_cast<double>(count) * row;
    totals[place->second] += count;
  }

  Matrix averages = raw.topRows(std::ssize(touched));
  for (Index t = 0; t < averages.rows(); ++t) averages.row(t) /= static_cast<double>(totals[t]);
  MatrixOf<T> renewed(averages.rows(), sums.cols());
  ProjectedRows projected;
  try {
    projected = project_rows<T>(state.verifier, averages, totals, renewed, execution);
  } catch (const InvalidRow& error) {
    throw error.at(first_rows[error.row()]);
  }
  const Index before = sets.size();
  grow(sets, sums, numbers.empty() ? before + rows.rows() : std::ranges::max(numbers) + 1);
  reserve_rows(state.raw_sums, sets.size());
  state.raw_sums.middleRows(before, sets.size() - before).setZero();
  for (Index t = 0; t < averages.rows(); ++t) {
    const Index set = touched[t];
    state.raw_sums.row(set) = raw.row(t);
    sums.row(set) = renewed.row(t);
    sets.counts[set] = projected.counts[t];
    sets.lost.erase(set);
    if (projected.lost.contains(t)) sets.lost.emplace(set, std::move(projected.lost.at(t)));
  }
  refresh_sets(state, touched, uninterrupted(execution));
}

}  // namespace

void Sets::State::refresh_evidence(Index count, const std::function<Index(Index)>& set_at,
                                   const Execution& execution) {
  std::visit(
      [&]<class T>(const MatrixOf<T>& /*sums*/) {
        for_each_tile(execution, count, 2048, [&](Index first, Index size, int) {
          Evidence<T> evidence(verifier.model());
          for (Index i = first; i < first + size; ++i)
            sets.evidence[set_at(i)] = evidence.of_set(sets, set_at(i));
        });
      },
      sets.sums);
}

Sets::Sets(Verifier verifier, Precision precision)
    : state_(std::make_unique<State>(State{std::move(verifier)})) {
  const Index rank = state_->verifier.model().rank();
  const bool single = precision == Precision::float32 && is_precise_enough(state_->verifier, precision);
  state_->sets.sums = single ? AnyMatrix(MatrixOf<float>(0, rank)) : Matrix(0, rank);
  state_->raw_sums.resize(0, state_->verifier.columns());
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
  std::visit(
      [&](auto& sums) {
        if (verifier().chain().pooling == Pooling::before_stages) {
          pool_before_stages(*state_, sums, rows, sets, counts, execution);
        } else if (sets.empty()) {
          append_rows(*state_, sums, rows, counts, execution);
        } else {
          pool_after_stages(*state_, sums, rows, sets, counts, execution);
        }
      },
      state_->sets.sums);
  state_->cohort_means.resize(0);
  if (warnings) warn_of_doubts(verifier(), rows, sets, *warnings);
}

void Sets::remove(Index set) {
  if (set < 0 || set >= size()) fail("there is no set ", set, " among ", size());
  SetSums& sets = state_->sets;
  const Index last = size() - 1;
  std::visit([&](auto& sums) { sums.row(set) = sums.row(last); }, sets.sums);
  if (state_->raw_sums.rows() > 0) state_->raw_sums.row(set) = state_->raw_sums.row(last);
  sets.counts[set] = sets.counts[last];
  sets.evidence[set] = sets.evidence[last];
  sets.counts.pop_back();
  sets.evidence.pop_back();
  sets.lost.erase(set);
  if (auto moved = sets.lost.extract(last)) sets.lost.emplace(set, std::move(moved.mapped()));
  state_->cohort_means.resize(0);
}

Index Sets::size() const { return state_->sets.size(); }

Index Sets::samples(Index set) const { return state_->sets.counts.at(set); }

Precision Sets::precision() const {
  return std::holds_alternative<Matrix>(state_->sets.sums) ? Precision::float64 : Precision::float32;
}

const Verifier& Sets::verifier() const { return state_->verifier; }

}  // namespace lingauss
