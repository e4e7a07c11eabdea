#include "identity/fit/statistics.h"

#include <cmath>
#include <optional>
#include <utility>

#include "base/reduction.h"
#include "base/simd.h"
#include "linalg/gram_kernel.h"
#include "table/screening.h"

namespace lingauss {
namespace {

/// Enough rows to repay a pass over the scatter, and few enough to stay in the cache.
constexpr Index kResidualTile = 256;
/// Some milliseconds of work, between which a call can be cancelled.
constexpr Index kCellsInTask = Index{2} << 20;
constexpr Index kMostRowsInTask = 8192;
/// Fetching a row from memory takes as long as adding this many.
constexpr Index kRowsAhead = 4;
/// 48 cache lines of float32, which arrive while one block of the scatter is multiplied.
constexpr Index kCellsFetchedAtOnce = 768;

/// Deals rows to tasks, keeping each identity's rows together and in order. Their sizes are about equal, or
/// fall evenly, so that workers who take them as they come finish together.
std::vector<std::vector<Index>> split_by_identity(const std::vector<Index>& slots, Index tasks,
                                                  bool falling) {
  const auto [lowest, highest] = std::minmax_element(slots.begin(), slots.end());
  std::vector<Index> task_of(*highest - *lowest + 1);
  for (const Index slot : slots) ++task_of[slot - *lowest];
  Index before = 0;
  for (Index& entry : task_of) {
    const Index count = entry;
    const double share = static_cast<double>(2 * before + count) / static_cast<double>(2 * slots.size());
    const double place = falling ? 1 - std::sqrt(1 - share) : share;
    entry = std::min(tasks - 1, static_cast<Index>(place * static_cast<double>(tasks)));
    before += count;
  }
  std::vector<std::vector<Index>> rows(tasks);
  for (Index i = 0; i < std::ssize(slots); ++i) rows[task_of[slots[i] - *lowest]].push_back(i);
  return rows;
}

/// Welford's update for one more sample after `count`. The scatter grows by the square of `residual`.
template <class T>
void update_mean(const T* sample, Index count, Index columns, double* mean, double* residual) {
  const double step = 1 / static_cast<double>(count + 1);
  const double weight = std::sqrt(static_cast<double>(count) * step);
  with_simd([=]<int Bytes>() {
    for (Index j = 0; j < columns; ++j) {
      const double difference = sample[j] - mean[j];
      mean[j] += step * difference;
      residual[j] = weight * difference;
    }
  });
}

/// A running mean for each column, which equal values leave exactly at that value.
struct ObservedMean {
  Vector mean;
  Vector count;

  void add(const double* values, double weight) {
    for (Index j = 0; j < mean.size(); ++j) {
      if (std::isnan(values[j]) || weight == 0) continue;
      count[j] += weight;
      mean[j] += (values[j] - mean[j]) * (weight / count[j]);
    }
  }
};

}  // namespace

VaryingColumns::VaryingColumns(Index columns) : labels_(columns), undecided_(columns) {
  std::iota(undecided_.begin(), undecided_.end(), 0);
}

bool VaryingColumns::insert(Index column, Index label) {
  std::vector<Index>& labels = labels_[column];
  if (std::find(labels.begin(), labels.end(), label) == labels.end()) labels.push_back(label);
  return std::ssize(labels) >= kEnough;
}

void VaryingColumns::note(Index label, const double* difference) {
  std::erase_if(undecided_, [&](Index column) { return difference[column] != 0 && insert(column, label); });
}

void VaryingColumns::merge(const VaryingColumns& other) {
  std::erase_if(undecided_, [&](Index column) {
    return std::ranges::any_of(other.labels_[column], [&](Index label) { return insert(column, label); });
  });
}

void IdentityStatistics::start(Index columns) {
  if (this->columns() == columns) return;
  if (this->columns() > 0) fail("some rows have ", columns, " columns, and others ", this->columns());
  means_.resize(0, columns);
  scatter_ = Scatter(columns);
  varying_ = VaryingColumns(columns);
}

Index IdentityStatistics::slot_of(Index label) {
  const auto [entry, is_new] = slots_.try_emplace(label, identities());
  if (is_new) {
    if (identities() == means_.rows()) means_.conservativeResize(2 * identities() + 16, Eigen::NoChange);
    means_.row(identities()).setZero();
    labels_.push_back(label);
    counts_.push_back(0);
    zero_rows_.push_back(0);
  }
  return entry->second;
}

/// What a worker gathers apart from the others. It needs no means, since no two share an identity.
struct IdentityStatistics::WorkerPart {
  const Execution* merging = &kSerial;
  Scatter scatter;
  VaryingColumns varying;
  Index scatter_rows = 0;

