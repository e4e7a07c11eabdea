#include "imputer/held_out_cells.h"

#include <utility>

#include "imputer/prediction.h"
#include "math/distributions.h"
#include "math/warp.h"

namespace lingauss {
namespace {

constexpr Index kTenths = 10;
/// Enough to tell candidates apart whose errors differ by a percent or two.
constexpr Index kWantedHeldOutCells = 2000;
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

}  // namespace

HeldOutCells::HeldOutCells(const Imputer::Parameters& table, const BoundedRows& rows, std::uint64_t seed)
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
    deviations_.segment(first, end - first).setConstant(deviations_.segment(first, end - first).stableNorm());
    deal_cells(rows.values, table.sources[first], random, tenths);
    // Each indicator must keep a cell too.
    for (Index k = first; table.categories[first] >= 0 && k < end; ++k) {
      Index row = 0;
      truth.col(k).array().isNaN().select(0.0, truth.col(k)).maxCoeff(&row);
      tenths(row, table.sources[first]) = -1;
    }
  }
  for (int fold = 0; fold < kMostCellFolds && size() < kWantedHeldOutCells; ++fold) {
    folds_.push_back(rows);
    for (Index i = 0; i < truth.rows(); ++i) {
      for (Index k = 0; k < truth.cols(); ++k) {
        if (tenths(i, table.sources[k]) != fold || std::isnan(truth(i, k))) continue;
        folds_.back().values(i, table.sources[k]) = std::nan("");
        entries_.push_back({i, k, truth(i, k)});
      }
    }
    fold_starts_.push_back(size());
  }
}

void HeldOutCells::predict(Index fold, const CodedTable& coded, const ImputerMember& member,
                           HeldOutPredictions& predictions) const {
  const std::vector<ColumnMap> maps = column_maps(*table_, coded.coding);
  std::vector<Index> places(maps.size(), -1);
  Index next = fold_starts_[fold];
  const Index end = fold_starts_[fold + 1];
  // The components come a row at a time, in order.
  PreparedMember(member).predict(coded.rows, maps, true, [&](std::span<const GapComponent> components) {
    if (components.empty()) return;
    const Index first = next;
    for (; next < end && entries_[next].row == components[0].row; ++next)
      places[entries_[next].column] = next;
    for (const GapComponent& one : components) {
      const Index place = places[one.column];
      if (place < first) continue;
      predictions.means[place] += one.weight * one.moments().mean;
      predictions.ranks[place] += one.weight * one.cdf(entries_[place].truth);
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
    const double mean = is_number ? std::max(means[place], table_->floors[table_->sources[k]]) : means[place];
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
  for (Index place = 0; place < size();) {
    const Index first = entries_[place].column;
    const Index end = end_of_source(table, first);
    const Index j = table.sources[first];
    ++counts[j];
    if (table.categories[first] < 0) {
      const double truth = entries_[place].truth;
      errors(0, j) += std::pow((std::max(means[place], table.floors[j]) - truth) / deviations_[first], 2);
      errors(1, j) += std::pow((means_[first] - truth) / deviations_[first], 2);
    } else {
      double truth = table.defaults[j];
      for (Index k = first; k < end; ++k) {
        if (entries_[place + k - first].truth == 1) truth = static_cast<double>(table.categories[k]);
      }
      errors(0, j) += likeliest_category(table, first, end, &means[place]) != truth ? 1 : 0;
      errors(1, j) += table.defaults[j] != truth ? 1 : 0;
    }
    place += end - first;
  }

  const std::vector<Index>& categorical = table.categorical_columns;
  const Eigen::Vector2d wrong = errors(Eigen::all, categorical).rowwise().sum();
  const double categories = counts(categorical).sum();
  Matrix by_column = (errors.array().rowwise() / counts.transpose().array()).sqrt();
  for (const Index j : categorical) {
    by_column.col(j) = errors.col(j) / counts[j];
    errors.col(j).setZero();
  }
  const Eigen::Vector2d numbers = (errors.rowwise().sum() / (counts.sum() - categories)).cwiseSqrt();
  return {static_cast<Index>(counts.sum()),
          numbers[0],
          wrong[0] / categories,
          numbers[1],
          wrong[1] / categories,
          std::move(by_column)};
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
