#include "identity/fit/domain_change.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "identity/sets/diagonal_form.h"
#include "identity/sets/rough_scores.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

/// A direction's variance must be this many times the largest that sampling gives (Marchenko and Pastur's
/// edge). A shrunk model is rounder than its own domain, of which 60 voices passed the edge by 1.65.
constexpr double kExcessOverSampling = 2;
/// Without repeats, a row's neighbour is a stranger, and only the size of an excess tells a channel. Faces of
/// a model's own domain showed up to 5 times its variance, and channels that spoil its scores over 20.
constexpr double kExcessWithoutRepeats = 8;
/// Along a channel, neighbours differ by more than this many W plus this much of B. With W alone, faces of
/// the model's own domain passed, and their EER rose by a seventh.
constexpr double kChannelOverWithin = 2;
constexpr double kChannelOverBetween = 0.25;

struct NearestPairs {
  /// Half the mean outer product of the pairs' differences, which is W where each pair has one identity.
  Matrix scatter;
  /// Whether most rows match their neighbour by more than the best of so many strangers would.
  bool are_repeats = false;
};

/// Pairs each row with the one that its `judged` form scores highest with.
NearestPairs nearest_pairs(const Matrix& rows, const Matrix& judged, const Vector& psi,
                           const Calibration& line, const Execution& execution) {
  constexpr Index kTile = 256;
  const RoughFactors all(judged, psi);
  std::vector<Index> nearest(rows.rows());
  Eigen::ArrayXd best(rows.rows());
  for_each_tile(execution, rows.rows(), kTile, [&](Index first, Index count, int) {
    MatrixOf<float> scores = RoughFactors(judged.middleRows(first, count), psi).scores(all);
    scores.middleCols(first, count).diagonal().setConstant(-INFINITY);
    for (Index i = 0; i < count; ++i) best[first + i] = scores.row(i).maxCoeff(&nearest[first + i]);
  });
  std::set<std::pair<Index, Index>> pairs;
  for (Index i = 0; i < rows.rows(); ++i) pairs.emplace(std::min(i, nearest[i]), std::max(i, nearest[i]));
  Matrix differences(pairs.size(), rows.cols());
  for (Index k = 0; const auto& [a, b] : pairs) differences.row(k++) = rows.row(a) - rows.row(b);
  const Index matches =
      (line.slope * best + line.offset > std::log(static_cast<double>(rows.rows()))).count();
  return {.scatter = gram(differences, execution) / static_cast<double>(2 * pairs.size()),
          .are_repeats = 2 * matches > rows.rows()};
}

/// The mean variance of the whitened directions that have no excess.
struct OtherVariance {
  double seen = 1;
  /// What the rows of one identity would show. Those of many show 1.
  double within = 0;

  /// Whether the excess is the identities' own, since little of B is left beside it. Far less than W is no
  /// identity's doing, but that of a length scaling.
  [[nodiscard]] bool shows_few_identities(double compression) const {
    return compression * seen > 0.7 * within && compression * seen < (1 + within) / 2;
  }
};

OtherVariance other_variance(const Vector& values, const Matrix& vectors, const Vector& psi, double least) {
  const Index count = (values.array() <= least).count();
  if (count == 0) return {};
  const Eigen::ArrayXd shares = vectors.rightCols(count).rowwise().squaredNorm();
  return {.seen = values.tail(count).mean(),
          .within = (shares / (1 + psi.array())).sum() / static_cast<double>(count)};
}

