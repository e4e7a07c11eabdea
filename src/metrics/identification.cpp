#include <numeric>

#include "base/checks.h"
#include "lingauss/validation.h"
#include "metrics/hull.h"

namespace lingauss {
namespace {

constexpr double kNoMatch = -std::numeric_limits<double>::infinity();

/// From 0, or the row's length if it has none.
Index rank_of_true_match(const Eigen::Ref<const Matrix>& scores,
                         const Eigen::Ref<const MatrixOf<bool>>& is_match, Index probe) {
  Index rank = scores.cols();
  for (Index j = scores.cols() - 1; j >= 0; --j) {
    if (std::isnan(scores(probe, j))) fail_at_row(probe, "has a score that is ", mention::gap());
    if (j > 0 && scores(probe, j) > scores(probe, j - 1))
      fail_at_row(probe, "has a higher score after a lower one; each probe's best match must come first");
    if (is_match(probe, j) && scores(probe, j) != kNoMatch) rank = j;
  }
  return rank;
}

}  // namespace

Identification::Identification(const Eigen::Ref<const Matrix>& scores,
                               const Eigen::Ref<const MatrixOf<bool>>& is_match,
                               std::span<const bool> enrolled)
    : found_by_rank_(scores.cols()) {
  if (scores.rows() != is_match.rows() || scores.cols() != is_match.cols())
    fail("the scores and their labels differ in shape");
  if (scores.size() == 0) fail("there are no matches to evaluate");
  if (!enrolled.empty() && std::ssize(enrolled) != scores.rows())
    fail("there are ", scores.rows(), " probes, but ", mention::option("enrolled"), " has ", enrolled.size(),
         " entries");
  for (Index i = 0; i < scores.rows(); ++i) {
    const Index rank = rank_of_true_match(scores, is_match, i);
    const bool is_found = rank < depth();
    if (!enrolled.empty() && is_found && !enrolled[i])
      fail_at_row(i, "has a true match, but is not enrolled");
    if (is_found) ++found_by_rank_[rank];
    if (rank == 0) true_scores_.push_back(scores(i, 0));
    if (enrolled.empty() ? is_found : enrolled[i]) {
      ++enrolled_probes_;
    } else {
      false_scores_.push_back(scores(i, 0));
    }
  }
  if (enrolled_probes_ == 0) fail("no probe's source is in the gallery, so there is nobody to identify");
  std::partial_sum(found_by_rank_.begin(), found_by_rank_.end(), found_by_rank_.begin());
  std::ranges::sort(true_scores_);
  std::ranges::sort(false_scores_);
}

double Identification::rank(Index k) const {
  if (k < 1 || k > depth())
    fail("the rank is ", k, "; it must be from 1 to ", depth(), ", the matches of a probe");
  return static_cast<double>(found_by_rank_[k - 1]) / static_cast<double>(enrolled_probes_);
}

double Identification::threshold_at_fpir(double rate) const {
  return threshold_at_rate(false_scores_, rate, "false-positive identification rate",
                           "probes that are not enrolled");
}

double Identification::tpir_at_fpir(double rate) const {
  const auto first_accepted = std::ranges::lower_bound(true_scores_, threshold_at_fpir(rate));
  return static_cast<double>(true_scores_.end() - first_accepted) / static_cast<double>(enrolled_probes_);
}

}  // namespace lingauss
