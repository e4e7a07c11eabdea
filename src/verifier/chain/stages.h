#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/wire.h"
#include "lingauss/stages.h"

namespace lingauss {

/// In the order of `Stage`. Model files hold these names.
inline constexpr std::array<std::string_view, 6> kStageNames{
    "column_scaling", "affine_map", "length_scaling", "rank_warp", "kernel_features", "log_warp"};

/// `Step` or `const Step`.
template <class T, class Step>
concept MaybeConst = std::is_same_v<std::remove_const_t<T>, Step>;

// Each stage's members, as calls `field(name, member)`. Files hold these names.

void stage_fields(const auto& field, MaybeConst<ColumnScaling> auto& step) {
  field("centre", step.centre);
  field("scale", step.scale);
  field("soften", step.soften);
}

void stage_fields(const auto& field, MaybeConst<AffineMap> auto& step) {
  field("linear", step.linear);
  field("offset", step.offset);
}

void stage_fields(const auto& field, MaybeConst<LengthScaling> auto& step) {
  field("length", step.length);
  field("column_energy", step.column_energy);
}

void stage_fields(const auto& field, MaybeConst<RankWarp> auto& step) {
  field("knots", step.knots);
  field("scores", step.scores);
}

void stage_fields(const auto& field, MaybeConst<KernelFeatures> auto& step) {
  field("centre", step.centre);
  field("axes", step.axes);
  field("scales", step.scales);
  field("unit_length", step.unit_length);
  field("landmarks", step.landmarks);
  field("sharpness", step.sharpness);
  field("weights", step.weights);
  field("variances", step.variances);
  field("noise", step.noise);
  field("largest_error", step.largest_error);
}

void stage_fields(const auto& field, MaybeConst<LogWarp> auto& step) { field("floors", step.floors); }

/// A stage of the kind with this place in `Stage`, to be filled in.
Stage empty_stage(std::size_t kind);

bool same_stages(std::span<const Stage> a, std::span<const Stage> b);

/// Raw rows as float64, after the stages. Gaps stay gaps, and infinity is refused.
/// Messages call the first row `first_row`.
Matrix staged_rows(std::span<const Stage> stages, Rows rows, Index first_row);

/// Lists the stages' members for a pass that carries them to another process.
void exchange_stages(std::vector<Stage>& stages, Wire& wire);

/// The width that the stages take, given that they must end in `columns`. Throws if they do not fit together.
Index input_columns(std::span<const Stage> stages, Index columns);

}  // namespace lingauss
