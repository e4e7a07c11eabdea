#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/simd.h"
#include "base/stretches.h"
#include "linalg/packed.h"
#include "table/column_moments.h"
#include "table/compact_tile.h"
#include "table/masked_tile.h"

namespace lingauss {
namespace {

/// A table's cells by row, or by column: line r has those from `starts[r]` to `starts[r + 1]`.
struct SparseLines {
  std::vector<Index> starts;
  std::vector<int> places;
  std::vector<double> values;

  [[nodiscard]] Index size() const { return std::ssize(starts) - 1; }

  /// Without the values.
  [[nodiscard]] SparseLines transposed(Index width) const {
    SparseLines other{std::vector<Index>(width + 2), std::vector<int>(places.size()), {}};
    // A line's start serves as its cursor, one entry later, and so ends as the next line's start.
    for (const int place : places) ++other.starts[place + 2];
    std::partial_sum(other.starts.begin(), other.starts.end(), other.starts.begin());
    for (Index r = 0; r < size(); ++r) {
      for (Index k = starts[r]; k < starts[r + 1]; ++k) {
        other.places[other.starts[places[k] + 1]++] = static_cast<int>(r);
      }
    }
    other.starts.pop_back();
    return other;
  }

  /// Adds to row r of `out` the rows of `terms` at line r's places, times its values if `Weighted`.
  template <bool Weighted>
  void add_terms(const Matrix& terms, Matrix& out) const {
    with_simd([&]<int Bytes>() {
      using V = Lanes<double, Bytes>;
      constexpr Index kAhead = 8;  // Lines. Their sums lie far apart.
      // Wide terms go by panels, each copied so that it lies together in the second-level cache.
      constexpr int kPanel = std::min(192 / Bytes, 8);
      const bool copied = terms.cols() > kPanel * Bytes / 8 && std::ssize(places) > 4 * terms.rows();
      Matrix panel;
      for_each_stretch<Bytes, kPanel>(terms.cols(), [&]<int Count>(Index first) {
        if (copied) panel = terms.middleCols(first, Count * Bytes / 8);
        const Index width = copied ? panel.cols() : terms.cols();
        const double* stretches = copied ? panel.data() : terms.data() + first;
        for (Index r = 0; r < size(); ++r) {
          if (starts[r] == starts[r + 1]) continue;
          prefetch(&out(std::min(r + kAhead, size() - 1), first), Count * Bytes / 8);
          V sums[Count] = {};
          for (Index k = starts[r]; k < starts[r + 1]; ++k) {
            const auto* term = reinterpret_cast<const V*>(stretches + places[k] * width);
#pragma GCC unroll 8
            for (int v = 0; v < Count; ++v) sums[v] += Weighted ? values[k] * term[v] : term[v];
          }
#pragma GCC unroll 8
          for (int v = 0; v < Count; ++v) reinterpret_cast<V*>(&out(r, first))[v] += sums[v];
        }
      });
    });
  }
};

class SparseTile final : public CompactTile {
 public:
  SparseTile(const SparseRows& rows, Index first_row, const ColumnTransform& transform)
      : size_(transform.size()) {
    std::vector<int> coordinates(transform.width, -1);
    for (Index k = 0; k < size_; ++k) coordinates[transform.columns[k]] = static_cast<int>(k);
    by_row_.starts.resize(rows.starts.size());
    by_row_.places.resize(rows.starts.back() - rows.starts[0]);
    by_row_.values.resize(by_row_.places.size());
    Index count = 0;
    for (Index i = 0; i < by_row_.size(); ++i) {
      for (Index k = rows.starts[i]; k < rows.starts[i + 1]; ++k) {
        const int place = coordinates[rows.columns[k]];
        if (place < 0 || std::isnan(rows.values[k])) continue;
        const double value = (rows.values[k] - transform.centre[place]) * transform.weight[place];
        if (std::abs(value) > MaskedTile::kFarthest) MaskedTile::refuse_far_value(first_row + i);
        by_row_.places[count] = place;
        by_row_.values[count++] = value;
      }
      by_row_.starts[i + 1] = count;
    }
    by_row_.places.resize(count);
  }

  void add_product(const Matrix& terms, Matrix& out) override { by_row_.add_terms<true>(terms, out); }
  void add_transposed_product(const Matrix& terms, Matrix& out) override {
    with_simd([&]<int Bytes>() {
      using V = Lanes<double, Bytes>;
      const Index width = terms.cols();
      const int* places = by_row_.places.data();
      const double* values = by_row_.values.data();
      for_each_stretch<Bytes>(width, [&]<int Count>(Index first) {
        double* sums = out.data() + first;
        for (Index i = 0; i < by_row_.size(); ++i) {
          V term[Count];
          std::memcpy(term, &terms(i, first), sizeof(term));
          for (Index k = by_row_.starts[i], end = by_row_.starts[i + 1]; k < end; ++k) {
            auto* sum = reinterpret_cast<V*>(sums + places[k] * width);
#pragma GCC unroll 4
            for (int v = 0; v < Count; ++v) sum[v] += values[k] * term[v];
          }
        }
      });
    });
  }
  void add_by_row(const Matrix& terms, Matrix& out) override { by_row_.add_terms<false>(terms, out); }
  void add_by_column(const Matrix& terms, Matrix& out) override { by_column().add_terms<false>(terms, out); }

