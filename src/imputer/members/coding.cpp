#include "imputer/members/coding.h"

#include "imputer/members/columns.h"
#include "math/warp.h"
#include "table/censoring.h"

namespace lingauss {
namespace {

constexpr double kNoValue = std::numeric_limits<double>::quiet_NaN();

std::vector<double> observed_cells(const Matrix& rows, Index column) {
  std::vector<double> cells(rows.rows());
  std::size_t count = 0;
  for (const double cell : rows.col(column)) {
    cells[count] = cell;
    count += std::isnan(cell) ? 0 : 1;
  }
  cells.resize(count);
  return cells;
}

bool has_three_values(const std::vector<double>& cells) {
  const auto ends = std::ranges::minmax(cells);
  return std::ranges::any_of(cells, [&](double cell) { return ends.min < cell && cell < ends.max; });
}

struct SampleMoments {
  double mean = 0;
  double deviation = 0;
  double skewness = 0;
};

SampleMoments moments_of_cells(const std::vector<double>& cells) {
  if (cells.empty()) return {};
  const Eigen::Map<const Eigen::ArrayXd> values(cells.data(), std::ssize(cells));
  const double mean = values[0] + (values - values[0]).mean();
  const double unit = (values - mean).abs().maxCoeff();
  if (unit == 0) return {mean};
  const Eigen::ArrayXd scaled = (values - mean) / unit;
  const double deviation = std::sqrt(scaled.square().mean());
  return {mean, unit * deviation, scaled.cube().mean() / std::pow(deviation, 3)};
}

/// A column of `ColumnCoding::logarithms`.
Eigen::Vector3d logarithm_for(std::vector<double> cells, bool whatever_its_shape) {
  // A positive column that leans left gains nothing. Few cells can look so by chance: skewness has variance 6
  // / n.
  const double doubt = std::sqrt(6 / static_cast<double>(cells.size()));
  const double skewness = moments_of_cells(cells).skewness;
  const auto [least, greatest] = std::ranges::minmax(cells);
  const bool is_suited = whatever_its_shape || skewness > (least > 0 ? -2 * doubt : 2 * doubt);
  if (least < 0 || greatest == 0 || !is_suited) return Eigen::Vector3d::Constant(kNoValue);
  // Zeros are put beside the smallest of the other values.
  constexpr Index kTenth = 10;
  double shift = 0;
  if (std::erase(cells, 0.0) > 0) {
    std::ranges::nth_element(cells, cells.begin() + std::ssize(cells) / kTenth);
    shift = cells[cells.size() / kTenth];
  }
  constexpr double kRoom = 2;  // For new rows a little outside the training range.
  return {shift, (least + shift) / kRoom, (greatest + shift) * kRoom};
}

/// Ranks, with one more knot at each end. The slope between the two outermost values could be anything, so
/// new values beyond them follow the mean slope.
Matrix extended_rank_knots(const std::vector<double>& sorted) {
  constexpr Index kKnots = 25;
  const Matrix inner = rank_knots(sorted, kKnots);
  const Index last = inner.cols() - 1;
  const Eigen::Vector2d step = (inner.col(last) - inner.col(0)) / (inner(1, last) - inner(1, 0));
  Matrix knots(2, last + 3);
  knots << inner.col(0) - step, inner, inner.col(last) + step;
  // Values a few roundings apart leave no room for such a step.
  knots(0, 0) = std::min(knots(0, 0), std::nextafter(knots(0, 1), -HUGE_VAL));
  knots(0, last + 2) = std::max(knots(0, last + 2), std::nextafter(knots(0, last + 1), HUGE_VAL));
  return knots;
}

/// Gives a scale to the numbers with too few cells for one of their own, or the same scale to all. A
/// logarithm has no unit, and another column's is guessed from the size of its values.
void share_scales(const Imputer::Parameters& table, const Vector& counts, bool common, ColumnCoding& coding) {
  constexpr double kLeastCells = 4;
  const auto is_logged = [&](Index k) { return !std::isnan(coding.logarithms(0, k)); };
  const auto unit = [&](Index k) { return common || is_logged(k) ? 1 : std::abs(coding.centres[k]); };
  // A column that is centred near 0, as normal scores are, would make the guess as large as any.
  constexpr double kMostVariation = 1;
  const auto is_known = [&](Index k) {
    return counts[k] >= std::min(kLeastCells, counts.maxCoeff()) && coding.scales[k] > 0;
  };
  for (const bool logged : {false, true}) {
    std::vector<Index> columns;
    std::vector<double> known;
    for (Index k = 0; k < counts.size(); ++k) {
      if (table.categories[k] >= 0 || is_logged(k) != logged) continue;
      columns.push_back(k);
      if (is_known(k) && unit(k) > 0) known.push_back(coding.scales[k] / unit(k));
    }
    double typical = median_of_values(known);
    if (!common)
      typical = logged && known.empty() ? 1 : std::min(typical, logged ? HUGE_VAL : kMostVariation);
    for (const Index k : columns) {
      if (!common && is_known(k)) continue;
      const double guess = common ? typical * unit(k) : std::fmax(typical * unit(k), coding.scales[k]);
      coding.scales[k] = guess > 0 ? guess : coding.scales[k];
    }
  }
  // What is left has never varied, and any scale codes it as 0.
  coding.scales = (coding.scales.array() > 0).select(coding.scales, coding.centres.cwiseAbs());
  coding.scales = (coding.scales.array() > 0).select(coding.scales, 1.0);
}

/// 1 or 0, or NaN for a gap and for a category that the models lack.
void indicate(const Imputer::Parameters& table, Index first, Index end, double value, double* out) {
  bool known = value == table.defaults[table.sources[first]];
  for (Index k = first; k < end; ++k) {
    out[k] = value == static_cast<double>(table.categories[k]) ? 1 : 0;
    known = known || out[k] == 1;
  }
  if (!known) std::fill(out + first, out + end, kNoValue);
}

Matrix model_columns(const Imputer::Parameters& table, const Matrix& rows) {
  Matrix values = rows(Eigen::all, table.sources);
  for (Index first = 0, end = 0; first < values.cols(); first = end) {
    end = end_of_source(table, first);
    for (Index i = 0; table.categories[first] >= 0 && i < values.rows(); ++i)
      indicate(table, first, end, values(i, first), &values(i, 0));
    if (const Index j = table.sources[first]; table.categories[first] < 0 && is_categorical(table, j)) {
      for (double& level : values.col(first))
        level = table.possible.nearest(j, level) == level ? level : kNoValue;
    }
  }
  return values;
}

}  // namespace

double median_of_values(std::vector<double> values) {
  if (values.empty()) return kNoValue;
  std::ranges::nth_element(values, values.begin() + std::ssize(values) / 2);
  return values[values.size() / 2];
}

BoundedRows BoundedRows::chosen_rows(const std::vector<Index>& rows) const {
  if (!has_limits()) return {values(rows, Eigen::all)};
  return {values(rows, Eigen::all), lower(rows, Eigen::all), upper(rows, Eigen::all)};
}

BoundedRows bounded_rows(const Imputer::Parameters& table, const Cells& cells, Index first_row) {
  Matrix room;
  const Cells dense = cells.expanded(room);
  BoundedRows rows{dense.dense().to_matrix()};
  std::vector<CensoredCell> censored;
  for (Index i = 0; i < dense.rows(); ++i) {
    if (count_gaps(dense.dense(), i, first_row) == 0) continue;
    find_censored(dense, i, first_row, table.detection_limits, censored);
    for (const auto [j, low, high, edge] : censored) {
      if (is_categorical(table, j)) continue;
      if (!rows.has_limits()) {
        rows.lower = Matrix::Constant(dense.rows(), dense.cols(), -HUGE_VAL);
        rows.upper = -rows.lower;
      }
      rows.lower(i, j) = low;
      rows.upper(i, j) = high;
    }
  }
  return rows;
}

void hide_outliers(const Imputer::Parameters& table, BoundedRows& rows) {
  for (Index i = 0; i < rows.values.rows(); ++i)
    find_outliers(table.outlier_limits, &rows.values(i, 0), [&](Index j) { rows.values(i, j) = kNoValue; });
}

Index end_of_source(const Imputer::Parameters& table, Index first) {
  Index end = first + 1;
  while (end < std::ssize(table.sources) && table.sources[end] == table.sources[first]) ++end;
  return end;
}

ColumnMap::ColumnMap(const ColumnCoding& coding, Index column, double floor)
    : centre_(coding.centres[column]),
      scale_(coding.scales[column]),
      shift_(coding.logarithms(0, column)),
      least_(coding.logarithms(1, column)),
      greatest_(coding.logarithms(2, column)),
      log_greatest_(std::log(greatest_)) {
  const Index first = column == 0 ? 0 : coding.knot_ends[column - 1];
  const auto count = static_cast<std::size_t>(coding.knot_ends[column] - first);
  if (count > 0) {
    values_ = {&coding.knots(0, first), count};
    scores_ = {&coding.knots(1, first), count};
  }
  if (floor > 0 && std::isnan(shift_)) coded_floor_ = forward(floor);
}

double ColumnMap::forward(double value) const {
  if (!values_.empty()) {
    value = interpolate(values_, scores_, value);
  } else if (!std::isnan(shift_)) {
    value += shift_;
    value = value > greatest_ ? log_greatest_ + value / greatest_ - 1 : std::log(std::max(value, 0.0));
  }
  return (value - centre_) / scale_;
}

double ColumnMap::inverse(double coded) const {
  const double value = centre_ + scale_ * coded;
  if (!values_.empty()) return interpolate(scores_, values_, value);
  if (std::isnan(shift_)) return value;
  return (value > log_greatest_ ? (value - log_greatest_ + 1) * greatest_ : std::exp(value)) - shift_;
}

std::vector<ColumnMap> column_maps(const Imputer::Parameters& table, const ColumnCoding& coding) {
  std::vector<ColumnMap> maps;
  maps.reserve(coding.centres.size());
  for (Index k = 0; k < coding.centres.size(); ++k)
    maps.emplace_back(coding, k, table.floors[table.sources[k]]);
  return maps;
}

ColumnCoding fit_coding(const Imputer::Parameters& table, const BoundedRows& rows, CodingChoice choice) {
  constexpr std::size_t kLeastCellsForRanks = 10;
  const Matrix values = model_columns(table, rows.values);
  const Index size = values.cols();
  ColumnCoding coding{choice.warp,        Vector::Zero(size),
                      Vector::Ones(size), Matrix::Constant(3, size, kNoValue),
                      Matrix(2, 0),       std::vector<Index>(size)};
  Vector counts(size);
  std::vector<Matrix> knots(size);
  std::vector<std::vector<double>> cells(size);
  for (Index k = 0, end = 0; k < size; ++k) {
    std::vector<double>& own = cells[k] = observed_cells(values, k);
    counts[k] = static_cast<double>(own.size());
    // The ranks of a censored column's observed cells say nothing of the scale beyond its limit.
    const bool censored = choice.warp != Warp::none && rows.has_limits_in(table.sources[k]);
    // Any warp of two values is linear.
    const bool is_warped = choice.warp != Warp::none && table.categories[k] < 0 && !own.empty() &&
                           (censored || own.size() < kLeastCellsForRanks || has_three_values(own));
    if (is_warped && choice.warp == Warp::rank && !censored) {
      std::ranges::sort(own);
      if (own.size() >= kLeastCellsForRanks) knots[k] = extended_rank_knots(own);
    } else if (is_warped && table.floors[table.sources[k]] > -HUGE_VAL) {
      coding.logarithms.col(k) = logarithm_for(own, choice.common_scale);
    }
    coding.knot_ends[k] = end += knots[k].cols();
  }
  coding.knots.resize(2, size == 0 ? 0 : coding.knot_ends.back());
  for (Index k = 0; k < size; ++k) {
    if (knots[k].size() > 0)
      coding.knots.middleCols(coding.knot_ends[k] - knots[k].cols(), knots[k].cols()) = knots[k];
    const ColumnMap warp(coding, k);
    for (double& cell : cells[k]) cell = warp.forward(cell);
    const SampleMoments moments = moments_of_cells(cells[k]);
    coding.centres[k] = moments.mean;
    coding.scales[k] = moments.deviation;
  }
  share_scales(table, counts, choice.common_scale, coding);
  return coding;
}

BoundedRows encode(const Imputer::Parameters& table, const ColumnCoding& coding, const BoundedRows& rows) {
  const std::vector<ColumnMap> maps = column_maps(table, coding);
  BoundedRows coded{model_columns(table, rows.values)};
  if (rows.has_limits()) {
    coded.lower = Matrix::Constant(coded.values.rows(), coded.values.cols(), -HUGE_VAL);
    coded.upper = -coded.lower;
  }
  for (Index i = 0; i < coded.values.rows(); ++i) {
    for (Index k = 0; k < coded.values.cols(); ++k) {
      const Index j = table.sources[k];
      if (!std::isnan(coded.values(i, k))) {
        coded.values(i, k) = maps[k].forward_observed(coded.values(i, k));
      } else if (table.categories[k] < 0 && rows.is_censored(i, j)) {
        const double lower = maps[k].forward(rows.lower(i, j));
        double upper = maps[k].forward(rows.upper(i, j));
        // Nothing lies below the logarithm's pole, so a limit there can only say that the cell is very low.
        if (upper == -HUGE_VAL) upper = maps[k].forward_observed(rows.upper(i, j));
        coded.lower(i, k) = lower;
        coded.upper(i, k) = std::max(upper, std::nextafter(lower, HUGE_VAL));
      }
    }
  }
  return coded;
}

}  // namespace lingauss
