#include "linalg/packed.h"

#include <algorithm>
#include <utility>

#include "linalg/lane_systems.h"

namespace lingauss {
namespace {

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

template <int Bytes>
void load_systems(const LaneSystems<Bytes>& batch, double* const* systems, Index width) {
  using V = Lanes<double, Bytes>;
  constexpr Index kLanes = Bytes / 8;
  for (Index first = 0; first < width; first += kLanes) {
    V vectors[kLanes];
    for (Index lane = 0; lane < kLanes; ++lane) vectors[lane] = *reinterpret_cast<V*>(systems[lane] + first);
    transpose_lanes(vectors, std::make_index_sequence<kLanes>());
    for (Index k = 0; k < kLanes; ++k) batch.values[first + k] = vectors[k];
  }
}

template <int Bytes>
void store_systems(const LaneSystems<Bytes>& batch, double* const* systems, Index from, Index width) {
  using V = Lanes<double, Bytes>;
  constexpr Index kLanes = Bytes / 8;
  for (Index first = from / kLanes * kLanes; first < width; first += kLanes) {
    V vectors[kLanes];
    for (Index k = 0; k < kLanes; ++k) vectors[k] = batch.values[first + k];
    transpose_lanes(vectors, std::make_index_sequence<kLanes>());
    for (Index lane = 0; lane < kLanes; ++lane) *reinterpret_cast<V*>(systems[lane] + first) = vectors[lane];
  }
}

template <int Bytes>
void add_square_of_solution(const LaneSystems<Bytes>& batch) {
  const auto* solution = batch.row(batch.size);
  for (Index i = 0; i < batch.size; ++i) {
    const auto x = solution[i];
    for (Index j = 0; j <= i; ++j) batch.row(i)[j] += x * solution[j];
  }
}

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
      scratch_(Vector::Zero(kLineValues * (packed_width(size) + LaneSystems<64>::room_for(size)))) {}

void PackedSolver::solve(View<double> systems, Want want, double* log_determinants, double* explained) {
  with_simd([&]<int Bytes>() {
    using Systems = LaneSystems<Bytes>;
    const Index width = packed_width(size_);
    auto* values = reinterpret_cast<typename Systems::V*>(scratch_.data());
    const Systems batch{size_, values, values + width};
    for (Index first = 0; first < systems.rows(); first += Systems::kLanes) {
      // Spare lanes repeat the last system.
      const Index count = std::min(systems.rows() - first, Index{Systems::kLanes});
      double* lanes[Systems::kLanes];
      for (Index lane = 0; lane < Systems::kLanes; ++lane) {
        lanes[lane] = &systems(first + std::min(lane, count - 1), 0);
      }
      load_systems(batch, lanes, width);
      batch.factorise();
      batch.summarise(count, log_determinants + first, explained + first);
      batch.substitute();
      batch.row(size_)[size_] = typename Systems::V{} + 1;
      if (want != Want::solution) batch.invert();
      if (want == Want::moments) add_square_of_solution(batch);
      store_systems(batch, lanes, want == Want::solution ? triangle(size_) : 0, width);
    }
  });
}

}  // namespace lingauss
