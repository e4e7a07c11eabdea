#include "verifier/stages.h"

#include <cmath>

#include "compute/checks.h"
#include "compute/products.h"
#include "compute/simd.h"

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
    fail_at_row(first_row + i, "has missing values (NaN), which cannot pass this model's imported transform");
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

void exchange_stage(ColumnScaling& stage, Wire& wire) { wire(stage.centre, stage.scale, stage.soften); }
void exchange_stage(AffineMap& stage, Wire& wire) { wire(stage.linear, stage.offset); }
void exchange_stage(LengthScaling& stage, Wire& wire) { wire(stage.length, stage.column_energy); }

template <std::size_t... Kinds>
Stage empty_stage(std::size_t kind, std::index_sequence<Kinds...> /*kinds*/) {
  return std::array{Stage(std::in_place_index<Kinds>)...}.at(kind);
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
  for (Index i = 0; i < rows.rows(); ++i) {
    if ((!staged.row(i).array().isFinite()).count() > count_gaps(rows, i, first_row)) {
      fail_at_row(first_row + i, "is so large that it overflows");
    }
  }
  return staged;
}

std::string_view name_of(const Stage& stage) { return kStageNames[stage.index()]; }

void exchange_stages(std::vector<Stage>& stages, Wire& wire) {
  std::size_t count = stages.size();
  wire(count);
  stages.resize(count);
  for (Stage& stage : stages) {
    std::size_t kind = stage.index();
    wire(kind);
    if (wire.reading()) stage = empty_stage(kind, std::make_index_sequence<std::variant_size_v<Stage>>());
    std::visit([&](auto& step) { exchange_stage(step, wire); }, stage);
  }
}

Index input_columns(std::span<const Stage> stages, Index columns) {
  for (auto stage = stages.rbegin(); stage != stages.rend(); ++stage) {
    columns = std::visit([&](const auto& step) { return columns_before(step, columns); }, *stage);
  }
  return columns;
}

}  // namespace lingauss
