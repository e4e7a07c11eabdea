#include "verifier/chain/stages.h"

#include <cmath>

#include "base/checks.h"
#include "base/simd.h"
#include "linalg/products.h"
#include "verifier/chain/kernel_features.h"
#include "verifier/chain/log_warp.h"
#include "verifier/chain/rank_warp.h"

namespace lingauss {
namespace {

void apply_stage(const ColumnScaling& stage, Matrix& rows, Index /*first_row*/) {
  with_simd([&]<int Bytes>() {
    const Index columns = rows.cols();
    const double* centre = stage.centre.data();
    const double* scale = stage.scale.data();
    for (Index i = 0; i < rows.rows(); ++i) {
      double* row = &rows(i, 0);
      for (Index j = 0; j < columns; ++j) row[j] = (row[j] - centre[j]) * scale[j];
      if (!stage.soften) continue;
      for (Index j = 0; j < columns; ++j) row[j] /= std::sqrt(std::sqrt(1 + row[j] * row[j]));
    }
  });
}

void apply_stage(const AffineMap& stage, Matrix& rows, Index first_row) {
  for (Index i = 0; i < rows.rows(); ++i) {
    if (count_gaps(rows, i, first_row) == 0) continue;
    fail_at_row(first_row + i, "has missing values (", mention::gap(),
                "), which cannot pass this model's imported transform");
  }
  rows = multiply(rows, stage.linear);
  rows.rowwise() += stage.offset.transpose();
}

/// The observed cells' squares, scaled up by the share of a row's energy that they usually hold.
double estimated_square_length(const LengthScaling& stage, const double* row, Index columns) {
  double squares = 0;
  double observed = 0;
  double all = 0;
  for (Index j = 0; j < columns; ++j) {
    const double energy = stage.column_energy.size() > 0 ? stage.column_energy[j] : 1;
    all += energy;
    if (std::isnan(row[j])) continue;
    observed += energy;
    squares += row[j] * row[j];
  }
  return observed > 0 ? squares * all / observed : 0;
}

void apply_stage(const LengthScaling& stage, Matrix& rows, Index first_row) {
  for (Index i = 0; i < rows.rows(); ++i) {
    double squares = rows.row(i).squaredNorm();
    if (std::isnan(squares)) squares = estimated_square_length(stage, &rows(i, 0), rows.cols());
    if (std::isinf(squares)) fail_at_row(first_row + i, "is so large that its length overflows");
    if (squares > 0) rows.row(i) *= stage.length / std::sqrt(squares);
  }
}

void apply_stage(const RankWarp& stage, Matrix& rows, Index /*first_row*/) { apply_rank_warp(stage, rows); }

void apply_stage(const LogWarp& stage, Matrix& rows, Index /*first_row*/) { apply_log_warp(stage, rows); }

void apply_stage(const KernelFeatures& stage, Matrix& rows, Index /*first_row*/) {
  constexpr Index kRowsAtOnce = 256;  // This bounds the memory of their kernel values.
  Matrix wider(rows.rows(), rows.cols() + stage.weights.cols());
  for (Index first = 0; first < rows.rows(); first += kRowsAtOnce) {
    const Matrix some = rows.middleRows(first, std::min(kRowsAtOnce, rows.rows() - first));
    wider.middleRows(first, some.rows()) << some, kernel_features(stage, some);
  }
  rows = std::move(wider);
}

Index columns_before(const ColumnScaling& stage, Index columns) {
  const bool fits = stage.centre.size() == columns && stage.scale.size() == columns;
  if (!fits) fail("a mean of ", stage.centre.size(), " values comes before a step that takes ", columns);
  if (!stage.centre.allFinite() || !stage.scale.allFinite()) fail("a mean or scale is not finite");
  return columns;
}

Index columns_before(const AffineMap& stage, Index columns) {
  const bool fits =
      stage.linear.cols() == columns && stage.offset.size() == columns && stage.linear.rows() > 0;
  if (!fits)
    fail("a transform that gives ", stage.linear.cols(), " values comes before a step that takes ", columns);
  if (!stage.linear.allFinite() || !stage.offset.allFinite()) fail("a transform is not finite");
  return stage.linear.rows();
}

Index columns_before(const LengthScaling& stage, Index columns) {
  const Vector& energy = stage.column_energy;
  const bool fits =
      energy.size() == 0 || (energy.size() == columns && energy.allFinite() && energy.minCoeff() >= 0);
  if (!fits || !(stage.length > 0) || std::isinf(stage.length)) fail("a length scaling is not valid");
  return columns;
}

Index columns_before(const RankWarp& stage, Index columns) {
  const auto& [knots, scores] = stage;
  const Index steps = knots.cols() - 1;
  const bool fits = knots.rows() == columns && scores.rows() == columns && scores.cols() == knots.cols() &&
                    steps > 0 && knots.allFinite() && scores.allFinite() &&
                    (knots.rightCols(steps).array() > knots.leftCols(steps).array()).all();
  if (!fits) fail("a rank warp is not valid");
  return columns;
}

Index columns_before(const LogWarp& stage, Index columns) {
  if (stage.floors.size() != columns || !stage.floors.allFinite() || stage.floors.minCoeff() < 0)
    fail("a logarithmic warp is not valid");
  return columns;
}

Index columns_before(const KernelFeatures& stage, Index columns) {
  const Index size = stage.axes.cols();
  bool fits = std::min({stage.axes.size(), stage.weights.size()}) > 0 &&
              stage.axes.rows() + stage.weights.cols() == columns &&
              stage.centre.size() == stage.axes.rows() && stage.scales.size() == size &&
              stage.variances.size() == size && stage.landmarks.cols() == size &&
              stage.landmarks.rows() == stage.weights.rows() && stage.variances.minCoeff() > 0 &&
              stage.sharpness > 0 && stage.noise > 0;
  stage_fields(
      [&](const char* /*name*/, const auto& member) {
        if constexpr (requires { member.size(); }) {
          fits = fits && !any_not_finite(member.data(), member.size());
        } else {
          fits = fits && std::isfinite(static_cast<double>(member));
        }
      },
      stage);
  if (!fits) fail("the kernel features are not valid");
  return stage.axes.rows();
}

template <std::size_t... Kinds>
std::array<Stage, sizeof...(Kinds)> empty_stages(std::index_sequence<Kinds...> /*kinds*/) {
  return {Stage(std::in_place_index<Kinds>)...};
}

std::string packed_stages(std::span<const Stage> stages) {
  std::vector<Stage> copy(stages.begin(), stages.end());
  Wire wire;
  exchange_stages(copy, wire);
  return wire.take();
}

}  // namespace

Matrix staged_rows(std::span<const Stage> stages, Rows rows, Index first_row) {
  Matrix staged(rows.rows(), rows.cols());
  with_simd([&]<int Bytes>() {
    for (Index i = 0; i < rows.rows(); ++i) rows.copy_row(i, &staged(i, 0));
  });
  // Infinity does not become finite on the way, so clean rows need only the one look at the end.
  try {
    for (const Stage& stage : stages) {
      std::visit([&](const auto& step) { apply_stage(step, staged, first_row); }, stage);
    }
  } catch (const InvalidRow& error) {
    count_gaps(rows, error.row() - first_row, first_row);
    throw;
  }
  if (!any_not_finite(staged.data(), staged.size())) return staged;
  // Kernel features are gaps only in a row that has others.
  const KernelFeatures* kernel = last_kernel_features(stages);
  const Index own_columns = kernel ? kernel->centre.size() : staged.cols();
  for (Index i = 0; i < rows.rows(); ++i) {
    const Index gaps = count_gaps(rows, i, first_row);
    if ((!staged.row(i).head(gaps > 0 ? own_columns : staged.cols()).array().isFinite()).count() > gaps) {
      fail_at_row(first_row + i, "is so large that it overflows");
    }
  }
  return staged;
}

std::string_view name_of(const Stage& stage) { return kStageNames[stage.index()]; }

Stage empty_stage(std::size_t kind) {
  return empty_stages(std::make_index_sequence<std::variant_size_v<Stage>>()).at(kind);
}

bool same_stages(std::span<const Stage> a, std::span<const Stage> b) {
  return packed_stages(a) == packed_stages(b);
}

void exchange_stages(std::vector<Stage>& stages, Wire& wire) {
  std::size_t count = stages.size();
  wire(count);
  stages.resize(count);
  for (Stage& stage : stages) {
    std::size_t kind = stage.index();
    wire(kind);
    if (wire.reading()) stage = empty_stage(kind);
    std::visit(
        [&](auto& step) { stage_fields([&](const char* /*name*/, auto& member) { wire(member); }, step); },
        stage);
  }
}

Index input_columns(std::span<const Stage> stages, Index columns) {
  for (auto stage = stages.rbegin(); stage != stages.rend(); ++stage) {
    columns = std::visit([&](const auto& step) { return columns_before(step, columns); }, *stage);
  }
  return columns;
}

}  // namespace lingauss
