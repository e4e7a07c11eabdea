#include "identity/fit/gap_posterior.h"

#include <cmath>
#include <numbers>

#include "linalg/decompositions.h"
#include "linalg/products.h"

// Let n rows lie at e_i about a centre z, and let their gaps move by t_i, which add up to s. With P = W^-1
// and R = (W + n B)^-1, minus twice the log-density is, but for a constant,
//
//   sum (e_i + t_i)' P (e_i + t_i)  -  s' P s / n  +  n (z + s/n)' R (z + s/n).
//
// The first term alone makes the rows independent, with covariances K_i that are the inverses of P's blocks
// at their gaps. The rest sees only s. So s has the precision J - P/n + R/n, with J = (sum K_i)^-1, and given
// s the rows share it out in proportion to K_i.
//
// A column that is missing from every row can move in all at once, which only R resists. J - P/n is then 0 in
// that column, and is set to exactly that: its rounding would swamp the R of identities that lie far apart.

namespace lingauss {
namespace {

/// a b, where b is symmetric.
Matrix small_product(const Matrix& a, const Matrix& b) {
  constexpr Index kLeastForBlas = 12;  // Below it, BLAS spends more time packing than multiplying.
  return a.rows() < kLeastForBlas ? Matrix(a.lazyProduct(b.transpose())) : multiply(a, b);
}

}  // namespace

PrecisionForm::PrecisionForm(const JointBayesian& model) : psi(model.parameters().between_variances) {
  for (Index j = 0; j < model.columns(); ++j) {
    if (model.uses_column(j)) columns.push_back(j);
  }
  mean = model.parameters().mean(columns);
  projection = model.parameters().projection(columns, Eigen::all);
  if (!suits(model)) {
    const Vector scale = model.parameters().residual_deviations(columns).cwiseInverse();
    const Matrix rest =
        orthogonal_complement(scale.asDiagonal() * model.parameters().basis(columns, Eigen::all));
    projection.conservativeResize(Eigen::NoChange, projection.rows());
    projection.rightCols(rest.cols()) = scale.asDiagonal() * rest;
    psi.conservativeResizeLike(Vector::Zero(projection.rows()));
  }
  precision = gram(Matrix(projection.transpose()));
}

Matrix PrecisionForm::observed_rows(const Eigen::Ref<const Matrix>& rows, std::vector<Index> chosen) const {
  std::erase_if(chosen, [&](Index i) {
    return std::ranges::all_of(columns, [&](Index j) { return std::isnan(rows(i, j)); });
  });
  return rows(chosen, columns);
}

GapPosterior::GapPosterior(const PrecisionForm& model, Index complete, const Vector& complete_mean,
                           Matrix rows)
    : model_(model),
      complete_(static_cast<double>(complete)),
      samples_(static_cast<double>(complete + rows.rows())),
      residuals_(std::move(rows)) {
  fill_with_own_means(complete_mean);
  first_sum_ = condition_rows();
  summed_precision_ = summed_covariance_;
  log_volume_ -= invert_positive_definite(summed_precision_) / 2;

  const Index count = std::ssize(gap_columns_);
  const Vector roots = (1 + samples_ * model.psi.array()).rsqrt();  // R = V diag(roots^2) V'
  Matrix weighted(count, roots.size());
  sum_covariance_.resize(count, count);
  for (Index a = 0; a < count; ++a) {
    weighted.row(a) = model.projection.row(gap_columns_[a]).cwiseProduct(roots.transpose());
    const auto precision = model.precision.row(gap_columns_[a]);
    for (Index b = 0; b <= a; ++b) {
      sum_covariance_(a, b) = is_observed_[a] * is_observed_[b] *
                              (summed_precision_(a, b) - precision[gap_columns_[b]] / samples_);
    }
  }
  add_gram(weighted.transpose(), sum_covariance_, 1 / samples_);
  log_volume_ -= invert_positive_definite(sum_covariance_) / 2;

  mean_ = Vector::Zero(roots.size());
  for (Index j = 0; j < centre_.size(); ++j) mean_ += (centre_[j] - model.mean[j]) * model.projection.row(j);
  const Vector whitened = roots.cwiseProduct(mean_);
  const Vector slope =
      is_observed_.cwiseProduct(summed_precision_.lazyProduct(first_sum_)) - weighted.lazyProduct(whitened);
  sum_ = sum_covariance_.lazyProduct(slope);
  for (Index a = 0; a < count; ++a) mean_ += sum_[a] / samples_ * model.projection.row(gap_columns_[a]);
}

void GapPosterior::fill_with_own_means(const Vector& complete_mean) {
  const Index size = residuals_.cols();
  const Index rows = residuals_.rows();
  Vector counts = Vector::Constant(size, samples_);
  centre_ = complete_ * complete_mean;
  gaps_.resize(rows);
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < size; ++j) {
      if (!std::isnan(residuals_(i, j))) continue;
      gaps_[i].places.push_back(j);
      residuals_(i, j) = 0;
      counts[j] -= 1;
    }
    centre_ += residuals_.row(i);
  }
  centre_ = (counts.array() > 0).select(centre_.cwiseQuotient(counts), model_.mean);
  std::vector<Index> place_of(size);
  for (Index j = 0; j < size; ++j) {
    place_of[j] = std::ssize(gap_columns_);
    if (counts[j] < samples_) gap_columns_.push_back(j);
  }
  is_observed_ = counts(gap_columns_).cwiseMin(1.0);
  residuals_.conservativeResize(rows + 1, size);
  residuals_.row(rows) = complete_mean;
  residuals_.rowwise() -= centre_.transpose();
  for (Index i = 0; i < rows; ++i) {
    for (Index& place : gaps_[i].places) {
      residuals_(i, place) = 0;
      place = place_of[place];
    }
  }
}

