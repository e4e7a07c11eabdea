#include "verifier/folds.h"

#include <map>

#include "compute/random.h"
#include "identity/expected_moments.h"
#include "identity/fit.h"

namespace lingauss {
namespace {

constexpr Index kMostFolds = 5;
constexpr Index kLeastFolds = 3;
constexpr Index kMostHeldOutRows = 2500;
constexpr Index kMostRowsOfOne = 100;
constexpr Index kMostTargets = 4000;

/// Of the sample, for one identity.
using Members = std::vector<Index>;

template <class T>
void keep_at_random(std::vector<T>& items, Index most, Random& random) {
  std::ranges::shuffle(items, random);
  items.resize(std::min(most, std::ssize(items)));
}

/// A trial with gaps costs their square, so fewer such trials are drawn.
Index target_budget(const Matrix& rows) {
  const double gaps =
      2.0 * static_cast<double>(rows.array().isNaN().count()) / static_cast<double>(rows.rows());
  const double cost = 1 + gaps * gaps * static_cast<double>(rows.cols());
  return static_cast<Index>(std::clamp<double>(1e8 / cost, 300, kMostTargets));
}

HeldOutTrials draw_trials(const std::vector<Members>& identities, Index targets, Random& random) {
  HeldOutTrials result;
  std::vector<Index> owners;
  // No identity may supply most of the targets, however many rows it has.
  const Index most_pairs = std::max<Index>(45, targets / std::ssize(identities));
  for (Members members : identities) {
    const Index first = std::ssize(result.rows);
    if (first >= kMostHeldOutRows) break;
    keep_at_random(members, kMostRowsOfOne, random);
    result.rows.insert(result.rows.end(), members.begin(), members.end());
    owners.resize(result.rows.size(), result.identities++);
    std::vector<Trial> pairs;
    for (Index a = first; a < std::ssize(owners); ++a) {
      for (Index b = first; b < a; ++b) pairs.push_back({a, b});
    }
    keep_at_random(pairs, most_pairs, random);
    result.trials.insert(result.trials.end(), pairs.begin(), pairs.end());
  }
  keep_at_random(result.trials, targets, random);
  result.targets = std::ssize(result.trials);

  std::vector<Trial> others;
  for (Index a = 0; a < std::ssize(owners); ++a) {
    for (Index b = 0; owners[b] < owners[a]; ++b) others.push_back({a, b});
  }
  std::ranges::sample(others, std::back_inserter(result.trials), 4 * targets, random);
  return result;
}

Moments complete_moments(const IdentityStatistics& statistics, Index width, const Execution& execution) {
  if (statistics.columns() == 0) return {Matrix::Zero(width, width), {Matrix(0, width), {}, {}}};
  return {statistics.scatter().dense(execution), group_means(statistics, Vector::Zero(width), execution)};
}

/// From the model's own coordinates back to those of its columns.
Moments expected_moments(const IdentityStatistics& statistics, const JointBayesian& model,
                         const Execution& execution) {
  const Matrix back = model.parameters().basis.transpose();
  const DiagonalForm outward{.origin = Vector::Zero(model.directions()), .projection = back};
  Moments moments =
      in_coordinates(GapEStep(statistics, execution)(model, 0, execution).moments, outward, execution);
  moments.between.means += moments.between.units.lazyProduct(model.parameters().mean.transpose());
  return moments;
}

}  // namespace

Folds deal_folds(const TuningSample& sample, std::uint64_t seed) {
  std::vector<Members> identities;
  for (Index i = 0; i < sample.rows.rows(); ++i) {
    if (sample.outliers.is_outlier(sample.rows, i)) continue;
    if (identities.empty() || sample.labels[identities.back()[0]] != sample.labels[i])
      identities.emplace_back();
    identities.back().push_back(i);
  }
  Random random(seed);
  std::ranges::shuffle(identities, random);
  const auto singles =
      std::ranges::stable_partition(identities, [](const Members& rows) { return rows.size() > 1; });
  // A fold needs two identities to give non-target trials.
  const Index size = std::min(kMostFolds, (singles.begin() - identities.begin()) / 2);
  if (size < kLeastFolds) return {};

  std::vector<std::vector<Members>> dealt(size);
  std::map<Index, Index> fold_of_label;
  for (Index k = 0; k < std::ssize(identities); ++k) {
    fold_of_label[sample.labels[identities[k][0]]] = k % size;
    dealt[k % size].push_back(identities[k]);
  }
  Folds folds;
  for (const auto& [label, fold] : fold_of_label) {
    folds.labels.push_back(label);
    folds.fold_of_label.push_back(fold);
  }
  const Index targets = target_budget(sample.rows);
  for (const auto& members : dealt) folds.held_out.push_back(draw_trials(members, targets, random));
  return folds;
}

FoldPass::FoldPass(const TuningSample& sample, RowShares shares, Preprocessing preprocessing,
                   const Folds& folds)
    : outlier_rule_(sample.outliers),
      shares_(std::move(shares)),
      preprocessing_(std::move(preprocessing)),
      labels_(folds.labels),
      fold_of_label_(folds.fold_of_label),
      parts_(folds.size() + 1) {}

void FoldPass::add(const Block& block, const Execution& execution) {
  constexpr Index kTile = 256;
  require_same_shape(block, preprocessing_.scaling.centre.size());
  const Index chunk = std::max<Index>(4096, (Index{2} << 20) / preprocessing_.width());
  const Index unfolded = std::ssize(parts_) - 1;
  for (Index begin = 0; begin < block.rows.rows(); begin += chunk) {
    std::vector<std::vector<Index>> members(parts_.size());
    for (Index i = begin; i < std::min(begin + chunk, block.rows.rows()); ++i) {
      if (!shares_.takes(block, i)) continue;
      if (outlier_rule_.is_outlier(block.rows, i)) {
        ++outliers_;
        continue;
      }
      const auto found = std::ranges::lower_bound(labels_, block.labels[i]);
      const bool is_dealt = found != labels_.end() && *found == block.labels[i];
      members[is_dealt ? fold_of_label_[found - labels_.begin()] : unfolded].push_back(i);
    }
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      const std::vector<Index>& rows = members[part];
      Matrix working(rows.size(), preprocessing_.width());
      std::vector<Index> labels(rows.size());
      for_each_tile(execution, working.rows(), kTile, [&](Index first, Index count, int) {
        Matrix raw(count, block.rows.cols());
        for (Index i = 0; i < count; ++i) {
          block.rows.copy_row(rows[first + i], &raw(i, 0));
          labels[first + i] = block.labels[rows[first + i]];
        }
        try {
          working.middleRows(first, count) = preprocessing_.apply(raw);
        } catch (const InvalidRow& error) {
          throw error.at(block.first_row + rows[first + error.row()]);
        }
      });
      parts_[part].add({working, labels}, execution);
    }
  }
}

