#include <limits>
#include <numbers>

#include "base/checks.h"
#include "lingauss/metrics.h"
#include "lingauss/validation.h"
#include "math/logistic.h"
#include "metrics/hull.h"

namespace lingauss {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

void require_both_classes(std::size_t targets, std::size_t nontargets) {
  if (targets == 0) fail("the trials have no targets; both targets and non-targets are needed");
  if (nontargets == 0) fail("the trials have no non-targets; both targets and non-targets are needed");
}

SplitScores split_by_label(std::span<const double> scores, std::span<const bool> is_target,
                           bool allow_infinite) {
  if (scores.size() != is_target.size()) {
    fail("there are ", scores.size(), " scores but ", is_target.size(), " labels");
  }
  SplitScores split;
  split.targets.reserve(std::ranges::count(is_target, true));
  split.nontargets.reserve(std::ranges::count(is_target, false));
  for (std::size_t i = 0; i < scores.size(); ++i) {
    if (std::isnan(scores[i])) fail("score ", mention::position(i), " is ", mention::gap());
    if (std::isinf(scores[i]) && !allow_infinite) fail("score ", mention::position(i), " is infinity");
    (is_target[i] ? split.targets : split.nontargets).push_back(scores[i]);
  }
  require_both_classes(split.targets.size(), split.nontargets.size());
  return split;
}

/// The area under the ROC: the share of pairs of a target and a non-target in which the target scores higher,
/// with half for a tie. Both lists are sorted.
double area_under_roc(std::span<const double> targets, std::span<const double> nontargets) {
  double wins = 0;
  std::size_t lower = 0;
  std::size_t not_higher = 0;
  for (const double score : targets) {
    while (lower < nontargets.size() && nontargets[lower] < score) ++lower;
    while (not_higher < nontargets.size() && nontargets[not_higher] <= score) ++not_higher;
    wins += static_cast<double>(lower + not_higher) / 2;
  }
  return wins / static_cast<double>(targets.size()) / static_cast<double>(nontargets.size());
}

/// How far from a half the area of scores that tell nothing may lie: three of Mann and Whitney's standard
/// errors.
double chance_margin(std::size_t targets, std::size_t nontargets) {
  constexpr double kStandardErrors = 3;
  const auto m = static_cast<double>(targets);
  const auto n = static_cast<double>(nontargets);
  return kStandardErrors * std::sqrt((m + n + 1) / (12 * m * n));
}

bool scores_are_reversed(std::span<const double> targets, std::span<const double> nontargets) {
  // The margin is too small for many trials, which share their sources, and too large to reach for a few.
  constexpr double kLeastMargin = 0.05;
  constexpr double kGreatestMargin = 0.4;
  const double margin =
      std::clamp(chance_margin(targets.size(), nontargets.size()), kLeastMargin, kGreatestMargin);
  return area_under_roc(targets, nontargets) < 0.5 - margin;
}

std::vector<std::string> warn_if_reversed(std::span<const double> targets,
                                          std::span<const double> nontargets) {
  if (!scores_are_reversed(targets, nontargets)) return {};
  const double area = area_under_roc(targets, nontargets);
  return {
      text("A target scores lower than a non-target in ", std::round(100 * (1 - area)),
           "% of their pairs, but a higher score must mean the same source. Negate the scores if they are ",
           "distances, or check that the labels are not swapped.")};
}

}  // namespace

void require_direction(const Evaluation& evaluation, bool higher_is_same) {
  // Nearer to a half, the error rates are those of a useless system whichever way the scores are read.
  constexpr double kLeastMargin = 0.1;
  const std::span<const double> targets = evaluation.target_scores();
  const std::span<const double> nontargets = evaluation.nontarget_scores();
  const double area = area_under_roc(targets, nontargets);
  if (area >= 0.5 - std::max(chance_margin(targets.size(), nontargets.size()), kLeastMargin)) return;
  fail("a target scores ", higher_is_same ? "lower" : "higher", " than a non-target in ",
       std::round(100 * (1 - area)), "% of their pairs. If these are ",
       higher_is_same ? "distances" : "similarities", ", give ",
       mention::flag("higher_is_same", !higher_is_same), "; otherwise check that the labels are not swapped");
}

SplitScores split_scores(std::span<const double> scores, std::span<const bool> is_target) {
  return split_by_label(scores, is_target, /*allow_infinite=*/false);
}

std::vector<std::string> calibration_warnings(std::span<const double> scores,
                                              std::span<const bool> is_target) {
  SplitScores split = split_scores(scores, is_target);
  std::ranges::sort(split.targets);
  std::ranges::sort(split.nontargets);
  return warn_if_reversed(split.targets, split.nontargets);
}

