#include "imputer/members/columns.h"

#include <algorithm>
#include <cmath>

#include "math/truncated_normal.h"
#include "table/screening.h"

namespace lingauss {
namespace {

/// So many categories get indicators. Each further one would cost a column of every covariance.
constexpr std::size_t kMostIndicated = 32;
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
  categories.resize(std::min<std::size_t>(categories.size(), kMostCategories));
  return categories;
}

bool has_mostly_rare_categories(const ColumnProfile& profile, Index column) {
  Index cells = 0;
  for (const ValueCount category : common_categories(profile, column)) cells += category.count;
  return 2 * cells < profile.count;
}

/// Whether its blanks are answers, as in a column of remarks. Among numbers, only a tick box that was
/// exported as 1 or nothing looks so.
bool holds_one_mark(const Imputer::Parameters& table, const ColumnMoments& moments, Index j) {
  const auto rows = static_cast<double>(moments.rows);
  if (moments.lowest[j] != moments.highest[j] || moments.counts[j] == rows) return false;
  return is_categorical(table, j) ||
         (moments.lowest[j] == 1 && moments.counts[j] >= kCellsOfConstant && 2 * moments.counts[j] <= rows);
}

void describe_categories(const ColumnProfile& profile, Index j, bool is_ordered, Imputer::Parameters& table) {
  const std::vector<ValueCount> categories = common_categories(profile, j);
  if (categories.empty()) return;
  table.defaults[j] = categories[0].value;
  if (is_ordered && profile.range().width() > 0) {
    table.sources.push_back(j);
    table.categories.push_back(-1);
    return;
  }
  for (std::size_t k = 1; k < std::min(categories.size(), kMostIndicated); ++k) {
    table.sources.push_back(j);
    table.categories.push_back(static_cast<Index>(categories[k].value));
  }
  if (categories.size() <= kMostIndicated) return;
  ClassDensities& classes = table.class_densities.emplace_back(ClassDensities{.column = j});
  for (const ValueCount category : categories)
    classes.categories.push_back(static_cast<Index>(category.value));
}

/// An ordered category is one of its levels, whatever the options say.
void describe_support(const std::vector<ColumnProfile>& profiles, const ColumnMoments& moments,
                      const ImputerOptions& options, Imputer::Parameters& table) {
  if (!options.keep_support && options.ordered_columns.empty()) return;
  const Index width = std::ssize(profiles);
  const auto is_ordered = [&](Index j) { return std::ranges::count(options.ordered_columns, j) > 0; };
  std::vector<ColumnProfile> supported(width);
  for (Index j = 0; j < width; ++j) {
    if (is_ordered(j) || (options.keep_support && !is_categorical(table, j))) supported[j] = profiles[j];
  }
  table.possible = possible_values(supported);
  table.fill_ranges = Eigen::Vector3d(-HUGE_VAL, HUGE_VAL, 1).replicate(1, width);
  for (Index j = 0; j < width; ++j) {
    if (supported[j].ends.size() < 2) continue;
    const ValueRange range{.low = moments.lowest[j], .high = moments.highest[j]};
    // The rows beyond the sample may pass its bounds.
    if (is_ordered(j) || range.low < profiles[j].range().low)
      table.possible.floors[j] = is_ordered(j) ? range.low : std::min(table.possible.floors[j], range.low);
    if (is_ordered(j) || range.high > profiles[j].range().high)
      table.possible.ceilings[j] =
          is_ordered(j) ? range.high : std::max(table.possible.ceilings[j], range.high);
    // The range of n cells falls short by about one of the n - 1 steps between them.
    const ValueRange usual = range.widened(range.width() / (moments.counts[j] - 1));
    table.fill_ranges.col(j) << usual.low, usual.high, 0;
  }
}

/// The highest log-likelihood of a normal distribution, for these values and one below each limit. It leaves
/// out the constant.
double censored_normal_fit(const Eigen::ArrayXd& values, const Eigen::ArrayXd& limits) {
  constexpr int kSteps = 20;  // Of EM.
  const auto count = static_cast<double>(values.size() + limits.size());
  const auto observed = static_cast<double>(values.size());
  const double centre = values.mean();
  const double scatter = (values - centre).square().sum();
  TruncatedNormal cell{centre, std::sqrt(scatter / observed)};
  double likelihood = 0;
  for (int step = 0; step < kSteps; ++step) {
    double sum = 0;
    double squares = scatter;
    likelihood =
        -observed * std::log(cell.deviation) -
        (scatter + observed * std::pow(cell.mean - centre, 2)) / (2 * cell.deviation * cell.deviation);
    for (Index k = 0, end = 0; k < limits.size(); k = end) {
      while (end < limits.size() && limits[end] == limits[k]) ++end;
      const auto copies = static_cast<double>(end - k);
      cell.high = limits[k];
      const auto [mean, variance] = cell.moments();
      likelihood += copies * cell.log_mass();
      sum += copies * (mean - centre);
      squares += copies * (variance + (mean - centre) * (mean - centre));
    }
    cell = {centre + sum / count, std::sqrt((squares - sum * sum / count) / count)};
  }
  return likelihood;
}

/// The log-likelihood ratio of a normal column over a lognormal one, or NaN if it has no positive limits.
double evidence_of_either_sign(const BoundedRows& rows, Index j) {
  constexpr std::size_t kLeastValues = 10;
  std::vector<double> values;
  std::vector<double> limits;
  for (Index i = 0; i < rows.values.rows(); ++i) {
    if (rows.values(i, j) > 0) values.push_back(rows.values(i, j));
    if (rows.high(i, j) > 0 && rows.high(i, j) < HUGE_VAL) limits.push_back(rows.high(i, j));
  }
  if (limits.empty() || values.size() < kLeastValues) return std::nan("");
  const auto [least, most] = std::ranges::minmax(values);
  if (least == most) return std::nan("");
  std::ranges::sort(limits);
  const Eigen::ArrayXd seen = Eigen::Map<Eigen::ArrayXd>(values.data(), std::ssize(values)) / most;
  const Eigen::ArrayXd below = Eigen::Map<Eigen::ArrayXd>(limits.data(), std::ssize(limits)) / most;
  return censored_normal_fit(seen, below) - censored_normal_fit(seen.log(), below.log()) + seen.log().sum();
}

}  // namespace

