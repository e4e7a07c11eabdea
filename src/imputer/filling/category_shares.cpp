#include "imputer/filling/category_shares.h"

#include "linalg/decompositions.h"
#include "math/weights.h"

namespace lingauss {

CategoryShares::CategoryShares(const std::vector<ColumnMap>& maps, Index first, const Vector& mean,
                               Matrix covariance)
    : zeros_(mean.size()), steps_(mean.size()) {
  constexpr double kLeastShare = 1e-5;  // Below one row in the largest sample.
  const Index count = mean.size();
  Vector shares(count + 1);
  for (Index k = 0; k < count; ++k) {
    zeros_[k] = maps[first + k].forward(0);
    steps_[k] = 1 / maps[first + k].scale();
    shares[k] = maps[first + k].inverse(mean[k]);
  }
  shares[count] = 1 - shares.head(count).sum();
  invert_positive_definite(covariance);
  // p(rest | category) is in proportion to N(indicators | rest) / N(indicators).
  offsets_ = shares.cwiseMax(kLeastShare).array().log().matrix() - log_densities(mean, covariance);
}

Vector CategoryShares::log_densities(const Vector& mean, const Matrix& precision) const {
  Vector logs = Vector::Zero(mean.size() + 1);
  for (Index k = 0; k < mean.size(); ++k)
    logs[k] = -steps_[k] * (precision.row(k).dot(zeros_ - mean) + steps_[k] * precision(k, k) / 2);
  return logs;
}

Vector CategoryShares::operator()(const Vector& mean, const Matrix& precision) const {
  Vector shares = offsets_ + log_densities(mean, precision);
  normalize_logarithms(Eigen::Map<Matrix>(shares.data(), 1, shares.size()));
  return shares;
}

}  // namespace lingauss
