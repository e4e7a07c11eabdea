#include "latent/e_step/e_step.h"

#include "base/spare_rows.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

/// The packed sum of E[uu'] = E[u] E[u]' + cov(z), for rows of this total weight that share cov(z).
Vector packed_moments(const Matrix& mean_moments, double weight, const double* covariance) {
  const Index rank = mean_moments.rows() - 1;
  Vector packed = Vector::Zero(packed_width(rank));
  pack_triangle(mean_moments, packed.data());
  packed.head(triangle(rank)) += weight * Eigen::Map<const Vector>(covariance, triangle(rank));
  return packed;
}

/// Whether E[uu'] may be added to the columns' A_j in float32. The likelihood does not depend on those sums.
/// float32 moves an entry by 3e-7 of the root of the column's count, and so the noise by 3e-7 |w_j|^2 of its
/// standard error: within these limits, less than what the default tolerance leaves.
bool suits_float32(const Matrix& loadings, const Cells& table) {
  constexpr Index kLeastCells = Index{1} << 20;  // Less data takes no time, and stays exact.
  constexpr double kLongestLoadings = 20;
  const auto starts = table.sparse().starts;
  return !starts.empty() && starts.back() - starts.front() >= kLeastCells &&
         loadings.rowwise().norm().maxCoeff() <= kLongestLoadings;
}

}  // namespace

void LatentStatistics::begin(Index columns, Index rank) {
  if (squares.size() > 0) return;
  squares = Vector::Zero(columns);
  cross = Matrix::Zero(rank + 1, columns);
  mean_moments = Matrix::Zero(rank + 1, rank + 1);
  complete_moments = gappy_moments = Vector::Zero(packed_width(rank));
}

void LatentStatistics::accumulate(LatentPosteriors& posteriors, std::span<const double> weights) {
  const MaskedTile& tile = posteriors.tile();
  const Index rank = posteriors.means().cols() - 1;
  begin(tile.cols(), rank);
  Matrix weighted = posteriors.means();
  for (Index i = 0; i < std::ssize(weights); ++i) {
    weighted.row(i) *= weights[i];
    if (!tile.complete()) posteriors.moments().row(i) *= weights[i];
  }
  // s_j += y_j^2      c_j += E[u] y_j
  tile.add_squares(weights, squares);
  gemm(1.0, weighted.transpose(), tile.values(), 1.0, cross);
  // A_j += E[uu']
  const Matrix outer = multiply(weighted.transpose(), posteriors.means());
  mean_moments += outer;
  if (tile.complete()) {
    complete_moments += packed_moments(outer, outer(rank, rank), posteriors.covariance(0));
  } else {
    if (column_moments.size() == 0) column_moments = Matrix::Zero(tile.cols(), packed_width(rank));
    add_by_observed_column(tile, posteriors.moments(), gappy_moments, column_moments,
                           posteriors.censored() ? posteriors.censored()->rows_by_column()
                                                 : std::span<const MaskedTile::RowSet>());
  }
}

Matrix LatentStatistics::moments() const {
  const Vector packed = complete_moments + gappy_moments;
  return unpack_triangle(packed.data(), cross.rows());
}

Matrix LatentStatistics::normal_matrices(Index first, Index count) const {
  const Index used = triangle(cross.rows());
  Matrix normal(column_moments.size() > 0 ? count : 1, packed_width(cross.rows()));
  for (Index j = 0; j < normal.rows(); ++j) {
    normal.row(j).head(used) = complete_moments.head(used);
    if (column_moments.size() > 0) normal.row(j).head(used) += column_moments.row(first + j).head(used);
    normal.row(j).tail(normal.cols() - used).setZero();
  }
  return normal;
}

void LatentStatistics::merge(const LatentStatistics& other) {
  misfit += other.misfit;
  add_part(squares, other.squares);
  add_part(cross, other.cross);
  add_part(mean_moments, other.mean_moments);
  add_part(complete_moments, other.complete_moments);
  add_part(gappy_moments, other.gappy_moments);
  add_part(column_moments, other.column_moments);
  add_part(censored_counts, other.censored_counts);
  add_part(missing_information, other.missing_information);
}