void allow_for_limits(const BoundedRows& rows, Imputer::Parameters& table) {
  constexpr double kClearEvidence = 2;  // In nats.
  constexpr Index kColumnsToAgree = 3;
  std::vector<Index> normal_columns;
  Index lognormal_columns = 0;
  bool has_negatives = false;
  for (Index j = 0; j < rows.values.cols(); ++j) {
    has_negatives = has_negatives || (rows.values.col(j).array() < 0).any();
    if (!rows.has_limits_in(j)) continue;
    if (!table.possible.empty()) {
      if (rows.upper.col(j).minCoeff() < HUGE_VAL) table.possible.floors[j] = -HUGE_VAL;
      if (rows.lower.col(j).maxCoeff() > -HUGE_VAL) table.possible.ceilings[j] = HUGE_VAL;
      table.fill_ranges.col(j) << -HUGE_VAL, HUGE_VAL, 1;
    }
    const double evidence = table.floors[j] > 0 ? evidence_of_either_sign(rows, j) : 0;
    if (evidence > kClearEvidence) normal_columns.push_back(j);
    lognormal_columns += evidence < -kClearEvidence ? 1 : 0;
  }
  // Logarithms above a positive limit are all positive, as amounts are, but they look normal. So does one
  // amount in six, and the rest of the table must agree.
  const Index count = std::ssize(normal_columns);
  if (count <= lognormal_columns || (!has_negatives && count < kColumnsToAgree)) return;
  for (const Index j : normal_columns) table.floors[j] = -HUGE_VAL;
}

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
    if (options.add_indicator && moments.counts[j] < static_cast<double>(moments.rows))
      table.indicated_columns.push_back(j);
    if (moments.counts[j] == 0 && options.keep_empty_features && !is_categorical(table, j))
      table.defaults[j] = 0;
    if (moments.counts[j] == 0 || holds_one_mark(table, moments, j)) continue;
    const std::vector<double>& sorted = profiles[j].sorted;
    const bool varies = !sorted.empty() && sorted.front() < sorted.back();
    if (is_categorical(table, j)) {
      describe_categories(profiles[j], j, std::ranges::count(options.ordered_columns, j) > 0, table);
      any_varies = any_varies || (!table.sources.empty() && table.sources.back() == j);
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
  describe_support(profiles, moments, options, table);
  return table;
}

std::vector<Message> column_warnings(const Dataset& data, const Imputer::Parameters& table,
                                     const RowSample& sample, const std::vector<ColumnProfile>& profiles,
                                     const ColumnMoments& moments) {
  std::vector<Message> warnings;
  std::vector<Index> empty;
  std::vector<Index> unrepeated;
  std::vector<Index> marks;
  std::vector<Index> rare;
  std::vector<Index> diverse;
  for (Index j = 0; j < moments.counts.size(); ++j) {
    if (moments.counts[j] == 0) {
      if (std::isnan(table.defaults[j])) empty.push_back(j);
    } else if (holds_one_mark(table, moments, j)) {
      if (!is_categorical(table, j)) marks.push_back(j);
    } else if (std::isnan(table.defaults[j])) {
      if (moments.counts[j] < static_cast<double>(moments.rows)) unrepeated.push_back(j);
    } else if (profiles[j].sorted.size() < kCellsOfConstant &&
               2 * moments.counts[j] <= static_cast<double>(moments.rows)) {
      rare.push_back(j);
    } else if (moments.counts[j] < static_cast<double>(moments.rows) && is_categorical(table, j) &&
               has_mostly_rare_categories(profiles[j], j)) {
      diverse.push_back(j);
    }
  }
  if (!empty.empty()) {
    warnings.push_back(
        message("Nothing is observed in ", describe_columns(data, empty),
                ", so the gaps there stay. Leave such columns out, or add rows that have them."));
  }
  if (!marks.empty()) {
    warnings.push_back(
        message("Only the value 1 occurs in ", describe_columns(data, marks),
                ", as a mark does, so the blanks there stay. If they mean no, write 0 in them."));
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
                               " are rare, as names are, and a fill is one that repeats, among the ",
                               kMostCategories,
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
