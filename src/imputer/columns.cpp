#include "imputer/columns.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "table/screening.h"

namespace lingauss {
namespace {

/// How far past its outer deciles a cell lies, in their distance apart, when it is unusual, suspect and
/// surely an outlier. In a normal column these are 3.3, 8.2 and 24 deviations.
constexpr std::array kOutlierReaches{0.8, 2.7, 9.0};
/// Fewer say little about a column's spread.
constexpr std::size_t kLeastCellsForDeciles = 8;
/// Each further one costs a column of every covariance, and a rarer one is seldom the likeliest.
constexpr std::size_t kMostCategories = 32;
/// A column that never varies in this many cells is taken to be constant.
constexpr std::size_t kCellsOfConstant = 4;

/// Of the least value of a positive column. A true value can lie well below that, and be well predicted.
constexpr double kFloorShare = 0.01;

struct Deciles {
  double low;
  double high;
  /// Their distance apart, and more where few cells measured it.
  double spread;
};

Deciles deciles_of(const std::vector<double>& sorted) {
  constexpr double kDoubtCells = 20;
  const std::size_t outside = std::max<std::size_t>(1, sorted.size() / 10);
  const double low = sorted[outside];
  const double high = sorted[sorted.size() - 1 - outside];
  return {low, high, (high - low) * (1 + kDoubtCells / static_cast<double>(sorted.size()))};
}

/// Fills a column of `Imputer::Parameters::outlier_limits`, or leaves it without limits.
void set_outlier_limits(std::vector<double> sorted, Index column, Matrix& limits) {
  if (sorted.size() < kLeastCellsForDeciles) return;
  const double commonest = sorted[sorted.size() / 2];
  // A column that is mostly one value, such as 0, is judged by its other values.
  if (deciles_of(sorted).spread == 0) std::erase(sorted, commonest);
  if (sorted.size() < kLeastCellsForDeciles || deciles_of(sorted).spread == 0) return;
  const Deciles plain = deciles_of(sorted);

  // The long tail of a column of amounts is no outlier if it is none among their logarithms.
  std::vector<double> logarithms;
  if (plain.low >= 0) {
    for (const double value : sorted) {
      if (value > 0) logarithms.push_back(std::log(value));
    }
  }
  for (Index level = 0; level < std::ssize(kOutlierReaches); ++level) {
    double high = plain.high + kOutlierReaches[level] * plain.spread;
    if (logarithms.size() >= kLeastCellsForDeciles) {
      const Deciles logged = deciles_of(logarithms);
      high = std::max(
          high, std::exp(logged.high + std::min(kOutlierReaches[level], kOutlierReaches[1]) * logged.spread));
    }
    limits(2 * level, column) = std::min(commonest, plain.low - kOutlierReaches[level] * plain.spread);
    limits(2 * level + 1, column) = std::max(commonest, high);
  }
}

/// The commonest first. One that occurs once can teach nothing.
std::vector<Index> common_categories(const std::vector<double>& sorted, Index column) {
  constexpr double kHighestCategory = 1e15;
  std::map<Index, Index> counts;
  for (const double value : sorted) {
    if (value < 0 || value > kHighestCategory || value != std::floor(value))
      fail(mention::column(column), " is categorical, and holds ", value, ". Number its categories from 0");
    ++counts[static_cast<Index>(value)];
  }
  std::vector<Index> categories;
  categories.reserve(counts.size());
  for (const auto& [category, count] : counts) categories.push_back(category);
  std::ranges::stable_sort(categories, std::greater(), [&](Index category) { return counts[category]; });
  while (categories.size() > kMostCategories || (categories.size() > 1 && counts[categories.back()] < 2))
    categories.pop_back();
  return categories;
}

double share_of_common_categories(const std::vector<double>& sorted, Index column) {
  std::size_t cells = 0;
  for (const Index category : common_categories(sorted, column))
    cells += std::ranges::equal_range(sorted, static_cast<double>(category)).size();
  return static_cast<double>(cells) / static_cast<double>(sorted.size());
}

}  // namespace

std::vector<double> sorted_cells(const Matrix& rows, Index column) {
  std::vector<double> cells;
  for (Index i = 0; i < rows.rows(); ++i) {
    if (!std::isnan(rows(i, column))) cells.push_back(rows(i, column));
  }
  std::ranges::sort(cells);
  return cells;
}

void find_outliers(const Matrix& limits, const double* row, const std::function<void(Index)>& found) {
  const auto is_past = [&](Index level, Index j) {
    return row[j] < limits(2 * level, j) || row[j] > limits(2 * level + 1, j);
  };
  Index unusual = 0;
  for (Index j = 0; j < limits.cols(); ++j) unusual += is_past(0, j) ? 1 : 0;
  // A row that is truly extreme is so in several columns, and a slip is alone. A wide row has a few by
  // chance.
  constexpr Index kColumnsForEachByChance = 100;
  const bool alone = unusual <= 1 + limits.cols() / kColumnsForEachByChance;
  for (Index j = 0; unusual > 0 && j < limits.cols(); ++j) {
    if (is_past(alone ? 1 : 2, j)) found(j);
  }
}

Imputer::Parameters describe_table(const Matrix& sample, const ColumnMoments& moments,
                                   const ImputerOptions& options) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Index width = sample.cols();
  Imputer::Parameters table{Vector::Constant(width, std::nan("")), Vector::Constant(width, -kInfinity),
                            Matrix::Constant(2 * std::ssize(kOutlierReaches), width, kInfinity),
                            options.categorical_columns};
  for (Index level = 0; level < std::ssize(kOutlierReaches); ++level)
    table.outlier_limits.row(2 * level) *= -1;
  std::vector<Index>& categorical = table.categorical_columns;
  std::ranges::sort(categorical);
  categorical.erase(std::unique(categorical.begin(), categorical.end()), categorical.end());
  for (const Index j : categorical) {
    if (j < 0 || j >= width)
      fail(mention::column(j), " is said to be categorical, and the table has ", width, " columns");
  }

