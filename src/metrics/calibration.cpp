#include "lingauss/calibration.h"

#include <bit>

#include "base/checks.h"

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

bool rises(const Calibration& line) {
  return line.slope > 0 && std::isfinite(line.slope) && std::isfinite(line.offset);
}

}  // namespace

Calibration attenuated(const Calibration& line, double share) {
  if (share >= 1) return line;
  share = std::max(share, 0.0);
  return {.slope = 1 / std::lerp(1.0, 1 / line.slope, share), .offset = share * line.offset};
}

ScoreCalibration::ScoreCalibration() = default;

ScoreCalibration::ScoreCalibration(Parameters parameters)
    : parameters_(std::move(parameters)), tangent_(parameters_.line) {
  const Parameters& own = parameters_;
  if (!rises(own.line) || !rises(own.first_line.value_or(own.line)))
    fail("a calibration needs a positive slope and a finite offset");
  if (!own.curve.straight()) {
    const double crossing = raw_score(0);
    tangent_.slope = own.line.slope / std::hypot(1.0, (crossing - own.curve.centre) / own.curve.width);
    tangent_.offset = -tangent_.slope * crossing;
  }
  if (!(own.curve.width > 0) || !std::isfinite(own.curve.centre) || !rises(tangent_))
    fail("a calibration's curve needs a positive width, and must cross 0");
  if (!(own.information >= 0 && own.information <= 1))
    fail("a calibration's share of information is from 0 to 1");
  if (!(own.set_damping >= 0 && own.set_damping <= kMostSetDamping))
    fail("the damping of sets is from 0 to ", kMostSetDamping);
  for (const std::optional<Bounds>& bounds : {own.bounds, own.tails}) {
    if (bounds && !(bounds->low <= 0 && bounds->high >= 0)) fail("bounds lie on either side of 0");
  }
  if (own.tails && !own.curve.straight()) fail("a calibration has a curve or soft tails, not both");
  if (!own.is_clipped) return;
  if (!own.bounds) {
    fail(mention::option("bounded"),
         " needs a model that knows its bounds, and this one has no record of any trials. Fit a verifier, or "
         "calibrate this model on trials of your own");
  }
  lowest_ = own.bounds->low;
  highest_ = own.bounds->high;
}

double ScoreCalibration::raw_score(double score) const {
  if (const std::optional<Bounds>& tails = parameters_.tails) {
    const double within = std::clamp(score, tails->low, tails->high);
    score = within + std::copysign(std::expm1(std::abs(score - within)), score - within);
  }
  const ScoreCurve& curve = parameters_.curve;
  const double curved = (score - parameters_.line.offset) / parameters_.line.slope;
  return curve.straight() ? curved
                          : curve.centre + curve.width * std::sinh((curved - curve.centre) / curve.width);
}

Calibration ScoreCalibration::tangent(double multiple, bool has_gaps) const {
  const Parameters& own = parameters_;
  const double share = has_gaps && own.information > 0 ? multiple / own.information : 1;
  const double weight = own.set_damping > 0 && multiple > 1 ? std::pow(multiple, -own.set_damping) : 1;
  if (share >= 1 && weight == 1) return tangent_;
  // A recalibration saw only scores, whose trials may have had gaps, so it holds in full down to this share.
  // Two rows that each lack half of their cells at random still have it.
  constexpr double kLeastFullShare = 0.2;
  const Calibration first = own.first_line.value_or(tangent_);
  const double gain = tangent_.slope / first.slope;
  const Calibration inner = attenuated(first, share);
  const Calibration outer =
      attenuated({.slope = gain, .offset = tangent_.offset - gain * first.offset}, share / kLeastFullShare);
  return {.slope = outer.slope * weight * inner.slope,
          .offset = outer.slope * weight * inner.offset + outer.offset};
}

