#include "latent/records.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "compute/simd.h"

namespace lingauss {
namespace {

constexpr Index kRowsAtOnce = 4;

/// Transposes as many vectors as each has lanes: interleaving the two halves log2(lanes) times does it.
template <class V, std::size_t... Lane>
void transpose_lanes(V* vectors, std::index_sequence<Lane...> /*lanes*/) {
  constexpr std::size_t kCount = sizeof...(Lane);
#pragma GCC unroll 3
  for (std::size_t round = 1; round < kCount; round *= 2) {
    const V before[] = {vectors[Lane]...};
#pragma GCC unroll 4
    for (std::size_t i = 0; i < kCount / 2; ++i) {
      const V& low = before[i];
      const V& high = before[i + kCount / 2];
      vectors[2 * i] = __builtin_shufflevector(low, high, (Lane / 2 + Lane % 2 * kCount)...);
      vectors[2 * i + 1] = __builtin_shufflevector(low, high, (kCount / 2 + Lane / 2 + Lane % 2 * kCount)...);
    }
  }
}

/// One system in each lane, as a square matrix with b for its last row.
template <int Bytes>
struct LaneSystems {
  using V = Lanes<double, Bytes>;
  using Bits = Lanes<std::int64_t, Bytes>;
  static constexpr Index kLanes = Bytes / 8;

  Index size;
  Index stride;
  V* square;
  V* factors = square + (size + kRowsAtOnce) * stride;
  V* sums = factors + size;
  V* pivots = sums + size + kRowsAtOnce;
  V* reciprocals = pivots + size;

  [[nodiscard]] V* row(Index i) const { return square + i * stride; }

  void load(double* const* records, const Index* places, Index width) const {
    for (Index first = 0; first < width; first += kLanes) {
      V vectors[kLanes];
      for (Index lane = 0; lane < kLanes; ++lane)
        vectors[lane] = *reinterpret_cast<V*>(records[lane] + first);
      transpose_lanes(vectors, std::make_index_sequence<kLanes>());
      for (Index k = 0; k < kLanes; ++k) square[places[first + k]] = vectors[k];
    }
  }

  void store(double* const* records, const Index* places, Index from, Index width) const {
    for (Index first = from / kLanes * kLanes; first < width; first += kLanes) {
      V vectors[kLanes];
      for (Index k = 0; k < kLanes; ++k) vectors[k] = square[places[first + k]];
      transpose_lanes(vectors, std::make_index_sequence<kLanes>());
      for (Index lane = 0; lane < kLanes; ++lane)
        *reinterpret_cast<V*>(records[lane] + first) = vectors[lane];
    }
  }

  /// sums = the block at `corner` times factors. It may run a few rows over, into the scratch's margin.
  void multiply(const V* corner, Index rows, Index length) const {
    for (Index i = 0; i < rows; i += kRowsAtOnce, corner += kRowsAtOnce * stride) {
      V sum[kRowsAtOnce] = {};
      for (Index k = 0; k < length; ++k) {
        for (Index r = 0; r < kRowsAtOnce; ++r) sum[r] += corner[r * stride + k] * factors[k];
      }
      for (Index r = 0; r < kRowsAtOnce; ++r) sums[i + r] = sum[r];
    }
  }

  /// A = L D L' with a unit diagonal in L. The last row becomes D^-1 L^-1 b.
  void factorise() const {
    for (Index j = 0; j < size; ++j) {
      for (Index k = 0; k < j; ++k) factors[k] = row(j)[k] * pivots[k];
      multiply(row(j), size + 1 - j, j);
      // Rounding can push a pivot of a nearly singular matrix to zero or below.
      const Bits magnitude = reinterpret_cast<Bits>(row(j)[j] - sums[0]) & INT64_MAX;
      pivots[j] = reinterpret_cast<V>(magnitude) + 1e-17 * row(j)[j];
      const V reciprocal = reciprocals[j] = 1 / pivots[j];
      for (Index i = j + 1; i <= size; ++i) row(i)[j] = (row(i)[j] - sums[i - j]) * reciprocal;
    }
  }

