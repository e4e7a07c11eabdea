#include "imputer/filling/class_densities.h"

#include <numeric>
#include <unordered_map>

#include "linalg/decompositions.h"
#include "linalg/products.h"
#include "math/weights.h"

namespace lingauss {
namespace {

/// One coded column's analysis of variance.
struct ClassMeans {
  /// Shrunk toward 0, which is the column's mean.
  Vector means;
  double within = 1;
  double between = 0;
};

/// `labels` has each row's class, or -1.
ClassMeans class_means(const Matrix& coded, Index column, const std::vector<Index>& labels, Index classes) {
  constexpr double kLeastWithin = 1e-4;  // Of a variance of 1. A column may follow from the category.
  constexpr double kStandardErrors = 3;
  constexpr double kLeastCells = 3;  // The mean of fewer would give them away.
  // A small class may be a person, and a column that never varies within it that person's own cell.
  constexpr double kCellsOfCrowd = 20;
  Eigen::ArrayXd counts = Eigen::ArrayXd::Zero(classes);
  Eigen::ArrayXd sums = counts;
  double squares = 0;
  for (Index i = 0; i < coded.rows(); ++i) {
    if (labels[i] < 0 || std::isnan(coded(i, column))) continue;
    ++counts[labels[i]];
    sums[labels[i]] += coded(i, column);
    squares += coded(i, column) * coded(i, column);
  }
  const double seen = counts.min(1.0).sum();
  const double freedom = counts.sum() - seen;
  if (freedom < 1) return {Vector::Zero(classes)};
  const double explained = (sums.square() / counts.max(1.0)).sum();
  const double within = std::max((squares - explained) / freedom, kLeastWithin);
  // The F ratio must pass 1 by more than chance would give.
  if (explained < seen * within * (1 + kStandardErrors * std::sqrt(2 / seen + 2 / freedom)))
    return {Vector::Zero(classes)};
  if (within == kLeastWithin && counts.sum() < kCellsOfCrowd * seen) return {Vector::Zero(classes)};
  const double between = (explained - seen * within) / counts.sum();
  return {(counts >= kLeastCells).select(sums / (counts + within / between), 0.0), within, between};
}

void fit_column(const Imputer::Parameters& table, const Matrix& values, const Matrix& coded,
                ClassDensities& classes) {
  constexpr Index kMostFeatures = 32;
  const Index count = std::ssize(classes.categories);
  std::unordered_map<double, Index> places;
  for (Index k = 0; k < count; ++k) places.emplace(static_cast<double>(classes.categories[k]), k);
  std::vector<Index> labels(values.rows(), -1);
  classes.shares = Vector::Ones(count);
  for (Index i = 0; i < values.rows(); ++i) {
    const double value = values(i, classes.column);
    if (const auto found = std::isnan(value) ? places.end() : places.find(value); found != places.end())
      ++classes.shares[labels[i] = found->second];
  }
  classes.shares /= classes.shares.sum();

  std::vector<std::pair<double, Index>> ranked;
  for (Index k = 0; k < coded.cols(); ++k) {
    if (table.sources[k] == classes.column) continue;
    if (const ClassMeans own = class_means(coded, k, labels, count); own.between > 0)
      ranked.emplace_back(-own.between / own.within, k);
  }
  std::ranges::sort(ranked);
  const Index size = std::min(std::ssize(ranked), kMostFeatures);
  classes.means.resize(count, size);
  Matrix residuals = Matrix::Zero(coded.rows(), size);
  Vector variances(size);
  for (Index f = 0; f < size; ++f) {
    const Index k = classes.features.emplace_back(ranked[f].second);
    const ClassMeans own = class_means(coded, k, labels, count);
    classes.means.col(f) = own.means;
    variances[f] = own.within;
    for (Index i = 0; i < coded.rows(); ++i) {
      if (labels[i] >= 0 && !std::isnan(coded(i, k))) residuals(i, f) = coded(i, k) - own.means[labels[i]];
    }
    residuals.col(f).normalize();
  }
  if (size == 0) return;
  // The residuals' correlations, shrunk by as many rows as there are features.
  const double kept = static_cast<double>(coded.rows()) / static_cast<double>(coded.rows() + size);
  const Vector deviations = variances.cwiseSqrt();
  classes.covariance = kept * deviations.asDiagonal() * gram(residuals) * deviations.asDiagonal();
  classes.covariance.diagonal() = variances;
}

}  // namespace

std::vector<ClassDensities> fit_class_densities(const Imputer::Parameters& table, const Matrix& values,
                                                const Matrix& coded) {
  std::vector<ClassDensities> fitted;
  for (const ClassDensities& listed : table.class_densities) {
    fit_column(table, values, coded,
               fitted.emplace_back(ClassDensities{.column = listed.column, .categories = listed.categories}));
  }
  return fitted;
}

Vector class_shares(const ClassDensities& classes, const double* coded) {
  std::vector<Index> observed;
  for (Index f = 0; f < std::ssize(classes.features); ++f) {
    if (!std::isnan(coded[classes.features[f]])) observed.push_back(f);
  }
  if (observed.empty()) return classes.shares;
  Matrix offsets = classes.means(Eigen::all, observed).transpose();
  for (Index a = 0; a < offsets.rows(); ++a) offsets.row(a).array() -= coded[classes.features[observed[a]]];
  solve_lower(cholesky(classes.covariance(observed, observed)), offsets);
  Vector shares = classes.shares.array().log().matrix() - offsets.colwise().squaredNorm().transpose() / 2;
  normalize_logarithms(Eigen::Map<Matrix>(shares.data(), 1, shares.size()));
  return shares;
}

double likeliest_class(const ClassDensities& classes, const double* coded) {
  Index best = 0;
  class_shares(classes, coded).maxCoeff(&best);
  return static_cast<double>(classes.categories[best]);
}

}  // namespace lingauss
