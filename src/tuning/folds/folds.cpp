#include "tuning/folds/folds.h"

#include <map>

#include "base/random.h"
#include "base/simd.h"
#include "identity/fit/expected_moments.h"
#include "identity/fit/fit.h"
#include "tuning/folds/completion.h"
#include "tuning/folds/settings.h"

namespace lingauss {
namespace {

constexpr Index kMostFolds = 5;
constexpr Index kLeastFolds = 3;  // With fewer, a fold's model would see half of the identities.
// These bound a candidate's cost. Past them, a loss's noise comes from the identities and not from the
// trials.
constexpr Index kMostHeldOutRows = 2500;
constexpr Index kMostTargets = 4000;
constexpr Index kNontargetsForATarget = 4;

constexpr Index kNotTaken = -1;
constexpr Index kOutlier = -2;
constexpr Index kRowsInTile = 256;

/// Of the sample, for one identity.
using Members = std::vector<Index>;

template <class T>
void keep_at_random(std::vector<T>& items, Index most, Random& random) {
  std::ranges::shuffle(items, random);
  items.resize(std::min(most, std::ssize(items)));
}

/// The most rows to hold out of one identity, so that a fold's rows come from as many as they can.
Index most_rows_of_one(const std::vector<Members>& identities) {
  constexpr Index kLeast = 6;  // They give 15 targets.
  constexpr Index kMost = 100;
  const auto rows_with = [&](Index most) {
    Index rows = 0;
    for (const Members& members : identities)
      rows += members.size() > 1 ? std::min(most, std::ssize(members)) : 0;
    return rows;
  };
  Index most = kMost;
  while (most > kLeast && rows_with(most) > kMostHeldOutRows) --most;
  return most;
}

/// Pairs of a row and one before its identity's `firsts`, evenly spread over all such pairs.
void add_nontargets(const std::vector<Index>& firsts, Random& random, std::vector<Trial>& trials) {
  const Index pairs = std::reduce(firsts.begin(), firsts.end());
  const Index wanted = std::min(pairs, kNontargetsForATarget * kMostTargets);
  Index row = 0;
  Index passed = 0;
  for (Index k = 0; k < wanted; ++k) {
    const Index pair =
        std::uniform_int_distribution<Index>(k * pairs / wanted, (k + 1) * pairs / wanted - 1)(random);
    while (pair - passed >= firsts[row]) passed += firsts[row++];
    trials.push_back({row, pair - passed});
  }
}

/// `may_pair` says which two rows of one identity make a target.
HeldOutTrials draw_trials(const std::vector<Members>& identities,
                          const std::function<bool(Index, Index)>& may_pair, Random& random) {
  // No identity may supply most of the targets, however many rows it has.
  constexpr Index kPairsOfTenRows = 45;
  const Index most_pairs = std::max(kPairsOfTenRows, kMostTargets / std::ssize(identities));
  const Index most_rows = most_rows_of_one(identities);
  HeldOutTrials result;
  std::vector<Index> firsts;
  for (Members members : identities) {
    const Index first = std::ssize(result.rows);
    if (first >= kMostHeldOutRows) break;
    keep_at_random(members, most_rows, random);
    result.rows.insert(result.rows.end(), members.begin(), members.end());
    firsts.resize(result.rows.size(), first);
    ++result.identities;
    std::vector<Trial> pairs;
    for (Index a = first; a < std::ssize(firsts); ++a) {
      for (Index b = first; b < a; ++b) {
        if (may_pair(result.rows[a], result.rows[b])) pairs.push_back({a, b});
      }
    }
    keep_at_random(pairs, most_pairs, random);
    result.trials.insert(result.trials.end(), pairs.begin(), pairs.end());
  }
  keep_at_random(result.trials, kMostTargets, random);
  std::ranges::stable_sort(result.trials, {}, &Trial::enroll);  // So that their rows stay in the cache.
  result.targets = std::ssize(result.trials);
  add_nontargets(firsts, random, result.trials);
  return result;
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

Folds deal_folds(const TuningSample& sample, std::uint64_t seed, std::span<const Index> sessions) {
  std::vector<Members> identities;
  for (const auto [first, count] : identity_ranges(sample.labels)) {
    Members& members = identities.emplace_back(count);
    std::iota(members.begin(), members.end(), first);
  }
  Random random(seed);
  std::ranges::shuffle(identities, random);
  const auto singles =
      std::ranges::stable_partition(identities, [](const Members& rows) { return rows.size() > 1; });
  const auto may_pair = [&](Index a, Index b) {
    return sessions.empty() || sessions[sample.row_numbers[a]] != sessions[sample.row_numbers[b]];
  };
  // Those with several sessions come first, so that every fold gets some.
  std::stable_partition(identities.begin(), singles.begin(), [&](const Members& rows) {
    return std::ranges::any_of(rows, [&](Index row) { return may_pair(rows[0], row); });
  });
  // A fold needs two identities to give non-target trials.
  const Index size = std::min(kMostFolds, (singles.begin() - identities.begin()) / 2);
  if (size < kLeastFolds) return {};

  std::vector<std::vector<Members>> dealt(size);
  for (Index k = 0; k < std::ssize(identities); ++k) dealt[k % size].push_back(identities[k]);

  Folds folds;
  std::map<Index, Index> fold_of_label;
  for (const std::vector<Members>& fold : dealt) {
    for (const Members& members : fold) fold_of_label[sample.labels[members[0]]] = folds.size();
    folds.held_out.push_back(draw_trials(fold, may_pair, random));
    if (folds.held_out.back().targets == 0) return deal_folds(sample, seed);
    const HeldOutTrials& first = folds.held_out[0];
    if (folds.size() == kSearch.least_folds && first.identities >= kSearch.enough_identities &&
        folds.size() == kSearch.affordable_folds(std::ssize(first.rows), sample.rows.cols()))
      break;
  }
  for (const auto& [label, fold] : fold_of_label) {
    folds.labels.push_back(label);
    folds.fold_of_label.push_back(fold);
  }
  return folds;
}

std::optional<Index> Folds::fold_of(Index label) const {
  const auto found = std::ranges::lower_bound(labels, label);
  if (found == labels.end() || *found != label) return std::nullopt;
  return fold_of_label[found - labels.begin()];
}

Moments complete_moments(const IdentityStatistics& statistics, Index width, const Execution& execution) {
  if (statistics.columns() == 0) return {Matrix::Zero(width, width), {Matrix(0, width), {}, {}}};
  return {statistics.scatter().dense(execution), group_means(statistics, Vector::Zero(width), execution)};
}

FoldPass::FoldPass(RowFilter filter, Preprocessing preprocessing, const Folds& folds)
    : filter_(std::move(filter)),
      preprocessing_(std::move(preprocessing)),
      folds_{folds.labels, folds.fold_of_label},
      parts_(folds.size() + 1) {}

void FoldPass::add(const Block& block, const Execution& execution) {
  // A chunk's preprocessed rows stay in the last-level cache, and are enough to repay their sums' upkeep.
  constexpr Index kCellsInChunk = Index{2} << 20;
  constexpr Index kLeastRowsInChunk = 4096;
  require_same_shape(block, preprocessing_.columns);
  const Index chunk = std::max(kLeastRowsInChunk, kCellsInChunk / preprocessing_.width());
  for (Index first = 0; first < block.rows.rows(); first += chunk) {
    const Index count = std::min(chunk, block.rows.rows() - first);
    const Block part{block.rows.slice(first, count), block.labels.subspan(first, count),
                     block.first_row + first};
    block.rows.visit_row(0, [&]<class T>(const T* /*row*/) { add_chunk<T>(part, execution); });
  }
}

std::vector<Index> FoldPass::parts_of(const Block& block, const Execution& execution) const {
  std::vector<Index> parts(block.rows.rows());
  for_each_tile(execution, block.rows.rows(), kRowsInTile, [&](Index first, Index count, int) {
    for (Index i = first; i < first + count; ++i) {
      parts[i] = !filter_.takes(block, i) ? kNotTaken
                 : filter_.is_outlier(block.rows, i)
                     ? kOutlier
                     : folds_.fold_of(block.labels[i]).value_or(std::ssize(parts_) - 1);
    }
  });
  return parts;
}

template <class T>
void FoldPass::add_chunk(const Block& block, const Execution& execution) {
  const std::vector<Index> parts = parts_of(block, execution);
  outliers_ += std::ranges::count(parts, kOutlier);
  // The rows are laid out part by part.
  std::vector<Index> places(parts.size());
  std::vector<Index> labels;
  std::vector<Index> ends;
  for (Index part = 0; part < std::ssize(parts_); ++part) {
    for (Index i = 0; i < std::ssize(parts); ++i) {
      if (parts[i] != part) continue;
      places[i] = std::ssize(labels);
      labels.push_back(block.labels[i]);
    }
    ends.push_back(std::ssize(labels));
  }
  // A run of rows goes through the stages within the first-level cache, unless it must repay a product.
  constexpr Index kCellsInRun = 4096;
  const Index longest =
      preprocessing_.axes.size() > 0 ? kRowsInTile : std::max<Index>(1, kCellsInRun / block.rows.cols());
  MatrixOf<T> working(labels.size(), preprocessing_.width());
  for_each_tile(execution, block.rows.rows(), kRowsInTile, [&](Index tile, Index count, int) {
    for (Index first = tile, end = tile; first < tile + count; first = end = std::max(end, first + 1)) {
      while (end < std::min(tile + count, first + longest) && parts[end] >= 0) ++end;
      if (end == first) continue;
      const Matrix run = preprocessing_.apply(block.rows.slice(first, end - first), block.first_row + first);
      with_simd([&]<int Bytes>() {
        for (Index i = first; i < end; ++i) Rows(run).copy_row(i - first, &working(places[i], 0));
      });
    }
  });
  for (Index part = 0, first = 0; part < std::ssize(parts_); first = ends[part++]) {
    const Index count = ends[part] - first;
    parts_[part].add({working.middleRows(first, count), std::span(labels).subspan(first, count)}, execution);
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
    // Without a model, a gap gets its identity's mean.
    if (has_repeats_for_every_column(all)) {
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
