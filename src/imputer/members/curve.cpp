#include "imputer/members/curve.h"

#include "base/parallel.h"
#include "imputer/members/modelled_rows.h"
#include "table/detection_curve.h"

namespace lingauss {
namespace {

/// Of each row of `cells`.
Levels levels_along(const auto& cells) {
  const auto is_gap = cells.array().isNaN();
  Levels levels{.counts = (!is_gap).template cast<double>().rowwise().sum(),
                .cells = static_cast<double>(cells.cols())};
  levels.means = is_gap.select(0.0, cells.array()).rowwise().sum() / levels.counts.array().max(1.0);
  levels.squares =
      is_gap.select(0.0, cells.array().colwise() - levels.means.array()).square().rowwise().sum();
  return levels;
}

/// Whether the columns are replicates of what each row measures, as where the rows are proteins. Otherwise a
/// row that lacks a high column would seem low for that reason alone.
bool are_replicates(const Levels& rows, const Levels& columns) {
  const auto variance_of_means = [](const Levels& levels) {
    const double mean = levels.counts.dot(levels.means) / levels.counts.sum();
    return (levels.counts.array() * (levels.means.array() - mean).square()).sum() / levels.counts.sum();
  };
  const double between = variance_of_means(rows);
  return between > rows.squares.sum() / rows.counts.sum() && between > 4 * variance_of_means(columns);
}

ImputerCurve curve_along(const Matrix& values, const std::vector<Index>& numbers, bool is_by_row,
                         bool is_demanded) {
  Matrix cells = values(Eigen::all, numbers);
  const auto levels_of = [&] { return is_by_row ? levels_along(cells) : levels_along(cells.transpose()); };
  const bool takes_logarithms = levels_of().need_logarithms();
  const Eigen::Array<bool, 1, Eigen::Dynamic> is_positive = !(cells.array() <= 0).colwise().any();
  if (takes_logarithms)
    cells = is_positive.replicate(cells.rows(), 1).select(cells.array().log(), std::nan(""));

  Levels columns = levels_along(cells.transpose());
  columns.keep_one_kind();
  ImputerCurve found{.takes_logarithms = takes_logarithms, .is_whole = takes_logarithms};
  std::vector<Index> kept;
  for (Index k = 0; k < cells.cols(); ++k) {
    if (columns.counts[k] == 0) continue;
    kept.push_back(k);
    found.columns.push_back(numbers[k]);
    const auto own = values.col(numbers[k]).array();
    found.is_whole = found.is_whole && (own.isNaN() || own == own.round()).all();
  }
  if (kept.empty()) return {};
  const Levels rows = is_by_row ? levels_along(Matrix(cells(Eigen::all, kept))) : Levels();
  if (is_by_row && !are_replicates(rows, columns)) return {};
  const std::optional<DetectionCurve> curve = find_detection_curve(is_by_row ? rows : columns, is_demanded);
  if (!curve) return {};
  found.shape = *curve;
  return found;
}

}  // namespace

ImputerCurve find_imputer_curve(RowSample& sample, ColumnMoments& moments, const ImputerOptions& options) {
  if (!may_have_curve(options.detection_limit, moments)) return {};
  const bool is_demanded = options.detection_limit.has_curve.has_value();
  if (options.warp == Warp::rank || options.clusters.value_or(1) > 1) {
    if (!is_demanded) return {};
    fail(mention::flag("detection_curve", true), " takes neither clusters nor ranks. Leave out ",
         mention::option("n_clusters"), " and ", mention::option("warp"));
  }
  std::vector<Index> numbers;
  for (Index j = 0; j < sample.values.cols(); ++j) {
    if (std::ranges::count(options.categorical_columns, j) == 0) numbers.push_back(j);
  }
  if (numbers.empty() || moments.counts(numbers).minCoeff() == static_cast<double>(moments.rows)) return {};
  // Rows first: where they are the proteins, the samples that are low have more gaps too.
  ImputerCurve curve = curve_along(sample.values, numbers, true, is_demanded);
  if (curve.empty()) curve = curve_along(sample.values, numbers, false, is_demanded);
  if (!curve.takes_logarithms) return curve;
  if (options.warp == Warp::none && !is_demanded) return {};

  curve.is_whole = curve.is_whole && options.keep_support;
  take_logarithms(sample.values, curve.columns);
  ColumnMomentsPass pass;
  Dataset(sample.values).run(pass, kSerial);
  const ColumnMoments logged = pass.take();
  for (const Index j : curve.columns) {
    moments.origins[j] = logged.origins[j];
    moments.means[j] = logged.means[j];
    moments.squares[j] = logged.squares[j] * moments.counts[j] / logged.counts[j];
    moments.lowest[j] = logged.lowest[j];
    moments.highest[j] = logged.highest[j];
  }
  return curve;
}

void open_curve_columns(const ImputerCurve& curve, Imputer::Parameters& table) {
  table.curve = curve;
  table.curve.shape = {};
  for (const Index j : curve.columns) {
    table.floors[j] = -HUGE_VAL;
    table.outlier_limits.col(j) = Eigen::Vector2d(-HUGE_VAL, HUGE_VAL).replicate(3, 1);
    if (table.possible.empty()) continue;
    table.possible.floors[j] = -HUGE_VAL;
    table.fill_ranges(0, j) = -HUGE_VAL;
  }
}

DetectionLimit coded_curve(const Imputer::Parameters& table, const ColumnCoding& coding) {
  const ImputerCurve& curve = table.curve;
  if (curve.shape.width == 0) return {};
  DetectionLimit limit{.edges = {curve.shape.width * coding.scales.cwiseInverse(), curve.shape.chance}};
  for (Index k = 0; k < coding.scales.size(); ++k) {
    const bool is_covered = std::ranges::binary_search(curve.columns, table.sources[k]);
    limit.values.push_back(is_covered ? (curve.shape.centre - coding.centres[k]) / coding.scales[k]
                                      : std::nan(""));
  }
  return limit;
}

}  // namespace lingauss
