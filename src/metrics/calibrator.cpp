#include "lingauss/calibrator.h"

#include <algorithm>

#include "base/checks.h"
#include "base/parallel.h"
#include "table/screening.h"

namespace lingauss {
namespace {

void require_row_each(Rows scores, Rows quality) {
  if (quality.cols() > 0 && quality.rows() != scores.rows())
    fail("there are scores of ", scores.rows(), " trials, but side information of ", quality.rows());
}

/// Trial `i`'s scores, then its side information.
void copy_features(Rows scores, Rows quality, Index i, double* features) {
  scores.copy_row(i, features);
  if (quality.cols() > 0) quality.copy_row(i, features + scores.cols());
  for (Index j = 0; j < scores.cols() + quality.cols(); ++j) {
    if (std::isfinite(features[j])) continue;
    const bool is_score = j < scores.cols();
    fail_at_row(i, "holds ", std::isnan(features[j]) ? mention::gap() : "infinity", " in ",
                mention::column(is_score ? j : j - scores.cols()),
                is_score ? " of the scores" : " of the side information", "; a calibrator needs every value");
  }
}

Matrix features_of_class(Rows scores, Rows quality, std::span<const bool> is_target, bool targets) {
  Matrix features(std::ranges::count(is_target, targets), scores.cols() + quality.cols());
  if (features.rows() == 0)
    fail("the trials have no ", targets ? "targets" : "non-targets",
         "; both targets and non-targets are needed");
  for (Index i = 0, row = 0; i < scores.rows(); ++i) {
    if (is_target[i] == targets) copy_features(scores, quality, i, &features(row++, 0));
  }
  return features;
}

/// Whether most of a system's targets lie below most of its non-targets, as distances do.
bool runs_downward(std::span<const double> targets, std::span<const double> nontargets) {
  // Enough to tell, and quick to sort.
  constexpr std::size_t kMostScores = 10'000;
  const auto thinned = [](std::span<const double> scores) {
    std::vector<double> kept;
    for (std::size_t i = 0; i < scores.size(); i += 1 + scores.size() / kMostScores)
      kept.push_back(scores[i]);
    return kept;
  };
  return Evaluation(thinned(targets), thinned(nontargets)).is_reversed();
}

/// Chooses system `j`'s curve, and passes its scores through it.
ScoreCurve prepare_system(Matrix& targets, Matrix& nontargets, Index j, const CalibratorOptions& options,
                          std::vector<Message>& warnings) {
  std::vector<double> target_scores(targets.col(j).begin(), targets.col(j).end());
  std::vector<double> nontarget_scores(nontargets.col(j).begin(), nontargets.col(j).end());
  const bool is_distance = runs_downward(target_scores, nontarget_scores);
  if (is_distance) {
    warnings.push_back(
        message("The targets of system ", j + 1, " score lower than its non-targets, so its scores are ",
                "taken for distances. If they are not, check that the labels are not swapped."));
    for (auto* part : {&target_scores, &nontarget_scores})
      std::ranges::transform(*part, part->begin(), std::negate());
  }
  if (!options.curve) return {};
  ScoreCurve curve = choose_score_curve(target_scores, nontarget_scores);
  if (is_distance) curve.centre = -curve.centre;
  for (Matrix* features : {&targets, &nontargets}) {
    for (double& score : features->col(j)) score = curve(score);
  }
  return curve;
}

std::vector<double> fused_scores(const Matrix& features, const Vector& weights) {
  std::vector<double> ratios(features.rows());
  for (Index i = 0; i < features.rows(); ++i) ratios[i] = features.row(i).dot(weights);
  return ratios;
}

void warn_of_unseen_quality(const Calibrator::Inputs& inputs, Rows quality, Warnings& warnings) {
  Vector row(quality.cols());
  Index count = 0;
  Message finding;
  for (Index i = 0; i < quality.rows(); ++i) {
    quality.copy_row(i, row.data());
    for (Index j = 0; j < row.size(); ++j) {
      const double least = inputs.least_quality[j];
      const double greatest = inputs.greatest_quality[j];
      const ValueRange range{.low = least, .high = greatest};
      if (range.width() == 0 || !range.far_limits().excludes(row[j])) continue;  // A constant has no weight.
      if (count++ == 0) {
        finding =
            message(mention::row(i), " has ", row[j], " in ", mention::column(j),
                    " of the side information, which ran from ", least, " to ", greatest, " in training");
      }
      break;
    }
  }
  if (count > 0)
    warnings.add("far_quality", count, finding, "Its ratio is extrapolated. Check the units and the order.");
}

}  // namespace

Calibrator::Calibrator(Inputs inputs, ScoreCalibration calibration)
    : inputs_(std::move(inputs)), calibration_(std::move(calibration)) {
  const auto& [curves, weights, least, greatest] = inputs_;
  if (curves.empty() || least.size() != columns() - systems() || greatest.size() != least.size())
    fail("a calibrator needs a system, and a weight for each system and each column of side information");
  const auto is_sound = [](const ScoreCurve& curve) {
    return std::isfinite(curve.centre) && curve.width > 0;
  };
  const ScoreCalibration::Parameters& map = calibration_.parameters();
  if (map.line.slope != 1 || !calibration_.is_line() || !map.bounds)
    fail("a calibrator's calibration is an offset with bounds");
  if (!weights.allFinite() || !std::ranges::all_of(curves, is_sound))
    fail("a calibrator's parameters are out of range");
}

Vector Calibrator::transform(Rows scores, Rows quality, bool bounded, const Execution& execution,
                             Warnings* warnings) const {
  if (scores.cols() != systems())
    fail("the calibrator was fitted on the scores of ", systems(), " system(s), and is given ",
         scores.cols());
  if (quality.cols() != columns() - systems()) {
    fail("the calibrator was fitted with ", columns() - systems(), " column(s) of side information (",
         mention::option("quality"), "), ", "and is given ", quality.cols());
  }
  require_row_each(scores, quality);
  constexpr Index kTrialsInTask = Index{1} << 16;
  const ScoreCalibration map = bounded ? calibration_.clipped() : calibration_;
  Vector ratios(scores.rows());
  for_each_tile(execution, scores.rows(), kTrialsInTask, [&](Index first, Index count, int) {
    Vector features(columns());
    for (Index i = first; i < first + count; ++i) {
      copy_features(scores, quality, i, features.data());
      for (Index j = 0; j < systems(); ++j) features[j] = inputs_.curves[j](features[j]);
      ratios[i] = map(features.dot(inputs_.weights));
      if (std::isnan(ratios[i])) fail_at_row(i, "has values so large that its ratio overflows");
    }
  });
  if (warnings != nullptr && quality.cols() > 0) warn_of_unseen_quality(inputs_, quality, *warnings);
  return ratios;
}

CalibratorFit fit_calibrator(Rows scores, std::span<const bool> is_target, Rows quality,
                             const CalibratorOptions& options, const Execution& execution) {
  if (scores.cols() == 0) fail("there are no scores");
  if (scores.rows() != std::ssize(is_target))
    fail("there are scores of ", scores.rows(), " trials, but ", is_target.size(), " labels");
  require_row_each(scores, quality);
  Matrix targets = features_of_class(scores, quality, is_target, true);
  Matrix nontargets = features_of_class(scores, quality, is_target, false);
  if (!options.trust_input) {
    refuse_gap_codes(scores, "the scores", execution);
    if (quality.cols() > 0) refuse_gap_codes(quality, "the side information", execution);
  }

  FitSummary summary{.rows = scores.rows()};
  Calibrator::Inputs inputs{.least_quality = Vector(quality.cols()),
                            .greatest_quality = Vector(quality.cols())};
  for (Index j = 0; j < scores.cols(); ++j) {
    inputs.curves.push_back(prepare_system(targets, nontargets, j, options, summary.warnings));
    poll(execution);
  }
  for (Index j = 0; j < quality.cols(); ++j) {
    const Index column = scores.cols() + j;
    inputs.least_quality[j] = std::min(targets.col(column).minCoeff(), nontargets.col(column).minCoeff());
    inputs.greatest_quality[j] = std::max(targets.col(column).maxCoeff(), nontargets.col(column).maxCoeff());
  }
  const auto [weights, offset] = fit_fusion(targets, nontargets, execution);
  inputs.weights = weights;
  const ScoreCalibration calibration = ScoreCalibration({.line = {.offset = offset}})
                                           .validated({.targets = fused_scores(targets, weights),
                                                       .nontargets = fused_scores(nontargets, weights)});
  return {Calibrator(std::move(inputs), calibration), std::move(summary)};
}

}  // namespace lingauss
