#include "latent/fit/covariance_input.h"

#include <cmath>

#include "base/random.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"
#include "table/row_sample.h"

namespace lingauss {
namespace {

/// In correlations: what printing two digits can leave.
constexpr double kPrintedRounding = 0.01;

Matrix read_square(const Dataset& data, Index most_columns, const Execution& execution) {
  RowSamplePass pass({.most_rows = most_columns + 1, .most_cells = (most_columns + 1) * most_columns}, 0);
  data.run(pass, execution);
  const RowSample rows = pass.take();
  const Index size = rows.values.cols();
  if (size > most_columns) fail("the matrix has ", size, " columns; the limit is ", most_columns);
  if (rows.values.rows() != size) {
    fail("with ", mention::option("n_observations"),
         " the table is a covariance or correlation matrix, so it must have a row for each of its ", size,
         " columns, and no other");
  }
  Matrix matrix(size, size);
  for (Index i = 0; i < size; ++i) matrix.row(rows.numbers[i]) = rows.values.row(i);
  for (Index i = 0; i < size; ++i) count_gaps(matrix, i, 0);  // It refuses infinity.
  return matrix;
}

void make_symmetric(const Dataset& data, Matrix& matrix) {
  for (Index i = 0; i < matrix.rows(); ++i) {
    if (!(matrix(i, i) >= 0)) fail("the variance of ", data.describe_column(i), " is missing or negative");
    for (Index j = 0; j < i; ++j) {
      const double entry = std::isnan(matrix(i, j)) ? matrix(j, i) : matrix(i, j);
      const bool differs =
          std::abs(entry - matrix(j, i)) > kPrintedRounding * std::sqrt(matrix(i, i) * matrix(j, j));
      if (std::isnan(entry) || differs) {
        fail("the matrix has ", differs ? "two different entries" : "no entry", " for ",
             data.describe_column(j), " and ", data.describe_column(i),
             ". It must be symmetric, with its rows in the order of its columns");
      }
      matrix(i, j) = matrix(j, i) = entry;
    }
  }
}

}  // namespace

CovarianceInput read_covariance(const Dataset& data, Index observations, Index most_columns,
                                const Execution& execution) {
  constexpr Index kDraws = 200;
  if (observations < 2) fail("the number of observations is ", observations, "; a fit needs at least 2");
  Matrix matrix = read_square(data, most_columns, execution);
  make_symmetric(data, matrix);
  const Index size = matrix.rows();

  Matrix root = matrix;
  root.diagonal() = (matrix.diagonal().array() > 0).select((1 + kPrintedRounding) * matrix.diagonal(), 1.0);
  if (!try_cholesky(root)) {
    fail(
        "the matrix has a negative eigenvalue, so no rows have these covariances. Correlations that were "
        "computed pair by pair can do that: fit the rows themselves, with their gaps");
  }
  Random random(0);
  CovarianceInput input{
      .moments = ColumnMoments::of_no_rows(size),
      .sample = multiply(standard_normal(kDraws, size, random), root.transpose(), execution)};
  ColumnMoments& moments = input.moments;
  const auto rows = static_cast<double>(observations);
  moments.rows = observations;
  moments.counts.setConstant(rows);
  moments.rows_by_cells[size] = rows;
  moments.scatter = rows * matrix;
  moments.squares = moments.scatter.diagonal();
  moments.lowest.swap(moments.highest);  // From minus to plus infinity.
  return input;
}

}  // namespace lingauss