/// Sets each row's gaps to t = -K (P e), and returns their sum.
Vector GapPosterior::condition_rows() {
  const Index count = std::ssize(gap_columns_);
  summed_covariance_ = Matrix::Zero(count, count);
  Vector sum = Vector::Zero(count);
  for (Index i = 0; i < std::ssize(gaps_); ++i) {
    auto& [places, covariance] = gaps_[i];
    const Index gaps = std::ssize(places);
    covariance.resize(gaps, gaps);
    Vector slope(gaps);
    for (Index a = 0; a < gaps; ++a) {
      const auto precision = model_.precision.row(gap_columns_[places[a]]);
      slope[a] = precision.dot(residuals_.row(i));
      for (Index b = 0; b < gaps; ++b) covariance(a, b) = precision[gap_columns_[places[b]]];
    }
    log_volume_ += (gaps * std::log(2 * std::numbers::pi) - invert_positive_definite(covariance)) / 2;
    for (Index a = 0; a < gaps; ++a) {
      const double move = -covariance.row(a).dot(slope);
      residuals_(i, gap_columns_[places[a]]) = move;
      sum[places[a]] += move;
      for (Index b = 0; b < gaps; ++b) summed_covariance_(places[a], places[b]) += covariance(a, b);
    }
  }
  return sum;
}

void GapPosterior::share_out(const Vector& change, Matrix& rows) const {
  const Vector pull = summed_precision_.lazyProduct(change);
  for (Index i = 0; i < std::ssize(gaps_); ++i) {
    const auto& [places, covariance] = gaps_[i];
    for (Index a = 0; a < std::ssize(places); ++a) {
      double& cell = rows(i, gap_columns_[places[a]]);
      for (Index b = 0; b < std::ssize(places); ++b) cell += covariance(a, b) * pull[places[b]];
    }
  }
}

void GapPosterior::add_mean_uncertainty(Matrix& covariance) const {
  const double weight = 1 / (samples_ * samples_);
  for (Index a = 0; a < sum_.size(); ++a) {
    for (Index b = 0; b <= a; ++b)
      covariance(gap_columns_[a], gap_columns_[b]) += weight * sum_covariance_(a, b);
  }
}

Matrix GapPosterior::deviations() const {
  const Vector sum = is_observed_.cwiseProduct(sum_);  // What moves all rows alike changes no deviation.
  Matrix rows = residuals_;
  share_out(sum - first_sum_, rows);
  Vector shift = Vector::Zero(rows.cols());
  shift(gap_columns_) = sum / samples_;
  rows.rowwise() -= shift.transpose();
  rows.bottomRows(1) *= std::sqrt(complete_);
  return rows;
}

void GapPosterior::add_uncertainty(Matrix& scatter) const {
  if (samples_ == 1) return;
  // A row's gaps have the covariance K + K (J C J - J) K, and their mean takes C / n away. As for the
  // deviations, the columns that are missing throughout drop out of C.
  const Matrix covariance = is_observed_.asDiagonal() * sum_covariance_ * is_observed_.asDiagonal();
  const Matrix half = multiply(summed_precision_, covariance);
  Matrix sum = summed_covariance_ - covariance / samples_;
  Matrix coupling;
  for (const auto& [places, own] : gaps_) {
    const Index gaps = std::ssize(places);
    coupling.resize(gaps, gaps);
    for (Index a = 0; a < gaps; ++a) {
      for (Index b = 0; b <= a; ++b) {
        coupling(a, b) = coupling(b, a) = half.row(places[a]).dot(summed_precision_.row(places[b])) -
                                          summed_precision_(places[a], places[b]);
      }
    }
    const Matrix added = small_product(small_product(own, coupling), own);
    for (Index a = 0; a < gaps; ++a) {
      for (Index b = 0; b <= a; ++b) sum(places[a], places[b]) += added(a, b);
    }
  }
  for (Index a = 0; a < sum.rows(); ++a) {
    for (Index b = 0; b <= a; ++b) scatter(gap_columns_[a], gap_columns_[b]) += sum(a, b);
  }
}

Matrix GapPosterior::draw(Random& random) const {
  Matrix rows = residuals_.topRows(std::ssize(gaps_));
  const Vector sum = sum_ + multiply(cholesky(sum_covariance_), standard_normal(sum_.size(), 1, random));
  // Each row is drawn alone, and then moved so that the rows have the sum that was drawn.
  Vector change = is_observed_.cwiseProduct(sum) - first_sum_;
  for (Index i = 0; i < rows.rows(); ++i) {
    const auto& [places, covariance] = gaps_[i];
    const Vector moves = multiply(cholesky(covariance), standard_normal(covariance.rows(), 1, random));
    change(places) -= moves;
    for (Index a = 0; a < moves.size(); ++a) rows(i, gap_columns_[places[a]]) += moves[a];
  }
  share_out(change, rows);
  Vector centre = centre_;
  centre(gap_columns_) += (sum - is_observed_.cwiseProduct(sum)) / samples_;
  return rows.rowwise() + centre.transpose();
}

}  // namespace lingauss
