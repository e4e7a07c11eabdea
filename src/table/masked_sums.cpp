#include "table/masked_sums.h"

#include <algorithm>
#include <bit>

#include "base/simd.h"
#include "base/stretches.h"
#include "linalg/outer_products.h"
#include "linalg/products.h"
#include "table/compact_tile.h"

namespace lingauss {
namespace {

/// Sums of systems go by panels of this many values, so that the part in use stays in the first-level cache.
/// No stretch crosses one.
constexpr Index kPanel = 32;
/// About what the second-level cache holds.
constexpr Index kCachedValues = 100'000;

/// A sum over a stretch of systems, held in registers. Systems start on cache lines.
template <int Bytes, int Count>
struct StretchSum {
  using V = Lanes<double, Bytes>;
  V sums[Count] = {};

  void add(const double* one, const double* other) {
#pragma GCC unroll 4
    for (int k = 0; k < Count; ++k)
      sums[k] += reinterpret_cast<const V*>(one)[k] + reinterpret_cast<const V*>(other)[k];
  }

  /// Asks for a stretch that is about to be used. At high ranks, systems lie beyond the second-level cache.
  static void prefetch(const double* stretch) {
    for (int k = 0; k < Count * Bytes / 8; k += kLineValues) __builtin_prefetch(stretch + k, 0, 2);
  }

