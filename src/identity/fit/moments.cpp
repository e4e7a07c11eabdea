#include "identity/fit/moments.h"

#include <cmath>

#include "base/reduction.h"

namespace lingauss {

double GroupedMeans::identities() const {
  double sum = 0;
  for (const Group& group : groups) sum += group.identities;
  return sum;
}

double GroupedMeans::samples() const {
  double sum = 0;
  for (const Group& group : groups) sum += group.identities * group.samples;
  return sum;
}

double GroupedMeans::mean_inverse_samples() const {
  double sum = 0;
  for (const Group& group : groups) sum += group.identities / group.samples;
  return sum / identities();
}

Vector GroupedMeans::average() const { return multiply_vector(means.transpose(), units) / identities(); }

Matrix GroupedMeans::weighted_gram(int power, const Execution& execution) const {
  constexpr Index kTile = 256;  // Enough rows to repay a pass over the sum.
  const Index width = means.cols() + 1;
  Vector weights(means.rows());
  for (const Group& group : groups) {
    weights.segment(group.first, group.size).setConstant(std::pow(group.samples, power / 2.0));
  }
  const auto weighted = [&](Index first, Index count) {
    Matrix rows(count, width);
    rows.leftCols(means.cols()) = weights.segment(first, count).asDiagonal() * means.middleRows(first, count);
    rows.col(means.cols()) = weights.cwiseProduct(units).segment(first, count);
    return rows;
  };
  const int workers = worker_count(execution, means.rows() / std::max(kTile, 2 * width));
  if (workers == 1) return gram(weighted(0, means.rows()), execution);

  // With many rows, each worker weights and sums tiles that stay in its cache.
  MatrixSum total =
      sum_tiles(with_threads(execution, workers), means.rows(), kTile, MatrixSum{Matrix::Zero(width, width)},
                [&](MatrixSum& own, Index first, Index count) { add_gram(weighted(first, count), own.sum); });
  mirror_lower(total.sum);
  return std::move(total.sum);
}

GroupedMeans GroupedMeans::transformed(const Vector& origin, const Matrix& projection,
                                       const Execution& execution) const {
  GroupedMeans result{multiply(means, projection, execution), units, groups};
  const Vector shift = multiply_vector(projection.transpose(), origin);
  for (Index i = 0; i < units.size(); ++i) result.means.row(i) -= units[i] * shift.transpose();
  return result;
}

void GroupedMeans::append(const GroupedMeans& other) {
  const Index before = means.rows();
  means.conservativeResize(before + other.means.rows(), other.means.cols());
  means.bottomRows(other.means.rows()) = other.means;
  units.conservativeResize(means.rows());
  units.tail(other.units.size()) = other.units;
  for (Group group : other.groups) {
    group.first += before;
    groups.push_back(group);
  }
}

Matrix covariance_of(const Matrix& gram) {
  const Index size = gram.rows() - 1;
  const Vector mean = gram.row(size).head(size) / gram(size, size);
  return gram.topLeftCorner(size, size) / gram(size, size) - mean.lazyProduct(mean.transpose());
}

MeanGrouper::Group& MeanGrouper::group(Index samples) {
  return groups_.try_emplace(samples, Group{0, Scatter(columns_ + 1)}).first->second;
}

void MeanGrouper::add(Index samples, Index identities, const Eigen::Ref<const Matrix>& rows,
                      const Execution& execution) {
  Group& target = group(samples);
  target.identities += identities;
  target.scatter.add(rows, execution);
}

void MeanGrouper::merge(const MeanGrouper& other) {
  for (const auto& [samples, part] : other.groups_) {
    group(samples).identities += part.identities;
    group(samples).scatter.merge(part.scatter);
  }
}

GroupedMeans MeanGrouper::finish() const {
  GroupedMeans result;
  std::vector<Matrix> factors;
  Index rows = 0;
  for (const auto& [samples, group] : groups_) {
    const Index size = factors.emplace_back(group.scatter.factor()).rows();
    result.groups.push_back(
        {static_cast<double>(samples), static_cast<double>(group.identities), rows, size});
    rows += size;
  }
  result.means.resize(rows, columns_);
  result.units.resize(rows);
  for (std::size_t g = 0; g < factors.size(); ++g) {
    result.means.middleRows(result.groups[g].first, factors[g].rows()) = factors[g].leftCols(columns_);
    result.units.segment(result.groups[g].first, factors[g].rows()) = factors[g].col(columns_);
  }
  return result;
}

Vector average_identity(const IdentityStatistics& statistics) {
  Vector average = Vector::Zero(statistics.columns());
  double seen = 0;
  for (Index k = 0; k < statistics.identities(); ++k) {
    if (statistics.counts()[k] > 0) average += (statistics.means().row(k).transpose() - average) / ++seen;
  }
  return average;
}

GroupedMeans group_means(const IdentityStatistics& statistics, const Vector& origin,
                         const Execution& execution) {
  constexpr Index kTile = 4096;  // Enough rows to share among threads.
  const Index columns = statistics.columns();
  std::map<Index, std::vector<Index>> members;
  for (Index k = 0; k < statistics.identities(); ++k) {
    if (statistics.counts()[k] > 0) members[statistics.counts()[k]].push_back(k);
  }
  MeanGrouper grouper(columns);
  for (const auto& [samples, slots] : members) {
    for (Index first = 0; first < std::ssize(slots); first += kTile) {
      Matrix rows(std::min(kTile, std::ssize(slots) - first), columns + 1);
      for (Index i = 0; i < rows.rows(); ++i) {
        rows.row(i).head(columns) = statistics.means().row(slots[first + i]) - origin.transpose();
        rows(i, columns) = 1;
      }
      grouper.add(samples, rows.rows(), rows, execution);
    }
  }
  return grouper.finish();
}

}  // namespace lingauss
