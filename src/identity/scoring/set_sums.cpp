#include "identity/scoring/set_sums.h"

#include <utility>

#include "base/spare_rows.h"
#include "identity/scoring/evidence.h"

namespace lingauss {

SetSums::SetSums(Index width, Precision precision)
    : sums_(precision == Precision::float32 ? AnyMatrix(MatrixOf<float>(0, width)) : Matrix(0, width)) {}

SetSums::SetSums(AnyMatrix sums, const std::function<Information(Index)>& information_of)
    : sums_(std::move(sums)) {
  const Index sets = std::visit([](const auto& rows) { return rows.rows(); }, sums_);
  entries_.reserve(sets);
  for (Index set = 0; set < sets; ++set) entries_.push_back({share(information_of(set)), {}});
}

void SetSums::reweigh(const std::function<double(double)>& weight_of) {
  for (Index set = 0; set < size(); ++set) {
    const double weight = weight_of(information(set).count);
    if (weight == 1) continue;
    Information weighed = information(set);
    weighed *= weight;
    release(std::exchange(entries_[set].shared, share(weighed)));
    std::visit([&]<class T>(MatrixOf<T>& sums) { sums.row(set) *= static_cast<T>(weight); }, sums_);
  }
}

void SetSums::compute_evidence(const JointBayesian& model, const Execution& execution) {
  // Unlike those of trials, these sets all come from main memory.
  const Index tile = has_gaps() ? kGappyScoresInTask : kScoresInTask / 4;
  std::visit(
      [&]<class T>(const MatrixOf<T>&) {
        auto evidences = Evidence<T>::for_workers(model, worker_count(execution, tile_count(size(), tile)));
        for_each_tile(execution, size(), tile, [&](Index first, Index count, int worker) {
          for (Index set = first; set < first + count; ++set)
            entries_[set].evidence = evidences[worker].of_set(*this, set);
        });
      },
      sums_);
}

void SetSums::add_to(SetStatistics& total, Index set) const {
  total.information += information(set);
  std::visit([&](const auto& sums) { total.sum += sums.row(set).template cast<double>(); }, sums_);
}

void SetSums::append(SetSums more, const Execution& execution) {
  if (size() == 0) {
    *this = std::move(more);
    return;
  }
  std::visit(
      [&]<class T>(MatrixOf<T>& sums) {
        reserve_rows(sums, size() + more.size());
        // Fresh pages cost more than the copy, so threads take about a huge page each.
        constexpr Index kBytesInTask = Index{2} << 20;
        const Index tile = 1 + kBytesInTask / (1 + Index{sizeof(T)} * sums.cols());
        for_each_tile(execution, more.size(), tile, [&](Index first, Index count, int) {
          sums.middleRows(size() + first, count) = std::get<MatrixOf<T>>(more.sums_).middleRows(first, count);
        });
      },
      sums_);
  for (const Entry& entry : more.entries_) entries_.push_back({share(entry.shared->first), entry.evidence});
}

void SetSums::grow(Index size) {
  const Index before = this->size();
  if (size <= before) return;
  std::visit(
      [&](auto& sums) {
        reserve_rows(sums, size);
        sums.middleRows(before, size - before).setZero();
      },
      sums_);
  for (Index set = before; set < size; ++set) entries_.push_back({share({}), {}});
}

void SetSums::assign(Index set, const SetSums& source, Index source_set) {
  const Entry copy{share(source.information(source_set)), source.entries_[source_set].evidence};
  release(std::exchange(entries_[set], copy).shared);
  std::visit([&]<class T>(
                 MatrixOf<T>& sums) { sums.row(set) = std::get<MatrixOf<T>>(source.sums_).row(source_set); },
             sums_);
}

void SetSums::remove(Index set) {
  assign(set, *this, size() - 1);
  release(entries_.back().shared);
  entries_.pop_back();
}

SetSums::Table::iterator SetSums::share(const Information& information) {
  const auto shared = table_.try_emplace(information, 0).first;
  ++shared->second;
  return shared;
}

void SetSums::release(Table::iterator shared) {
  if (--shared->second == 0) table_.erase(shared);
}

}  // namespace lingauss
