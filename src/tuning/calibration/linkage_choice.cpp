#include "tuning/calibration/linkage_choice.h"

#include <array>

#include "base/checks.h"
#include "clustering/agglomeration.h"
#include "clustering/merger.h"
#include "identity/sets/gap_patterns.h"
#include "tuning/folds/sample.h"
#include "tuning/folds/settings.h"
#include "verifier/scoring/projection.h"

// The threshold does not change the order of the merges, so one tree for each linkage serves all thresholds.

namespace lingauss {
namespace {

constexpr std::array kLinkages{Linkage{true, kTypicalCorrelation}, Linkage{false, 0},
                               Linkage{false, kTypicalCorrelation}};

/// The thresholds tried are steps of a tenth, to 6 on either side of 0. Further down, a linkage that suits
/// large identities would swallow every singleton.
constexpr double kStepsInNat = 10;
constexpr Index kStepsEachWay = 60;
constexpr Index kThresholds = 2 * kStepsEachWay + 1;

double threshold_at(Index step) { return static_cast<double>(step - kStepsEachWay) / kStepsInNat; }

/// Some of a fold's rows, with each identity's together.
struct Collection {
  std::vector<Index> rows;
  std::vector<Index> labels;
};

/// The fold's complete rows, up to `most_of(i)` of its i-th identity.
Collection collection_of(const HeldOutFold& fold, const std::function<Index(Index identity)>& most_of) {
  // The choice's noise comes from the identities, and more rows of them only cost time.
  constexpr Index kMostRows = 600;
  Collection taken;
  for (Index identity = 0; const auto [first, count] : identity_ranges(fold.labels)) {
    const Index end = std::min(kMostRows, std::ssize(taken.rows) + most_of(identity++));
    for (Index row = first; row < first + count && std::ssize(taken.rows) < end; ++row) {
      if (any_not_finite(&fold.rows(row, 0), fold.rows.cols())) continue;
      taken.rows.push_back(row);
      taken.labels.push_back(fold.labels[row]);
    }
  }
  return taken;
}

/// The harmonic mean of the rows' average precision and recall (Bagga and Baldwin 1998).
double b_cubed_f(std::span<const RowRange> identities, Index rows, DisjointSets& clusters) {
  std::vector<double> sizes(rows);
  for (Index row = 0; row < rows; ++row) ++sizes[clusters.find(row)];
  std::vector<double> shared(rows);
  double precision = 0;
  double recall = 0;
  for (const auto [first, count] : identities) {
    for (Index row = first; row < first + count; ++row) ++shared[clusters.find(row)];
    for (Index row = first; row < first + count; ++row) {
      const Index name = clusters.find(row);
      precision += shared[name] * shared[name] / sizes[name];
      recall += shared[name] * shared[name] / static_cast<double>(count);
      shared[name] = 0;
    }
  }
  return 2 * precision * recall / (precision + recall) / static_cast<double>(rows);
}

/// B-cubed F at each threshold.
Vector accuracy_by_threshold(const JointBayesian& model, const SetSums& sets,
                             const std::vector<Index>& labels, const MergeRule& rule) {
  const Index rows = sets.size();
  Merger merger(model, sets, rule, kSerial);
  merger.admit(rows);
  merger.merge_down_to(0);
  const double log_alpha = log_concentration(merger.clusters(), rows, rows);
  merger.merge_down_to(std::min(0.0, log_alpha + threshold_at(0)));
  std::vector<Merge> merges = merger.merges();
  std::ranges::stable_sort(merges, std::greater(), &Merge::height);

  const std::vector<RowRange> identities = identity_ranges(labels);
  DisjointSets clusters(rows);
  Vector accuracy(kThresholds);
  auto next = merges.begin();
  for (Index step = kThresholds - 1; step >= 0; --step) {
    const auto before = next;
    for (; next != merges.end() && next->height >= log_alpha + threshold_at(step); ++next)
      clusters.join(next->kept, next->absorbed);
    accuracy[step] =
        next == before && step < kThresholds - 1 ? accuracy[step + 1] : b_cubed_f(identities, rows, clusters);
  }
  return accuracy;
}

/// Linkages x thresholds. Empty where too few rows are complete, or one lies too far out.
Matrix accuracy_on(const HeldOutFold& fold, const Collection& collection, const Calibration& line) {
  if (collection.rows.size() < 2) return {};
  // Far enough under the largest float32 that no product of two sums overflows.
  constexpr double kLargestSquares = 1e26;
  const Matrix rows = gather_rows(fold.transformed, collection.rows);
  if (!(rows.squaredNorm() < kLargestSquares)) return {};
  const SetSums sets = sets_of_transformed(fold.verifier, rows, Precision::float32);
  Matrix accuracy(kLinkages.size(), kThresholds);
  for (Index i = 0; const Linkage& linkage : kLinkages)
    accuracy.row(i++) = accuracy_by_threshold(fold.verifier.model(), sets, collection.labels,
                                              {linkage.is_average, linkage.correlation, line});
  return accuracy;
}

}  // namespace

Verifier with_chosen_linkage(const Verifier& verifier, std::span<const HeldOutFold> folds,
                             const Execution& execution) {
  // A collection need not look like the training set, so each fold is also clustered with two identities in
  // three cut to one row, and the others to a few. That gets a smaller say.
  constexpr Index kRowsOfFew = 6;
  constexpr double kWeightOfSingletons = 0.15;
  // Among thresholds that do alike, the nearest to the calibration's own is the safest.
  constexpr double kCostOfThreshold = 5e-4;
  constexpr Index kSmoothingSteps = 2;

  Index complete = 0;
  Index all = 0;
  for (const HeldOutFold& fold : folds) {
    for (Index row = 0; row < fold.rows.rows(); ++row, ++all)
      complete += any_not_finite(&fold.rows(row, 0), fold.rows.cols()) ? 0 : 1;
  }
  if (2 * complete <= all) return verifier;

  // Further folds would only repeat what enough identities have shown.
  for (Index identities = 0, k = 0; k < std::ssize(folds); ++k) {
    const Collection whole =
        collection_of(folds[k], [&](Index /*identity*/) { return folds[k].rows.rows(); });
    identities += std::ssize(identity_ranges(whole.labels));
    if (identities >= kSearch.enough_identities && k + 1 >= kSearch.least_folds) folds = folds.first(k + 1);
  }

  const Calibration line = verifier.calibration().tangent();
  std::vector<Matrix> accuracies(2 * folds.size());
  parallel_for(execution, std::ssize(accuracies), [&](Index task, int) {
    const HeldOutFold& fold = folds[task % folds.size()];
    const bool is_whole = task < std::ssize(folds);
    const Collection collection = collection_of(fold, [&](Index identity) {
      return is_whole ? fold.rows.rows() : identity % 3 == 0 ? kRowsOfFew : 1;
    });
    accuracies[task] = (is_whole ? 1 : kWeightOfSingletons) * accuracy_on(fold, collection, line);
  });
  Matrix mean = Matrix::Zero(kLinkages.size(), kThresholds);
  for (const Matrix& accuracy : accuracies) {
    if (accuracy.size() > 0) mean += accuracy / static_cast<double>(folds.size());
  }

  Verifier::Chain chain = verifier.chain();
  double best_merit = -INFINITY;
  for (Index i = 0; i < mean.rows(); ++i) {
    for (Index step = kSmoothingSteps; step < kThresholds - kSmoothingSteps; ++step) {
      const double merit = mean.row(i).segment(step - kSmoothingSteps, 2 * kSmoothingSteps + 1).mean() -
                           kCostOfThreshold * std::abs(threshold_at(step));
      if (merit <= best_merit) continue;
      best_merit = merit;
      chain.linkage = {kLinkages[i].is_average, kLinkages[i].correlation, threshold_at(step)};
    }
  }
  return Verifier(std::move(chain));
}

}  // namespace lingauss
