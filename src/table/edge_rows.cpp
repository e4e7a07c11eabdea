#include "table/edge_rows.h"

#include <algorithm>
#include <cmath>

namespace lingauss {
namespace {

constexpr Index kEdgeColumns = 32;
/// Enough to reach a first subtotal.
constexpr Index kFirstRows = 256;
/// pandas' `describe` gives so many rows.
constexpr Index kMostSummaryRows = 8;
/// Fewer rows add up to the next by coincidence, as 0, 1 and 2 do.
constexpr double kLeastSummedRows = 4;

/// Each column's sums over some rows, about an origin.
struct EdgeSums {
  Vector origins;
  Vector counts;
  Vector sums;
  Vector squares;

  /// A weight of -1 takes the row out.
  void add(const Vector& row, double weight) {
    for (Index j = 0; j < origins.size(); ++j) {
      if (std::isnan(row[j])) continue;
      counts[j] += weight;
      sums[j] += weight * (row[j] - origins[j]);
      squares[j] += weight * std::pow(row[j] - origins[j], 2);
    }
  }
};

/// How well a row's cells agree with a statistic of other rows, beside what chance would give.
class Agreement {
 public:
  /// A column whose values are about as coarse as their spread agrees too easily to count.
  void add(double cell, double statistic, double tolerance, double chance) {
    constexpr double kCoarse = 0.1;
    if (!(chance < kCoarse)) return;
    ++columns_;
    if (std::abs(cell - statistic) > tolerance) return;
    ++agreeing_;
    chance_ *= 4 * chance;  // There are fewer than 4^k ways to choose k columns out of 2k.
  }

  /// With some hundreds of rows to try, under one ordinary table in ten thousand passes.
  [[nodiscard]] bool is_sure(double least_share) const {
    constexpr double kMostChance = 2e-7;
    return agreeing_ >= std::max(2.0, least_share * columns_) && chance_ < kMostChance;
  }

