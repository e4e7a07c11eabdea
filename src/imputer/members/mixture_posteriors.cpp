#include "imputer/members/mixture_posteriors.h"

#include "base/stretches.h"
#include "linalg/decompositions.h"
#include "linalg/lane_systems.h"
#include "math/distributions.h"

namespace lingauss {

MixturePrecisions::MixturePrecisions(Index clusters, Index columns)
    : size_(columns),
      centres_(Matrix::Zero(clusters, padded_width(size_))),
      precisions_(Matrix::Zero(centres_.size(), centres_.cols())) {}

MixturePrecisions::MixturePrecisions(const ImputerMember& member)
    : MixturePrecisions(member.means.rows(), member.means.cols()) {
  take_means(member);
  invert_singly(member);
}

void MixturePrecisions::update(const ImputerMember& member) {
  // Fewer leave most lanes idle, and wider ones outgrow the cache.
  constexpr Index kLeastTogether = 3;
  constexpr Index kWidestTogether = 200;
  take_means(member);
  if (clusters() >= kLeastTogether && size_ <= kWidestTogether) {
    invert_together(member);
  } else {
    invert_singly(member);
  }
}

void MixturePrecisions::take_means(const ImputerMember& member) {
  centres_.topLeftCorner(member.means.rows(), size_) = member.means;
  log_scales_ = (member.cluster_rows / member.cluster_rows.sum()).array().log();
}

void MixturePrecisions::invert_singly(const ImputerMember& member) {
  for (Index k = 0; k < clusters(); ++k) {
    auto own = precisions_.block(k * precisions_.cols(), 0, size_, size_);
    own = member.covariances.middleRows(k * size_, size_);
    log_scales_[k] -= invert_positive_definite(own) / 2;
  }
}

void MixturePrecisions::invert_together(const ImputerMember& member) {
  Vector storage(kLineValues * (triangle(size_ + 1) + LaneSystems<64>::room_for(size_)));
  with_simd([&]<int Bytes>() {
    using V = Lanes<double, Bytes>;
    constexpr Index kLanes = Bytes / 8;
    auto* values = reinterpret_cast<V*>(storage.data());
    const LaneSystems<Bytes> systems{size_, values, values + triangle(size_ + 1)};
    for (Index first = 0; first < clusters(); first += kLanes) {
      const Index count = std::min(kLanes, clusters() - first);
      for (Index a = 0; a < size_; ++a) {
        for (Index lane = 0; lane < kLanes; ++lane) {
          const double* own = &member.covariances((first + std::min(lane, count - 1)) * size_ + a, 0);
          for (Index b = 0; b <= a; ++b) systems.row(a)[b][lane] = own[b];
        }
        systems.row(size_)[a] = V{};
      }
      systems.factorise();
      double log_volumes[kLanes];
      double unused[kLanes];
      systems.summarise(count, log_volumes, unused);
      systems.invert();
      const Index width = precisions_.cols();
      for (Index lane = 0; lane < count; ++lane) {
        log_scales_[first + lane] -= log_volumes[lane] / 2;
        double* own = &precisions_((first + lane) * width, 0);
        for (Index a = 0; a < size_; ++a) {
          for (Index b = 0; b <= a; ++b) own[a * width + b] = own[b * width + a] = systems.row(a)[b][lane];
        }
      }
    }
  });
}

/// As many of the chosen rows as a vector has lanes. Spare lanes repeat the last row.
template <int Bytes>
struct ClusterPosteriors::Batch {
  using V = Lanes<double, Bytes>;
  static constexpr Index kLanes = Bytes / 8;

  Batch(ClusterPosteriors& all, Index first_row)
      : first(first_row),
        width(all.filled_.cols()),
        spare(all.rows_->cols()),
        columns(all.columns_.data() + first),
        systems{all.size_, reinterpret_cast<V*>(all.systems_.data() + first * triangle(all.size_ + 1)),
                reinterpret_cast<V*>(all.room_.data())} {}

  [[nodiscard]] Index column(Index place, Index lane) const { return columns[place * kMostRows + lane]; }

