#include <numbers>

#include "base/checks.h"
#include "base/parallel.h"
#include "base/random.h"
#include "math/distributions.h"
#include "metrics/hull.h"
#include "metrics/resampled_trials.h"

namespace lingauss {
namespace {

using Figure = SourceBootstrap::Figure;

/// About 1,000 resamples, which is what Efron and Tibshirani ask for percentile intervals.
constexpr Index kBatches = 32;
constexpr Index kFigures = static_cast<Index>(Figure::misleading_nontargets) + 1;
/// The least score above 0.
constexpr double kAboveZero = std::numeric_limits<double>::min();

/// One resample of a batch.
class Resample {
 public:
  Resample(const ResampledTrials& trials, const std::array<ResampledTrials::ClassSums, 2>& sums, Index which)
      : trials_(trials), target_loss_(sums[0].loss.at(which)), nontarget_loss_(sums[1].loss.at(which)) {
    for (std::size_t bin = 0; bin < sums[0].bins.size(); ++bin) {
      const Weights weights{sums[0].bins[bin][which], sums[1].bins[bin][which]};
      below_.push_back({all().targets + weights.targets, all().nontargets + weights.nontargets});
      if (weights.targets + weights.nontargets > 0) add_to_hull(pools_, weights);
    }
  }

  [[nodiscard]] bool has_both_classes() const { return all().targets > 0 && all().nontargets > 0; }

  /// In the order of `Figure`.
  [[nodiscard]] std::array<double, kFigures> figures(const CostModel& costs) const {
    const Hull hull(pools_);
    const double threshold = bayes_threshold(costs);
    const double cllr =
        (target_loss_ / all().targets + nontarget_loss_ / all().nontargets) / (2 * std::numbers::ln2);
    return {hull.eer(),
            hull.least_cost(costs),
            detection_cost(costs, miss(threshold), false_alarm(threshold)),
            trials_.is_cllr_infinite() ? std::numeric_limits<double>::infinity() : cllr,
            hull.least_entropy(0.5, 0.5),
            miss(0),
            false_alarm(kAboveZero)};
  }

 private:
  struct Weights {
    double targets = 0;
    double nontargets = 0;
  };

  [[nodiscard]] const Weights& all() const { return below_.back(); }
  [[nodiscard]] double miss(double threshold) const {
    return below_[trials_.bins_below(threshold)].targets / all().targets;
  }
  [[nodiscard]] double false_alarm(double threshold) const {
    return 1 - below_[trials_.bins_below(threshold)].nontargets / all().nontargets;
  }