  void merge(const WorkerPart& other) {
    scatter.merge(other.scatter, *merging);
    varying.merge(other.varying);
    scatter_rows += other.scatter_rows;
  }
};

void IdentityStatistics::add_rows(const Block& block, const std::vector<Index>& rows,
                                  const std::vector<Index>& slots, WorkerPart& part,
                                  std::vector<Index>& incomplete) {
  Index at = 0;
  Index fetched = 0;
  const auto fetch_until = [&](Index end) {
    for (; fetched < std::min(end, std::ssize(rows)); ++fetched) {
      const Index ahead = rows[fetched];
      block.rows.visit_row(ahead, [&](const auto* sample) { prefetch(sample, columns()); });
      if (fetched == 0 || slots[ahead] != slots[rows[fetched - 1]])
        prefetch(&means_(slots[ahead], 0), columns());
    }
  };
  std::optional<Float32Gram> in_float32;
  if (block.rows.precision() == Precision::float32 && float32_limits_.size() > 0 &&
      std::ssize(rows) >= kResidualTile) {
    const Index step = tile_count(kCellsFetchedAtOnce, columns());
    in_float32.emplace(float32_limits_, part.scatter.lower_triangle(),
                       [&, step] { fetch_until(std::min(fetched + step, at + kResidualTile)); });
  }
  Matrix residuals(std::min(kResidualTile, std::ssize(rows)), columns());
  Index filled = 0;
  for (; at < std::ssize(rows); ++at) {
    fetch_until(at + 1 + kRowsAhead);
    const Index i = rows[at];
    if (const Index gaps = count_gaps(block.rows, i, block.first_row); gaps > 0) {
      if (gaps < columns()) incomplete.push_back(i);
      continue;
    }
    if (holds_back_zero_rows_ && is_zero_row(block.rows, i)) {
      ++zero_rows_[slots[i]];
      continue;
    }
    const Index count = counts_[slots[i]]++;
    double* const residual = &residuals(filled, 0);
    block.rows.visit_row(i, [&](const auto* sample) {
      update_mean(sample, count, columns(), &means_(slots[i], 0), residual);
    });
    if (count == 0) continue;
    ++part.scatter_rows;
    part.varying.note(block.labels[i], residual);
    if (in_float32 && in_float32->try_add(residual)) continue;
    if (++filled == residuals.rows()) {
      part.scatter.add(residuals);
      filled = 0;
    }
  }
  if (in_float32) in_float32->flush();
  part.scatter.add(residuals.topRows(filled));
}

// The verdict holds until the rows have doubled, so its cost is a small and falling share of the work.
void IdentityStatistics::judge_float32(const Execution& execution) {
  const Index needed = Float32Gram::rows_to_judge_by(columns());
  // An identity's first row adds nothing to the scatter, so twice as many rows are read as are needed.
  float32_limits_ = scatter_rows_ < needed
                        ? Eigen::VectorXf()
                        : Float32Gram::limits_for(scatter_.dense(execution), scatter_rows_);
  rows_until_judged_ = std::max(2 * needed, scatter_rows_);
}

void IdentityStatistics::add(const Block& block, const Execution& execution) {
  const Index rows = block.rows.rows();
  if (rows == 0) return;
  if (std::ssize(block.labels) != rows) fail("this model needs a label for each row");
  start(block.rows.cols());
  if (block.rows.precision() == Precision::float64 || Float32Gram::rows_to_judge_by(columns()) == 0) {
    add_slice(block, execution);
    return;
  }
  for (Index first = 0, count = 0; first < rows; first += count) {
    if (rows_until_judged_ == 0) judge_float32(execution);
    count = std::min(rows - first, rows_until_judged_);
    add_slice({block.rows.slice(first, count), block.labels.subspan(first, count), block.first_row + first},
              execution);
    rows_until_judged_ -= count;
  }
}

void IdentityStatistics::add_slice(const Block& block, const Execution& execution) {
  const Index rows = block.rows.rows();
  std::vector<Index> slots(rows);
  for (Index i = 0; i < rows; ++i) {
    slots[i] = i > 0 && block.labels[i] == block.labels[i - 1] ? slots[i - 1] : slot_of(block.labels[i]);
  }

  // Each worker may come to hold a d x d matrix.
  constexpr double kWorkerBytes = 2e9;
  const double matrix_bytes = 8.0 * static_cast<double>(columns() * std::min(columns(), rows));
  const int workers = worker_count(
      execution, std::min(rows / kResidualTile, static_cast<Index>(kWorkerBytes / matrix_bytes)));
  const Index task_rows = std::clamp(kCellsInTask / columns(), kResidualTile, kMostRowsInTask);
  const Index rounds = tile_count(rows, workers * task_rows);
  // A stream's block is one round, and its reader takes part of a core meanwhile. Smaller tasks even that
  // out.
  constexpr Index kTasksForAWorker = 3;
  const bool is_balanced = workers > 1 && rounds == 1 &&
                           rows >= kTasksForAWorker * workers * std::max(kResidualTile, 4 * columns());
  const auto tasks =
      split_by_identity(slots, workers * (is_balanced ? kTasksForAWorker : rounds), is_balanced);
  std::vector<std::vector<Index>> incomplete(tasks.size());
  WorkerSums<WorkerPart> parts({&execution, Scatter(columns()), varying_});
  const auto add = [&](WorkerPart& part, Index task, auto...) {
    add_rows(block, tasks[task], slots, part, incomplete[task]);
  };
  if (is_balanced) {
    parts.add_tasks(std::ssize(tasks), with_threads(execution, workers), add);
  } else {
    parts.add_tiles(std::ssize(tasks), 1, workers, execution, add);
  }

  const WorkerPart& sum = parts.total();
  scatter_.merge(sum.scatter, execution);
  varying_.merge(sum.varying);
  scatter_rows_ += sum.scatter_rows;
  for (const std::vector<Index>& found : incomplete) {
    for (const Index i : found) {
      gap_values_.resize(gap_values_.size() + columns());
      block.rows.copy_row(i, &*(gap_values_.end() - columns()));
      gap_owners_.push_back(slots[i]);
    }
  }
}

void IdentityStatistics::merge(const Pass& other) {
  const auto& part = dynamic_cast<const IdentityStatistics&>(other);
  if (part.columns() == 0) return;
  start(part.columns());
  scatter_.merge(part.scatter_);
  varying_.merge(part.varying_);
  Matrix residuals(std::min(kResidualTile, part.identities()), columns());
  Index filled = 0;
  for (Index k = 0; k < part.identities(); ++k) {
    const Index slot = slot_of(part.labels_[k]);
    zero_rows_[slot] += part.zero_rows_[k];
    const auto ours = static_cast<double>(counts_[slot]);
    const auto theirs = static_cast<double>(part.counts_[k]);
    if (theirs == 0) continue;
    counts_[slot] += part.counts_[k];
    auto difference = residuals.row(filled);
    difference = part.means_.row(k) - means_.row(slot);
    means_.row(slot) += difference * (theirs / (ours + theirs));
    if (ours == 0) continue;
    varying_.note(labels_[slot], difference.data());
    difference *= std::sqrt(ours * theirs / (ours + theirs));
    if (++filled == residuals.rows()) {
      scatter_.add(residuals);
      filled = 0;
    }
  }
  scatter_.add(residuals.topRows(filled));
  gap_values_.insert(gap_values_.end(), part.gap_values_.begin(), part.gap_values_.end());
  for (const Index owner : part.gap_owners_) gap_owners_.push_back(slot_of(part.labels_[owner]));
}

void IdentityStatistics::add_zero_rows() {
  holds_back_zero_rows_ = false;
  if (std::reduce(zero_rows_.begin(), zero_rows_.end()) == 0) return;
  IdentityStatistics zeros;
  zeros.start(columns());
  for (Index k = 0; k < identities(); ++k) {
    const Index slot = zeros.slot_of(labels_[k]);
    zeros.counts_[slot] = std::exchange(zero_rows_[k], 0);
  }
  merge(zeros);
}

void IdentityStatistics::exchange(Wire& wire) {
  means_.conservativeResize(identities(), Eigen::NoChange);
  wire(labels_, counts_, means_, scatter_, varying_, gap_values_, gap_owners_, holds_back_zero_rows_,
       zero_rows_);
  for (Index k = std::ssize(slots_); k < identities(); ++k) slots_.emplace(labels_[k], k);
}

std::vector<std::vector<Index>> IdentityStatistics::gaps_by_identity() const {
  std::vector<std::vector<Index>> rows(identities());
  for (Index i = 0; i < std::ssize(gap_owners_); ++i) rows[gap_owners_[i]].push_back(i);
  return rows;
}

IdentityStatistics IdentityStatistics::filled_in(const Execution& execution) const {
  Matrix rows = rows_with_gaps();
  ObservedMean overall{Vector::Zero(columns()), Vector::Zero(columns())};
  for (Index k = 0; k < identities(); ++k) overall.add(&means_(k, 0), static_cast<double>(counts_[k]));
  for (Index i = 0; i < rows.rows(); ++i) overall.add(&rows(i, 0), 1);

  std::vector<Index> labels(rows.rows());
  const auto members = gaps_by_identity();
  for (Index k = 0; k < identities(); ++k) {
    if (members[k].empty()) continue;
    ObservedMean own{means_.row(k), Vector::Constant(columns(), static_cast<double>(counts_[k]))};
    for (const Index i : members[k]) own.add(&rows(i, 0), 1);
    for (const Index i : members[k]) {
      labels[i] = labels_[k];
      for (Index j = 0; j < columns(); ++j) {
        if (std::isnan(rows(i, j))) rows(i, j) = own.count[j] > 0 ? own.mean[j] : overall.mean[j];
      }
    }
  }
  IdentityStatistics filled = *this;
  filled.holds_back_zero_rows_ = false;
  filled.gap_values_ = {};
  filled.gap_owners_ = {};
  filled.add({rows, labels}, execution);
  return filled;
}

}  // namespace lingauss
