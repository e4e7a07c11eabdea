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

MissingInformation::MissingInformation(Matrix rows)
    : rows_(std::make_shared<const Matrix>(std::move(rows))),
      axes_(axes_of(*rows_)),
      hash_(std::hash<std::string_view>()(bytes_of(*rows_))) {}

std::strong_ordering MissingInformation::operator<=>(const MissingInformation& other) const {
  if (rows_ == other.rows_ || hash_ != other.hash_) return hash_ <=> other.hash_;
  return bytes_of(*rows_).compare(bytes_of(*other.rows_)) <=> 0;
}

Information Information::of_sample(Matrix missing) {
  if (missing.size() == 0) return {1};
  return {1, {{MissingInformation(std::move(missing)), 1}}};
}

Information& Information::operator+=(const Information& other) {
  count += other.count;
  for (const auto& [directions, weight] : other.missing) missing[directions] += weight;
  return *this;
}

Information& Information::operator*=(double weight) {
  count *= weight;
  for (auto& part : missing) part.second *= weight;
  return *this;
}

Index Information::missing_rows() const {
  Index rows = 0;
  for (const auto& part : missing) rows += part.first.rows().rows();
  return rows;
}

Matrix Information::stacked_missing(Index width) const {
  Matrix stacked(missing_rows(), width);
  Index filled = 0;
  for (const auto& [directions, weight] : missing) {
    stacked.middleRows(filled, directions.rows().rows()) = std::sqrt(weight) * directions.rows();
    filled += directions.rows().rows();
  }
  return stacked;
}

bool Information::is_oversized() const {
  return missing.size() > 1 && missing_rows() > missing.begin()->first.rows().cols();
}

Information Information::compacted(const Execution& execution) const {
  if (missing.empty()) return *this;
  constexpr Index kRowsInProduct = 1024;  // Enough for BLAS's full speed, and few enough to cancel between.
  const Index width = missing.begin()->first.rows().cols();
  Matrix outer = Matrix::Zero(width, width);
  for (auto part = missing.begin(); part != missing.end(); poll(execution)) {
    Information batch;
    for (Index rows = 0; part != missing.end() && rows < kRowsInProduct; ++part) {
      batch.missing.insert(batch.missing.end(), *part);
      rows += part->first.rows().rows();
    }
    add_gram(batch.stacked_missing(width), outer, 1 / count);
  }
  mirror_lower(outer);
  return {count, {{MissingInformation(semidefinite_root(outer)), count}}};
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
  Vector missing_counts;
  const auto add_part = [&](const MissingInformation& directions, double weight) {
    if (!directions.axes()) return parts_.push_back({&directions.rows(), weight});
    if (missing_counts.size() == 0) missing_counts.setZero(width());
    missing_counts += weight * *directions.axes();
  };
  for (const auto& [directions, weight] : information.missing) {
    const auto same = other.missing.find(directions);
    add_part(directions, weight + (same == other.missing.end() ? 0 : same->second));
  }
  for (const auto& [directions, weight] : other.missing) {
    if (!information.missing.contains(directions)) add_part(directions, weight);
  }
  return solve_parts(information.count + other.count, missing_counts, sum);
}

double EvidenceSolver::solve(double count, const Matrix& missing, const Vector& sum) {
  parts_.assign(missing.rows() > 0 ? 1 : 0, {&missing, 1});
  return solve_parts(count, {}, sum);
}

double EvidenceSolver::solve_parts(double count, const Vector& missing_counts, const Vector& sum) {
  if (count != count_ || !std::ranges::equal(missing_counts, missing_counts_)) {
    Vector growth = count * psi_;
    if (missing_counts.size() > 0) growth = (count - missing_counts.array()).max(0.0) * psi_.array();
    variances_ = psi_.array() / (1 + growth.array());
    deviations_ = variances_.cwiseSqrt();
    log_growth_ = log_growth(growth, 1);
    count_ = count;
    missing_counts_ = missing_counts;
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
    for (const auto& [missing, weight] : parts_) {
      for (Index i = 0; i < missing->rows(); ++i) append(missing->data() + i * size, std::sqrt(weight));
    }
    append(sum.data(), 1);
  });
  return (downdate_.factor() - log_growth_) / 2;
}

Matrix EvidenceSolver::whitened_missing() const {
  const Matrix lower = downdate_.lower();
  Matrix whitened(lower.rows(), width());
  Index filled = 0;
  for (const auto& [missing, weight] : parts_) {
    whitened.middleRows(filled, missing->rows()) = std::sqrt(weight) * *missing;
    filled += missing->rows();
  }
  if (filled > 0) solve_lower(lower, whitened);
  return whitened;
}

}  // namespace lingauss