ScoreCalibration ScoreCalibration::fitted(const SplitScores& raw) const {
  Parameters changed = parameters_;
  const auto [curve, line] = changed.may_bend
                                 ? fit_curve_calibration(raw.targets, raw.nontargets)
                                 : CurveCalibration{.line = fit_calibration(raw.targets, raw.nontargets)};
  changed.curve = curve;
  changed.line = line;
  changed.bounds.reset();
  changed.tails.reset();
  changed.validation.reset();
  return ScoreCalibration(std::move(changed));
}

ScoreCalibration ScoreCalibration::validated(SplitScores raw, Index held_out_identities, double trust) const {
  map_scores(raw, [&](double score) { return unlimited(score); });
  const auto [low, high] = empirical_bounds(raw.targets, raw.nontargets);
  // The bounds count trials as independent. But n identities make only so many pairs of sources, however many
  // rows each has.
  const auto n = static_cast<double>(held_out_identities);
  const double most = parameters_.may_soften && n > 1 ? std::log(n * (n - 1) / 2) : INFINITY;
  const Bounds bounds{.low = trust * std::max(low, -most), .high = trust * std::min(high, most)};
  Parameters changed = parameters_;
  changed.bounds = bounds;
  if (changed.may_soften) {
    changed.tails = bounds;
    map_scores(raw, [&](double score) { return softened(score, bounds); });
  }
  const Evaluation found(std::move(raw.targets), std::move(raw.nontargets));
  changed.validation = {.identities = held_out_identities,
                        .targets = found.targets(),
                        .nontargets = found.nontargets(),
                        .eer = found.eer(),
                        .cllr = found.cllr(),
                        .min_cllr = found.min_cllr()};
  return ScoreCalibration(std::move(changed));
}

ScoreCalibration ScoreCalibration::recalibrated(std::span<const double> scores,
                                                std::span<const bool> is_target) const {
  if (parameters_.is_clipped) fail("bounded scores cannot be recalibrated");
  SplitScores raw = split_scores(scores, is_target);
  const Index digest = digest_of(scores);
  if (std::ranges::count(parameters_.digests, digest) > 0) {
    fail(
        "this model is already calibrated on these very scores, so they are an earlier model's, and would "
        "correct it twice. Score the trials with this model, or calibrate the earlier one");
  }
  map_scores(raw, [&](double score) {
    const double before = raw_score(score);
    if (!std::isfinite(before)) fail("this model cannot have given a score of ", score);
    return before;
  });
  const ScoreCalibration refitted = fitted(raw);
  Parameters changed = refitted.parameters();
  changed.first_line = parameters_.first_line.value_or(tangent_);
  if (changed.information == 0) {
    // These scores had the whole line, whatever their gaps, as if it were a recalibration of raw ones.
    changed.information = 1;
    changed.first_line = Calibration();
  }
  // Where next to nothing changed, these may well be the new model's scores too.
  constexpr double kNegligible = 1e-4;
  const auto [slope, offset] = refitted.tangent();
  if (std::abs(slope / tangent_.slope - 1) + std::abs(offset - tangent_.offset) > kNegligible)
    changed.digests.push_back(digest);
  return ScoreCalibration(std::move(changed)).validated(std::move(raw));
}

ScoreCalibration ScoreCalibration::clipped() const {
  Parameters changed = parameters_;
  changed.is_clipped = true;
  return ScoreCalibration(std::move(changed));
}

ScoreCalibration ScoreCalibration::without_validation() const {
  ScoreCalibration changed = *this;
  changed.parameters_.validation.reset();
  return changed;
}

bool ScoreCalibration::scores_like(const ScoreCalibration& other) const {
  const Parameters& a = parameters_;
  const Parameters& b = other.parameters_;
  return a.line == b.line && a.curve == b.curve && a.information == b.information &&
         a.first_line.value_or(tangent_) == b.first_line.value_or(tangent_) &&
         a.set_damping == b.set_damping && a.tails == b.tails && lowest_ == other.lowest_ &&
         highest_ == other.highest_;
}

}  // namespace lingauss
