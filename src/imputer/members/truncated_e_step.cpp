#include "imputer/members/truncated_e_step.h"

#include <iterator>
#include <random>

#include "base/parallel.h"
#include "linalg/gram_kernel.h"

namespace lingauss {
namespace {

/// A few steps do not bring a cluster back from a share of a row that is e^this of another's: 1e-4.
constexpr double kHopeless = -9.2;
constexpr double kNegligibleShare = 1e-3;
/// They repay adding to a cluster's sums, and stay in the cache.
constexpr Index kWaitingRows = 128;

}  // namespace

TruncatedEStep::TruncatedEStep(const MixturePrecisions& mixture, const GappyRows& rows, ClusterLists lists,
                               Vector weights)
    : mixture_(&mixture),
      size_(rows.cols()),
      posteriors_(mixture, rows),
      weights_(std::move(weights)),
      lists_(std::move(lists)),
      shares_(lists_.rows(), lists_.cols()),
      waiting_(kWaitingRows, padded_width(size_)) {
  std::ranges::copy_if(rows.order(), std::back_inserter(order_), [&](Index i) { return i < lists_.rows(); });
}

ClusterLists TruncatedEStep::likeliest_of(const Matrix& scores) {
  constexpr Index kLikeliest = 3;
  ClusterLists lists(scores.rows(), std::min(kLikeliest, scores.cols()));
  Vector left(scores.cols());
  for (Index i = 0; i < scores.rows(); ++i) {
    left = scores.row(i);
    for (Index a = 0; a < lists.cols(); ++a) {
      Index best = 0;
      double highest = -HUGE_VAL;
      for (Index k = 0; k < left.size(); ++k) {
        best = left[k] > highest ? k : best;
        highest = std::max(highest, left[k]);
      }
      lists(i, a) = a == 0 || highest > -HUGE_VAL ? best : -1;
      left[best] = -HUGE_VAL;
    }
  }
  return lists;
}

void TruncatedEStep::find_likeliest(const Execution& execution) {
  constexpr Index kBlockRows = 1024;
  lists_.setConstant(-1);
  shares_.setConstant(-HUGE_VAL);
  for (Index first = 0; first < lists_.rows(); first += kBlockRows) {
    const auto block = std::span(order_).subspan(first, std::min(kBlockRows, lists_.rows() - first));
    const Matrix scores = posteriors_.log_shares(block);
    const ClusterLists found = likeliest_of(scores);
    for (Index i = 0; i < found.rows(); ++i) {
      for (Index a = 0; a < found.cols() && found(i, a) >= 0; ++a) {
        lists_(block[i], a) = found(i, a);
        shares_(block[i], a) = scores(i, found(i, a));
      }
    }
    poll(execution);
  }
  normalize_shares();
}

void TruncatedEStep::renumber(const std::vector<Index>& numbers, Index fallback) {
  for (auto row : lists_.rowwise()) {
    for (Index& k : row) k = k < 0 ? k : numbers[k];
    if (row.maxCoeff() < 0) row[0] = fallback;
  }
}

void TruncatedEStep::find_shares(const Execution& execution) {
  members_.resize(mixture_->clusters());
  for (std::vector<Index>& members : members_) members.clear();
  for (const Index row : order_) {
    const std::span<const Index> listed(&lists_(row, 0), lists_.cols());
    const bool is_contested = std::ranges::count(listed, -1) + 1 < lists_.cols();
    for (Index a = 0; a < lists_.cols(); ++a) {
      shares_(row, a) = listed[a] < 0 ? -HUGE_VAL : 0;
      if (is_contested && listed[a] >= 0) members_[listed[a]].push_back(row);
    }
  }
  for (Index k = 0; k < mixture_->clusters(); ++k) {
    posteriors_.for_each(k, members_[k], ClusterPosteriors::Want::shares, [&] {
      const std::span chosen = posteriors_.chosen();
      for (Index i = 0; i < std::ssize(chosen); ++i) share(chosen[i], k) = posteriors_.log_share(i);
    });
    poll(execution);
  }
  normalize_shares();
}

void TruncatedEStep::normalize_shares() {
  for (Index row = 0; row < lists_.rows(); ++row) {
    const std::span own(&shares_(row, 0), lists_.cols());
    const double highest = std::ranges::max(own);
    double total = 0;
    for (Index a = 0; a < lists_.cols(); ++a) {
      if (own[a] - highest < kHopeless) lists_(row, a) = -1;
      total += own[a] = lists_(row, a) < 0 ? 0 : own[a] == highest ? 1 : std::exp(own[a] - highest);
    }
    for (double& value : own) value /= total;
  }
  has_shares_ = true;
}

std::span<const ClusterSums> TruncatedEStep::run(const Execution& execution) {
  if (!has_shares_) find_shares(execution);
  has_shares_ = false;
  members_.resize(mixture_->clusters());
  for (std::vector<Index>& members : members_) members.clear();
  for (const Index row : order_) {
    for (Index a = 0; a < lists_.cols(); ++a) {
      if (shares_(row, a) >= kNegligibleShare) members_[lists_(row, a)].push_back(row);
    }
  }
  sums_.resize(mixture_->clusters());
  for (Index k = 0; k < mixture_->clusters(); ++k) add_cluster(k, members_[k], execution);
  return sums_;
}

void TruncatedEStep::add_cluster(Index k, std::span<const Index> members, const Execution& execution) {
  const Index width = waiting_.cols();
  ClusterSums& sums = sums_[k];
  sums.weight = sums.squared_weights = 0;
  sums.moments.setZero(width, width);
  for (std::size_t first = 0; first < members.size(); first += kWaitingRows) {
    const auto block = members.subspan(first, std::min<std::size_t>(kWaitingRows, members.size() - first));
    double* next = waiting_.data();
    posteriors_.for_each(k, block, ClusterPosteriors::Want::covariances, [&] {
      const std::span chosen = posteriors_.chosen();
      double weights[ClusterPosteriors::kMostRows] = {};
      for (Index i = 0; i < std::ssize(chosen); ++i) {
        weights[i] = share(chosen[i], k) * (weights_.size() > 0 ? weights_[chosen[i]] : 1);
        sums.weight += weights[i];
        sums.squared_weights += weights[i] * weights[i];
      }
      posteriors_.weigh(weights, next, sums.moments);
      next += std::ssize(chosen) * width;
    });
    add_gram_by_panels(waiting_.topRows(std::ssize(block)), 1, sums.moments.data(), width);
    if (block.size() == kWaitingRows) poll(execution);
  }
}

ClusterRows TruncatedEStep::draw_clusters(RowBits bits) {
  find_shares(kSerial);
  ClusterRows drawn(mixture_->clusters());
  for (const Index row : order_) {
    double left = std::generate_canonical<double, 53>(bits);
    Index found = 0;
    for (Index a = 0; a < lists_.cols() && left >= 0; ++a) {
      if (shares_(row, a) > 0) found = lists_(row, a);
      left -= shares_(row, a);
    }
    drawn[found].push_back(row);
  }
  return drawn;
}

}  // namespace lingauss
