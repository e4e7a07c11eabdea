#include "clustering/merger.h"

#include <numeric>
#include <queue>
#include <utility>

#include "clustering/neighbours.h"

namespace lingauss {

DisjointSets::DisjointSets(Index size) : parents_(size) { std::iota(parents_.begin(), parents_.end(), 0); }

Index DisjointSets::find(Index member) {
  while (parents_[member] != member) {
    parents_[member] = parents_[parents_[member]];
    member = parents_[member];
  }
  return member;
}

Merger::Merger(const JointBayesian& model, const SetSums& rows, const MergeRule& rule,
               const Execution& execution)
    : execution_(execution),
      partition_(std::make_unique<Partition>(model, rows, rule)),
      sets_(rows.size()),
      states_(rows.size()) {}

void Merger::admit(Index count) {
  const SetSums& rows = partition_->rows();
  for (const Index end = std::min(rows.size(), admitted_ + count); admitted_ < end; ++admitted_) {
    if (!rows.is_empty(admitted_)) live_.push_back(admitted_);
  }
}

void Merger::set_floor(double floor) {
  if (floor >= std::exchange(floor_, floor)) return;
  for (const Index name : live_) states_[name].is_open = true;
}

void Merger::absorb(Index count, double floor, Index least) {
  poll(execution_, {"Clustering", admitted_, partition_->rows().size()});
  set_floor(floor);
  const Index before = clusters();
  admit(count);
  if (clusters() <= least) return;
  const std::vector<Index> probes(live_.begin() + before, live_.end());
  for (const Index name : probes) states_[name].is_open = false;
  merge_along(find_edges(probes), clusters() - least);
  list_live_clusters();
}

void Merger::merge_larger_sets(const MergeRule& rule, double floor) {
  rebuild(rule);
  floor_ = floor;
  for (const Index name : live_) states_[name].is_open = partition_->size(name) > 1;
  merge_down_to(floor);
}

void Merger::merge_down_to(double floor, Index least) {
  set_floor(floor);
  while (clusters() > least) {
    poll(execution_, {"Clustering", admitted_, partition_->rows().size()});
    std::vector<Index> probes;
    for (const Index name : live_) {
      if (std::exchange(states_[name].is_open, false)) probes.push_back(name);
    }
    // The graph thins as clusters grow, and would soon offer worse merges than a new search finds. With no
    // floor to stop those, a round goes only half of the way.
    const Index excess = clusters() - least;
    const Index most = floor == kNoFloor ? excess / 2 : std::min(excess, 2 * std::ssize(probes) / 3);
    const Index before = std::ssize(merges_);
    merge_along(find_edges(probes), std::max<Index>(1, most));
    if (std::ssize(merges_) == before) break;
    list_live_clusters();
  }
}

std::vector<Merger::Edge> Merger::find_edges(std::span<const Index> probes) {
  // With the cluster itself. More changed B-cubed F by under 0.002 on nine real data sets.
  constexpr Index kNeighbours = 8;
  const Neighbours found =
      find_neighbours(*partition_, probes, *partition_, live_, kNeighbours, floor_, execution_);
  std::vector<Edge> edges;
  for (Index i = 0; i < std::ssize(probes); ++i) {
    for (Index j = 0; j < found.names.cols(); ++j) {
      const auto [first, second] = std::minmax(probes[i], found.names(i, j));
      if (first != kNoCluster && first != second && (found.has_gaps || found.log_odds(i, j) >= floor_))
        edges.push_back({found.log_odds(i, j), first, second, kRough});
    }
  }
  if (found.has_gaps) {
    score_exactly(edges);
    std::erase_if(edges, [&](const Edge& edge) { return edge.log_odds < floor_; });
  }
  for (const Edge& edge : edges) states_[edge.first].is_open = states_[edge.second].is_open = true;
  return edges;
}

void Merger::score_exactly(std::vector<Edge>& edges) const {
  constexpr Index kEdgesInTask = 32;
  const auto ends = [](const Edge& edge) { return std::pair(edge.first, edge.second); };
  std::ranges::sort(edges, {}, ends);
  edges.erase(std::ranges::unique(edges, {}, ends).begin(), edges.end());
  for_each_tile(execution_, std::ssize(edges), kEdgesInTask, [&](Index begin, Index count, int) {
    LinkageScorer scorer(partition_->model(), partition_->rule());
    Cluster first;
    Cluster second;
    for (Edge& edge : std::span(edges).subspan(begin, count)) {
      edge.log_odds = scorer.log_odds(partition_->at(edge.first, first), partition_->at(edge.second, second));
      edge.scored_at = std::ssize(merges_);
    }
  });
}

void Merger::merge_along(std::vector<Edge> edges, Index most) {
  constexpr Index kScoresBetweenPolls = 64;
  std::priority_queue<Edge> queue({}, std::move(edges));
  // Many edges come to join the same two clusters, and one of them is enough.
  std::unordered_map<Index, Index> pair_scored_at;
  Index scores = 0;
  for (const Index end = std::ssize(merges_) + most; !queue.empty() && std::ssize(merges_) < end;) {
    const Edge edge = queue.top();
    queue.pop();
    const auto [first, second] = std::minmax({sets_.find(edge.first), sets_.find(edge.second)});
    if (first == second) continue;
    const Index grown_at = std::max(states_[first].grown_at, states_[second].grown_at);
    if (edge.scored_at >= grown_at) {
      merge(first, second, edge.log_odds);
      continue;
    }
    Index& scored_at = pair_scored_at.try_emplace(first * admitted_ + second, kRough).first->second;
    if (scored_at >= grown_at) continue;
    scored_at = std::ssize(merges_);
    if (const double log_odds = partition_->log_odds(first, second); log_odds >= floor_)
      queue.push({log_odds, first, second, scored_at});
    if (++scores % kScoresBetweenPolls == 0) poll(execution_);
  }
}

void Merger::merge(Index first, Index second, double log_odds) {
  if (partition_->size(first) < partition_->size(second)) std::swap(first, second);
  partition_->merge(first, second);
  sets_.join(first, second);
  const double height = std::min({log_odds, states_[first].height, states_[second].height});
  merges_.push_back({first, second, height});
  states_[first] = {std::ssize(merges_), height, true};
}

void Merger::undo_below(double height) {
  if (std::erase_if(merges_, [&](const Merge& merge) { return merge.height < height; }) == 0) return;
  sets_ = DisjointSets(std::ssize(states_));
  std::ranges::fill(states_, State());
  for (const Merge& merge : merges_) {
    sets_.join(merge.kept, merge.absorbed);
    states_[merge.kept].height = merge.height;
  }
  rebuild(partition_->rule());
}

void Merger::rebuild(MergeRule rule) {
  const std::vector<Index> kept = names();
  const JointBayesian& model = partition_->model();
  const SetSums& rows = partition_->rows();
  partition_.reset();  // So that the two are never held together.
  partition_ = std::make_unique<Partition>(model, rows, rule, kept, execution_);
  live_ = cluster_names(kept);
}

void Merger::list_live_clusters() {
  std::erase_if(live_, [&](Index name) { return sets_.find(name) != name; });
}

std::vector<Index> Merger::names() {
  std::vector<Index> result(states_.size(), kNoCluster);
  for (Index row = 0; row < admitted_; ++row) {
    if (!partition_->rows().is_empty(row)) result[row] = sets_.find(row);
  }
  return result;
}

}  // namespace lingauss
