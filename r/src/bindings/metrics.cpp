#include "lingauss/metrics.h"

#include "lingauss/calibration.h"
#include "lingauss/validation.h"
#include "models.h"
#include "routines.h"

namespace lingauss::r {
namespace {

struct ScoredTrials {
  std::vector<double> scores;
  /// A `std::vector<bool>` would pack them.
  Eigen::ArrayX<bool> flags;

  ScoredTrials(SEXP given_scores, SEXP is_target)
      : scores(cpp11::as_cpp<std::vector<double>>(given_scores)),
        flags(Eigen::Map<const Eigen::ArrayXi>(cpp11::safe[LOGICAL_RO](is_target), Rf_xlength(is_target)) !=
              0) {}

  [[nodiscard]] std::span<const bool> is_target() const {
    return {flags.data(), flags.data() + flags.size()};
  }
};

CostModel costs_from(SEXP costs) {
  const cpp11::doubles given(costs);
  return {given[0], given[1], given[2]};
}

cpp11::sexp evaluate_scores(SEXP scores, SEXP is_target, SEXP costs, SEXP higher_is_same) {
  const ScoredTrials trials(scores, is_target);
  const Evaluation found(trials.scores, trials.is_target(), costs_from(costs));
  require_direction(found, cpp11::as_cpp<bool>(higher_is_same));
  warn_of(found.warnings());
  const Bounds bounds = empirical_bounds(found.target_scores(), found.nontarget_scores());
  const MisleadingRates misleading = misleading_rates(found);
  const Evaluation::Roc roc = found.roc();
  const Fields curve{"threshold"_nm = to_r(roc.thresholds), "miss"_nm = to_r(roc.miss),
                     "false_alarm"_nm = to_r(roc.false_alarm)};
  return Fields{"eer"_nm = found.eer(),
                "min_dcf"_nm = found.min_dcf(),
                "act_dcf"_nm = found.actual_dcf(),
                "cllr"_nm = found.cllr(),
                "min_cllr"_nm = found.min_cllr(),
                "bounds"_nm = std::vector{bounds.low, bounds.high},
                "misleading"_nm = std::vector{misleading.targets, misleading.nontargets},
                "n_targets"_nm = static_cast<double>(found.targets()),
                "n_nontargets"_nm = static_cast<double>(found.nontargets()),
                "roc"_nm = curve.list()}
      .list();
}

cpp11::sexp source_intervals(SEXP scores, SEXP is_target, SEXP costs, SEXP sources, SEXP level,
                             SEXP threads) {
  using enum SourceBootstrap::Figure;
  const ScoredTrials trials(scores, is_target);
  const TrialSides sides = matrix_from(sources).cast<std::int32_t>();
  const SourceBootstrap resamples(trials.scores, trials.is_target(), sides, {costs_from(costs)}, 0,
                                  execution_from(threads));
  warn_of(resamples.warnings());
  Fields intervals;
  for (const auto& [name, figure] :
       {std::pair("eer", eer), std::pair("min_dcf", min_dcf), std::pair("act_dcf", act_dcf),
        std::pair("cllr", cllr), std::pair("min_cllr", min_cllr)}) {
    const auto [low, high] = resamples.interval(figure, cpp11::as_cpp<double>(level));
    intervals.add(name, to_r(std::vector{low, high}));
  }
  return intervals.list();
}

cpp11::sexp calibrated_scores(SEXP handle, SEXP scores, SEXP quality, SEXP bounded, SEXP threads) {
  Warnings warnings;
  const Vector ratios = std::get<Calibrator>(file_from(handle).model)
                            .transform(matrix_from(scores), matrix_from(quality),
                                       cpp11::as_cpp<bool>(bounded), execution_from(threads), &warnings);
  warn_of(warnings.messages());
  return to_r(ratios);
}

cpp11::sexp calibrator_systems(SEXP handle) {
  return to_r(static_cast<double>(std::get<Calibrator>(file_from(handle).model).systems()));
}

}  // namespace

void add_metrics(Routines& routines) {
  routines.add<calibrator_systems>("calibrator_systems");
  routines.add<calibrated_scores>("calibrate");
  routines.add<evaluate_scores>("evaluate");
  routines.add<source_intervals>("source_intervals");
}

}  // namespace lingauss::r
