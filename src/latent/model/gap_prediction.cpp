#include "latent/model/gap_prediction.h"

#include <algorithm>
#include <cmath>

#include "linalg/products.h"

namespace lingauss {

void GapPrediction::set_row(const LatentPosteriors& posteriors, const Cells& tile, Index i, Index first_row) {
  mean_ = posteriors.means().row(i).data();
  covariance_ = posteriors.covariance(i);
  find_censored(tile, i, first_row, model_->parameters().detection_limits, censored_,
                model_->parameters().detection_edges);
  sites_.clear();
  std::size_t next = 0;
  for (const CensoredCell& cell : censored_)
    sites_.push_back(model_->noise_variance()[cell.column] > 0 ? &posteriors.censored()->of(i)[next++]
                                                               : nullptr);
}

void GapPrediction::set_row(const CompactPosteriors& posteriors, const Cells& /*tile*/, Index i,
                            Index /*first_row*/) {
  mean_ = posteriors.means().row(i).data();
  covariance_ = posteriors.covariance(i);
  censored_.clear();
}

const std::vector<Index>& GapPrediction::find_gaps(const Rows& tile, Index i) {
  gaps_.resize(tile.cols());
  Index found = 0;
  tile.visit_row(i, [&](const auto* row) {
    for (Index j = 0; j < tile.cols(); ++j) {
      gaps_[found] = j;
      found += std::isnan(row[j]) ? 1 : 0;
    }
  });
  gaps_.resize(found);
  return gaps_;
}

Vector GapPrediction::noise_of(const std::vector<Index>& columns, const double* mean,
                               const double* covariance) const {
  Vector noise(std::ssize(columns));
  for (Index k = 0; k < noise.size(); ++k) noise[k] = model_->noise_variance()[columns[k]];
  const Matrix& uncertainty = model_->parameters().uncertainty;
  if (uncertainty.size() == 0) return noise;
  Vector weights(uncertainty.cols());
  for (Index a = 0, place = 0; a <= model_->rank(); ++a) {
    for (Index b = 0; b <= a; ++b, ++place) {
      const double spread = covariance && a < model_->rank() ? covariance[place] : 0;
      weights[place] = (a == b ? 1 : 2) * (mean[a] * mean[b] + spread);
    }
  }
  for (Index k = 0; k < noise.size(); ++k) {
    noise[k] *= 1 + std::max(0.0, uncertainty.row(columns[k] % uncertainty.rows()).dot(weights));
  }
  return noise;
}

double GapPrediction::widening(Index j, double variance) const {
  const double scale = model_->parameters().deviation_scale;
  const Vector& counts = model_->findings().observed_counts;
  if (scale == 1 || variance == 0 || counts.size() == 0) return 1;
  // With nothing else to go by, a new cell has Student's distribution about its column's mean.
  const double most = (model_->independent_loadings().row(j).squaredNorm() + model_->noise_variance()[j]) *
                      (counts[j] + 1) / std::max(counts[j] - 3, 1.0);
  return std::clamp(std::sqrt(most / variance), 1.0, scale);
}

const std::vector<TruncatedNormal>& GapPrediction::predict(const std::vector<Index>& columns) {
  const Index count = std::ssize(columns);
  const Matrix& loadings = model_->independent_loadings();
  const Eigen::Map<const Vector> latent(mean_, model_->rank());
  predicted_.resize(count);
  if (widenings_.size() < count) widenings_.setOnes(count);
  for (Index k = 0; k < count; ++k)
    predicted_[k] = {model_->mean()[columns[k]] + loadings.row(columns[k]).dot(latent), 0};
  if (with_deviations_ && count > 0) {
    Matrix chosen(count, model_->rank());
    for (Index k = 0; k < count; ++k) chosen.row(k) = loadings.row(columns[k]);
    const Vector signal =
        multiply(chosen, unpack_triangle(covariance_, model_->rank())).cwiseProduct(chosen).rowwise().sum();
    const Vector variances = signal.cwiseMax(0.0) + noise_of(columns, mean_, covariance_);
    for (Index k = 0; k < count; ++k) {
      widenings_[k] = widening(columns[k], variances[k]);
      predicted_[k].deviation = widenings_[k] * std::sqrt(variances[k]);
    }
  }
  if (!censored_.empty()) apply_limits(columns);
  return predicted_;
}

/// A censored cell has the distribution that the row's other cells give it, truncated at its own limits.
void GapPrediction::apply_limits(const std::vector<Index>& columns) {
  const Vector noise = noise_of(columns, mean_, covariance_);
  for (Index k = 0; k < noise.size(); ++k) {
    const Index j = columns[k];
    const auto cell = std::ranges::lower_bound(censored_, j, {}, &CensoredCell::column);
    if (cell == censored_.end() || cell->column != j) continue;
    if (const CensoredCells::Site* site = sites_[cell - censored_.begin()]) {
      const double unit = model_->noise_variance()[j];
      const TruncatedNormal cut{model_->mean()[j] + std::sqrt(unit) * (site->origin + site->cavity_mean),
                                std::sqrt(unit * site->cavity_variance + noise[k]), cell->low, cell->high};
      predicted_[k] = SoftlyCutNormal{cut, cell->edge}.as_truncated();
    } else if (cell->edge.is_hard()) {
      predicted_[k].mean = std::clamp(predicted_[k].mean, cell->low, cell->high);
    }
  }
}

}  // namespace lingauss