  /// The vectors fit a cache where their outer products would not, so the products are formed anew: a few
  /// rows of the triangle at a time, in registers.
  void add_outer_products(const Matrix& vectors, Index rank, Matrix& out) override {
    constexpr Index kRows = 4;
    const Index width = vectors.cols();
    Matrix square(width, width);
    with_simd([&]<int Bytes>() {
      using V = Lanes<double, Bytes>;
      constexpr Index kLanes = Bytes / 8;
      for (Index i = 0; i < by_row_.size(); ++i) {
        const int* begin = by_row_.places.data() + by_row_.starts[i];
        const int* end = by_row_.places.data() + by_row_.starts[i + 1];
        // The next row's vectors arrive while this row's are multiplied.
        const int* coming = end;
        const int* last = by_row_.places.data() + by_row_.starts[std::min(i + 2, by_row_.size())];
        for (Index a = 0; a < rank; a += kRows) {
          for (const int* stop = coming + (last - coming) / tile_count(rank - a, kRows); coming < stop;
               ++coming)
            prefetch(vectors.data() + *coming * width, width);
          for_each_stretch<Bytes, 3>(tile_count(a + kRows, kLanes) * kLanes, [&]<int Count>(Index first) {
            V sums[kRows][Count] = {};
            for (const int* place = begin; place < end; ++place) {
              const double* vector = vectors.data() + *place * width;
#pragma GCC unroll 4
              for (Index r = 0; r < kRows; ++r) {
#pragma GCC unroll 3
                for (int v = 0; v < Count; ++v)
                  sums[r][v] += vector[a + r] * reinterpret_cast<const V*>(vector + first)[v];
              }
            }
#pragma GCC unroll 4
            for (Index r = 0; r < kRows; ++r) {
#pragma GCC unroll 3
              for (int v = 0; v < Count; ++v) reinterpret_cast<V*>(&square(a + r, first))[v] = sums[r][v];
            }
          });
        }
        double* packed = &out(i, 0);
        for (Index a = 0; a < rank; packed += ++a) {
          for (Index b = 0; b <= a; ++b) packed[b] += square(a, b);
        }
      }
    });
  }

  void add_squares(Vector& by_column) override {
    for (std::size_t k = 0; k < by_row_.places.size(); ++k)
      by_column[by_row_.places[k]] += by_row_.values[k] * by_row_.values[k];
  }

  Vector residual_squares(const Matrix& left, const Matrix& right) override {
    Vector squares = Vector::Zero(by_row_.size());
    for (Index i = 0; i < by_row_.size(); ++i) {
      for (Index k = by_row_.starts[i]; k < by_row_.starts[i + 1]; ++k)
        squares[i] += std::pow(by_row_.values[k] - left.row(i).dot(right.row(by_row_.places[k])), 2);
    }
    return squares;
  }

 private:
  const SparseLines& by_column() {
    if (by_column_.starts.empty()) by_column_ = by_row_.transposed(size_);
    return by_column_;
  }

  Index size_;
  SparseLines by_row_;
  SparseLines by_column_;
};

}  // namespace

std::unique_ptr<CompactTile> sparse_tile(const SparseRows& rows, Index first_row,
                                         const ColumnTransform& transform) {
  return std::make_unique<SparseTile>(rows, first_row, transform);
}

ColumnMoments sparse_moments(const SparseRows& rows) {
  ColumnMoments sum = ColumnMoments::of_no_rows(rows.width);
  sum.rows = std::ssize(rows.starts) - 1;
  for (Index i = 0; i < sum.rows; ++i) {
    Index cells = 0;
    for (Index k = rows.starts[i]; k < rows.starts[i + 1]; ++k) {
      const Index j = rows.columns[k];
      const double value = rows.values[k];
      if (std::isnan(value)) continue;
      if (sum.counts[j]++ == 0) sum.origins[j] = value;
      sum.means[j] += value - sum.origins[j];
      sum.lowest[j] = std::min(sum.lowest[j], value);
      sum.highest[j] = std::max(sum.highest[j], value);
      ++cells;
    }
    ++sum.rows_by_cells[cells];
  }
  sum.means.array() /= sum.counts.array().max(1.0);
  for (Index k = rows.starts[0]; k < rows.starts.back(); ++k) {
    const Index j = rows.columns[k];
    if (!std::isnan(rows.values[k]))
      sum.squares[j] += std::pow((rows.values[k] - sum.origins[j]) - sum.means[j], 2);
  }
  return sum;
}

}  // namespace lingauss