void LatentStatistics::exchange(Wire& wire) {
  wire(misfit, squares, cross, mean_moments, complete_moments, gappy_moments, column_moments, censored_counts,
       missing_information);
}

LatentStatistics statistics_of_moments(const Conditioner& model, double rows, const Vector& mean,
                                       const Matrix& second_moment) {
  const Index rank = model.rank();
  const Index size = model.columns();
  // With v = [y; 1], both b = B'v and E[u] = G'v are linear, so all their sums come from V = sum vv'.
  Matrix moments(size + 1, size + 1);
  moments.topLeftCorner(size, size) = second_moment;
  moments.col(size).head(size) = mean;
  moments.row(size).head(size) = mean;
  moments(size, size) = 1;
  moments *= rows;
  Matrix sides(size + 1, rank);
  sides.topRows(size) = model.loadings();
  sides.row(size) = model.complete_offset();
  Matrix gain = Matrix::Zero(size + 1, rank + 1);
  gemm(1.0, sides, model.complete_covariance, 0.0, gain.leftCols(rank));
  gain(size, rank) = 1;

  const Matrix product = multiply(gain.transpose(), moments);
  LatentStatistics sums;
  sums.squares = moments.diagonal().head(size);
  sums.cross = product.leftCols(size);
  sums.mean_moments = multiply(product, gain);
  sums.complete_moments = packed_moments(sums.mean_moments, rows, model.complete_packed.data());
  sums.gappy_moments = Vector::Zero(packed_width(rank));
  // log |M| + y'y - b' E[z]
  sums.misfit = rows * model.complete_log_determinant + sums.squares.sum() -
                product.topRows(rank).cwiseProduct(sides.transpose()).sum();
  return sums;
}

bool noise_is_faint(const Matrix& whitened_loadings) {
  constexpr double kMostSignalOverNoise = 1e4;
  return whitened_loadings.squaredNorm() >
         kMostSignalOverNoise * static_cast<double>(whitened_loadings.rows());
}

LatentEStep::LatentEStep(ColumnTransform whitening, Matrix loadings, Matrix uncertainty, Index gappy_rows,
                         Vector detection_limits, SoftEdges edges)
    : whitening_(std::move(whitening)),
      loadings_(std::move(loadings)),
      uncertainty_(std::move(uncertainty)),
      gappy_rows_(gappy_rows),
      detection_limits_(std::move(detection_limits)),
      edges_(std::move(edges)),
      uses_residuals_(uncertainty_.size() == 0 && noise_is_faint(loadings_)) {}

void LatentEStep::Sums::merge(const Sums& other) {
  statistics.merge(other.statistics);
  add_part(compact_cross, other.compact_cross);
  censored.merge(other.censored);
}

double LatentEStep::misfit_of(auto& posteriors) const {
  // Otherwise y' C^-1 y = y'y - b' M^-1 b, and `take` adds the y'y.
  return posteriors.log_determinants().sum() +
         (uses_residuals_ ? posteriors.distances().sum() : -posteriors.explained().sum());
}

