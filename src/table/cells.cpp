#include "lingauss/cells.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/checks.h"
#include "base/simd.h"
#include "table/genotype_codes.h"

namespace lingauss {
namespace {

Rows shape_alone(Index rows, Index columns) {
  return {static_cast<const double*>(nullptr), rows, columns, 0};
}

Rows slice_of_limits(const Rows& limits, Index first, Index count) {
  return limits.rows() <= 1 ? limits : limits.slice(first, count);
}

/// Whether a row's columns ascend within the table, and its values are not infinite. It has no branch.
bool is_sound(const SparseRows& rows, Index first, Index end) {
  if (first == end) return true;
  return with_simd([=, columns = rows.columns.data(), values = rows.values.data()]<int Bytes>() {
    int faults = columns[first] < 0 || columns[end - 1] >= rows.width ? 1 : 0;
    for (Index k = first + 1; k < end; ++k) faults |= columns[k] <= columns[k - 1] ? 1 : 0;
    for (Index k = first; k < end; ++k) faults |= std::abs(values[k]) == HUGE_VAL ? 1 : 0;
    return faults == 0;
  });
}

void validate_sparse(const SparseRows& rows, Index first_row) {
  if (rows.starts.empty() || rows.columns.size() != rows.values.size() || rows.starts.front() < 0 ||
      rows.starts.back() > std::ssize(rows.values) || !std::ranges::is_sorted(rows.starts)) {
    fail("the sparse table is damaged: its rows' starts do not agree with its cells");
  }
  for (Index i = 0; i + 1 < std::ssize(rows.starts); ++i) {
    if (is_sound(rows, rows.starts[i], rows.starts[i + 1])) continue;
    Index before = -1;
    for (Index k = rows.starts[i]; k < rows.starts[i + 1]; before = rows.columns[k++]) {
      const Index j = rows.columns[k];
      if (j < 0 || j >= rows.width)
        fail_at_row(first_row + i, "has a cell in ", mention::column(j), ", and the table ", rows.width,
                    " columns");
      if (j == before) fail_at_row(first_row + i, "has two values in ", mention::column(j));
      if (j < before) fail_at_row(first_row + i, "does not list its columns in ascending order");
      if (std::isinf(rows.values[k])) fail_at_row(first_row + i, "holds infinity in ", mention::column(j));
    }
  }
}

}  // namespace

Vector DetectionLimit::for_columns(const Vector& lowest) const {
  if (edges.widths.size() > 0 && edges.widths.size() != lowest.size())
    fail("there are ", edges.widths.size(), " widths of detection curves for ", lowest.size(), " columns");
  if (is_minimum) return lowest.array().isFinite().select(lowest, std::numeric_limits<double>::quiet_NaN());
  if (values.size() > 1 && std::ssize(values) != lowest.size())
    fail("there are ", values.size(), " detection limits for ", lowest.size(), " columns");
  if (std::ranges::any_of(values, [](double value) { return std::isinf(value); }))
    fail("a detection limit is infinite. ", mention::gap(), " stands for a column that has none");
  if (std::ranges::all_of(values, [](double value) { return std::isnan(value); })) return {};
  if (values.size() == 1) return Vector::Constant(lowest.size(), values[0]);
  return Eigen::Map<const Vector>(values.data(), lowest.size());
}

Cells::Cells(SparseRows rows)
    : storage_(Storage::sparse),
      dense_(shape_alone(std::max<Index>(std::ssize(rows.starts) - 1, 0), rows.width)),
      sparse_(rows) {}

Cells::Cells(Genotypes rows)
    : storage_(Storage::genotypes), dense_(shape_alone(rows.rows, rows.columns)), genotypes_(rows) {}

Cells Cells::slice(Index first, Index count) const {
  if (storage_ == Storage::sparse)
    return SparseRows{cols(), sparse_.starts.subspan(first, count + 1), sparse_.columns, sparse_.values};
  if (storage_ == Storage::genotypes)
    return Genotypes{genotypes_.codes, count, cols(), genotypes_.stride, genotypes_.first + first};
  return {dense_.slice(first, count),
          {slice_of_limits(limits_.below, first, count), slice_of_limits(limits_.above, first, count)},
          keys_.cols() > 0 ? keys_.slice(first, count) : keys_};
}

Cells Cells::expanded(Matrix& room) const {
  constexpr double kNothing = std::numeric_limits<double>::quiet_NaN();
  if (is_dense()) return *this;
  room.resize(rows(), cols());
  if (storage_ == Storage::sparse) {
    room.setConstant(kNothing);
    for (Index i = 0; i < rows(); ++i) {
      for (Index k = sparse_.starts[i]; k < sparse_.starts[i + 1]; ++k)
        room(i, sparse_.columns[k]) = sparse_.values[k];
    }
    return room;
  }
  constexpr Index kBand = 64;  // Variants whose calls stay in the first-level cache.
  for (Index band = 0; band < cols(); band += kBand) {
    for (Index i = 0; i < rows(); ++i) {
      for (Index j = band; j < std::min(band + kBand, cols()); ++j)
        room(i, j) = genotype_value(genotypes_, i, j);
    }
  }
  return room;
}

void Cells::validate(Index first_row) const {
  if (storage_ == Storage::sparse) validate_sparse(sparse_, first_row);
  if (storage_ == Storage::genotypes &&
      (rows() < 0 || genotypes_.first < 0 || genotypes_.first + rows() > 4 * genotypes_.stride)) {
    fail("a variant's ", genotypes_.stride, " bytes do not hold ", genotypes_.first + rows(), " genotypes");
  }
  if (keys_.cols() > 0 && keys_.rows() != rows())
    fail("there are ", rows(), " rows but ", keys_.rows(), " rows of keys");
  for (const Rows& side : {limits_.below, limits_.above}) {
    if (side.cols() > 0 && (side.cols() != cols() || (side.rows() != 1 && side.rows() != rows()))) {
      fail("the limits are ", side.rows(), " x ", side.cols(), ", and the table is ", rows(), " x ", cols(),
           ". They must have its shape, or be one row");
    }
  }
}

}  // namespace lingauss