/// What the pairs' scatter has beyond W, in those directions of excess variance that are a channel's.
Matrix channel_variance(const Matrix& rows, double compression, const Vector& psi, const Calibration& line,
                        const Execution& execution) {
  const auto count = static_cast<double>(rows.rows());
  const Vector deviations = (1 + psi.array()).sqrt();
  const Matrix whitened = rows * deviations.cwiseInverse().asDiagonal();
  const auto [values, vectors] = symmetric_eigen(gram(whitened, execution) / count);
  double least = kExcessOverSampling * std::pow(1 + std::sqrt(static_cast<double>(psi.size()) / count), 2);
  if (values[0] <= least) return {};

  // With the excess scaled away, a channel does not decide which rows are neighbours.
  const Matrix along =
      multiply(whitened, vectors, execution) * values.cwiseMax(1).cwiseSqrt().cwiseInverse().asDiagonal();
  const OtherVariance others = other_variance(values, vectors, psi, least);
  const bool are_few = others.shows_few_identities(compression);
  const Matrix judged =
      are_few ? rows : multiply(along, vectors.transpose(), execution) * deviations.asDiagonal();
  const NearestPairs pairs = nearest_pairs(rows, judged, psi, line, execution);
  if (!pairs.are_repeats)
    least = std::max(least, kExcessWithoutRepeats * (are_few ? 1 : std::min(1.0, others.seen)));
  const Index size = (values.array() > least).count();
  if (size == 0) return {};

  const Matrix inward = deviations.cwiseInverse().asDiagonal() * vectors.leftCols(size);
  const Matrix scatter = multiply(inward.transpose(), multiply(pairs.scatter, inward));
  const Vector bar = (kChannelOverWithin + kChannelOverBetween * psi.array()).sqrt();
  const DiagonalForm ratios =
      diagonalize(Vector::Zero(size), scatter, gram(Matrix(bar.asDiagonal() * inward)));
  std::vector<Index> channels;
  for (Index k = 0; k < size; ++k) {
    if (ratios.psi[k] > 1) channels.push_back(k);
  }
  if (channels.empty()) return {};
  const Matrix axes = thin_qr(ratios.projection(Eigen::all, channels)).basis;
  const Matrix extra = multiply(axes.transpose(), multiply(Matrix(scatter - gram(inward)), axes));
  const Matrix outward = multiply(Matrix(deviations.asDiagonal() * vectors.leftCols(size)), axes);
  return multiply(multiply(outward, extra), outward.transpose());
}

/// The share of pairs of rows that have one identity, by EM on the ratios of some of them.
double share_of_matches(const Matrix& rows, const Vector& psi, const Calibration& line) {
  constexpr Index kMostRows = 400;  // Their pairs show a share of a thousandth.
  constexpr int kSteps = 20;
  constexpr double kLargestScore = 100;
  const RoughFactors some(
      rows(Eigen::seq(0, rows.rows() - 1, tile_count(rows.rows(), kMostRows)), Eigen::all), psi);
  const MatrixOf<float> scores = some.scores(some);
  Eigen::ArrayXd ratios(scores.rows() * (scores.rows() - 1) / 2);
  for (Index i = 0, k = 0; i < scores.rows(); ++i) {
    for (Index j = 0; j < i; ++j)
      ratios[k++] =
          std::exp(std::clamp(line.slope * scores(i, j) + line.offset, -kLargestScore, kLargestScore));
  }
  double share = 0.1;
  for (int step = 0; step < kSteps; ++step) share = (share * ratios / (share * ratios + (1 - share))).mean();
  return share;
}

}  // namespace

DomainChange measure_domain_change(const Matrix& rows, double compression, const Vector& shift,
                                   const Vector& psi, const Calibration& line, const Execution& execution) {
  DomainChange change{.extra_within = channel_variance(rows, compression, psi, line, execution)};
  const Index size = psi.size();
  Vector variances = 1 + psi.array();
  double matches = 0;
  if (change.extra_within.size() == 0) {
    matches = share_of_matches(rows, psi, line);
  } else {
    const DiagonalForm form = diagonalize(Vector::Zero(size), psi.asDiagonal(),
                                          Matrix::Identity(size, size) + change.extra_within, execution);
    matches = share_of_matches(multiply(rows, form.projection, execution), form.psi, line);
    variances += change.extra_within.diagonal();
  }
  // By chance, the mean of n rows of which a share q of pairs match has the covariance q B + (B + W) / n.
  // Rows of a model's own domain showed up to 3 times that square length, and other corpora from 3.6 on.
  constexpr double kSureShift = 3;
  const double by_chance =
      (matches * psi.array() / variances.array() + 1 / static_cast<double>(rows.rows())).sum();
  const double ratio = shift.cwiseAbs2().cwiseQuotient(variances).sum() / by_chance;
  change.mean_share = std::clamp((ratio - 1) / (kSureShift - 1), 0.0, 1.0);
  return change;
}

}  // namespace lingauss
