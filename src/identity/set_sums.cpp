#include "identity/set_sums.h"

#include <cmath>

#include "compute/checks.h"
#include "compute/simd.h"
#include "identity/frame.h"
#include "identity/gaps.h"

namespace lingauss {
namespace {

/// sum c (a + b)^2
template <class T>
T weighted_square_of_sum(const T* c, const T* a, const T* b, Index size) {
  return with_simd([=]<int Bytes>() {
    using V = Lanes<T, Bytes>;
    constexpr Index kLanes = Bytes / sizeof(T);
    const auto add = [&](V& total, Index j) {
      V weight, x, y;
      load_lanes(weight, c + j);
      load_lanes(x, a + j);
      load_lanes(y, b + j);
      x += y;
      total += weight * x * x;
    };
    V even{}, odd{};
    Index j = 0;
    for (; j + 2 * kLanes <= size; j += 2 * kLanes) {
      add(even, j);
      add(odd, j + kLanes);
    }
    if (j + kLanes <= size) {
      add(even, j);
      j += kLanes;
    }
    if (j < size && size >= kLanes) {
      // The last whole vector, less the lanes that are counted already.
      V last{}, places;
      add(last, size - kLanes);
      for (Index i = 0; i < kLanes; ++i) places[i] = static_cast<T>(i);
      odd += places >= static_cast<T>(j + kLanes - size) ? last : V{};
      j = size;
    }
    even += odd;
    T total = sum_lanes<T, Bytes>(even);
    for (; j < size; ++j) total += c[j] * (a[j] + b[j]) * (a[j] + b[j]);
    return total;
  });
}

template <int Bytes>
double dot(const double* a, const double* b, Index size) {
  constexpr Index kLanes = Bytes / sizeof(double);
  double total = 0;
  Index j = 0;
  if (size >= kLanes) {
    Lanes<double, Bytes> sums{}, x, y;
    for (; j + kLanes <= size; j += kLanes) {
      load_lanes(x, a + j);
      load_lanes(y, b + j);
      sums += x * y;
    }
    total = sum_lanes<double, Bytes>(sums);
  }
  for (; j < size; ++j) total += a[j] * b[j];
  return total;
}

/// `rows` holds Q sqrt(c) and then s sqrt(c). With M = I - Q c Q' and b = Q c s, this returns
/// s'c s + b'M^-1 b - log|M|, from one Cholesky factorisation that carries b along as a last row.
double gap_quadratic(const double* rows, Index gaps, Index width, double* lower) {
  return with_simd([=]<int Bytes>() {
    double result = 0;
    double determinant = 1;
    for (Index i = 0; i <= gaps; ++i) {
      const double* row = rows + i * width;
      double* factor = lower + i * (gaps + 1);
      for (Index j = 0; j < i; ++j) {
        const double* earlier = lower + j * (gaps + 1);
        factor[j] = -(dot<Bytes>(row, rows + j * width, width) + dot<Bytes>(factor, earlier, j)) * earlier[j];
      }
      const double explained = dot<Bytes>(row, row, width) + dot<Bytes>(factor, factor, i);
      if (i == gaps) return result + explained - std::log(determinant);
      const double pivot = std::max(1 + kGapRounding - explained, kGapRounding);
      factor[i] = 1 / std::sqrt(pivot);
      determinant *= pivot;
      if (determinant < 1e-200) {
        result -= std::log(determinant);
        determinant = 1;
      }
    }
    return result;
  });
}

template <class T>
const T* sum_of(const SetSums& sets, Index set) {
  const auto& sums = std::get<MatrixOf<T>>(sets.sums);
  return sums.data() + set * sums.cols();
}

}  // namespace

template <class T>
const typename Evidence<T>::Weights& Evidence<T>::weights(Index samples) {
  if (samples != latest_samples_) {
    const auto [entry, is_new] = weights_.try_emplace(samples);
    if (is_new) {
      const auto n = static_cast<double>(samples);
      entry->second = {(psi_.array() / (1 + n * psi_.array())).template cast<T>(), log_growth(psi_, n)};
    }
    latest_ = &entry->second;
    latest_samples_ = samples;
  }
  return *latest_;
}

template <class T>
double Evidence<T>::quadratic(const Weights& weights, const T* sum) const {
  return weighted_square_of_sum(weights.c.data(), sum, sum, psi_.size()) / 8.0;
}

template <class T>
double Evidence<T>::with_gaps(Index samples, const T* sum, const T* other_sum, const Matrix* lost,
                              const Matrix* other_lost) {
  const Index width = psi_.size();
  const Index gaps = (lost ? lost->rows() : 0) + (other_lost ? other_lost->rows() : 0);
  scratch_.resize((gaps + 2) * width + (gaps + 1) * (gaps + 1));
  Eigen::Map<Eigen::RowVectorXd> root(scratch_.data(), width);
  Eigen::Map<Matrix> rows(scratch_.data() + width, gaps + 1, width);
  root = (psi_.array() / (1 + static_cast<double>(samples) * psi_.array())).sqrt();
  Index filled = 0;
  for (const Matrix* part : {lost, other_lost}) {
    for (Index i = 0; part && i < part->rows(); ++i) rows.row(filled++) = part->row(i).cwiseProduct(root);
  }
  for (Index j = 0; j < width; ++j)
    rows(gaps, j) = root[j] * (double{sum[j]} + (other_sum ? other_sum[j] : 0));
  return (gap_quadratic(rows.data(), gaps, width, rows.data() + rows.size()) - weights(samples).log_growth) /
         2;
}

template <class T>
double Evidence<T>::of_set(const SetSums& sets, Index set) {
  const T* sum = sum_of<T>(sets, set);
  if (const Matrix* lost = sets.lost_of(set)) return with_gaps(sets.counts[set], sum, nullptr, lost, nullptr);
  const Weights& own = weights(sets.counts[set]);
  return quadratic(own, sum) - own.log_growth / 2;
}

template <class T>
double Evidence<T>::ratio(const SetSums& first, Index a, const SetSums& second, Index b) {
  const Index samples = first.counts[a] + second.counts[b];
  const double apart = first.evidence[a] + second.evidence[b];
  const Matrix* lost = first.lost_of(a);
  const Matrix* other_lost = second.lost_of(b);
  const T* sum = sum_of<T>(first, a);
  const T* other_sum = sum_of<T>(second, b);
  if (lost || other_lost) return with_gaps(samples, sum, other_sum, lost, other_lost) - apart;
  const Weights& joint = weights(samples);
  return (weighted_square_of_sum(joint.c.data(), sum, other_sum, psi_.size()) - joint.log_growth) / 2 - apart;
}

template class Evidence<float>;
template class Evidence<double>;

}  // namespace lingauss
