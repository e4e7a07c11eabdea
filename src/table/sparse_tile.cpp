#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <stdexcept>

#include "base/simd.h"
#include "base/stretches.h"
#include "linalg/outer_products.h"
#include "table/column_moments.h"
#include "table/compact_tile.h"
#include "table/masked_tile.h"

namespace lingauss {
namespace {

/// How many cells or lines ahead a loop asks for terms and sums that lie beyond the second-level cache.
constexpr Index kCellsAhead = 16;
constexpr Index kLinesAhead = 8;

/// The width of a panel of terms. A tile's panel lies together in the second-level cache.
template <int Bytes>
constexpr int kPanelVectors = std::min(192 / Bytes, 8);

/// A tile's cells by row, or by column: line r has those from `starts[r]` to `starts[r + 1]`.
template <class Place>
struct SparseLines {
  std::vector<Index> starts;
  Eigen::VectorX<Place> places;

  [[nodiscard]] Index size() const { return std::ssize(starts) - 1; }

  /// Adds to row r of `out` the rows of `terms` at line r's places, times its `values` if `Weighted`.
  template <bool Weighted>
  void add_terms(const Matrix& terms, const double* values, Matrix& out) const {
    with_simd([&]<int Bytes>() {
      using V = Lanes<double, Bytes>;
      constexpr int kPanel = kPanelVectors<Bytes>;
      const bool copied = terms.cols() > kPanel * Bytes / 8 && starts.back() > 4 * terms.rows();
      Vector panel(copied ? terms.rows() * kPanel * Bytes / 8 : 0);
      for_each_stretch<Bytes, kPanel>(terms.cols(), [&]<int Count>(Index first) {
        constexpr Index kValues = Count * Bytes / 8;
        for (Index j = 0; copied && j < terms.rows(); ++j) {
          prefetch(&terms(std::min(j + kCellsAhead, terms.rows() - 1), first), kValues);
          std::memcpy(&panel[j * kValues], &terms(j, first), Count * sizeof(V));
        }
        const Index width = copied ? kValues : terms.cols();
        const double* stretches = copied ? panel.data() : terms.data() + first;
        for (Index r = 0; r < size(); ++r) {
          if (starts[r] == starts[r + 1]) continue;
          prefetch(&out(std::min(r + kLinesAhead, size() - 1), first), kValues);
          V sums[Count] = {};
          for (Index k = starts[r], end = starts[r + 1]; k < end; ++k) {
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

  /// The same without weights, in half the time, which goes on reading the terms.
  void add_float32_terms(const Matrix& terms, Matrix& out) const {
    constexpr Index kLongestRun = 64;  // Its sum is good to about 3e-7 of one term times the root of this.
    with_simd([&]<int Bytes>() {
      using V = Lanes<float, Bytes>;
      using Half = Lanes<float, Bytes / 2>;
      using Wide = Lanes<double, Bytes>;
      constexpr int kPanel = kPanelVectors<Bytes>;
      constexpr Index kValues = kPanel * Bytes / 4;
      Eigen::VectorXf panel = Eigen::VectorXf::Zero(terms.rows() * kValues);
      const float* const stretches = panel.data();
      const Place* const listed = places.data();
      for (Index first = 0; first < terms.cols(); first += kValues) {
        const Index width = std::min(kValues, terms.cols() - first);
        for (Index j = 0; j < terms.rows(); ++j) {
          prefetch(&terms(std::min(j + kLinesAhead, terms.rows() - 1), first), width);
          std::copy_n(&terms(j, first), width, &panel[j * kValues]);
        }
        for (Index r = 0; r < size(); ++r) {
          auto* const totals = reinterpret_cast<Wide*>(&out(r, first));
          for (Index k = starts[r], last = starts[r + 1]; k < last;) {
            prefetch(&out(std::min(r + kLinesAhead, size() - 1), first), width);
            V sums[kPanel] = {};
            for (const Index end = std::min(k + kLongestRun, last); k < end; ++k) {
              const auto* term = reinterpret_cast<const V*>(stretches + listed[k] * kValues);
#pragma GCC unroll 8
              for (int v = 0; v < kPanel; ++v) sums[v] += term[v];
            }
            Half halves[2 * kPanel];
            std::memcpy(halves, sums, sizeof(sums));
#pragma GCC unroll 16
            for (int v = 0; v < 2 * kPanel; ++v) {
              if (v * Bytes / 8 < width) totals[v] += __builtin_convertvector(halves[v], Wide);
            }
          }
        }
      }
    });
  }
};

/// A tile's rows are numbered in 16 bits, so that their lists are built within the second-level cache.
SparseLines<std::uint16_t> transposed(const SparseLines<int>& rows, Index width) {
  if (rows.size() > std::numeric_limits<std::uint16_t>::max()) throw std::logic_error("a tile is too tall");
  const Index cells = rows.starts.back();
  SparseLines<std::uint16_t> columns{std::vector<Index>(width + 2), Eigen::VectorX<std::uint16_t>(cells)};
  // A line's start serves as its cursor, one entry later, and so ends as the next line's start.
  Index* cursors = columns.starts.data() + 1;
  for (Index k = 0; k < cells; ++k) ++cursors[rows.places[k] + 1];
  std::partial_sum(columns.starts.begin(), columns.starts.end(), columns.starts.begin());
  for (Index i = 0; i < rows.size(); ++i) {
    for (Index k = rows.starts[i], end = rows.starts[i + 1]; k < end; ++k)
      columns.places[cursors[rows.places[k]]++] = static_cast<std::uint16_t>(i);
  }
  columns.starts.pop_back();
  return columns;
}

class SparseTile final : public CompactTile {
 public:
  SparseTile(const SparseRows& rows, Index first_row, const ColumnTransform& transform)
      : size_(transform.size()) {
    std::vector<int> coordinates(size_ < transform.width ? transform.width : 0, -1);
    for (Index k = 0; k < size_ && size_ < transform.width; ++k)
      coordinates[transform.columns[k]] = static_cast<int>(k);
    by_row_.starts.resize(rows.starts.size());
    values_.resize(rows.starts.back() - rows.starts[0]);
    by_row_.places.resize(values_.size() + OuterProductSum::kLookAhead);
    const int* coordinate = coordinates.empty() ? nullptr : coordinates.data();
    const double* centre = transform.centre.data();
    const double* weight = transform.weight.data();
    Index count = 0;
    for (Index i = 0; i < by_row_.size(); ++i) {
      for (Index k = rows.starts[i], end = rows.starts[i + 1]; k < end; ++k) {
        const int place = coordinate ? coordinate[rows.columns[k]] : rows.columns[k];
        if (place < 0) continue;
        const double value = (rows.values[k] - centre[place]) * weight[place];
        if (!(std::abs(value) <= MaskedTile::kFarthest)) {
          if (std::isnan(value)) continue;
          MaskedTile::refuse_far_value(first_row + i);
        }
        by_row_.places[count] = place;
        values_[count++] = value;
      }
      by_row_.starts[i + 1] = count;
    }
    // Loops that look ahead find zeros after the last cell.
    by_row_.places.tail(by_row_.places.size() - count).setZero();
  }

  void add_product(const Matrix& terms, Matrix& out) override {
    by_row_.add_terms<true>(terms, values_.data(), out);
  }
  void add_transposed_product(const Matrix& terms, Matrix& out) override {
    with_simd([&]<int Bytes>() {
      using V = Lanes<double, Bytes>;
      const Index width = terms.cols();
      const int* places = by_row_.places.data();
      const double* values = values_.data();
      for_each_stretch<Bytes, std::min(256 / Bytes, 8)>(width, [&]<int Count>(Index first) {
        double* sums = out.data() + first;
        for (Index i = 0; i < by_row_.size(); ++i) {
          V term[Count];
#pragma GCC unroll 8
          for (int v = 0; v < Count; ++v) term[v] = reinterpret_cast<const V*>(&terms(i, first))[v];
          for (Index k = by_row_.starts[i], end = by_row_.starts[i + 1]; k < end; ++k) {
            for (Index j = 0; j < Count * Bytes / 8; j += kLineValues)
              __builtin_prefetch(sums + places[k + kCellsAhead] * width + j);
            auto* sum = reinterpret_cast<V*>(sums + places[k] * width);
            const double value = values[k];
#pragma GCC unroll 8
            for (int v = 0; v < Count; ++v) sum[v] += value * term[v];
          }
        }
      });
    });
  }
  void add_by_row(const Matrix& terms, Matrix& out) override {
    by_row_.add_terms<false>(terms, nullptr, out);
  }
  void add_by_column(const Matrix& terms, Matrix& out, Precision least) override {
    constexpr Index kOnePanel = 24;
    const SparseLines<std::uint16_t> by_column = transposed(by_row_, size_);
    if (least == Precision::float32 && terms.cols() > kOnePanel)
      return by_column.add_float32_terms(terms, out);
    by_column.add_terms<false>(terms, nullptr, out);
  }

  Matrix systems(const Matrix& vectors, Index rank) override {
    const Matrix identity = identity_system(rank);
    Matrix out(by_row_.size(), identity.cols());
    OuterProductSum sum(vectors, rank);
    for (Index i = 0; i < out.rows(); ++i) {
      const int* places = by_row_.places.data();
      sum.write({places + by_row_.starts[i], places + by_row_.starts[i + 1]},
                values_.data() + by_row_.starts[i], identity.data(), 1, &out(i, 0));
    }
    return out;
  }

  void add_squares(Vector& by_column) override {
    for (Index k = 0; k < by_row_.starts.back(); ++k) by_column[by_row_.places[k]] += values_[k] * values_[k];
  }

  Vector residual_squares(const Matrix& left, const Matrix& right) override {
    Vector squares = Vector::Zero(by_row_.size());
    for (Index i = 0; i < by_row_.size(); ++i) {
      for (Index k = by_row_.starts[i]; k < by_row_.starts[i + 1]; ++k)
        squares[i] += std::pow(values_[k] - left.row(i).dot(right.row(by_row_.places[k])), 2);
    }
    return squares;
  }

 private:
  Index size_;
  SparseLines<int> by_row_;
  Vector values_;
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
