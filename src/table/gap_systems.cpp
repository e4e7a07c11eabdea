#include "table/gap_systems.h"

#include <algorithm>

#include "lingauss/execution.h"

namespace lingauss {

/// A system with fewer than `size` gaps is padded with the identity, which changes none of its results.
void GapSystems::gather(Index row, Index size, const Matrix& symmetric, const double* side) {
  const int* gaps = &lists_.columns(row, 0);
  const Index count = lists_.sizes[row];
  double* system = storage_.data() + offsets_[row];
  double* next = system;
  for (Index a = 0; a < count; ++a) {
    const double* source = &symmetric(gaps[a], 0);
    for (Index b = 0; b <= a; ++b) *next++ = source[gaps[b]];
  }
  std::fill(next, system + packed_width(size), 0.0);
  for (Index a = count; a < size; ++a) system[triangle(a) + a] = 1;
  for (Index a = 0; a < count; ++a) system[triangle(size) + a] = side[gaps[a]];
  solution_offsets_[row] = triangle(size);
}

void GapSystems::solve(const MaskedTile& tile, const Matrix& symmetric, const Matrix& sides,
                       PackedSolver::Want want) {
  constexpr Index kMostLanes = 8;
  // Each size needs a solver's room, so a large one is rounded up to one of a few.
  constexpr Index kSizesInOctave = 16;
  const Index lanes = simd_level() == SimdLevel::avx512 ? kMostLanes : kMostLanes / 2;
  tile.list_columns(tile.all_rows(), 0, lists_);
  Index order[MaskedTile::kMostRows];
  Index count = 0;
  for (Index i = 0; i < tile.rows(); ++i) {
    log_determinants_[i] = explained_[i] = 0;
    if (lists_.sizes[i] > 0) order[count++] = i;
  }
  std::sort(order, order + count, [&](Index a, Index b) { return lists_.sizes[a] > lists_.sizes[b]; });
  const auto size_from = [&](Index first) {
    const Index gaps = lists_.sizes[order[first]];
    Index step = 1;
    while (2 * step * kSizesInOctave <= gaps) step *= 2;
    return (gaps + step - 1) / step * step;
  };
  Index values = 0;
  for (Index k = 0; k < count; ++k) {
    offsets_[order[k]] = values;
    values += packed_width(size_from(k / lanes * lanes));
  }
  if (storage_.size() < values) storage_.resize(values);

  for (Index first = 0; first < count; first += lanes) {
    const Index size = size_from(first);
    const std::span rows(order + first, std::min(lanes, count - first));
    for (const Index row : rows) gather(row, size, symmetric, &sides(row, 0));
    double log_determinants[kMostLanes];
    double explained[kMostLanes];
    Eigen::Map<Matrix> systems(storage_.data() + offsets_[rows[0]], std::ssize(rows), packed_width(size));
    solvers_.try_emplace(size, size).first->second.solve(systems, want, log_determinants, explained);
    for (std::size_t k = 0; k < rows.size(); ++k) {
      log_determinants_[rows[k]] = log_determinants[k];
      explained_[rows[k]] = explained[k];
    }
  }
}

void GapSystems::add_inverse(Index row, Matrix& sum) const {
  const int* gaps = &lists_.columns(row, 0);
  const double* next = inverse(row);
  for (Index a = 0; a < lists_.sizes[row]; ++a) {
    double* target = &sum(gaps[a], 0);
    for (Index b = 0; b <= a; ++b) target[gaps[b]] += *next++;
  }
}

}  // namespace lingauss