 private:
  int columns_ = 0;
  int agreeing_ = 0;
  double chance_ = 1;
};

/// "totals", "means" or null: what the row holds of the `others`.
const char* summary_kind(const Vector& row, const EdgeSums& others, const ColumnMoments& table) {
  constexpr double kFar = 3;  // Deviations. A total that lies among the rows neither shows nor harms.
  constexpr double kSinglePrecision = 1e-5;
  Agreement totals;
  Agreement means;
  for (Index j = 0; j < row.size(); ++j) {
    const double count = others.counts[j];
    if (std::isnan(row[j]) || row[j] == 0 || count < kLeastSummedRows) continue;
    const double mean = others.origins[j] + others.sums[j] / count;
    const double deviation = std::sqrt(others.squares[j] / count - std::pow(others.sums[j] / count, 2));
    if (!(deviation > 0)) continue;
    const double rounding = rounding_of(row[j]);
    // The cells may have been rounded after they were added up. The chance is under Cauchy's tails.
    const double slack = std::max(2 * rounding * std::sqrt(count), kSinglePrecision * std::abs(row[j]));
    if (const double distance = std::abs((count - 1) * mean); distance > kFar * deviation)
      totals.add(row[j], count * mean, slack, slack * deviation / (distance * distance));
    // The centre point of a designed experiment is a sample, and lies midway between the extremes.
    if (std::abs(mean - (table.lowest[j] + table.highest[j]) / 2) > rounding)
      means.add(row[j], mean, rounding, rounding / deviation);
  }
  // Among totals, a column of rates has its mean. A sample may have means in some of its gaps.
  return totals.is_sure(0.5) ? "totals" : means.is_sure(1) ? "means" : nullptr;
}

Message summary_finding(Index row, const char* kind, const std::string& which_rows) {
  return message(mention::row(row), " holds the ", kind, " of other rows, so it is no sample. Leave out ",
                 which_rows);
}

}  // namespace

double rounding_of(double value) {
  constexpr double kFinest = 1e-6;  // Of the value, which may have been a float32.
  constexpr double kSlip = 1e-7;
  const double size = std::abs(value);
  double unit = 1;
  while (unit > kFinest * size && std::abs(size - unit * std::rint(size / unit)) > kSlip * size) unit /= 10;
  return std::max(unit / 2, kFinest * size);
}

void EdgeRows::add(const Block& block) {
  if (!block.table.is_dense()) return;
  const Index height = block.rows.rows();
  const auto row_at = [&](Index i) {
    Row row{.number = block.first_row + i, .cells = Vector(std::min(block.rows.cols(), kEdgeColumns))};
    block.rows.visit_row(i,
                         [&](const auto* cells) { std::copy_n(cells, row.cells.size(), row.cells.data()); });
    return row;
  };
  for (Index i = 0; i < std::min(height, kFirstRows - block.first_row); ++i) first_.push_back(row_at(i));
  for (Index i = std::max<Index>(0, height - kMostSummaryRows); i < height; ++i) last_.push_back(row_at(i));
  trim();
}

void EdgeRows::merge(const EdgeRows& other) {
  first_.insert(first_.end(), other.first_.begin(), other.first_.end());
  last_.insert(last_.end(), other.last_.begin(), other.last_.end());
  std::ranges::sort(first_, {}, &Row::number);
  trim();
}

void EdgeRows::trim() {
  std::ranges::sort(last_, {}, &Row::number);
  if (std::ssize(last_) > kMostSummaryRows) last_.erase(last_.begin(), last_.end() - kMostSummaryRows);
}

Message EdgeRows::summary_rows(const ColumnMoments& moments) const {
  if (first_.empty()) return {};
  const Index width = first_[0].cells.size();
  const Vector zeros = Vector::Zero(width);
  const EdgeSums all{.origins = (moments.origins + moments.means).head(width),
                     .counts = moments.counts.head(width),
                     .sums = zeros,
                     .squares = moments.squares.head(width)};

  // A run of rows at either end, one of which sums up the rest.
  for (const bool at_end : {true, false}) {
    const auto from_edge = [&](Index k) -> const Row& { return at_end ? last_.rbegin()[k] : first_[k]; };
    EdgeSums others = all;
    for (Index run = 1; run <= std::min(std::ssize(first_), std::ssize(last_)); ++run) {
      others.add(from_edge(run - 1).cells, -1);
      for (Index k = 0; k < run; ++k) {
        const char* kind = summary_kind(from_edge(k).cells, others, moments);
        if (kind == nullptr) continue;
        return summary_finding(
            from_edge(k).number, kind,
            run == 1 ? "that row" : text("the ", at_end ? "last " : "first ", run, " rows"));
      }
    }
  }

  EdgeSums above{.origins = all.origins, .counts = zeros, .sums = zeros, .squares = zeros};
  for (const Row& row : first_) {
    if (const char* kind = summary_kind(row.cells, above, moments); kind && kind == std::string("totals"))
      return summary_finding(row.number, kind, "every such row");
    above.add(row.cells, 1);
  }

  // Wherever it stands, a total of positive values is each column's highest.
  EdgeSums lower = all;
  lower.add(moments.highest.head(width), -1);
  if (summary_kind(moments.highest.head(width), lower, moments) == nullptr) return {};
  return "the columns' highest values are the totals of their others, so one row is no sample. Leave it out";
}

bool EdgeRows::is_covariance(const ColumnMoments& moments) const {
  constexpr Index kLeastSize = 3;
  constexpr double kRounding = 1.01;
  if (moments.rows != moments.counts.size() || std::ssize(first_) < kLeastSize) return false;
  bool is_trivial = true;  // Indicators and constants are symmetric too.
  for (Index i = 0; i < std::min(std::ssize(first_), first_[0].cells.size()); ++i) {
    if (!(first_[i].cells[i] >= 0)) return false;
    for (Index j = 0; j < i; ++j) {
      const double lower = first_[i].cells[j];
      const double upper = first_[j].cells[i];
      const double size = std::fmax(std::abs(lower), std::abs(upper));
      if (!(size <= kRounding * std::sqrt(first_[i].cells[i] * first_[j].cells[j]))) return false;
      if (std::abs(lower - upper) > (kRounding - 1) * size) return false;
      is_trivial &= size == 0 || size == first_[i].cells[i];
    }
  }
  return !is_trivial;
}

}  // namespace lingauss
