#include "verifier/chain/calibrating.h"

#include <bit>

#include "base/checks.h"
#include "verifier/chain/final_map.h"

namespace lingauss {
namespace {

/// It does not depend on the trials' order.
Index digest_of(std::span<const double> scores) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;  // Knuth's multiplicative hashing.
  std::uint64_t sum = 0;
  for (const double score : scores) {
    // As float32, a score is the same after it has been written as text.
    const std::uint64_t mixed = std::bit_cast<std::uint32_t>(static_cast<float>(score)) * kGoldenRatio;
    sum += (mixed ^ mixed >> 32) * kGoldenRatio;
  }
  return static_cast<Index>(sum);
}

void map_scores(SplitScores& scores, const auto& map) {
  for (auto* part : {&scores.targets, &scores.nontargets}) std::ranges::transform(*part, part->begin(), map);
}

}  // namespace

FadingCalibration fading_calibration(const Verifier::Chain& chain) {
  const Calibration line = FinalMap(chain).tangent();
  const double pair_information = complete_pair_information(chain.model);
  return {line, chain.recalibration ? chain.recalibration->first_line : line,
          chain.calibration_information * pair_information, chain.set_damping, pair_information};
}

void fit_chain_calibration(const SplitScores& raw, Verifier::Chain& chain) {
  const auto [curve, line] = chain.fits_curve
                                 ? fit_curve_calibration(raw.targets, raw.nontargets)
                                 : CurveCalibration{{}, fit_calibration(raw.targets, raw.nontargets)};
  chain.curve = curve;
  chain.calibration = line;
}

Evaluation validate_calibration(SplitScores raw, Verifier::Chain& chain) {
  map_scores(raw, [&](double score) {
    return chain.calibration.slope * chain.curve(score) + chain.calibration.offset;
  });
  Evaluation evaluation(std::move(raw.targets), std::move(raw.nontargets));
  chain.bounds = empirical_bounds(evaluation.target_scores(), evaluation.nontarget_scores());
  return evaluation;
}

Verifier Verifier::with_calibration(const Calibration& calibration) const {
  Chain changed = chain();
  changed.calibration = calibration;
  changed.curve = {};
  changed.set_damping = 0;
  changed.bounds.reset();
  changed.is_bounded = false;
  changed.recalibration.reset();
  return Verifier(std::move(changed));
}

Verifier Verifier::bounded() const {
  if (!chain().bounds) {
    fail(mention::option("bounded"),
         " needs a model that knows its bounds, and this one has no record of any trials. Fit a "
         "verifier, "
         "or calibrate this model on trials of your own");
  }
  Chain changed = chain();
  changed.is_bounded = true;
  return Verifier(std::move(changed));
}

Verifier Verifier::recalibrate(std::span<const double> scores, std::span<const bool> is_target) const {
  if (chain().is_bounded) fail("bounded scores cannot be recalibrated");
  SplitScores raw = split_scores(scores, is_target);
  const FinalMap before(chain());
  Recalibration record = chain().recalibration.value_or(Recalibration{.first_line = before.tangent()});
  const Index digest = digest_of(scores);
  if (std::ranges::count(record.digests, digest) > 0) {
    fail(
        "this model is already calibrated on these very scores, so they are an earlier model's, and would "
        "correct "
        "it twice. Score the trials with this model, or calibrate the earlier one");
  }
  map_scores(raw, [&](double score) {
    const double uncurved = before.uncurved(score);
    if (!std::isfinite(uncurved)) fail("this model cannot have given a score of ", score);
    return uncurved;
  });
  Chain changed = chain();
  if (changed.calibration_information == 0) {
    // These scores had the whole line, whatever their gaps, as if it were a recalibration of raw ones.
    changed.calibration_information = 1;
    record.first_line = {};
  }
  fit_chain_calibration(raw, changed);
  const Evaluation evaluation = validate_calibration(std::move(raw), changed);

  // Where next to nothing changed, these may well be the new model's scores too.
  constexpr double kNegligible = 1e-4;
  const Calibration after = FinalMap(changed).tangent();
  if (std::abs(after.slope / before.tangent().slope - 1) + std::abs(after.offset - before.tangent().offset) >
      kNegligible)
    record.digests.push_back(digest);
  changed.recalibration = {evaluation.targets(), evaluation.nontargets(), evaluation.eer(),
                           evaluation.cllr(),    evaluation.min_cllr(),   std::move(record.digests),
                           record.first_line};
  return Verifier(std::move(changed));
}

}  // namespace lingauss
