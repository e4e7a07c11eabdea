#include "verifier/scoring/far_cells.h"

#include <cmath>
#include <iomanip>
#include <numeric>

#include "base/checks.h"
#include "base/simd.h"
#include "identity/fit/row_record.h"
#include "verifier/chain/log_warp.h"
#include "verifier/chain/population.h"

namespace lingauss {
namespace {

/// Times the median magnitude, which is 24 deviations of normal cells.
constexpr double kDwarfing = 36;
/// With fewer, the median is too unsure.
constexpr Index kLeastCellsForMedian = 12;

template <class T>
bool is_outside(const T* row, const Eigen::VectorX<T>& lower, const Eigen::VectorX<T>& upper) {
  return with_simd([=, columns = lower.size(), low = lower.data(), high = upper.data()]<int Bytes>() {
    constexpr Index kLanes = Bytes / sizeof(T);
    Lanes<T, Bytes> below{}, above{}, x, least, most;
    Index j = 0;
    for (; j + kLanes <= columns; j += kLanes) {
      load_lanes(x, row + j);
      load_lanes(least, low + j);
      load_lanes(most, high + j);
      // A gap compares false.
      least -= x;
      x -= most;
      below = least > below ? least : below;
      above = x > above ? x : above;
    }
    for (; j < columns; ++j) {
      if (row[j] < low[j] || row[j] > high[j]) return true;
    }
    return sum_lanes<T, Bytes>(below) + sum_lanes<T, Bytes>(above) > 0;
  });
}

/// A column's variance is at least the sum of its squares in the basis. The first few of those nearly always
/// show that a cell is not far.
template <class T>
bool is_surely_near(const JointBayesian& model, const T* row) {
  constexpr int kAtOnce = 8;
  const auto& [mean, projection, basis, psi, residuals] = model.parameters();
  const double inverse_reach = 1 / model.record().far_deviations;
  for (Index j = 0; j < mean.size(); ++j) {
    const double deviation = (row[j] - mean[j]) * inverse_reach;
    const double needed = deviation * deviation;
    double squares = 0;
    Index k = 0;
    for (; k + kAtOnce <= basis.cols() && squares < needed; k += kAtOnce)
      squares += basis.row(j).segment<kAtOnce>(k).squaredNorm();
    if (squares < needed && std::abs(deviation) > residuals[j] && model.uses_column(j)) return false;
  }
  return true;
}

/// Whether a fifth of the cells are so much smaller than the largest. Of normal cells, under a tenth are.
template <class T>
bool may_dwarf(const T* row, Index columns) {
  const auto sizes = Eigen::Map<const Eigen::ArrayX<T>>(row, columns).abs();
  return 5 * (sizes < sizes.maxCoeff() / T{kDwarfing}).count() >= columns;
}

/// As an extractor leaves it that fills a whole row with a code.
template <class T>
bool is_one_value(const T* row, Index columns) {
  return columns >= kLeastCellsForMedian &&
         std::all_of(row, row + columns, [&](T value) { return value == row[0]; });
}

/// Of the distinct magnitudes, so that neither zeros nor a code in many cells move it. Infinite for too few.
double median_magnitude(const Vector& row) {
  std::vector<double> sizes;
  for (const double value : row) {
    if (std::abs(value) > 0) sizes.push_back(std::abs(value));
  }
  std::ranges::sort(sizes);
  const auto distinct = std::ranges::unique(sizes).begin() - sizes.begin();
  return distinct < kLeastCellsForMedian ? std::numeric_limits<double>::infinity() : sizes[distinct / 2];
}

const AffineMap* affine_map_of(const Verifier& verifier) {
  for (const Stage& stage : verifier.chain().stages) {
    if (const auto* map = std::get_if<AffineMap>(&stage)) return map;
  }
  return nullptr;
}

}  // namespace

bool is_imported(const Verifier& verifier) {
  const Verifier::Chain& chain = verifier.chain();
  return chain.model.record().zeros == ZeroRows::unknown && !chain.population &&
         (chain.pooling == Pooling::before_stages || !takes_gaps(verifier));
}

bool takes_gaps(const Verifier& verifier) { return affine_map_of(verifier) == nullptr; }

Vector raw_centre(const Verifier& verifier) {
  const std::vector<Stage>& stages = verifier.chain().stages;
  if (stages.empty()) return verifier.model().parameters().mean;
  const auto* logs = stages.size() > 1 ? std::get_if<LogWarp>(&stages.front()) : nullptr;
  const auto* scaling = std::get_if<ColumnScaling>(&stages[logs ? 1 : 0]);
  Vector centre = scaling ? scaling->centre : Vector::Zero(verifier.columns());
  for (Index j = 0; logs && j < centre.size(); ++j) centre[j] = undo_log_warp(*logs, j, centre[j]);
  return centre;
}

std::vector<Index> dwarfing_cells(const Vector& row) {
  const double limit = kDwarfing * median_magnitude(row);
  std::vector<Index> cells;
  for (Index j = 0; j < row.size(); ++j) {
    if (std::abs(row[j]) > limit) cells.push_back(j);
  }
  return cells;
}

FarCells::Limits::Limits(Vector least, Vector most) : lower(std::move(least)), upper(std::move(most)) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  lower_float32 = lower.cwiseMax(-kLargest).cwiseMin(kLargest).cast<float>();
  upper_float32 = upper.cwiseMax(-kLargest).cwiseMin(kLargest).cast<float>();
}

