#include "latent/fit/left_out_rows.h"

#include <algorithm>
#include <cmath>

#include "base/parallel.h"
#include "linalg/eigen_search.h"

// Without a row whose scores are a, the covariance is diag(l) - a a' / (n - 1) in its own axes. With
// w = a^2 / (n - 1), its eigenvalues m solve the secular equation, sum w / (l - m) = 1, and the row's squared
// score along each is (n - 1) / sum w / (l - m)^2.

namespace lingauss {
namespace {

struct SecularRoot {
  double value = 0;
  /// sum w / (l - m)^2
  double slope = HUGE_VAL;
};

/// The one between l_k and l_(k+1). Each step replaces the terms on either side by one pole and a constant.
SecularRoot secular_root(const Eigen::ArrayXd& values, const Eigen::ArrayXd& weights, Index k) {
  constexpr int kMostSteps = 30;
  constexpr double kRounding = 1e-13;
  const double gap = values[k] - values[k + 1];
  SecularRoot root{.value = values[k]};
  if (!(gap > kRounding * values[k])) return root;
  double drop = gap / 2;
  for (int step = 0; step < kMostSteps; ++step) {
    double sum = -1;
    double slopes[2] = {};  // Of the terms up to k, and of the rest.
    for (Index m = 0; m < values.size(); ++m) {
      const double inverse = 1 / (values[m] - values[k] + drop);
      sum += weights[m] * inverse;
      slopes[m > k ? 1 : 0] += weights[m] * inverse * inverse;
    }
    root = {.value = values[k] - drop, .slope = slopes[0] + slopes[1]};
    // constant + above / drop - below / (gap - drop) = 0
    const double above = slopes[0] * drop * drop;
    const double below = slopes[1] * (gap - drop) * (gap - drop);
    const double constant = sum - above / drop + below / (gap - drop);
    const double linear = above + below - constant * gap;
    const double radical = std::sqrt(std::max(linear * linear + 4 * constant * above * gap, 0.0));
    const double next =
        std::clamp(linear >= 0 ? 2 * above * gap / (linear + radical) : (radical - linear) / (2 * constant),
                   kRounding * gap, (1 - kRounding) * gap);
    // At either end, the row has no score along that axis, which stays as it is.
    if (!(next > kRounding * gap && next < (1 - kRounding) * gap))
      return {.value = values[k] - (next > gap / 2 ? gap : 0)};
    if (std::abs(next - drop) <= kRounding * drop) break;
    drop = next;
  }
  return root;
}

}  // namespace

Matrix left_out_distances(const Matrix& outer, Index rank, double noise, const Execution& execution,
                          Spectrum leading) {
  constexpr Index kMostRows = 300;
  // Up to this size, the whole decomposition takes no longer than the quadrature.
  constexpr Index kLargestWhole = 150;
  // On flat and on falling spectra, a distance was then within 0.01 of the rows' deviation of its exact
  // value.
  constexpr Index kNodes = 4;
  constexpr double kAxisTolerance = 1e-10;
  const Index size = outer.rows();
  const bool whole = size <= kLargestWhole || 2 * search_block(rank) > size;
  if (whole) {
    leading = symmetric_eigen(outer);
  } else if (leading.values.size() <= rank) {
    leading = leading_eigen(outer, rank, kAxisTolerance, execution);
  }
  std::vector<Index> chosen(std::min(size, kMostRows));
  for (Index i = 0; i < std::ssize(chosen); ++i) chosen[i] = i * size / std::ssize(chosen);
  const SpectralQuadrature others =
      whole ? SpectralQuadrature() : rest_of_spectrum(outer, leading, chosen, kNodes, execution);
  const Index known = leading.values.size();
  const auto rows = static_cast<double>(size);
  const double growth = rows / (rows - 1);  // Of the row's distance from the mean, and of the covariance.
  const double rest = whole ? leading.values.tail(size - rank).cwiseMax(0.0).sum()
                            : outer.trace() - leading.values.head(rank).sum();
  Matrix distances(std::ssize(chosen), 2);
  parallel_for(execution, distances.rows(), [&](Index i, int) {
    Eigen::ArrayXd values(known + others.nodes.cols());
    Eigen::ArrayXd squares(values.size());
    values.head(known) = leading.values.array().max(0.0);
    squares.head(known) =
        rows * values.head(known) * leading.vectors.row(chosen[i]).transpose().array().square();
    if (!whole) {
      values.tail(kNodes) = others.nodes.row(i).transpose().array().max(0.0).min(values[known - 1]);
      squares.tail(kNodes) = values.tail(kNodes) * others.weights.row(i).transpose().array();
      // The pairs past the rank are rough, so the row's own length settles what they leave.
      const double left = std::max(rows * outer(chosen[i], chosen[i]) - squares.head(known).sum(), 0.0);
      if (const double sum = squares.tail(kNodes).sum(); sum > 0) squares.tail(kNodes) *= left / sum;
    }
    const Eigen::ArrayXd weights = squares / (rows - 1);
    double t2 = 0;
    double residual = squares.sum();
    double own_rest = rest - weights.sum();
    for (Index k = 0; k < rank; ++k) {
      const SecularRoot root = secular_root(values, weights, k);
      const double square = (rows - 1) / root.slope;
      t2 += square / root.value;
      residual -= square;
      own_rest += values[k] - root.value;
    }
    residual = std::max(residual, squares.tail(values.size() - rank).sum());
    distances.row(i) << growth * t2, growth * residual * rest / (noise * std::max(own_rest, 0.0));
  });
  return distances;
}

}  // namespace lingauss
