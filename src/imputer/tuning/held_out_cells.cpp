#include "imputer/tuning/held_out_cells.h"

#include <array>
#include <numeric>
#include <utility>

#include "imputer/filling/class_densities.h"
#include "imputer/members/prediction.h"
#include "math/distributions.h"
#include "math/warp.h"

namespace lingauss {
namespace {

constexpr Index kTenths = 10;
/// Enough to tell candidates apart whose errors differ by a percent or two.
constexpr Index kWantedHeldOutCells = 2000;
/// Every candidate is fitted to every fold. Past so many rows in all, fewer cells must do. Twice as many
/// chose no better on eight small tables.
constexpr Index kRowsInAllFolds = 700;
constexpr Index kEnoughHeldOutCells = 600;
constexpr Index kMostCellFolds = kTenths;
/// A column with fewer keeps them all, since its deviation is no unit for an error.
constexpr Index kLeastCellsToHoldOut = 6;

/// For each cell of a column, the tenth that holds it out, or -1. No tenth leaves the column constant.
void deal_cells(const Matrix& rows, Index column, Random& random, MatrixOf<int>& tenths) {
  std::vector<Index> observed;
  for (Index i = 0; i < rows.rows(); ++i) {
    if (!std::isnan(rows(i, column))) observed.push_back(i);
  }
  if (std::ssize(observed) < kLeastCellsToHoldOut) return;
  for (std::size_t place = 1; place < observed.size(); ++place)
    std::swap(observed[place], observed[random() % (place + 1)]);
  const auto different =
      std::ranges::find_if(observed, [&](Index i) { return rows(i, column) != rows(observed[0], column); });
  if (different == observed.end()) return;
  std::iter_swap(different, observed.begin() + 1);
  const std::size_t first = random() % kTenths;
  for (std::size_t place = 2; place < observed.size(); ++place)
    tenths(observed[place], column) = static_cast<int>((first + place) % kTenths);
}

/// A cell of the fold's tenth takes its companions along, as often as a real gap has them. So that no column
/// loses much more than a tenth, a pattern of m cells is hidden once in m times.
BoundedRows hide_tenth(BoundedRows rows, const MatrixOf<int>& tenths, int fold,
                       const std::vector<std::vector<GapCompanion>>& companions, Random& random) {
  std::vector<Index> pattern;
  for (Index i = 0; i < tenths.rows(); ++i) {
    for (Index j = 0; j < tenths.cols(); ++j) {
      if (tenths(i, j) != fold) continue;
      pattern = {j};
      const double least_excess = std::generate_canonical<double, 53>(random);
      for (const auto [k, excess] : companions[j]) {
        if (excess > least_excess && tenths(i, k) >= 0) pattern.push_back(k);
      }
      if (random() % pattern.size() > 0) continue;
      for (const Index k : pattern) rows.values(i, k) = std::nan("");
    }
  }
  return rows;
}

}  // namespace

HeldOutCells::HeldOutCells(const Imputer::Parameters& table, const BoundedRows& rows, std::uint64_t seed,
                           const MatrixOf<int>& dealt)
    : table_(&table) {
  // With no warp and no scale, the coded values are the table's own, and the indicators 0 or 1.
  ColumnCoding plain = fit_coding(table, rows, {});
  means_ = std::exchange(plain.centres, Vector::Zero(plain.centres.size()));
  deviations_ = std::exchange(plain.scales, Vector::Ones(plain.scales.size()));
  const Matrix truth = encode(table, plain, rows).values;

  Random random(seed);
  MatrixOf<int> tenths = MatrixOf<int>::Constant(rows.values.rows(), rows.values.cols(), -1);
  for (Index first = 0, end = 0; first < truth.cols(); first = end) {
    end = end_of_source(table, first);
    deviations_.segment(first, end - first).setConstant(deviations_.segment(first, end - first).blueNorm());
    deal_cells(rows.values, table.sources[first], random, tenths);
    // Each indicator must keep a cell too.
    for (Index k = first; table.categories[first] >= 0 && k < end; ++k) {
      Index row = 0;
      truth.col(k).array().isNaN().select(0.0, truth.col(k)).maxCoeff(&row);
      tenths(row, table.sources[first]) = -1;
    }
  }
  gap_counts_.setZero(rows.values.cols());
  for (Index i = 0; i < rows.values.rows(); ++i) {
    for (Index j = 0; j < rows.values.cols(); ++j)
      gap_counts_[j] += std::isnan(rows.values(i, j)) && !rows.is_censored(i, j) ? 1 : 0;
  }
  companions_ = gap_companions(rows);
  if (dealt.size() > 0) {
    for (int fold = 0; fold <= dealt.maxCoeff() && size() < kWantedHeldOutCells; ++fold) {
      BoundedRows hidden = rows;
      hidden.values = (dealt.array() == fold && tenths.array() >= 0).select(std::nan(""), rows.values);
      add_fold(rows, truth, std::move(hidden));
    }
    return;
  }
  for (int fold = 0; fold < kMostCellFolds && size() < kWantedHeldOutCells; ++fold) {
    if (fold * truth.rows() >= kRowsInAllFolds && size() >= kEnoughHeldOutCells) break;
    add_fold(rows, truth, hide_tenth(rows, tenths, fold, companions_, random));
  }
}

void HeldOutCells::add_fold(const BoundedRows& rows, const Matrix& truth, BoundedRows hidden) {
  const Imputer::Parameters& table = *table_;
  const std::size_t first_cell = cells_.size();
  for (Index i = 0; i < truth.rows(); ++i) {
    for (Index first = 0, end = 0; first < truth.cols(); first = end) {
      end = end_of_source(table, first);
      const Index j = table.sources[first];
      if (std::isnan(rows.values(i, j)) || !std::isnan(hidden.values(i, j))) continue;
      const bool is_known = !std::isnan(truth(i, first));
      cells_.push_back({.row = i, .column = j, .truth = rows.values(i, j), .place = is_known ? size() : -1});
      for (Index k = first; is_known && k < end; ++k) entries_.push_back({i, k, truth(i, k)});
    }
  }
  const ColumnCoding ranks =
      table.class_densities.empty() ? ColumnCoding() : fit_coding(table, hidden, {Warp::rank});
  const Matrix fitted = table.class_densities.empty() ? Matrix() : encode(table, ranks, hidden).values;
  for (const ClassDensities& classes : fit_class_densities(table, hidden.values, fitted)) {
    // Of a row's other hidden cells, a real gap would lack only the companions.
    BoundedRows seen = rows;
    for (const GapCompanion companion : companions_[classes.column])
      seen.values.col(companion.column) = hidden.values.col(companion.column);
    const Matrix coded = encode(table, ranks, seen).values;
    for (Hidden& cell : std::span(cells_).subspan(first_cell)) {
      if (cell.column == classes.column) cell.fill = likeliest_class(classes, &coded(cell.row, 0));
    }
  }
  folds_.push_back(std::move(hidden));
  fold_starts_.push_back(size());
  MatrixOf<int>& places = places_.emplace_back(MatrixOf<int>::Constant(truth.rows(), truth.cols(), -1));
  for (const Entry& entry : entries_of(std::ssize(folds_) - 1))
    places(entry.row, entry.column) = static_cast<int>(place_of(entry));
}

void HeldOutCells::take(Index fold, const Matrix& gaps, Vector& means) const {
  for (Index place = fold_starts_[fold]; place < fold_starts_[fold + 1]; ++place)
    means[place] = gaps(entries_[place].row, entries_[place].column);
}

Vector HeldOutCells::blending_weights(const Vector& means, const Vector& others) const {
  constexpr double kDeviationOfWeights = 0.3;  // Between columns. They all lie from 0 to 1.
  const Imputer::Parameters& table = *table_;
  const Vector errors = residuals(means);
  const Vector steps = residuals(others) - errors;
  // Least squares for all numbers, and for all categories, give the prior of each column's weight.
  const auto kind_of = [&](Index k) { return table.categories[k] < 0 ? 0 : 1; };
  Eigen::Matrix2d by_kind = Eigen::Matrix2d::Zero();
  for (Index place = 0; place < size(); ++place)
    by_kind.col(kind_of(entries_[place].column)) +=
        steps[place] * Eigen::Vector2d(steps[place], -errors[place]);
  const auto ratio = [](double above, double below) {
    return below > 0 ? std::clamp(above / below, 0.0, 1.0) : 0;
  };
  const std::array pooled{ratio(by_kind(1, 0), by_kind(0, 0)), ratio(by_kind(1, 1), by_kind(0, 1))};
  Matrix sums = Matrix::Zero(table.defaults.size(), 3);
  for (Index place = 0; place < size(); ++place) {
    const Index k = entries_[place].column;
    const double step = steps[place];
    const double left = errors[place] + pooled[kind_of(k)] * step;
    sums.row(table.sources[k]) += step * Eigen::RowVector3d(step, -errors[place], step * left * left);
  }
  Vector weights(std::ssize(table.sources));
  for (Index k = 0; k < weights.size(); ++k) {
    const auto own = sums.row(table.sources[k]);
    const double prior = own[0] > 0 ? own[2] / (own[0] * kDeviationOfWeights * kDeviationOfWeights) : 1;
    weights[k] = ratio(own[1] + prior * pooled[kind_of(k)], own[0] + prior);
  }
  return weights;
}

Vector HeldOutCells::blended(const Vector& means, const Vector& others, const Vector& weights) const {
  Vector found(size());
  for (Index place = 0; place < size(); ++place)
    found[place] = std::lerp(means[place], others[place], weights[entries_[place].column]);
  return found;
}

void HeldOutCells::predict(Index fold, const ColumnCoding& coding, const BoundedRows& coded,
                           const ImputerMember& member, double weight,
                           HeldOutPredictions& predictions) const {
  const std::vector<ColumnMap> maps = column_maps(*table_, coding);
  const MatrixOf<int>& places = places_[fold];
  PreparedMember(member).predict(coded, maps, true, [&](std::span<const GapComponent> components) {
    for (const GapComponent& one : components) {
      const Index place = places(one.row, one.column);
      if (place < 0) continue;
      predictions.means[place] += weight * one.weight * one.moments().mean;
      predictions.ranks[place] += weight * one.weight * one.cdf(entries_[place].truth);
    }
  });
}

Vector HeldOutCells::residuals(const Vector& means) const {
  // A cell further out than this many deviations counts as one that is this far, lest a few such cells
  // decide.
  constexpr double kFar = 4;
  Vector residuals(size());
  for (Index place = 0; place < size(); ++place) {
    const auto [row, k, truth] = entries_[place];
    const bool is_number = table_->categories[k] < 0;
    const Index j = table_->sources[k];
    const double mean = is_number ? std::max(within_reach(*table_, j, means[place]), table_->floors[j])
                                  : std::clamp(means[place], 0.0, 1.0);
    residuals[place] =
        (mean - truth) / std::max(deviations_[k], is_number ? std::abs(truth - means_[k]) / kFar : 0);
  }
  return residuals;
}

ImputerValidation HeldOutCells::validation(const Vector& means) const {
  const Imputer::Parameters& table = *table_;
  const Index width = table.defaults.size();
  Matrix errors = Matrix::Zero(2, width);
  Vector counts = Vector::Zero(width);
  for (const Hidden& cell : cells_) {
    const Index j = cell.column;
    const Index first = std::ranges::lower_bound(table.sources, j) - table.sources.begin();
    const auto fill_at = [&](double mean) {
      return table.possible.nearest(j, std::max(within_reach(table, j, mean), table.floors[j]));
    };
    double fill = cell.fill;
    if (std::isnan(fill) && cell.place >= 0) {
      fill = table.categories[first] < 0
                 ? fill_at(means[cell.place])
                 : likeliest_category(table, first, end_of_source(table, first), &means[cell.place]);
    }
    ++counts[j];
    if (is_categorical(table, j)) {
      errors.col(j) += Eigen::Vector2d(fill != cell.truth ? 1 : 0, table.defaults[j] != cell.truth ? 1 : 0);
    } else {
      const Eigen::Array2d fills(fill, fill_at(means_[first]));
      errors.col(j) += ((fills - cell.truth) / deviations_[first]).square().matrix();
    }
  }
  errors.array().rowwise() /= counts.transpose().array();

  // The real gaps are what the figure is for. Without any, every cell counts alike.
  const auto overall = [&](bool of_categories) -> Eigen::Vector2d {
    std::vector<Index> columns;
    for (Index j = 0; j < width; ++j) {
      if (counts[j] > 0 && is_categorical(table, j) == of_categories) columns.push_back(j);
    }
    const Vector weights = (gap_counts_(columns).sum() > 0 ? gap_counts_ : std::as_const(counts))(columns);
    return errors(Eigen::all, columns).lazyProduct(weights) / weights.sum();
  };
  const Eigen::Vector2d numbers = overall(false).cwiseSqrt();
  const Eigen::Vector2d wrong = overall(true);
  for (Index j = 0; j < width; ++j) {
    if (!is_categorical(table, j)) errors.col(j) = errors.col(j).cwiseSqrt();
  }
  return {.cells = std::ssize(cells_),
          .number_error = numbers[0],
          .category_error = wrong[0],
          .mean_error = numbers[1],
          .mode_error = wrong[1],
          .column_errors = std::move(errors)};
}

Vector HeldOutCells::reaches(const Vector& means) const {
  // With an error of half the deviation, the observed range passes every true mean by far.
  constexpr double kHopelessError = 0.5;
  // A column that another all but gives still errs where both are missing, which the median error ignores.
  constexpr double kHopelessMedianError = 0.2;
  constexpr std::size_t kLeastCells = 10;  // With fewer, a column is taken to err as all do.
  std::vector<std::vector<double>> errors(table_->defaults.size());
  std::vector<std::vector<double>> truths(errors.size());
  std::vector<double> all_errors;
  for (Index place = 0; place < size(); ++place) {
    const auto [row, k, truth] = entries_[place];
    if (table_->categories[k] >= 0) continue;
    all_errors.push_back(std::abs(means[place] - truth) / deviations_[k]);
    errors[table_->sources[k]].push_back(all_errors.back());
    truths[table_->sources[k]].push_back((truth - means_[k]) / deviations_[k]);
  }
  const auto reach_at = [](double ratio) { return ratio < 1 ? 1 - ratio * ratio : 0; };
  const auto reach_of = [&](const std::vector<double>& own) {
    const double squares = std::inner_product(own.begin(), own.end(), own.begin(), 0.0);
    return reach_at(std::sqrt(squares / static_cast<double>(own.size())) / kHopelessError);
  };
  Vector found = Vector::Constant(table_->defaults.size(), all_errors.empty() ? 1 : reach_of(all_errors));
  for (Index j = 0; j < found.size(); ++j) {
    if (errors[j].size() < kLeastCells) continue;
    const double centre = median_of_values(truths[j]);
    for (double& truth : truths[j]) truth = std::abs(truth - centre);
    const double typical = median_of_values(errors[j]) / median_of_values(truths[j]);
    found[j] = std::max(reach_of(errors[j]), reach_at(typical / kHopelessMedianError));
  }
  return found;
}

double HeldOutCells::widening(const Vector& ranks) const {
  constexpr double kTail = 0.025;
  constexpr double kLeastCells = 100;
  constexpr double kLeastTail = 1e-9;
  std::vector<double> tails;
  for (Index place = 0; place < size(); ++place) {
    if (table_->categories[entries_[place].column] < 0)
      tails.push_back(std::min(ranks[place], 1 - ranks[place]));
  }
  const auto count = static_cast<double>(tails.size());
  if (count < kLeastCells) return 1;
  const auto edge = tails.begin() + static_cast<Index>(2 * kTail * count);
  std::ranges::nth_element(tails, edge);
  const double measured = normal_quantile(std::max(*edge, kLeastTail)) / normal_quantile(kTail);
  // It keeps what lies beyond one standard error, which is 0.95 / sqrt(n), from 1.
  const double doubt = 1 / std::sqrt(count);
  constexpr double kNarrowest = 0.5;
  return std::max(measured - std::clamp(measured - 1, -doubt, doubt), kNarrowest);
}

}  // namespace lingauss