Evaluation::Evaluation(std::span<const double> scores, std::span<const bool> is_target,
                       const CostModel& costs)
    : costs_(costs) {
  SplitScores split = split_by_label(scores, is_target, /*allow_infinite=*/true);
  targets_ = std::move(split.targets);
  nontargets_ = std::move(split.nontargets);
  prepare();
}

Evaluation::Evaluation(std::vector<double> targets, std::vector<double> nontargets, const CostModel& costs)
    : targets_(std::move(targets)), nontargets_(std::move(nontargets)), costs_(costs) {
  require_both_classes(targets_.size(), nontargets_.size());
  const auto is_nan = [](double score) { return std::isnan(score); };
  if (std::ranges::any_of(targets_, is_nan) || std::ranges::any_of(nontargets_, is_nan))
    fail("a score is ", mention::gap());
  prepare();
}

bool Evaluation::is_reversed() const { return scores_are_reversed(targets_, nontargets_); }

std::vector<std::string> Evaluation::warnings() const {
  std::vector<std::string> sentences = warn_if_reversed(targets_, nontargets_);
  const Index certain_errors = std::ssize(std::ranges::equal_range(targets_, -kInfinity)) +
                               std::ssize(std::ranges::equal_range(nontargets_, kInfinity));
  if (certain_errors > 0) {
    sentences.push_back(text("Cllr is infinite, because an infinite score is on the wrong side in ",
                             certain_errors, " of the trials. The other figures hold."));
  }
  return sentences;
}

template <class Visit>
void Evaluation::for_each_distinct_score(Visit visit) const {
  for_each_tie(targets_, nontargets_, [&](double score, double targets, double nontargets) {
    visit(score, Pool{targets, nontargets});
  });
}

void Evaluation::prepare() {
  check_costs(costs_);
  std::ranges::sort(targets_);
  std::ranges::sort(nontargets_);
  for_each_distinct_score([&](double /*score*/, Pool tied) { add_to_hull(pools_, tied); });
}

double Evaluation::eer() const { return Hull(pools_).eer(); }

double Evaluation::cost(double miss, double false_alarm) const {
  return detection_cost(costs_, miss, false_alarm);
}

double Evaluation::min_dcf() const { return Hull(pools_).least_cost(costs_); }

double Evaluation::actual_dcf() const {
  const double threshold = bayes_threshold(costs_);
  return cost(share_below(targets_, threshold), 1 - share_below(nontargets_, threshold));
}

double Evaluation::entropy(double prior_log_odds) const {
  double target_loss = 0;
  double nontarget_loss = 0;
  for (const double score : targets_) target_loss += softplus(-score - prior_log_odds);
  for (const double score : nontargets_) nontarget_loss += softplus(score + prior_log_odds);
  return (sigmoid(prior_log_odds) * target_loss / targets() +
          sigmoid(-prior_log_odds) * nontarget_loss / nontargets()) /
         std::numbers::ln2;
}

double Evaluation::least_entropy(double prior_log_odds) const {
  return Hull(pools_).least_entropy(sigmoid(prior_log_odds), sigmoid(-prior_log_odds));
}

double Evaluation::cllr() const { return entropy(0); }

double Evaluation::min_cllr() const { return least_entropy(0); }

Evaluation::CrossEntropy Evaluation::cross_entropy(const Vector& prior_log_odds) const {
  return {prior_log_odds.unaryExpr([&](double odds) { return entropy(odds); }),
          prior_log_odds.unaryExpr([&](double odds) { return least_entropy(odds); }),
          prior_log_odds.unaryExpr([](double odds) {
            return (sigmoid(odds) * softplus(-odds) + sigmoid(-odds) * softplus(odds)) / std::numbers::ln2;
          })};
}

double Evaluation::threshold_at_far(double rate) const {
  const double threshold = threshold_at_rate(nontargets_, rate, "false-accept rate", "non-target trials");
  return threshold == -kInfinity ? std::min(targets_.front(), nontargets_.front()) : threshold;
}

double Evaluation::tar_at_far(double rate) const { return 1 - share_below(targets_, threshold_at_far(rate)); }

Evaluation::Roc Evaluation::roc() const {
  Index size = 1;
  for_each_distinct_score([&](double /*score*/, Pool /*tied*/) { ++size; });
  Roc curve{Vector::Constant(size, kInfinity), Vector::Zero(size), Vector::Constant(size, nontargets())};
  Index at = 0;
  for_each_distinct_score([&](double score, Pool tied) {
    curve.thresholds[at++] = score;
    curve.miss[at] = curve.miss[at - 1] + tied.targets;
    curve.false_alarm[at] = curve.false_alarm[at - 1] - tied.nontargets;
  });
  curve.miss /= static_cast<double>(targets());
  curve.false_alarm /= static_cast<double>(nontargets());
  return curve;
}

}  // namespace lingauss