bool FarCells::Limits::exclude(Rows rows, Index i) const {
  return rows.visit_row(i, [&]<class T>(const T* row) {
    if constexpr (std::is_same_v<T, float>) {
      return is_outside(row, lower_float32, upper_float32);
    } else {
      return is_outside(row, lower, upper);
    }
  });
}

FarCells::FarCells(const Verifier& verifier)
    : verifier_(verifier),
      population_(verifier.chain().population.get()),
      has_limits_(population_ != nullptr || verifier.chain().stages.empty()),
      judges_by_row_(!has_limits_ && is_imported(verifier)) {}

const FarCells::Limits& FarCells::limits() {
  std::call_once(settled_, [&] {
    if (population_) {
      limits_ = {population_->lower_limits, population_->upper_limits};
      return;
    }
    const JointBayesian& model = verifier_.model();
    const Vector reach = model.record().far_deviations * column_deviations(model);
    limits_ = {model.parameters().mean - reach, model.parameters().mean + reach};
  });
  return limits_;
}

bool FarCells::may_be_in(Rows rows, Index i) {
  // A plain model's limits cost as much as looking at this many rows without them.
  constexpr Index kFewRows = 16;
  if (has_limits_) {
    const auto is_near = [&](const auto* row) { return is_surely_near(verifier_.model(), row); };
    if (!population_ && rows.rows() < kFewRows && rows.visit_row(i, is_near)) return false;
    return limits().exclude(rows, i);
  }
  return judges_by_row_ && rows.visit_row(i, [&](const auto* row) {
    return is_one_value(row, rows.cols()) || may_dwarf(row, rows.cols());
  });
}

/// A cell must also dwarf the others once it is centred and weighed, since columns may have units of their
/// own.
std::vector<Index> FarCells::of_embedding(const Vector& row) {
  std::vector<Index> cells = dwarfing_cells(row);
  if (is_one_value(row.data(), row.size())) {
    cells.resize(row.size());
    std::iota(cells.begin(), cells.end(), 0);
    return cells;
  }
  if (cells.empty()) return cells;
  std::call_once(settled_, [&] {
    const AffineMap* map = affine_map_of(verifier_);
    weights_ =
        map ? Vector(map->linear.rowwise().norm()) : column_deviations(verifier_.model()).cwiseInverse();
  });
  Vector weighed = (row - raw_centre(verifier_)).cwiseProduct(weights_);
  const Vector all = weighed;
  weighed(cells).setZero();
  // Half as far will do, for columns that the chain weighs little.
  const double limit = kDwarfing / 2 * median_magnitude(weighed);
  std::erase_if(cells, [&](Index j) { return !(std::abs(all[j]) > limit); });
  return cells;
}

std::vector<Index> FarCells::of(const Vector& row) {
  if (!has_limits_) return judges_by_row_ ? of_embedding(row) : std::vector<Index>();
  const Vector& lower = limits().lower;
  const Vector& upper = limits().upper;
  const Vector excess = (lower - row).cwiseMax(row - upper);
  std::vector<Index> cells;
  for (Index j = 0; j < row.size(); ++j) {
    if (row[j] < lower[j] || row[j] > upper[j]) cells.push_back(j);
  }
  std::ranges::stable_sort(cells, std::greater(), [&](Index j) { return excess[j] / (upper[j] - lower[j]); });
  return cells;
}

std::string FarCells::describe_ordinary(Index column) const {
  if (!has_limits_) return "the row's other values";
  if (!population_)
    return text(std::setprecision(3), "the training values about ",
                verifier_.model().parameters().mean[column]);
  return text(std::setprecision(3), "training values of ", population_->least[column], " to ",
              population_->most[column]);
}

}  // namespace lingauss