  const ResampledTrials& trials_;
  double target_loss_;
  double nontarget_loss_;
  /// Entry i is of the first i bins.
  std::vector<Weights> below_{1};
  std::vector<Weights> pools_;
};

/// Percentiles of few sources lie too close together, as a normal interval does where Student's is due. This
/// many deviations mend both that and the divisor of the variance (Hesterberg's expanded percentile
/// interval).
double expanded_deviations(double level, Index sources) {
  const double z = normal_quantile((1 + level) / 2);
  const auto freedom = static_cast<double>(sources - 1);
  // Student's quantile, by Fisher's expansion.
  const double t = z + (std::pow(z, 3) + z) / (4 * freedom) +
                   (5 * std::pow(z, 5) + 16 * std::pow(z, 3) + 3 * z) / (96 * freedom * freedom);
  return t * std::sqrt(1 + 1 / freedom);
}

/// How fast a figure's standard error grows with its value. For a mean over sources, the jackknife's estimate
/// of that is a sixth of the resamples' skewness.
double acceleration_of(const std::vector<double>& values) {
  const Eigen::Map<const Eigen::ArrayXd> all(values.data(), std::ssize(values));
  const Eigen::ArrayXd centred = all - all.mean();
  const double skewness = centred.cube().mean() / std::pow(centred.square().mean(), 1.5);
  return std::isfinite(skewness) ? skewness / 6 : 0;
}

std::vector<std::string> interval_warnings(const ResampledTrials& trials, Index sources,
                                           std::span<const bool> is_target,
                                           const Eigen::Ref<const TrialSides>& sides) {
  // In simulations, the EER's 95% interval covered 91% of the time with 10 sources, and 76% with 5.
  constexpr Index kFewSources = 10;
  std::vector<std::string> sentences;
  if (sources < kFewSources) {
    sentences.push_back(text("The targets or the non-targets come from only ", sources,
                             " sources, so the intervals may be too narrow. Test more sources."));
  }
  if (trials.are_separated()) {
    sentences.push_back(
        text("No target scores below a non-target, so resampling finds no errors, and an interval ",
             "of 0 to 0 is no proof. Up to 3 sources in ", sources, " could still give errors."));
  }
  Index split_targets = 0;
  for (Index i = 0; i < sides.rows(); ++i)
    split_targets += is_target[i] && sides(i, 0) != sides(i, 1) ? 1 : 0;
  if (split_targets > 0) {
    sentences.push_back(text("The two sides have different sources in ", split_targets,
                             " of the targets. Name ",
                             "each side's source, not its sample, or the intervals will be too narrow."));
  }
  return sentences;
}

}  // namespace

SourceBootstrap::SourceBootstrap(std::span<const double> scores, std::span<const bool> is_target,
                                 const Eigen::Ref<const TrialSides>& sources,
                                 const std::vector<CostModel>& costs, std::uint64_t seed,
                                 const Execution& execution) {
  std::vector<double> thresholds{0, kAboveZero};
  for (const CostModel& application : costs) {
    check_costs(application);
    thresholds.push_back(bayes_threshold(application));
  }
  const ResampledTrials trials(scores, is_target, sources, thresholds);
  sources_ = std::ranges::min(trials.sources_by_class());
  if (sources_ < 2) fail("intervals need targets and non-targets from two sources or more");
  warnings_ = interval_warnings(trials, sources_, is_target, sources);

  // A resample that lacks a class keeps its NaN.
  figures_.assign(costs.size(), Matrix::Constant(kBatches * ResampledTrials::kBatch, kFigures, std::nan("")));
  std::array<std::uint64_t, kBatches> seeds{};
  std::ranges::generate(seeds, Random(seed));
  parallel_for(execution, kBatches, [&](Index batch, int worker) {
    if (worker == 0) poll(execution, {"Resampling sources", batch, kBatches});
    const auto sums = trials.draw_batch(seeds.at(batch), batch == 0);
    for (Index r = 0; r < ResampledTrials::kBatch; ++r) {
      const Resample resample(trials, sums, r);
      for (std::size_t c = 0; c < costs.size() && resample.has_both_classes(); ++c)
        std::ranges::copy(resample.figures(costs[c]), &figures_[c](batch * ResampledTrials::kBatch + r, 0));
    }
  });
}

SourceBootstrap::Interval SourceBootstrap::interval(Figure figure, double level, Index application) const {
  if (!(level > 0 && level < 1)) fail("the level is ", level, "; it must lie between 0 and 1, as 0.95 does");
  if (application < 0 || application >= std::ssize(figures_)) fail("there is no application ", application);
  const auto column = figures_[application].col(static_cast<Index>(figure));
  std::vector<double> values;
  std::copy_if(column.begin(), column.end(), std::back_inserter(values),
               [](double value) { return !std::isnan(value); });
  std::ranges::sort(values);
  // Efron's BCa interval. Its bias term matters, as a figure at the best threshold flatters the sample, and a
  // resample again.
  const auto ties = std::ranges::equal_range(values, column[0]);
  const auto count = static_cast<double>(values.size());
  constexpr double kLeastShare = 1e-15;  // The bias stays finite where every resample lies on one side.
  const double below = (ties.begin() - values.begin() + static_cast<double>(ties.size()) / 2) / count;
  const double bias = normal_quantile(std::clamp(below, kLeastShare, 1 - kLeastShare));
  const double acceleration = acceleration_of(values);
  const auto at = [&](double deviations) {
    // At 0, the limit has run off the end of the resamples.
    const double divisor = std::max(0.0, 1 - acceleration * (bias + deviations));
    return values[std::lround(normal_cdf(bias + (bias + deviations) / divisor) * (count - 1))];
  };
  const double reach = expanded_deviations(level, sources_);
  // The correction must not carry the interval past the figure itself.
  return {std::min(at(-reach), column[0]), std::max(at(reach), column[0])};
}

}  // namespace lingauss
