#include "table/detection_curve.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/checks.h"
#include "linalg/decompositions.h"
#include "math/distributions.h"
#include "math/softly_cut_normal.h"
#include "table/profile.h"

namespace lingauss {
namespace {

std::vector<Index> with_at_least(const Levels& levels, double cells) {
  std::vector<Index> chosen;
  for (Index j = 0; j < levels.counts.size(); ++j) {
    if (levels.counts[j] >= cells) chosen.push_back(j);
  }
  return chosen;
}

/// From -0.5 to 0.5. Ties share theirs.
Vector middle_ranks(const Vector& values) {
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  return values.unaryExpr([&](double value) {
    const auto [first, end] = std::ranges::equal_range(sorted, value);
    return static_cast<double>((first - sorted.begin()) + (end - sorted.begin())) /
               static_cast<double>(2 * sorted.size()) -
           0.5;
  });
}

/// Of those that vary in three cells or more.
Vector variances_of(const Levels& levels, std::vector<Index>& chosen) {
  chosen = with_at_least(levels, std::min(3.0, levels.cells - 1));
  std::erase_if(chosen, [&](Index j) { return !(levels.squares[j] > 0); });
  return levels.squares(chosen).array() / (levels.counts(chosen).array() - 1);
}

/// One normal distribution for each column, fitted in turn with the curve.
class CurveFit {
 public:
  CurveFit(Levels levels, double typical_variance)
      : levels_(std::move(levels)),
        typical_variance_(typical_variance),
        means_(levels_.means),
        variances_((levels_.squares.array() + kPriorCells * typical_variance) /
                   (levels_.counts.array() + kPriorCells - 1)) {
    const double share = 1 - levels_.counts.mean() / levels_.cells;
    const double spread = std::sqrt((means_.array() - means_.mean()).square().mean() + typical_variance);
    curve_ = {quantile_of(means_, share), spread, share / 10};
    widest_ = kWidest * spread;
  }

  DetectionCurve run() {
    constexpr int kRounds = 60;
    for (int round = 0; round < kRounds; ++round) {
      update_curve();
      update_columns();
    }
    return curve_;
  }

 private:
  static constexpr double kPriorCells = 4;
  /// In deviations of all cells. So wide a curve is flat.
  static constexpr double kWidest = 20;

  /// A step of EM, with each gap at its distribution under the curve.
  void update_columns() {
    for (Index j = 0; j < means_.size(); ++j) {
      const double seen = levels_.counts[j];
      const double gaps = levels_.cells - seen;
      const auto [mean, variance] = SoftlyCutNormal{
          {means_[j], std::sqrt(variances_[j]), -HUGE_VAL, curve_.centre},
          {curve_.width, curve_.chance}}.moments();
      means_[j] = (seen * levels_.means[j] + gaps * mean) / levels_.cells;
      const double apart = seen * gaps / levels_.cells * std::pow(mean - levels_.means[j], 2);
      variances_[j] = (levels_.squares[j] + gaps * variance + apart + kPriorCells * typical_variance_) /
                      (levels_.cells + kPriorCells - 1);
    }
  }

  /// A step of Fisher's scoring for the binomial counts of gaps, in centre / width and the logarithms of the
  /// width and the chance.
  void update_curve() {
    constexpr double kLongestMove = 0.5;
    constexpr double kLeastChance = 1e-4;
    constexpr double kMostChance = 0.9;
    constexpr double kNarrowest = 0.05;  // In a column's deviations. The counts cannot tell it from a limit.
    const double unit = std::sqrt(curve_.width * curve_.width + typical_variance_);
    Matrix information = Matrix::Identity(3, 3);
    Matrix move = Matrix::Zero(3, 1);
    for (Index j = 0; j < means_.size(); ++j) {
      const double variance = variances_[j] + curve_.width * curve_.width;
      const double z = (curve_.centre - means_[j]) / std::sqrt(variance);
      const double kept = std::max((1 - curve_.chance) * normal_cdf(-z), kLeastChance);
      const double density = (1 - curve_.chance) * std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
      const Eigen::Vector3d slopes(density * unit / std::sqrt(variance),
                                   -density * z * curve_.width * curve_.width / variance,
                                   curve_.chance * normal_cdf(-z));
      const double weight = 1 / (kept * (1 - kept));
      move += weight * (levels_.cells * kept - levels_.counts[j]) * slopes;
      for (Index a = 0; a < 3; ++a) information.row(a) += weight * levels_.cells * slopes[a] * slopes;
    }
    solve_cholesky(cholesky(std::move(information)), move);
    move = (move / 2).cwiseMin(kLongestMove).cwiseMax(-kLongestMove);
    curve_.centre += unit * move(0, 0);
    curve_.width =
        std::clamp(curve_.width * std::exp(move(1, 0)), kNarrowest * std::sqrt(typical_variance_), widest_);
    curve_.chance = std::clamp(curve_.chance * std::exp(move(2, 0)), kLeastChance, kMostChance);
  }

