#include "linalg/packed.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/simd.h"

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

/// One system in each lane: a triangle whose last row is b. Loops take several rows at once and so run over
/// into a margin of zeros.
template <int Bytes>
struct LaneSystems {
  using V = Lanes<double, Bytes>;
  using Bits = Lanes<std::int64_t, Bytes>;
  static constexpr Index kLanes = Bytes / 8;

  Index size;
  V* values;
  V* factors = values + triangle(size + kRowsAtOnce);
  V* sums = factors + size + kRowsAtOnce;
  V* pivots = sums + size + kRowsAtOnce;
  V* reciprocals = pivots + size;

  [[nodiscard]] V* row(Index i) const { return values + triangle(i); }

  void load(double* const* systems, Index width) const {
    for (Index first = 0; first < width; first += kLanes) {
      V vectors[kLanes];
      for (Index lane = 0; lane < kLanes; ++lane)
        vectors[lane] = *reinterpret_cast<V*>(systems[lane] + first);
      transpose_lanes(vectors, std::make_index_sequence<kLanes>());
      for (Index k = 0; k < kLanes; ++k) values[first + k] = vectors[k];
    }
  }

  void store(double* const* systems, Index from, Index width) const {
    for (Index first = from / kLanes * kLanes; first < width; first += kLanes) {
      V vectors[kLanes];
      for (Index k = 0; k < kLanes; ++k) vectors[k] = values[first + k];
      transpose_lanes(vectors, std::make_index_sequence<kLanes>());
      for (Index lane = 0; lane < kLanes; ++lane)
        *reinterpret_cast<V*>(systems[lane] + first) = vectors[lane];
    }
  }

  /// A = L D L' with a unit diagonal in L. The last row becomes D^-1 L^-1 b.
  void factorise() const {
    for (Index j = 0; j < size; ++j) {
      V reciprocal = {};
      V* rows[kRowsAtOnce];
      V* next = row(j);
      for (Index k = 0; k < j; ++k) factors[k] = next[k] * pivots[k];
      for (Index i = j; i <= size; i += kRowsAtOnce) {
        V rest[kRowsAtOnce];
        for (Index r = 0; r < kRowsAtOnce; ++r) {
          rows[r] = std::exchange(next, next + i + r + 1);
          rest[r] = rows[r][j];
        }
        for (Index k = 0; k < j; ++k) {
          for (Index r = 0; r < kRowsAtOnce; ++r) rest[r] -= rows[r][k] * factors[k];
        }
        if (i == j) {
          // Rounding can push a pivot of a nearly singular matrix to zero or below.
          pivots[j] = reinterpret_cast<V>(reinterpret_cast<Bits>(rest[0]) & INT64_MAX) + 1e-17 * rows[0][j];
          reciprocal = reciprocals[j] = 1 / pivots[j];
        }
        for (Index r = 0; r < kRowsAtOnce; ++r) rows[r][j] = rest[r] * reciprocal;
      }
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

  /// x = L'^-1 (the last row)
  void substitute() const {
    for (Index i = size - 1; i > 0; --i) {
      const V x = row(size)[i];
      for (Index j = 0; j < i; ++j) row(size)[j] -= row(i)[j] * x;
    }
    row(size)[size] = V{} + 1;
  }

  /// sums = Z factors, for the symmetric block Z from row and column `first` on. Each value that is loaded
  /// serves both triangles.
  void multiply_block(Index first) const {
    const V* next = row(first);
    for (Index i = first; i < size; i += kRowsAtOnce) {
      const V* rows[kRowsAtOnce];
      V own[kRowsAtOnce];
      V across[kRowsAtOnce] = {};

#pragma GCC unroll 4
      for (Index r = 0; r < kRowsAtOnce; ++r) {
        rows[r] = std::exchange(next, next + i + r + 1);
        own[r] = factors[i + r];
      }
      for (Index k = first; k < i; ++k) {
        const V factor = factors[k];
        V down = sums[k];
#pragma GCC unroll 4
        for (Index r = 0; r < kRowsAtOnce; ++r) {
          // Without volatile, g++ reads the value again for its second use, and loads are what limits this
          // loop.
          const V value = static_cast<const volatile V&>(rows[r][k]);
          across[r] += value * factor;
          down += value * own[r];
        }
        sums[k] = down;
      }
#pragma GCC unroll 4
      for (Index r = 0; r < kRowsAtOnce; ++r) {
        across[r] += rows[r][i + r] * own[r];
#pragma GCC unroll 4
        for (Index c = 0; c < r; ++c) {
          across[r] += rows[r][i + c] * own[c];
          across[c] += rows[r][i + c] * own[r];
        }
      }
#pragma GCC unroll 4
      for (Index r = 0; r < kRowsAtOnce; ++r) sums[i + r] = across[r];
    }
  }

  /// From the last column back. With l the column of L below the diagonal and Z the inverse of the block
  /// after it, the inverse has the column -Z l and the diagonal value 1/D + l'Z l.
  void invert() const {
    for (Index j = size - 1; j >= 0; --j) {
      for (Index i = j + 1; i < size; ++i) factors[i] = -row(i)[j];
      multiply_block(j + 1);
      V diagonal = reciprocals[j];
      for (Index i = j + 1; i < size; ++i) {
        diagonal += factors[i] * sums[i];
        row(i)[j] = sums[i];
      }
      row(j)[j] = diagonal;
    }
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

PackedSolver::PackedSolver(Index size)
    : size_(size),
      scratch_(Vector::Zero(kLineValues * (triangle(size + kRowsAtOnce) + 4 * (size + kRowsAtOnce)))) {}

void PackedSolver::solve(View<double> systems, Want want, double* log_determinants, double* explained) {
  with_simd([&]<int Bytes>() {
    using Systems = LaneSystems<Bytes>;
    const Systems batch{size_, reinterpret_cast<typename Systems::V*>(scratch_.data())};
    const Index width = packed_width(size_);
    for (Index first = 0; first < systems.rows(); first += Systems::kLanes) {
      // Spare lanes repeat the last system.
      const Index count = std::min(systems.rows() - first, Index{Systems::kLanes});
      double* lanes[Systems::kLanes];
      for (Index lane = 0; lane < Systems::kLanes; ++lane) {
        lanes[lane] = &systems(first + std::min(lane, count - 1), 0);
      }
      batch.load(lanes, width);
      batch.factorise();
      batch.summarise(count, log_determinants + first, explained + first);
      batch.substitute();
      if (want != Want::solution) batch.invert();
      if (want == Want::moments) batch.add_outer_product();
      batch.store(lanes, want == Want::solution ? triangle(size_) : 0, width);
    }
  });
}

}  // namespace lingauss
