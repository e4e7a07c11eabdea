#include "verifier/scoring/pooling.h"

#include "base/spare_rows.h"

namespace lingauss {
namespace {

/// Each distinct one is compacted once.
void compact_oversized(std::vector<Information>& informations, const Execution& execution) {
  std::map<Information, Information> compacted;
  for (const Information& information : informations) {
    if (information.is_oversized()) compacted.try_emplace(information);
  }
  std::vector<std::pair<const Information, Information>*> tasks;
  tasks.reserve(compacted.size());
  for (auto& entry : compacted) tasks.push_back(&entry);
  const Execution cancellable = with_threads(execution, 1);
  parallel_for(execution, std::ssize(tasks), [&](Index task, int worker) {
    tasks[task]->second = tasks[task]->first.compacted(worker == 0 ? cancellable : kSerial);
    if (worker == 0) poll(execution, {"Pooling sets", task, std::ssize(tasks)});
  });
  for (Information& information : informations) {
    if (information.is_oversized()) information = compacted.at(information);
  }
}

}  // namespace

Membership::Membership(std::span<const Index> numbers) {
  for (Index i = 0; i < std::ssize(numbers); ++i) {
    if (numbers[i] >= 0) rows_.push_back(i);
  }
  const auto set_of = [&](Index row) { return numbers[row]; };
  if (!std::ranges::is_sorted(rows_, {}, set_of)) std::ranges::stable_sort(rows_, {}, set_of);
  for (Index at = 0; at < std::ssize(rows_); ++at) {
    if (!sets_.empty() && sets_.back() == set_of(rows_[at])) continue;
    sets_.push_back(set_of(rows_[at]));
    starts_.push_back(at);
  }
  starts_.push_back(std::ssize(rows_));
}

SetSums pool_sets(const SetSums& added, const Membership& members,
                  const std::function<void(Index, SetStatistics&)>& begin, const Execution& execution) {
  constexpr Index kSetsInTask = 1024;
  const Index count = std::ssize(members.sets());
  std::vector<Information> informations(count);
  AnyMatrix pooled = std::visit(
      [&]<class T>(const MatrixOf<T>& rows) -> AnyMatrix {
        MatrixOf<T> sums(0, rows.cols());
        reserve_rows(sums, count);
        for_each_tile(execution, count, kSetsInTask, [&](Index first, Index size, int) {
          for (Index place = first; place < first + size; ++place) {
            SetStatistics total;
            total.sum.setZero(rows.cols());
            if (begin) begin(members.sets()[place], total);
            for (const Index row : members.rows(place)) added.add_to(total, row);
            sums.row(place) = total.sum.template cast<T>();
            informations[place] = std::move(total.information);
          }
        });
        return sums;
      },
      added.sums());
  compact_oversized(informations, execution);
  return {std::move(pooled), [&](Index place) { return std::move(informations[place]); }};
}

}  // namespace lingauss