void FoldPass::merge(const Pass& other) {
  const auto& theirs = dynamic_cast<const FoldPass&>(other);
  for (std::size_t part = 0; part < parts_.size(); ++part) parts_[part].merge(theirs.parts_[part]);
  outliers_ += theirs.outliers_;
}

ColumnCoverage FoldPass::coverage() const {
  ColumnCoverage coverage(preprocessing_.width());
  for (const IdentityStatistics& part : parts_) coverage.add(part);
  return coverage;
}

std::vector<Moments> FoldPass::moments(const JointBayesianOptions& options,
                                       const Execution& execution) const {
  std::optional<JointBayesian> model;
  if (std::ranges::any_of(parts_, &IdentityStatistics::has_gaps)) {
    IdentityStatistics all;
    for (const IdentityStatistics& part : parts_) all.merge(part);
    // With fewer repeats than columns the likelihood has no maximum, and gaps get their identity's mean.
    if (all.complete_rows() + all.rows_with_gaps().rows() - all.identities() > all.columns()) {
      model = fit_statistics(all, Dataset::stream({}), options, execution).model;
    }
  }
  std::vector<Moments> result;
  for (const IdentityStatistics& part : parts_) {
    if (model && part.columns() > 0) {
      result.push_back(expected_moments(part, *model, execution));
    } else {
      result.push_back(part.has_gaps()
                           ? complete_moments(part.filled_in(execution), preprocessing_.width(), execution)
                           : complete_moments(part, preprocessing_.width(), execution));
    }
  }
  return result;
}

Moments pooled_moments(const std::vector<Moments>& parts, Index left_out) {
  const Index width = parts[0].within.rows();
  Moments sum{Matrix::Zero(width, width), {Matrix(0, width), {}, {}}};
  for (Index part = 0; part < std::ssize(parts); ++part) {
    if (part == left_out) continue;
    sum.within += parts[part].within;
    sum.between.append(parts[part].between);
  }
  return sum;
}

}  // namespace lingauss
