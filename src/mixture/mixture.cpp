#include "lingauss/mixture.h"

#include <cmath>

#include "base/parallel.h"
#include "base/row_bits.h"
#include "latent/model/model_rows.h"
#include "math/weights.h"

namespace lingauss {
namespace {

/// Rows at a time: enough to repay making each cluster ready, and few enough for a cluster's results to be
/// small.
Index mixture_block_rows(Index values_in_row) {
  constexpr Index kValues = Index{1} << 19;
  return std::max<Index>(MaskedTile::kMostRows,
                         kValues / std::max<Index>(values_in_row, kLineValues * kLineValues));
}

/// n x k: log (weight x density)
Matrix joint_log_densities(const Mixture& mixture, const Rows& rows, const Execution& execution) {
  Matrix joint = result_matrix(1, rows.rows(), mixture.weights().size(), "the clusters' probabilities");
  for (Index k = 0; k < joint.cols(); ++k)
    joint.col(k) =
        mixture.clusters()[k].log_density(rows, execution).array() + std::log(mixture.weights()[k]);
  return joint;
}

/// `filled` holds copies of the rows, one below the other.
void keep_fills_possible(const PossibleValues& possible, const Rows& rows, Matrix& filled) {
  for (Index i = 0; i < filled.rows() && !possible.empty(); ++i) {
    rows.visit_row(i % rows.rows(), [&](const auto* row) {
      for (Index j = 0; j < filled.cols(); ++j) {
        if (std::isnan(row[j])) filled(i, j) = possible.nearest(j, filled(i, j));
      }
    });
  }
}

/// Sets the choice of a cluster apart from the streams that the clusters draw their cells from.
constexpr std::uint64_t kClusterStream = 0x636c7573746572;

}  // namespace

Mixture::Mixture(Vector weights, std::vector<LowRankGaussian> clusters, PossibleValues possible_values)
    : weights_(std::move(weights)),
      clusters_(std::move(clusters)),
      possible_values_(std::move(possible_values)) {
  constexpr double kRounding = 1e-9;
  if (clusters_.empty() || weights_.size() != std::ssize(clusters_))
    fail("a mixture has ", weights_.size(), " weights for ", clusters_.size(), " clusters");
  if (!(weights_.array() > 0).all() || !(std::abs(weights_.sum() - 1) < kRounding))
    fail("a mixture's weights must be positive and add up to 1");
  for (const LowRankGaussian& cluster : clusters_) {
    if (cluster.columns() != columns() || cluster.rank() != rank())
      fail("a mixture's clusters differ in their columns or their rank");
  }
  possible_values_.validate(columns());
}

Vector Mixture::log_density(const Rows& rows, const Execution& execution) const {
  Matrix joint = joint_log_densities(*this, rows, execution);
  return normalize_logarithms(joint);
}

Matrix Mixture::probabilities(const Rows& rows, const Execution& execution) const {
  Matrix joint = joint_log_densities(*this, rows, execution);
  normalize_logarithms(joint);
  return joint;
}

Imputation<double> Mixture::impute(const Rows& rows, bool with_deviations, const Execution& execution) const {
  Imputation<double> result{result_matrix(1, rows.rows(), columns(), "the imputed table"), {}};
  if (with_deviations)
    result.deviations = result_matrix(1, rows.rows(), columns(), "the table of deviations");
  const Matrix shares = probabilities(rows, execution);
  for_each_tile(execution, rows.rows(), mixture_block_rows(columns()), [&](Index first, Index count, int) {
    // West's update of a weighted mean and scatter. It leaves a cell on which all clusters agree as it is.
    auto mean = result.values.middleRows(first, count);
    Matrix scatter = Matrix::Zero(with_deviations ? count : 0, columns());
    Vector seen = Vector::Zero(count);
    for (Index k = 0; k < shares.cols(); ++k) {
      const Imputation<double> own = clusters_[k].impute(rows.slice(first, count), with_deviations, kSerial);
      if (k == 0) mean = own.values;
      for (Index i = 0; i < count; ++i) {
        const double share = shares(first + i, k);
        if (share == 0) continue;
        const double step = share / (seen[i] += share);
        if (with_deviations) {
          scatter.row(i) += share * ((1 - step) * (own.values.row(i) - mean.row(i)).cwiseAbs2() +
                                     own.deviations.row(i).cwiseAbs2());
        }
        mean.row(i) += step * (own.values.row(i) - mean.row(i));
      }
    }
    if (with_deviations) result.deviations.middleRows(first, count) = scatter.cwiseSqrt();
  });
  keep_fills_possible(possible_values_, rows, result.values);
  return result;
}

Matrix Mixture::sample(Index count, std::uint64_t seed, Index first_row, const Execution& execution) const {
  if (count < 0) fail("the number of rows to draw is ", count, "; it cannot be negative");
  Matrix result = result_matrix(1, count, columns(), text("a sample of ", count, " rows"));
  for_each_tile(execution, count, mixture_block_rows(columns()), [&](Index first, Index rows, int) {
    for (Index row = first; row < first + rows; ++row) {
      RowBits bits(seed ^ kClusterStream, first_row + row);
      result.row(row) = clusters_[draw_place(weights_, bits)].sample(1, seed, first_row + row, kSerial);
    }
  });
  return result;
}

Matrix Mixture::sample_missing(const Rows& rows, Index draws, std::uint64_t seed, Index first_row,
                               const Execution& execution) const {
  if (draws < 1) fail("the number of draws is ", draws, "; it must be at least 1");
  Matrix result = result_matrix(draws, rows.rows(), columns(), text("a set of ", draws, " imputed tables"));
  const Matrix shares = probabilities(rows, execution);
  for_each_tile(
      execution, rows.rows(), mixture_block_rows(draws * columns()), [&](Index first, Index count, int) {
        MatrixOf<Index> chosen(draws, count);
        for (Index i = 0; i < count; ++i) {
          RowBits bits(~seed ^ kClusterStream, first_row + first + i);
          for (Index draw = 0; draw < draws; ++draw)
            chosen(draw, i) = draw_place(shares.row(first + i), bits);
        }
        for (Index k = 0; k < shares.cols(); ++k) {
          if (!(chosen.array() == k).any()) continue;
          const Matrix own =
              clusters_[k].sample_missing(rows.slice(first, count), draws, seed, first_row + first, kSerial);
          for (Index place = 0; place < chosen.size(); ++place) {
            if (chosen.data()[place] == k)
              result.row(place / count * rows.rows() + first + place % count) = own.row(place);
          }
        }
      });
  keep_fills_possible(possible_values_, rows, result);
  return result;
}

}  // namespace lingauss