  void centre_row(const double* values, const double* centre, double* centred) const {
    for (Index j = 0; j < width; j += kLanes) {
      const V value = *reinterpret_cast<const V*>(values + j) - *reinterpret_cast<const V*>(centre + j);
      // NOLINTNEXTLINE(misc-redundant-expression): false for NaN
      *reinterpret_cast<V*>(centred + j) = value == value ? value : V{};
    }
  }

  /// slopes = centred P, and y'P y of each row.
  void multiply(const double* centred, const double* precision, double* slopes, double* squares) const {
    V totals[kLanes] = {};
    for_each_stretch<Bytes, 3>((spare + kLanes - 1) / kLanes * kLanes, [&]<int Count>(Index start) {
      V sums[kLanes][Count] = {};
      const double* row = precision + start;
      for (Index k = 0; k < spare; ++k, row += width) {
#pragma GCC unroll 8
        for (Index i = 0; i < kLanes; ++i) {
#pragma GCC unroll 3
          for (int v = 0; v < Count; ++v)
            sums[i][v] += centred[i * width + k] * reinterpret_cast<const V*>(row)[v];
        }
      }
#pragma GCC unroll 8
      for (Index i = 0; i < kLanes; ++i) {
#pragma GCC unroll 3
        for (int v = 0; v < Count; ++v) {
          reinterpret_cast<V*>(slopes + i * width + start)[v] = sums[i][v];
          totals[i] += sums[i][v] * reinterpret_cast<const V*>(centred + i * width + start)[v];
        }
      }
    });
    for (Index i = 0; i < kLanes; ++i) squares[i] = sum_lanes<double, Bytes>(totals[i]);
  }

  /// P_mm and P_mo y_o. The spare column's zeros, with 1 on the diagonal, pad a system with the identity.
  void gather(const double* precision, const double* slopes) const {
    auto* next = reinterpret_cast<double*>(systems.values);
    for (Index a = 0; a <= systems.size; ++a) {
      const double* rows[kLanes];
#pragma GCC unroll 8
      for (Index lane = 0; lane < kLanes; ++lane)
        rows[lane] = a < systems.size ? precision + column(a, lane) * width : slopes + lane * width;
      for (Index b = 0, end = std::min(a + 1, systems.size); b < end; ++b, next += kLanes) {
        V found;
#pragma GCC unroll 8
        for (Index lane = 0; lane < kLanes; ++lane) found[lane] = rows[lane][column(b, lane)];
        *reinterpret_cast<V*>(next) = found;
      }
    }
    for (Index a = 0; a < systems.size; ++a) {
      Lanes<Index, Bytes> own;
      load_lanes(own, columns + a * kMostRows);
      systems.row(a)[a] = own == spare ? V{} + 1 : systems.row(a)[a];
    }
  }

  /// Takes the systems' last row off the gaps.
  void subtract_solution(double* filled) const {
    const V* solution = systems.row(systems.size);
    for (Index a = 0; a < systems.size; ++a) {
#pragma GCC unroll 8
      for (Index lane = 0; lane < kLanes; ++lane) filled[lane * width + column(a, lane)] -= solution[a][lane];
    }
  }

  void scatter(const V& weights, double* sum) const {
    const V* next = systems.values;
    for (Index a = 0; a < systems.size; ++a) {
      double* rows[kLanes];
#pragma GCC unroll 8
      for (Index lane = 0; lane < kLanes; ++lane) rows[lane] = sum + column(a, lane) * width;
      for (Index b = 0; b <= a; ++b, ++next) {
        const auto* values = reinterpret_cast<const double*>(next);
#pragma GCC unroll 8
        for (Index lane = 0; lane < kLanes; ++lane)
          rows[lane][column(b, lane)] += weights[lane] * values[lane];
      }
    }
  }