  table.detection_limits = options.detection_limit.for_columns(moments.lowest);
  bool any_varies = false;
  for (Index j = 0; j < width; ++j) {
    if (moments.counts[j] == 0) continue;
    const std::vector<double> sorted = sorted_cells(sample, j);
    const bool varies = !sorted.empty() && sorted.front() < sorted.back();
    if (std::ranges::binary_search(categorical, j)) {
      const std::vector<Index> categories = common_categories(sorted, j);
      table.defaults[j] = categories.empty() ? moments.lowest[j] : static_cast<double>(categories[0]);
      for (std::size_t k = 1; k < categories.size(); ++k) {
        table.sources.push_back(j);
        table.categories.push_back(categories[k]);
        any_varies = true;
      }
      continue;
    }
    table.defaults[j] = moments.origins[j] + moments.means[j];
    if (moments.lowest[j] >= 0) table.floors[j] = kFloorShare * moments.lowest[j];
    if (options.robust) set_outlier_limits(sorted, j, table.outlier_limits);
    if (sorted.empty() ||
        (!varies && sorted.size() >= std::min<std::size_t>(kCellsOfConstant, sample.rows())))
      continue;
    table.sources.push_back(j);
    table.categories.push_back(-1);
    any_varies = any_varies || varies;
  }
  if (!any_varies) table.sources = table.categories = {};
  return table;
}

std::vector<Message> column_warnings(const Dataset& data, const Imputer::Parameters& table,
                                     const RowSample& sample, const ColumnMoments& moments) {
  std::vector<Message> warnings;
  std::vector<Index> empty;
  std::vector<Index> rare;
  std::vector<Index> diverse;
  for (Index j = 0; j < moments.counts.size(); ++j) {
    const double share = static_cast<double>(sample.values.rows()) / static_cast<double>(moments.rows);
    if (moments.counts[j] == 0) {
      empty.push_back(j);
    } else if (share * moments.counts[j] < kCellsOfConstant &&
               2 * moments.counts[j] <= static_cast<double>(moments.rows)) {
      rare.push_back(j);
    } else if (moments.counts[j] < static_cast<double>(moments.rows) &&
               std::ranges::binary_search(table.categorical_columns, j) &&
               2 * share_of_common_categories(sorted_cells(sample.values, j), j) < 1) {
      diverse.push_back(j);
    }
  }
  if (!empty.empty()) {
    warnings.push_back(
        message("Nothing is observed in ", describe_columns(data, empty),
                ", so the gaps there stay. Leave such columns out, or add rows that have them."));
  }
  if (!rare.empty()) {
    warnings.push_back(
        message("Too few cells are observed in ", describe_columns(data, rare),
                " to learn from. The fills there rest on those few cells, and their intervals are "
                "guesses. Leave such columns out, or add rows that have them."));
  }
  if (!diverse.empty()) {
    warnings.push_back(message("Most values of ", describe_columns(data, diverse),
                               " are rare, as names are, and a fill is always one of the ", kMostCategories,
                               " commonest. Leave such columns out, or merge their categories."));
  }

  Index count = 0;
  Cell first{std::numeric_limits<Index>::max(), 0};
  double value = 0;
  for (Index i = 0; i < sample.values.rows(); ++i) {
    find_outliers(table.outlier_limits, &sample.values(i, 0), [&](Index j) {
      ++count;
      if (sample.numbers[i] >= first.row) return;
      first = {sample.numbers[i], j};
      value = sample.values(i, j);
    });
  }
  if (count > 0) {
    warnings.push_back(message(
        count, count == 1 ? " cell" : " cells",
        sample.values.rows() < moments.rows ? text(" in a sample of ", sample.values.rows(), " rows") : "",
        count == 1 ? " is an outlier" : " are outliers",
        mention::example(count == 1 ? ": " : ", such as ", value, " in ", mention::row(first.row), ", ",
                         data.describe_column(first.column)),
        ". Outliers are kept as they are, and left out when other cells are filled. Correct them if "
        "they are mistakes, or use ",
        mention::flag("robust", false), " if they are true."));
  }
  return warnings;
}

}  // namespace lingauss
