#pragma once

#include <span>
#include <unordered_map>
#include <variant>
#include <vector>

#include "lingauss/joint_bayesian.h"

// For a set of n samples whose u sum to s, let c = psi / (1 + n psi) and
//
//   L(n, s) = (sum c s^2 - sum log(1 + n psi)) / 2.
//
// The log-likelihood ratio of two sets is L of their union less the L of each.

namespace lingauss {

using AnyMatrix = std::variant<MatrixOf<float>, Matrix>;

/// Sets of samples, each reduced to what a score needs, in the directions with psi > 0.
struct SetSums {
  /// A row for each set, then spare rows to grow into.
  AnyMatrix sums;
  /// 0 where nothing was observed.
  std::vector<Index> counts;
  /// L(n, s)
  std::vector<double> evidence;
  /// Q, for the sets that have gaps.
  std::unordered_map<Index, Matrix> lost;

  [[nodiscard]] Index size() const { return std::ssize(counts); }
  [[nodiscard]] const Matrix* lost_of(Index set) const {
    if (lost.empty()) return nullptr;
    const auto found = lost.find(set);
    return found == lost.end() ? nullptr : &found->second;
  }
};

/// Computes L, and remembers what depends on n alone. One serves one thread.
template <class T>
class Evidence {
 public:
  struct Weights {
    Eigen::Vector<T, Eigen::Dynamic> c;
    double log_growth = 0;
  };

  explicit Evidence(const JointBayesian& model)
      : psi_(model.parameters().between_variances.head(model.rank())) {}

  const Weights& weights(Index samples);

  /// sum c s^2 / 2
  double quadratic(const Weights& weights, const T* sum) const;

  double of_set(const SetSums& sets, Index set);
  /// The raw log-likelihood ratio of two sets that are not empty.
  double ratio(const SetSums& first, Index a, const SetSums& second, Index b);

 private:
  double with_gaps(Index samples, const T* sum, const T* other_sum, const Matrix* lost,
                   const Matrix* other_lost);

  Vector psi_;
  std::unordered_map<Index, Weights> weights_;
  const Weights* latest_ = nullptr;
  Index latest_samples_ = -1;
  std::vector<double> scratch_;
};

extern template class Evidence<float>;
extern template class Evidence<double>;

}  // namespace lingauss
