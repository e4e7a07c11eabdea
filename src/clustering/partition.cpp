#include "clustering/partition.h"

namespace lingauss {

Partition::Partition(const JointBayesian& model, const SetSums& rows, const MergeRule& rule,
                     std::span<const Index> names, const Execution& execution)
    : Partition(model, rows, rule) {
  constexpr Index kRowsBetweenPolls = 256;
  for (Index row = 0; row < std::ssize(names); ++row) {
    if (row % kRowsBetweenPolls == 0) poll(execution);
    if (names[row] != kNoCluster && names[row] != row)
      scorer_.add(changeable(names[row]), lone_row(rows_, row, second_scratch_));
  }
  for (const std::unique_ptr<Cluster>& cluster : clusters_) {
    if (!cluster) continue;
    if (cluster->has_gaps()) poll(execution);
    scorer_.finish(*cluster);
  }
}

Cluster& Partition::changeable(Index name) {
  if (!clusters_[name]) {
    clusters_[name] = std::make_unique<Cluster>();
    lone_row(rows_, name, *clusters_[name]);
  }
  return *clusters_[name];
}

void Partition::merge(Index kept, Index absorbed) {
  Cluster& cluster = changeable(kept);
  scorer_.add(cluster, at(absorbed, second_scratch_));
  scorer_.finish(cluster);
  clusters_[absorbed].reset();
}

void Partition::move_row(Index row, Index from, Index to) {
  const Cluster& moved = lone_row(rows_, row, second_scratch_);
  scorer_.remove_row(changeable(from), moved);
  scorer_.finish(changeable(from));
  scorer_.add(changeable(to), moved);
  scorer_.finish(changeable(to));
}

std::vector<Index> cluster_names(std::span<const Index> names) {
  std::vector<bool> occurs(names.size());
  for (const Index name : names) {
    if (name != kNoCluster) occurs[name] = true;
  }
  std::vector<Index> found;
  for (Index name = 0; name < std::ssize(names); ++name) {
    if (occurs[name]) found.push_back(name);
  }
  return found;
}

std::vector<Index> numbered_by_appearance(std::span<const Index> labels) {
  std::unordered_map<Index, Index> number_of;
  std::vector<Index> numbers;
  numbers.reserve(labels.size());
  for (const Index label : labels)
    numbers.push_back(number_of.try_emplace(label, std::ssize(number_of)).first->second);
  return numbers;
}

}  // namespace lingauss