  /// to = base + sign * sums
  void write(const double* base, double sign, double* to) const {
#pragma GCC unroll 4
    for (int k = 0; k < Count; ++k) {
      reinterpret_cast<V*>(to)[k] = reinterpret_cast<const V*>(base)[k] + sign * sums[k];
    }
  }
};

/// What a sum of an odd number of systems is evened out with.
alignas(64) constexpr double kNoSystem[kPanel] = {};

}  // namespace

MaskedGram::MaskedGram(Matrix vectors, const Matrix& extras, Index gappy_rows)
    : vectors_(std::move(vectors)) {
  const Index size = vectors_.rows();
  const Index rank = vectors_.cols();
  const Index width = packed_width(rank);
  extremes_ = Matrix::Zero(2, width);
  pack_triangle(gram(vectors_), &extremes_(1, 0));
  for (Index k = 0; k < rank; ++k) extremes_.col(triangle(k) + k).array() += 1;
  const double copies = extras.rows() == 1 ? static_cast<double>(size) : 1;
  for (Index j = 0; j < extras.rows(); ++j) extremes_.row(1).head(extras.cols()) += copies * extras.row(j);

  constexpr Index kMostTermValues = Index{1} << 22;  // 32 MB
  constexpr Index kLeastRowsToRepay = 4;
  // From this rank on, multiplying takes less time than reading the products from the cache.
  constexpr Index kLeastRankToMultiply = 15;
  const bool repays = rank > 0 && gappy_rows >= kLeastRowsToRepay && size * width <= kMostTermValues &&
                      (rank < kLeastRankToMultiply || simd_level() == SimdLevel::portable);
  if (gappy_rows == 0 || (!repays && extras.size() == 0)) {
    padded_ = padded_to_lines(vectors_);
    return;
  }
  summed_width_ = whole_lines(std::max(triangle(rank), extras.cols()));
  const Index panel = std::min(summed_width_, kPanel);
  terms_.resize(tile_count(summed_width_, kPanel) * (size + 1), panel);
  Vector term = Vector::Zero(width + kPanel);
  for (Index j = 0; j <= size; ++j) {
    term.setZero();
    for (Index k = 0; j < size && k < rank; ++k) {
      term.segment(triangle(k), k + 1) = vectors_(j, k) * vectors_.row(j).head(k + 1);
    }
    if (j < size && extras.size() > 0) term.head(extras.cols()) += extras.row(j % extras.rows());
    for (Index first = 0; first < summed_width_; first += kPanel) {
      terms_.row(first / kPanel * (size + 1) + j) = term.segment(first, panel);
    }
  }
}

void MaskedGram::sum_listed(const ColumnLists& lists, RowSet by_observed, Index first_row, Index count,
                            Matrix& systems) const {
  const auto is_by_observed = [=](Index i) { return (by_observed >> i & 1U) != 0; };
  if (terms_.size() == 0) {
    OuterProductSum sum(padded_, vectors_.cols());
    for (Index i = first_row; i < first_row + count; ++i) {
      const bool observed = is_by_observed(i);
      sum.write(lists.of(i), nullptr, &extremes_(observed ? 0 : 1, 0), observed ? 1 : -1, &systems(i, 0));
    }
    return;
  }
  with_simd([&]<int Bytes>() {
    const Index panel = terms_.cols();
    const Index panel_rows = vectors_.rows() + 1;
    const bool large = terms_.size() > kCachedValues && count > 1;
    for_each_stretch<Bytes>(summed_width_, [&]<int Count>(Index first) {
      const double* terms = &terms_(first / kPanel * panel_rows, first % kPanel);
      for (Index i = first_row; i < first_row + count; ++i) {
        StretchSum<Bytes, Count> sum;
        if (large && first + 2 * kPanel <= summed_width_) {
          sum.prefetch(&systems(i, first + kPanel));
          for (Index j = i; j < panel_rows; j += count) sum.prefetch(terms + (panel_rows + j) * panel);
        }
        const int* list = &lists.columns(i, 0);
        for (const int* end = list + lists.sizes[i]; list < end; list += 2) {
          sum.add(terms + list[0] * panel, terms + list[1] * panel);
        }
        const bool observed = is_by_observed(i);
        sum.write(&extremes_(observed ? 0 : 1, first), observed ? 1 : -1, &systems(i, first));
      }
    });
  });
  systems.block(first_row, summed_width_, count, systems.cols() - summed_width_).setZero();
}

void MaskedGram::sum_observed(const MaskedTile& tile, ColumnLists& lists, Matrix& systems) const {
  constexpr double kMostCancelling = 1e3;  // Three digits.
  RowSet by_observed = 0;
  for (Index i = 0; i < tile.rows(); ++i) by_observed |= RowSet{2 * tile.gaps_in_row(i) > tile.cols()} << i;
  tile.list_columns(tile.all_rows(), by_observed, lists);
  sum_listed(lists, by_observed, 0, tile.rows(), systems);
  // Where the gaps held nearly all of a diagonal value, taking them away has cost digits.
  RowSet again = 0;
  for (Index k = 0; k < vectors_.cols(); ++k) {
    const Index place = triangle(k) + k;
    for (Index i = 0; i < tile.rows(); ++i)
      again |= RowSet{kMostCancelling * systems(i, place) < complete()[place]} << i;
  }
  again &= ~by_observed;
  if (again == 0) return;
  tile.list_columns(again, again, lists);
  for (RowSet rest = again; rest != 0; rest &= rest - 1)
    sum_listed(lists, again, std::countr_zero(rest), 1, systems);
}

void add_by_observed_column(const MaskedTile& tile, const Matrix& systems, Vector& total, Matrix& by_column,
                            std::span<const MaskedTile::RowSet> included) {
  with_simd([&]<int Bytes>() {
    const Index width = systems.cols();
    const Index rows = tile.rows();
    const MaskedTile::RowSet all = tile.all_rows();
    const bool large = by_column.size() > kCachedValues;
    for_each_stretch<Bytes>(width, [&]<int Count>(Index first) {
      const double* stretches = systems.data() + first;
      const double* none = kNoSystem;
      // A column with few gaps starts from minus the sum of all rows, and its sign is turned at the end.
      StretchSum<Bytes, Count> negated;
      for (Index i = 0; i < rows; ++i) negated.add(stretches + i * width, none);
      negated.write(&total[first], 1, &total[first]);
      for (auto& sum : negated.sums) sum = -sum;
      for (Index j = 0; j < by_column.rows(); ++j) {
        const MaskedTile::RowSet gaps = tile.rows_lacking(j) & ~(included.empty() ? 0 : included[j]);
        const bool observed = 2 * std::popcount(gaps) > rows;
        StretchSum<Bytes, Count> sum = negated;
        if (large) sum.prefetch(&by_column(std::min(j + 4, by_column.rows() - 1), first));
        if (large && j < rows && first + 2 * kPanel <= width) sum.prefetch(stretches + j * width + kPanel);
        if (observed) sum = {};
        for (MaskedTile::RowSet bits = observed ? gaps ^ all : gaps; bits != 0; bits &= bits - 1) {
          const double* one = stretches + std::countr_zero(bits) * width;
          bits &= bits - 1;
          sum.add(one, bits != 0 ? stretches + std::countr_zero(bits) * width : none);
        }
        sum.write(&by_column(j, first), observed ? 1 : -1, &by_column(j, first));
      }
    });
  });
}

}  // namespace lingauss
