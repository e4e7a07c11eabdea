#include "linalg/tridiagonal.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "base/simd.h"
#include "linalg/packed.h"

namespace lingauss {
namespace {

/// An odd number of cache lines, so that the rows start in different sets of the cache.
Index odd_lines(Index values) { return (whole_lines(values) / kLineValues | 1) * kLineValues; }

/// Makes `row` the u that reflects its first `size` entries onto the last of them, and gives what lands
/// there. It stays 0 where there is nothing to move. The entries are at most about 1.
double make_reflection(Eigen::Ref<Eigen::RowVectorXd> row, Index size) {
  constexpr double kLeastSquares = 1e-280;  // Below it they underflow.
  const double last = row[size - 1];
  const double others = row.head(size - 1).squaredNorm();
  if (others < kLeastSquares) {
    row.setZero();
    return last;
  }
  const double image = -std::copysign(std::sqrt(last * last + others), last);
  row[size - 1] -= image;
  row.head(size) *= 1 / std::sqrt(image * (image - last));
  row.tail(row.size() - size).setZero();
  return image;
}

/// In one pass over the leading `size` rows: A -= u w' + w u', and then `product` += A `next`. A has its
/// lower triangle and whole diagonal blocks of a cache line. The vectors are 0 from `size` on.
void update_and_multiply(Matrix& a, Index size, const double* u, const double* w, const double* next,
                         double* product) {
  with_simd([=, cells = a.data(), stride = a.cols()]<int Bytes>() {
    using V = Lanes<double, Bytes>;
    constexpr Index kLanes = Bytes / sizeof(double);
    constexpr Index kRows = Bytes == 64 ? 4 : 2;  // Each takes four registers.
    for (Index top = 0; top < size; top += kRows) {
      double* const rows = cells + top * stride;
      double own_u[kRows];
      double own_w[kRows];
      double own_next[kRows];
      std::copy_n(u + top, kRows, own_u);
      std::copy_n(w + top, kRows, own_w);
      std::copy_n(next + top, kRows, own_next);
      V sums[kRows] = {};
      const auto step = [&](Index j, V& mirrored) {
        V some_u;
        V some_w;
        V some_next;
        load_lanes(some_u, u + j);
        load_lanes(some_w, w + j);
        load_lanes(some_next, next + j);
#pragma GCC unroll 4
        for (Index i = 0; i < kRows; ++i) {
          V entries;
          load_lanes(entries, rows + i * stride + j);
          entries = entries - own_u[i] * some_w - own_w[i] * some_u;
          store_lanes(rows + i * stride + j, entries);
          sums[i] += entries * some_next;
          mirrored += own_next[i] * entries;
        }
      };
      const Index block = top / kLineValues * kLineValues;
      V mirrored = {};
      for (Index j = block; j < block + kLineValues; j += kLanes) step(j, mirrored);
      for (Index j = 0; j < block; j += kLanes) {
        load_lanes(mirrored, product + j);
        step(j, mirrored);
        store_lanes(product + j, mirrored);
      }
#pragma GCC unroll 4
      for (Index i = 0; i < kRows; ++i) product[top + i] += sum_lanes<double, Bytes>(sums[i]);
    }
  });
}

/// A few reflections in a row. Together they take two passes over the vectors that they act on, and each
/// value that is loaded serves all of them.
template <int Bytes>
class ReflectionGroup {
 public:
  /// Their products with three vectors of values leave just enough registers to work in.
  static constexpr Index kCount = Bytes == 64 ? 8 : 4;
  static constexpr Index kVectors = 3;
  static constexpr Index kLanes = Bytes / sizeof(double);
  static constexpr Index kWidth = kVectors * kLanes;

  /// The first of these rows of `all`. Row 0 is 0, and stands in for absent ones.
  ReflectionGroup(const Matrix& all, std::span<const Index> rows) {
    for (Index k = 0; k < kCount; ++k) {
      const Index row = k < std::ssize(rows) ? rows[k] : 0;
      u_[k] = &all(row, 0);
      length_ = std::max(length_, row);
      for (Index before = 0; before < k; ++before)
        overlaps_[k][before] = all.row(row).head(row).dot(Eigen::RowVectorXd::Map(u_[before], row));
    }
  }

