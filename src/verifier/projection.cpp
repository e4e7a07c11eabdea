#include "verifier/projection.h"

#include <cmath>
#include <mutex>

#include "compute/checks.h"
#include "compute/products.h"
#include "compute/simd.h"
#include "identity/gaps.h"
#include "verifier/stages.h"

namespace lingauss {
namespace {

/// A rescaling makes the sum of `weights` u^2 equal to `target`.
template <class T>
struct LengthRule {
  Eigen::RowVector<T, Eigen::Dynamic> weights;
  double target = 0;

  LengthRule(const Verifier& verifier, Index width, Index samples) {
    const Rescaling mode = verifier.chain().rescaling;
    if (mode == Rescaling::none) return;
    const auto psi = verifier.model().parameters().between_variances.head(width).array();
    const Vector variances = psi + 1 / static_cast<double>(samples);
    Vector chosen = Vector::Ones(width);
    if (mode == Rescaling::weighted) chosen = psi / (1 + psi).square();
    if (mode == Rescaling::kaldi) chosen = variances.cwiseInverse();
    target = mode == Rescaling::simple ? static_cast<double>(width) : chosen.dot(variances);
    weights = chosen.transpose().cast<T>();
  }

  [[nodiscard]] double factor(double weighted_squares) const {
    return weighted_squares > 0 ? std::sqrt(target / weighted_squares) : 1;
  }
};

/// The directions that a rescaling looks at.
Index projected_width(const Verifier& verifier) {
  const Rescaling mode = verifier.chain().rescaling;
  const bool all = mode == Rescaling::kaldi || mode == Rescaling::simple;
  return all ? verifier.model().directions() : verifier.model().rank();
}

/// The row's length is taken as its expectation given the observed cells.
double partial_factor(const Verifier& verifier, const PartialRow& row, Index samples) {
  if (verifier.chain().rescaling == Rescaling::none) return 1;
  const Index width = projected_width(verifier);
  const LengthRule<double> rule(verifier, width, samples);
  const auto [mean, spread] = complete(row, verifier.model().parameters().between_variances);
  const Vector squares = mean.cwiseAbs2() + spread.colwise().squaredNorm().transpose();
  return rule.factor(rule.weights.dot(squares.head(width)));
}

template <class T>
void project_centred(const JointBayesian& model, const Matrix& staged, View<T> out) {
  MatrixOf<T> centred(staged.rows(), staged.cols());
  with_simd([&]<int Bytes>() {
    const Index columns = staged.cols();
    const double* mean = model.parameters().mean.data();
    for (Index i = 0; i < staged.rows(); ++i) {
      const double* from = &staged(i, 0);
      T* to = &centred(i, 0);
      for (Index j = 0; j < columns; ++j) to[j] = static_cast<T>(from[j] - mean[j]);
    }
  });
  if constexpr (std::is_same_v<T, float>) {
    gemm(T{1}, centred, model.projection_float32().leftCols(out.cols()), T{0}, out);
  } else {
    gemm(T{1}, centred, model.parameters().projection.leftCols(out.cols()), T{0}, out);
  }
}

}  // namespace

template <class T>
ProjectedRows project_rows(const Verifier& verifier, Rows rows, std::span<const Index> counts, View<T> sums,
                           const Execution& execution) {
  // Far enough under the largest number that no product of two sums overflows.
  constexpr double kLargestSquare = std::is_same_v<T, float> ? 1e26 : 1e280;
  constexpr Index kTile = 256;
  const JointBayesian& model = verifier.model();
  const Index width = projected_width(verifier);
  const Index rank = model.rank();
  const LengthRule<T> single(verifier, width, 1);
  ProjectedRows result{counts.empty() ? std::vector<Index>(rows.rows(), 1)
                                      : std::vector(counts.begin(), counts.end())};
  std::mutex lost_mutex;

  for_each_tile(execution, rows.rows(), kTile, [&](Index first, Index count, int) {
    const Matrix staged = staged_rows(verifier.chain().stages, rows.slice(first, count), first);
    MatrixOf<T> tile(count, width);
    project_centred<T>(model, staged, tile);
    const bool any_gaps = any_not_finite(staged.data(), staged.size());
    for (Index i = 0; i < count; ++i) {
      Index& samples = result.counts[first + i];
      auto u = tile.row(i);
      double factor = 1;
      if (any_gaps && count_gaps(staged, i, first) > 0) {
        const PartialRow partial = project_partial(model, &staged(i, 0));
        u = partial.seen.head(width).template cast<T>();
        if (partial.empty) {
          samples = 0;
        } else {
          factor = partial_factor(verifier, partial, samples);
          Matrix lost = std::sqrt(static_cast<double>(samples)) * partial.lost.leftCols(rank);
          const std::scoped_lock lock(lost_mutex);
          if (lost.size() > 0) result.lost.emplace(first + i, std::move(lost));
        }
      } else if (single.weights.size() > 0) {
        const auto factor_by = [&](const LengthRule<T>& rule) {
          return rule.factor(u.cwiseAbs2().dot(rule.weights));
        };
        factor = samples == 1 ? factor_by(single) : factor_by(LengthRule<T>(verifier, width, samples));
      }
      if (!(u.squaredNorm() < kLargestSquare)) {
        fail_at_row(first + i, "lies so far from the training data that its score overflows");
      }
      sums.row(first + i) = static_cast<T>(factor * static_cast<double>(samples)) * u.head(rank);
    }
  });
  return result;
}

template ProjectedRows project_rows<float>(const Verifier&, Rows, std::span<const Index>, View<float>,
                                           const Execution&);
template ProjectedRows project_rows<double>(const Verifier&, Rows, std::span<const Index>, View<double>,
                                            const Execution&);

}  // namespace lingauss