void LatentEStep::add(const Block& block, const Execution& execution) {
  // A sweep that moves no more than this leaves the log-likelihood within about 1e-9 for each cell.
  constexpr double kSweepTolerance = 1e-2;
  require_columns(block.rows, whitening_.width);
  if (!block.table.is_dense()) return add_compact(block, execution);
  if (!conditioner_) conditioner_ = std::make_unique<Conditioner>(loadings_, uncertainty_, gappy_rows_);
  const Cells cells = block.cells();
  const Index rank = loadings_.cols();
  const bool has_limits = !cells.limits().empty() || detection_limits_.size() > 0;
  const Index column_values = (has_limits ? 2 : 1) * (rank + 2 + (gappy_rows_ > 0 ? packed_width(rank) : 0));
  const double bytes =
      conditioner_->tile_bytes() + 8 * static_cast<double>(whitening_.size() * column_values);
  const int workers = useful_workers(block.rows, conditioner_->row_work(), bytes, execution);
  workspaces_.resize(std::max<std::size_t>(workspaces_.size(), workers));
  const auto add_tile = [&](Sums& sums, Index first, Index count, int worker) {
    auto& own = workspaces_[worker];
    if (!own) {
      own = std::make_unique<LatentWorkspace>(
          *conditioner_, Censoring{&detection_limits_, &edges_, &uncertainty_, kSweepTolerance});
    }
    LatentPosteriors& posteriors = own->condition(cells.slice(first, count), block.first_row + first,
                                                  whitening_, PackedSolver::Want::moments);
    if (gappy_rows_ == 0 && !own->tile.complete())
      fail("the data changed while it was being read: it had no gaps at first");
    sums.statistics.accumulate(posteriors);
    sums.statistics.misfit += misfit_of(posteriors);
    if (CensoredCells* censored = posteriors.censored()) {
      censored->accumulate(posteriors.moments(), sums.censored);
      sums.statistics.misfit -= 2 * censored->log_probabilities().sum();
    }
  };
  sums_.add_tiles(cells.rows(), conditioner_->tile_rows(), workers, execution, add_tile);
}

void LatentEStep::add_compact(const Block& block, const Execution& execution) {
  constexpr double kFarthestDeviations = 16;  // A row farther out would swamp the others with its rounding.
  if (!compact_conditioner_)
    compact_conditioner_ = std::make_unique<CompactConditioner>(loadings_, uncertainty_);
  const Index rank = loadings_.cols();
  const Index size = whitening_.size();
  const Index width = compact_conditioner_->loadings.cols();
  const CompactTiling tiling(block.table, packed_width(rank), packed_width(rank) + 2 * width, execution);
  const bool may_round = suits_float32(loadings_, block.table);
  const auto add_tile = [&](Sums& sums, Index first, Index count, int) {
    const CompactPosteriors posteriors(*compact_conditioner_, block.table.slice(first, count),
                                       block.first_row + first, whitening_, PackedSolver::Want::moments);
    LatentStatistics& statistics = sums.statistics;
    statistics.begin(size, rank);
    if (Matrix& moments = statistics.column_moments; moments.size() == 0) {
      moments.resize(size, packed_width(rank));
      prefer_huge_pages(moments.data(), sizeof(double) * moments.size());
      moments.setZero();
    }
    if (sums.compact_cross.size() == 0) sums.compact_cross.setZero(size, width);
    const bool is_rounded = may_round && posteriors.means().cwiseAbs().maxCoeff() <= kFarthestDeviations;
    // s_j += y_j^2      c_j += E[u] y_j      A_j += E[uu']
    posteriors.tile().add_squares(statistics.squares);
    posteriors.tile().add_transposed_product(posteriors.padded_means(), sums.compact_cross);
    posteriors.tile().add_by_column(posteriors.moments(), statistics.column_moments,
                                    is_rounded ? Precision::float32 : Precision::float64);
    statistics.mean_moments += gram(posteriors.means());
    for (Index i = 0; i < count; ++i) statistics.gappy_moments += posteriors.moments().row(i);
    statistics.misfit += misfit_of(posteriors);
  };
  sums_.add_tiles(block.rows.rows(), tiling.rows, tiling.workers, execution, add_tile);
}

LatentStatistics LatentEStep::take() {
  Sums sums = std::move(sums_.total());
  LatentStatistics& statistics = sums.statistics;
  if (!uses_residuals_) statistics.misfit += statistics.squares.sum();
  for (const Matrix* cross : {&sums.compact_cross, &sums.censored.cross}) {
    if (cross->size() > 0) statistics.cross += cross->leftCols(statistics.cross.rows()).transpose();
  }
  add_part(statistics.squares, sums.censored.squares);
  statistics.censored_counts = std::move(sums.censored.counts);
  statistics.missing_information = std::move(sums.censored.missing_information);
  return std::move(statistics);
}

}  // namespace lingauss
