#include "mixture/starts.h"

#include <algorithm>
#include <cmath>

#include "linalg/decompositions.h"
#include "linalg/products.h"
#include "math/weights.h"

namespace lingauss {
namespace {

std::vector<Index> rows_labelled(const std::vector<Index>& labels, Index label) {
  std::vector<Index> found;
  for (Index i = 0; i < std::ssize(labels); ++i) {
    if (labels[i] == label) found.push_back(i);
  }
  return found;
}

/// d x count: about the leading axes of centred rows, by subspace iteration.
Matrix leading_subspace(const Matrix& centred, Index count, Random& random) {
  constexpr int kSteps = 4;  // EM refines what they leave.
  Matrix axes = standard_normal(centred.cols(), count, random);
  for (int step = 0; step < kSteps && count > 0; ++step)
    axes = thin_qr(multiply(centred.transpose(), multiply(centred, axes))).basis;
  return axes;
}

Matrix k_means_seeds(const Matrix& rows, Index clusters, Random& random) {
  constexpr int kTries = 4;
  Matrix centres(clusters, rows.cols());
  Vector nearest = Vector::Constant(rows.rows(), std::numeric_limits<double>::infinity());
  for (Index k = 0; k < clusters; ++k) {
    Vector best;
    for (int attempt = 0; attempt < (k == 0 ? 1 : kTries); ++attempt) {
      const Index row = k == 0 ? static_cast<Index>(random() % rows.rows()) : draw_place(nearest, random);
      const Vector after = (rows.rowwise() - rows.row(row)).rowwise().squaredNorm().cwiseMin(nearest);
      if (best.size() > 0 && after.sum() >= best.sum()) continue;
      best = after;
      centres.row(k) = rows.row(row);
    }
    nearest = best;
  }
  return centres;
}

}  // namespace

std::vector<Index> k_means(const Matrix& rows, Index clusters, Random& random) {
  constexpr int kSteps = 10;
  Matrix centres = k_means_seeds(rows, clusters, random);
  std::vector<Index> labels(rows.rows());
  for (int step = 0; step < kSteps; ++step) {
    // The nearest centre has the highest x'c - c'c / 2.
    Matrix nearness = multiply(rows, centres.transpose());
    nearness.rowwise() -= centres.rowwise().squaredNorm().transpose() / 2;
    Vector counts = Vector::Zero(clusters);
    for (Index i = 0; i < rows.rows(); ++i) {
      nearness.row(i).maxCoeff(&labels[i]);
      centres.row(labels[i]) += (rows.row(i) - centres.row(labels[i])) / ++counts[labels[i]];
    }
  }
  return labels;
}

std::vector<Index> split_cluster(const Matrix& rows, std::vector<Index> labels, Index cluster, Index fresh,
                                 Random& random) {
  const std::vector<Index> members = rows_labelled(labels, cluster);
  if (members.empty()) return labels;
  Matrix centred = rows(members, Eigen::all);
  centred.rowwise() -= centred.colwise().mean().eval();
  const Matrix along = multiply(centred, leading_subspace(centred, 1, random));
  for (Index i = 0; i < along.rows(); ++i) {
    if (along(i, 0) > 0) labels[members[i]] = fresh;
  }
  return labels;
}

MixtureFactors start_from_labels(const Matrix& rows, const std::vector<Index>& labels, Index rank,
                                 Random& random) {
  // A start that is too sure of itself would keep every row where it is. The table's mean variance is 1.
  constexpr double kLeastNoiseShare = 0.01;
  constexpr double kLeastVariance = 1e-6;
  const Index size = rows.cols();
  MixtureFactors start;
  std::vector<double> weights;
  for (Index label = 0, last = std::ranges::max(labels); label <= last; ++label) {
    const std::vector<Index> members = rows_labelled(labels, label);
    if (members.empty()) continue;
    const auto count = static_cast<double>(members.size());
    Matrix centred = rows(members, Eigen::all);
    const Vector mean = centred.colwise().mean();
    centred = (centred.rowwise() - mean.transpose()) / std::sqrt(count);
    const Matrix axes = leading_subspace(centred, rank, random);
    const Vector along = multiply(centred, axes).colwise().squaredNorm();
    const double total = std::max(centred.squaredNorm(), kLeastVariance * static_cast<double>(size));
    const double noise = std::max((total - along.sum()) / static_cast<double>(size - rank),
                                  kLeastNoiseShare * total / static_cast<double>(size));
    start.clusters.push_back(
        {axes * along.cwiseMax(noise).cwiseSqrt().asDiagonal(), mean, Vector::Constant(size, noise)});
    weights.push_back(count / static_cast<double>(rows.rows()));
  }
  start.weights = Eigen::Map<Vector>(weights.data(), std::ssize(weights));
  return start;
}

}  // namespace lingauss