  /// To each of the `kWidth` columns of `panel`.
  void apply(double* panel) const {
    using V = Lanes<double, Bytes>;
    const auto u = u_;
    const Index length = length_;
    V products[kCount][kVectors] = {};
    for (Index j = 0; j < length; ++j) {
#pragma GCC unroll 3
      for (Index c = 0; c < kVectors; ++c) {
        V values;
        load_lanes(values, panel + j * kWidth + c * kLanes);
#pragma GCC unroll 8
        for (Index k = 0; k < kCount; ++k) products[k][c] += u[k][j] * values;
      }
    }
    // Each meets what those before it have left.
#pragma GCC unroll 8
    for (Index k = 1; k < kCount; ++k) {
#pragma GCC unroll 8
      for (Index before = 0; before < k; ++before) {
#pragma GCC unroll 3
        for (Index c = 0; c < kVectors; ++c) products[k][c] -= overlaps_[k][before] * products[before][c];
      }
    }
    for (Index j = 0; j < length; ++j) {
      V values[kVectors];
#pragma GCC unroll 3
      for (Index c = 0; c < kVectors; ++c) load_lanes(values[c], panel + j * kWidth + c * kLanes);
#pragma GCC unroll 8
      for (Index k = 0; k < kCount; ++k) {
#pragma GCC unroll 3
        for (Index c = 0; c < kVectors; ++c) values[c] -= u[k][j] * products[k][c];
      }
#pragma GCC unroll 3
      for (Index c = 0; c < kVectors; ++c) store_lanes(panel + j * kWidth + c * kLanes, values[c]);
    }
  }

 private:
  std::array<const double*, kCount> u_{};
  Index length_ = 0;
  std::array<std::array<double, kCount>, kCount> overlaps_{};
};

}  // namespace

Tridiagonalization::Tridiagonalization(const Matrix& symmetric)
    : bands_{Vector(symmetric.rows()), Vector::Zero(symmetric.rows())},
      reflections_(Matrix::Zero(whole_lines(symmetric.rows()), odd_lines(symmetric.rows()))) {
  const Index size = symmetric.rows();
  if (size == 0) return;
  // A power of two keeps the squares in range, and rounds nothing.
  double largest = std::numeric_limits<double>::min();
  for (Index i = 0; i < size; ++i)
    largest = std::max(largest, symmetric.row(i).head(i + 1).cwiseAbs().maxCoeff());
  const double unit = std::ldexp(1.0, std::ilogb(largest));
  Matrix& a = reflections_;
  for (Index i = 0; i < size; ++i) {
    a.row(i).head(i + 1) = symmetric.row(i).head(i + 1) * (1 / unit);
    for (Index j = i / kLineValues * kLineValues; j < i; ++j) a(j, i) = a(i, j);
  }

  // A reflection turns A into A - u w' - w u', where w = A u - (u'A u) u / 2. That update waits for the pass
  // that finds the next A u.
  Eigen::RowVectorXd u = Eigen::RowVectorXd::Zero(a.cols());
  Eigen::RowVectorXd w = u;
  Eigen::RowVectorXd next = u;
  Eigen::RowVectorXd product = u;
  for (Index i = size - 1;; --i) {
    const double own_u = std::exchange(u[i], 0);
    const double own_w = std::exchange(w[i], 0);
    bands_.diagonal[i] = unit * (a(i, i) - 2 * own_u * own_w);
    if (i == 0) break;
    next.head(i) = a.row(i).head(i) - own_u * w.head(i) - own_w * u.head(i);
    bands_.beside[i - 1] = unit * make_reflection(next, i);
    product.setZero();
    // The last entry of a u is its largest.
    if (own_u != 0 || next[i - 1] != 0)
      update_and_multiply(a, i, u.data(), w.data(), next.data(), product.data());
    a.row(i) = next;
    w.head(i) = product.head(i) - product.head(i).dot(next.head(i)) / 2 * next.head(i);
    u.swap(next);
  }
  a.row(0).setZero();
}

void Tridiagonalization::reflect(View<double>& rows, bool is_back) const {
  const Index size = rows.cols();
  std::vector<Index> order;
  for (Index i = 1; i < size; ++i) {
    if (reflections_(i, i - 1) != 0) order.push_back(i);
  }
  if (order.empty()) return;
  if (!is_back) std::ranges::reverse(order);
  with_simd([&]<int Bytes>() {
    using Group = ReflectionGroup<Bytes>;
    std::vector<Group> groups;
    for (std::size_t first = 0; first < order.size(); first += Group::kCount)
      groups.emplace_back(reflections_, std::span(order).subspan(first));
    Matrix panel = Matrix::Zero(size, Group::kWidth);
    for (Index first = 0; first < rows.rows(); first += Group::kWidth) {
      const Index count = std::min(Group::kWidth, rows.rows() - first);
      panel.leftCols(count) = rows.middleRows(first, count).transpose();
      for (const Group& group : groups) group.apply(panel.data());
      rows.middleRows(first, count) = panel.leftCols(count).transpose();
    }
  });
}

}  // namespace lingauss