  Levels levels_;
  double typical_variance_;
  double widest_ = 0;
  Vector means_;
  Vector variances_;
  DetectionCurve curve_;
};

}  // namespace

Levels Levels::of(const ColumnMoments& moments) {
  return {moments.counts, moments.origins + moments.means, moments.squares,
          static_cast<double>(moments.rows)};
}

void Levels::keep_one_kind() {
  constexpr double kFarthest = 2;  // In distances between the first and last deciles: 6.4 normal deviations.
  std::vector<Index> chosen;
  const Vector variances = variances_of(*this, chosen);
  if (chosen.empty()) return;
  const Vector own = means(with_at_least(*this, 1));
  const double low = quantile_of(own, 0.1);
  const double high = quantile_of(own, 0.9);
  const double reach = kFarthest * std::max(high - low, std::sqrt(quantile_of(variances, 0.5)));
  counts = (means.array() >= low - reach && means.array() <= high + reach).select(counts, 0.0);
}

bool Levels::need_logarithms() const {
  std::vector<Index> chosen;
  const Vector variances = variances_of(*this, chosen);
  const Eigen::ArrayXd own = means(chosen);
  if (chosen.size() < 2 || quantile_of(own, 0.1) <= 0) return false;
  // The slope of log deviation on log mean is 1 for intensities, and 0 or less for their logarithms. It is
  // taken between the medians of the outer thirds, so that a few other columns do not move it.
  std::ranges::sort(chosen, {}, [&](Index j) { return means[j]; });
  const std::size_t third = (chosen.size() + 2) / 3;
  const auto medians = [&](std::span<const Index> part) {
    const std::vector<Index> listed(part.begin(), part.end());
    return std::pair(quantile_of(means(listed), 0.5),
                     quantile_of(squares(listed).array() / (counts(listed).array() - 1), 0.5));
  };
  const auto [low, low_variance] = medians(std::span(chosen).first(third));
  const auto [high, high_variance] = medians(std::span(chosen).last(third));
  // Logarithms that span a factor of two are rare, and so are intensities that do not.
  return low > 0 && high > 2 * low && high_variance / low_variance > high / low;
}

std::optional<DetectionCurve> find_detection_curve(const Levels& levels, bool is_demanded) {
  // Five tables of intensities had rank correlations from -0.45 to -0.89, and seven others none below -0.35,
  // which was on 16 columns. Where few columns have gaps, ties keep it small, so the gaps' mean rank counts
  // too.
  constexpr double kWeakestCorrelation = -0.3;
  constexpr double kHighestRankOfGaps = -0.15;
  constexpr double kLeastStudent = 5;
  constexpr Index kFewestColumns = 10;
  /// Between the quartiles of the columns' variances. Columns in different units are further apart.
  constexpr double kMostVarianceRatio = 16;
  constexpr Index kMostFitted = 5000;
  std::vector<Index> chosen;
  const Vector variances = variances_of(levels, chosen);
  chosen = with_at_least(levels, 1);
  const Vector gaps = levels.cells - levels.counts(chosen).array();
  if (variances.size() == 0 || gaps.sum() == 0) return std::nullopt;

  const Vector level_ranks = middle_ranks(levels.means(chosen));
  const double correlation = level_ranks.normalized().dot(middle_ranks(gaps).normalized());
  const double student =
      -correlation * std::sqrt(static_cast<double>(gaps.size() - 2) / (1 - correlation * correlation));
  const bool is_plain =
      gaps.size() >= kFewestColumns && !(student < kLeastStudent) &&
      (correlation < kWeakestCorrelation || level_ranks.dot(gaps) / gaps.sum() < kHighestRankOfGaps) &&
      quantile_of(variances, 0.75) < kMostVarianceRatio * quantile_of(variances, 0.25);
  if (!is_plain && !is_demanded) return std::nullopt;

  std::vector<Index> fitted;
  const Index count = std::min(gaps.size(), kMostFitted);
  fitted.reserve(count);
  for (Index k = 0; k < count; ++k) fitted.push_back(chosen[k * gaps.size() / count]);
  DetectionCurve curve =
      CurveFit({levels.counts(fitted), levels.means(fitted), levels.squares(fitted), levels.cells},
               quantile_of(variances, 0.5))
          .run();
  curve.rank_correlation = correlation;
  return curve;
}

bool has_scale_of_ratings(const ColumnMoments& moments) {
  constexpr double kHighestRating = 100;
  const auto is_rating = [=](const Vector& ends) {
    return (2 * ends.array() == (2 * ends.array()).round() && ends.array().abs() <= kHighestRating).eval();
  };
  return (moments.counts.array() == 0 || (is_rating(moments.lowest) && is_rating(moments.highest))).all();
}

bool may_have_curve(const DetectionLimit& given, const ColumnMoments& moments) {
  const bool has_limits = moments.has_limits || given.is_minimum || !given.values.empty();
  if (given.has_curve == true && has_limits) {
    fail(mention::flag("detection_curve", true),
         " says what the gaps mean, and so do their limits. Give only one of the two");
  }
  return given.has_curve.value_or(!has_limits && !has_scale_of_ratings(moments));
}

DetectionLimit with_detection_curve(DetectionLimit given, const ColumnMoments& moments) {
  if (!may_have_curve(given, moments)) return given;
  const bool is_demanded = given.has_curve.has_value();
  Levels levels = Levels::of(moments);
  if (!is_demanded && levels.need_logarithms()) return given;
  levels.keep_one_kind();
  const std::optional<DetectionCurve> curve = find_detection_curve(levels, is_demanded);
  if (!curve) return given;
  for (const double count : levels.counts) given.values.push_back(count > 0 ? curve->centre : std::nan(""));
  given.edges = {Vector::Constant(levels.counts.size(), curve->width), curve->chance};
  return given;
}

}  // namespace lingauss