  Index first;
  Index width;
  Index spare;
  const Index* columns;
  LaneSystems<Bytes> systems;
};

ClusterPosteriors::ClusterPosteriors(const MixturePrecisions& mixture, const GappyRows& rows)
    : mixture_(&mixture),
      rows_(&rows),
      filled_(Matrix::Zero(kMostRows, rows.padded().cols())),
      slopes_(filled_) {
  const Index most = rows.rows() == 0 ? 0 : std::ssize(rows.gaps(rows.order().back()));
  columns_.resize(most + 1, kMostRows);
  systems_.resize(kMostRows * triangle(most + 1));
  room_.resize(kMostRows * LaneSystems<64>::room_for(most));
}

void ClusterPosteriors::take(std::span<const Index> chosen) {
  chosen_ = chosen;
  const int* ends[kMostRows];
  Index counts[kMostRows];
  Index size = 0;
  for (Index i = 0; i < kMostRows; ++i) {
    const std::span own = gaps(std::min(i, std::ssize(chosen) - 1));
    ends[i] = own.data() + own.size();
    size = std::max(size, counts[i] = std::ssize(own));
  }
  size_ = size;
  Index* next = columns_.data();
  // The spare column stands before each row's gaps.
  for (Index left = size; left > 0; --left) {
#pragma GCC unroll 8
    for (Index i = 0; i < kMostRows; ++i) *next++ = ends[i][-std::min(left, counts[i] + 1)];
  }
}

void ClusterPosteriors::condition(Index cluster, Want want) {
  const BoundedRows& bounded = rows_->bounded();
  const Index count = std::ssize(chosen_);
  cluster_ = cluster;
  if (bounded.has_limits()) want = Want::covariances;
  has_covariances_ = want == Want::covariances;
  with_simd([&]<int Bytes>() {
    constexpr Index kLanes = Bytes / 8;
    lanes_ = kLanes;
    const double* precision = mixture_->precision(cluster).data();
    for (Index first = 0; first < count; first += kLanes) {
      const Batch<Bytes> batch(*this, first);
      for (Index i = first; i < first + kLanes; ++i) {
        batch.centre_row(&rows_->padded()(chosen_[std::min(i, count - 1)], 0),
                         mixture_->centre(cluster).data(), &filled_(i, 0));
      }
      double squares[kLanes];
      double log_determinants[kLanes];
      double explained[kLanes];
      batch.multiply(&filled_(first, 0), precision, &slopes_(first, 0), squares);
      batch.gather(precision, &slopes_(first, 0));
      batch.systems.factorise();
      if (want == Want::shares || bounded.has_limits()) {
        batch.systems.summarise(kLanes, log_determinants, explained);
        // C_oo^-1 = P_oo - P_om P_mm^-1 P_mo
        for (Index i = 0; i < kLanes; ++i)
          log_shares_[first + i] =
              mixture_->log_scales_[cluster] - (log_determinants[i] + squares[i] - explained[i]) / 2;
      }
      if (want == Want::shares) continue;
      batch.systems.substitute();
      batch.subtract_solution(&filled_(first, 0));
      if (want == Want::covariances) batch.systems.invert();
    }
  });
  for (Index i = 0; bounded.has_limits() && i < count; ++i) apply_limits(i);
}

void ClusterPosteriors::apply_limits(Index row) {
  const BoundedRows& bounded = rows_->bounded();
  const std::span own = gaps(row);
  marginals_[row].clear();
  if (std::ranges::none_of(own, [&](int j) { return bounded.is_censored(chosen_[row], j); })) return;
  marginals_[row].resize(own.size());
  const auto for_each_pair = [&](const auto& visit) {
    for (Index a = 0; a < std::ssize(own); ++a) {
      double* values = &systems_[place_in_systems(row, a, 0)];
      for (Index b = 0; b <= a; ++b) visit(a, b, values[b * lanes_]);
    }
  };
  View<double> covariance = censoring_.start(std::ssize(own));
  for_each_pair([&](Index a, Index b, double& value) { covariance(a, b) = value; });
  const double log_mass = censoring_.condition(bounded, chosen_[row], own, mixture_->centre(cluster_).data(),
                                               &filled_(row, 0), marginals_[row].data());
  log_shares_[row] += log_mass;
  for_each_pair([&](Index a, Index b, double& value) { value = covariance(a, b); });
}

Matrix ClusterPosteriors::log_shares(std::span<const Index> chosen) {
  const Index count = std::ssize(chosen);
  Matrix found = Matrix::Zero(count, mixture_->clusters());
  if (found.cols() == 1) return found;
  // As many as stay in the cache together.
  constexpr Index kValuesInCache = Index{1} << 16;
  const Index together = std::max<Index>(1, kValuesInCache / (filled_.cols() * filled_.cols()));
  for (Index start = 0; start < found.cols(); start += together) {
    for (Index first = 0; first < count; first += kMostRows) {
      take(chosen.subspan(first, std::min(kMostRows, count - first)));
      for (Index k = start; k < std::min(found.cols(), start + together); ++k) {
        condition(k, Want::shares);
        for (Index i = 0; i < std::ssize(chosen_); ++i) found(first + i, k) = log_shares_[i];
      }
    }
  }
  return found;
}

Matrix ClusterPosteriors::covariance(Index row) const {
  const Index size = std::ssize(gaps(row));
  Matrix found(size, size);
  for (Index a = 0; a < size; ++a) {
    const double* values = systems_.data() + place_in_systems(row, a, 0);
    for (Index b = 0; b <= a; ++b) found(a, b) = found(b, a) = values[b * lanes_];
  }
  return found;
}

TruncatedNormal ClusterPosteriors::marginal(Index row, Index place) const {
  if (!marginals_[row].empty()) return marginals_[row][place];
  const Index column = gaps(row)[place];
  return {mixture_->centre(cluster_)[column] + filled_(row, column),
          has_covariances_ ? std::sqrt(systems_[place_in_systems(row, place, place)]) : 0};
}

const Matrix& ClusterPosteriors::find_slopes() {
  with_simd([&]<int Bytes>() {
    double squares[Bytes / 8];
    for (Index first = 0; first < std::ssize(chosen_); first += Bytes / 8) {
      Batch<Bytes>(*this, first)
          .multiply(&filled_(first, 0), mixture_->precision(cluster_).data(), &slopes_(first, 0), squares);
    }
  });
  return slopes_;
}

void ClusterPosteriors::weigh(const double* weights, double* rows, Matrix& sum) {
  const Index count = std::ssize(chosen_);
  const Index width = filled_.cols();
  with_simd([&]<int Bytes>() {
    using V = Lanes<double, Bytes>;
    for (Index i = 0; i < count; ++i, rows += width) {
      const double root = std::sqrt(weights[i]);
      const auto* filled = reinterpret_cast<const V*>(&filled_(i, 0));
      for (Index v = 0; v < width * 8 / Bytes; ++v) reinterpret_cast<V*>(rows)[v] = root * filled[v];
      rows[rows_->cols()] = root;
    }
    for (Index first = 0; first < count; first += Bytes / 8) {
      V own;
      load_lanes(own, weights + first);
      Batch<Bytes>(*this, first).scatter(own, sum.data());
    }
  });
}

void ClusterPosteriors::draw(RowBits& bits) {
  // The middles of equally likely parts of the normal distribution, scaled to variance 1.
  static const Vector noise = [] {
    constexpr Index kParts = 256;
    Vector middles(kParts);
    for (Index k = 0; k < kParts; ++k) middles[k] = normal_quantile((static_cast<double>(k) + 0.5) / kParts);
    return Vector(middles * std::sqrt(kParts / middles.squaredNorm()));
  }();
  with_simd([&]<int Bytes>() {
    constexpr Index kLanes = Bytes / 8;
    const RowBits start = bits;
    for (Index first = 0; first < std::ssize(chosen_); first += kLanes) {
      const Batch<Bytes> batch(*this, first);
      const LaneSystems<Bytes>& systems = batch.systems;
      if (has_covariances_) {
        systems.factorise();
        systems.invert();
        systems.factorise();
      }
      // With P_mm = L D L', the noise is L'^-1 D^-1/2 e. Each row has its own byte of the bits, at any SIMD
      // level.
      bits = start;
      for (Index a = 0; a < size_; ++a) {
        const std::uint64_t bytes = bits() >> (8 * first);
        double deviations[kLanes];
        store_lanes(deviations, systems.row(a)[a]);
        for (double& value : deviations) value = std::sqrt(value);
        Lanes<double, Bytes> drawn;
        for (Index lane = 0; lane < kLanes; ++lane)
          drawn[lane] = noise[static_cast<std::uint8_t>(bytes >> (8 * lane))];
        load_lanes(systems.row(size_)[a], deviations);
        systems.row(size_)[a] *= drawn;
      }
      systems.substitute();
      batch.subtract_solution(&filled_(first, 0));
    }
  });
  filled_.col(rows_->cols()).setZero();
}

}  // namespace lingauss
