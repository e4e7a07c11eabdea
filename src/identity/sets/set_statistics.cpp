#include "identity/sets/set_statistics.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "base/simd.h"
#include "identity/sets/diagonal_form.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

std::string_view bytes_of(const Matrix& matrix) {
  return {reinterpret_cast<const char*>(matrix.data()), matrix.size() * sizeof(double)};
}

std::shared_ptr<const Vector> axes_of(const Matrix& rows) {
  const auto is_axis = [](const auto& row) { return row.maxCoeff() == 1 && row.cwiseAbs().sum() == 1; };
  if (rows.size() == 0 || !std::all_of(rows.rowwise().begin(), rows.rowwise().end(), is_axis)) return nullptr;
  return std::make_shared<const Vector>(rows.colwise().sum());
}

}  // namespace

LostDirections::LostDirections(Matrix rows)
    : rows_(std::make_shared<const Matrix>(std::move(rows))),
      axes_(axes_of(*rows_)),
      hash_(std::hash<std::string_view>()(bytes_of(*rows_))) {}

std::strong_ordering LostDirections::operator<=>(const LostDirections& other) const {
  if (rows_ == other.rows_ || hash_ != other.hash_) return hash_ <=> other.hash_;
  return bytes_of(*rows_).compare(bytes_of(*other.rows_)) <=> 0;
}

Information Information::of_sample(Matrix lost) {
  if (lost.size() == 0) return {1};
  return {1, {{LostDirections(std::move(lost)), 1}}};
}

Information& Information::operator+=(const Information& other) {
  count += other.count;
  for (const auto& [directions, weight] : other.lost) lost[directions] += weight;
  return *this;
}

Information& Information::operator*=(double weight) {
  count *= weight;
  for (auto& part : lost) part.second *= weight;
  return *this;
}

Index Information::lost_rows() const {
  Index rows = 0;
  for (const auto& part : lost) rows += part.first.rows().rows();
  return rows;
}

Matrix Information::stacked_lost(Index width) const {
  Matrix stacked(lost_rows(), width);
  Index filled = 0;
  for (const auto& [directions, weight] : lost) {
    stacked.middleRows(filled, directions.rows().rows()) = std::sqrt(weight) * directions.rows();
    filled += directions.rows().rows();
  }
  return stacked;
}

bool Information::is_oversized() const {
  return lost.size() > 1 && lost_rows() > lost.begin()->first.rows().cols();
}

Information Information::compacted(const Execution& execution) const {
  if (lost.empty()) return *this;
  constexpr Index kRowsInProduct = 1024;  // Enough for BLAS's full speed, and few enough to cancel between.
  const Index width = lost.begin()->first.rows().cols();
  Matrix outer = Matrix::Zero(width, width);
  for (auto part = lost.begin(); part != lost.end(); poll(execution)) {
    Information batch;
    for (Index rows = 0; part != lost.end() && rows < kRowsInProduct; ++part) {
      batch.lost.insert(batch.lost.end(), *part);
      rows += part->first.rows().rows();
    }
    add_gram(batch.stacked_lost(width), outer, 1 / count);
  }
  mirror_lower(outer);
  return {count, {{LostDirections(semidefinite_root(outer)), count}}};
}

SetStatistics& SetStatistics::operator+=(const SetStatistics& other) {
  information += other.information;
  sum += other.sum;
  return *this;
}

SetStatistics& SetStatistics::operator*=(double weight) {
  information *= weight;
  sum *= weight;
  return *this;
}

double SetStatistics::evidence(const Vector& psi) const {
  return EvidenceSolver(psi).solve(information, {}, sum);
}

double EvidenceSolver::solve(const Information& information, const Information& other, const Vector& sum) {
  parts_.clear();
  Vector lost_counts;
  const auto add_part = [&](const LostDirections& directions, double weight) {
    if (!directions.axes()) return parts_.push_back({&directions.rows(), weight});
    if (lost_counts.size() == 0) lost_counts.setZero(width());
    lost_counts += weight * *directions.axes();
  };
  for (const auto& [directions, weight] : information.lost) {
    const auto same = other.lost.find(directions);
    add_part(directions, weight + (same == other.lost.end() ? 0 : same->second));
  }
  for (const auto& [directions, weight] : other.lost) {
    if (!information.lost.contains(directions)) add_part(directions, weight);
  }
  return solve_parts(information.count + other.count, lost_counts, sum);
}

double EvidenceSolver::solve(double count, const Matrix& lost, const Vector& sum) {
  parts_.assign(lost.rows() > 0 ? 1 : 0, {&lost, 1});
  return solve_parts(count, {}, sum);
}

double EvidenceSolver::solve_parts(double count, const Vector& lost_counts, const Vector& sum) {
  if (count != count_ || !std::ranges::equal(lost_counts, lost_counts_)) {
    Vector growth = count * psi_;
    if (lost_counts.size() > 0) growth = (count - lost_counts.array()).max(0.0) * psi_.array();
    variances_ = psi_.array() / (1 + growth.array());
    deviations_ = variances_.cwiseSqrt();
    log_growth_ = log_growth(growth, 1);
    count_ = count;
    lost_counts_ = lost_counts;
  }
  Index rows = 0;
  for (const Part& part : parts_) rows += part.rows->rows();
  View<double> table = downdate_.start(rows, width());
  with_simd([&, size = width(), deviations = deviations_.data()]<int Bytes>() {
    double* to = table.data();
    const auto append = [&](const double* from, double factor) {
      for (Index j = 0; j < size; ++j) to[j] = factor * from[j] * deviations[j];
      to += table.outerStride();
    };
    for (const auto& [lost, weight] : parts_) {
      for (Index i = 0; i < lost->rows(); ++i) append(lost->data() + i * size, std::sqrt(weight));
    }
    append(sum.data(), 1);
  });
  return (downdate_.factor() - log_growth_) / 2;
}

Matrix EvidenceSolver::whitened_lost() const {
  const Matrix lower = downdate_.lower();
  Matrix whitened(lower.rows(), width());
  Index filled = 0;
  for (const auto& [lost, weight] : parts_) {
    whitened.middleRows(filled, lost->rows()) = std::sqrt(weight) * *lost;
    filled += lost->rows();
  }
  if (filled > 0) solve_lower(lower, whitened);
  return whitened;
}

}  // namespace lingauss
