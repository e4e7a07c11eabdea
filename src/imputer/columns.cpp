#include "imputer/columns.h"

#include <algorithm>
#include <cmath>

#include "table/screening.h"

namespace lingauss {
namespace {

/// Each further one costs a column of every covariance, and a rarer one is seldom the likeliest.
constexpr std::size_t kMostCategories = 32;
/// A column that never varies in this many cells is taken to be constant.
constexpr std::size_t kCellsOfConstant = 4;

/// Of the least value of a positive column. A true value can lie well below that, and be well predicted.
constexpr double kFloorShare = 0.01;

/// The commonest first. One that occurs once can teach nothing.
std::vector<ValueCount> common_categories(const ColumnProfile& profile, Index column) {
  constexpr double kHighestCategory = 1e15;
  if (profile.count > 0 &&
      (!profile.is_whole || profile.range().low < 0 || profile.range().high > kHighestCategory))
    fail(mention::column(column),
         " is categorical, and holds other values than 0, 1, 2 and so on. Number its categories from 0");
  std::vector<ValueCount> categories = profile.repeated();
  categories.resize(std::min(categories.size(), kMostCategories));
  return categories;
}

bool has_mostly_rare_categories(const ColumnProfile& profile, Index column) {
  Index cells = 0;
  for (const ValueCount category : common_categories(profile, column)) cells += category.count;
  return 2 * cells < profile.count;
}

}  // namespace

void find_outliers(const Matrix& limits, const double* row, const std::function<void(Index)>& found) {
  const auto is_past = [&](Farness level, Index j) {
    const Index low = 2 * static_cast<Index>(level);
    return ValueRange{.low = limits(low, j), .high = limits(low + 1, j)}.excludes(row[j]);
  };
  Index unusual = 0;
  for (Index j = 0; j < limits.cols(); ++j) unusual += is_past(Farness::unusual, j) ? 1 : 0;
  // A row that is truly extreme is so in several columns, and a slip is alone. A wide row has a few by
  // chance.
  constexpr Index kColumnsForEachByChance = 100;
  const bool alone = unusual <= 1 + limits.cols() / kColumnsForEachByChance;
  for (Index j = 0; unusual > 0 && j < limits.cols(); ++j) {
    if (is_past(alone ? Farness::suspect : Farness::outlier, j)) found(j);
  }
}

Imputer::Parameters describe_table(const std::vector<ColumnProfile>& profiles, const ColumnMoments& moments,
                                   const ImputerOptions& options) {
  const Index width = std::ssize(profiles);
  Imputer::Parameters table{.defaults = Vector::Constant(width, std::nan("")),
                            .floors = Vector::Constant(width, -HUGE_VAL),
                            .outlier_limits = Eigen::Vector2d(-HUGE_VAL, HUGE_VAL).replicate(3, width),
                            .categorical_columns = options.categorical_columns};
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
    const std::vector<double>& sorted = profiles[j].sorted;
    const bool varies = !sorted.empty() && sorted.front() < sorted.back();
    if (std::ranges::binary_search(categorical, j)) {
      const std::vector<ValueCount> categories = common_categories(profiles[j], j);
      if (!categories.empty()) table.defaults[j] = categories[0].value;
      for (std::size_t k = 1; k < categories.size(); ++k) {
        table.sources.push_back(j);
        table.categories.push_back(static_cast<Index>(categories[k].value));
        any_varies = true;
      }
      continue;
    }
    table.defaults[j] = moments.origins[j] + moments.means[j];
    if (moments.lowest[j] >= 0) table.floors[j] = kFloorShare * moments.lowest[j];
    if (options.robust) {
      const auto [unusual, suspect, outlier] = profiles[j].limits();
      table.outlier_limits.col(j) << unusual.low, unusual.high, suspect.low, suspect.high, outlier.low,
          outlier.high;
    }
    if (sorted.empty() || (!varies && sorted.size() >= std::min<std::size_t>(kCellsOfConstant, moments.rows)))
      continue;
    table.sources.push_back(j);
    table.categories.push_back(-1);
    any_varies = any_varies || varies;
  }
  if (!any_varies) table.sources = table.categories = {};
  return table;
}

std::vector<Message> column_warnings(const Dataset& data, const Imputer::Parameters& table,
                                     const RowSample& sample, const std::vector<ColumnProfile>& profiles,
                                     const ColumnMoments& moments) {
  std::vector<Message> warnings;
  std::vector<Index> empty;
  std::vector<Index> unrepeated;
  std::vector<Index> rare;
  std::vector<Index> diverse;
  for (Index j = 0; j < moments.counts.size(); ++j) {
    const double share = static_cast<double>(sample.values.rows()) / static_cast<double>(moments.rows);
    if (moments.counts[j] == 0) {
      empty.push_back(j);
    } else if (std::isnan(table.defaults[j])) {
      if (moments.counts[j] < static_cast<double>(moments.rows)) unrepeated.push_back(j);
    } else if (share * moments.counts[j] < kCellsOfConstant &&
               2 * moments.counts[j] <= static_cast<double>(moments.rows)) {
      rare.push_back(j);
    } else if (moments.counts[j] < static_cast<double>(moments.rows) &&
               std::ranges::binary_search(table.categorical_columns, j) &&
               has_mostly_rare_categories(profiles[j], j)) {
      diverse.push_back(j);
    }
  }
  if (!empty.empty()) {
    warnings.push_back(
        message("Nothing is observed in ", describe_columns(data, empty),
                ", so the gaps there stay. Leave such columns out, or add rows that have them."));
  }
  if (!unrepeated.empty())
    warnings.push_back(message("No category occurs twice in ", describe_columns(data, unrepeated),
                               ", so the gaps there stay."));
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