  void summarise(Index count, double* log_determinants, double* explained) const {
    constexpr Index kPivotsInProduct = 8;  // Few enough not to overflow.
    V quadratic = {};
    std::fill_n(log_determinants, count, 0.0);
    for (Index first = 0; first < size; first += kPivotsInProduct) {
      V product = V{} + 1;
      for (Index j = first; j < std::min(size, first + kPivotsInProduct); ++j) {
        product *= pivots[j];
        quadratic += row(size)[j] * row(size)[j] * pivots[j];
      }
      for (Index lane = 0; lane < count; ++lane) log_determinants[lane] += std::log(product[lane]);
    }
    for (Index lane = 0; lane < count; ++lane) explained[lane] = quadratic[lane];
  }

  /// From the last column back. With l the column of L below the diagonal and Z the inverse of the block
  /// after it, the inverse has the column -Z l and the diagonal value 1/D + l'Z l.
  void substitute(bool invert) const {
    for (Index j = size - 1; j >= 0; --j) {
      const Index below = size - 1 - j;
      for (Index k = 0; k < below; ++k) factors[k] = row(j + 1 + k)[j];
      const Index first = invert ? j + 1 : size;
      multiply(row(first) + j + 1, size + 1 - first, below);
      row(size)[j] -= sums[size - first];
      if (!invert) continue;
      V diagonal = reciprocals[j];
      for (Index k = 0; k < below; ++k) {
        diagonal += factors[k] * sums[k];
        row(j + 1 + k)[j] = row(j)[j + 1 + k] = -sums[k];
      }
      row(j)[j] = diagonal;
    }
    row(size)[size] = V{} + 1;
  }

  void add_outer_product() const {
    for (Index i = 0; i < size; ++i) {
      const V x = row(size)[i];
      for (Index j = 0; j <= i; ++j) row(i)[j] += x * row(size)[j];
    }
  }
};

}  // namespace

Matrix unpack_triangle(const double* packed, Index size) {
  Matrix symmetric(size, size);
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j <= i; ++j) symmetric(i, j) = symmetric(j, i) = *packed++;
  }
  return symmetric;
}

void pack_triangle(const Matrix& symmetric, double* packed) {
  for (Index i = 0; i < symmetric.rows(); ++i) packed = std::copy_n(&symmetric(i, 0), i + 1, packed);
}

void multiply_triangle(const double* packed, const double* x, Index size, double* product) {
  for (Index i = 0; i < size; packed += ++i) {
    double sum = packed[i] * x[i];
    for (Index j = 0; j < i; ++j) {
      sum += packed[j] * x[j];
      product[j] += packed[j] * x[i];
    }
    product[i] = sum;
  }
}

// An odd stride spreads the rows over the cache's sets.
RecordSolver::RecordSolver(Index size)
    : size_(size),
      stride_((size + 1) | 1),
      scratch_(Vector::Zero(kLineValues * (size + kRowsAtOnce) * (stride_ + 4))) {
  for (Index i = 0; i <= size; ++i) {
    for (Index j = 0; j <= i; ++j) places_.push_back(i * stride_ + j);
  }
  places_.resize(record_width(size), (size + 1) * stride_);
}

void RecordSolver::solve(View<double> records, Want want, double* log_determinants, double* explained) {
  with_simd([&]<int Bytes>() {
    using Systems = LaneSystems<Bytes>;
    const Systems systems{size_, stride_, reinterpret_cast<typename Systems::V*>(scratch_.data())};
    const Index width = std::ssize(places_);
    for (Index first = 0; first < records.rows(); first += Systems::kLanes) {
      // Spare lanes repeat the last record.
      const Index count = std::min(records.rows() - first, Index{Systems::kLanes});
      double* lanes[Systems::kLanes];
      for (Index lane = 0; lane < Systems::kLanes; ++lane) {
        lanes[lane] = &records(first + std::min(lane, count - 1), 0);
      }
      systems.load(lanes, places_.data(), width);
      systems.factorise();
      systems.summarise(count, log_determinants + first, explained + first);
      systems.substitute(want != Want::solution);
      if (want == Want::moments) systems.add_outer_product();
      systems.store(lanes, places_.data(), want == Want::solution ? triangle(size_) : 0, width);
    }
  });
}

}  // namespace lingauss
