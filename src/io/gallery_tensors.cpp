#include "io/gallery_tensors.h"

#include "compute/checks.h"
#include "verifier/sets.h"

namespace lingauss {

void put_sets(TensorFile& file, const Sets& sets) {
  const Sets::State& state = sets.state();
  std::visit(
      [&](const auto& sums) { file.put_view("gallery.sums", sums.data(), {sets.size(), sums.cols()}); },
      state.sets.sums);
  file.put_text("gallery", sets.precision() == Precision::float32 ? "float32" : "float64");
  file.put("gallery.counts", state.sets.counts);
  file.put_view("gallery.raw_sums", state.raw_sums.data(),
                {std::min(sets.size(), state.raw_sums.rows()), state.raw_sums.cols()});
  std::vector<Index> owners;
  std::vector<double> lost;
  for (Index set = 0; set < sets.size(); ++set) {
    const Matrix* rows = state.sets.lost_of(set);
    if (!rows) continue;
    owners.insert(owners.end(), rows->rows(), set);
    lost.insert(lost.end(), rows->data(), rows->data() + rows->size());
  }
  file.put("gallery.lost_owners", owners);
  file.put_copy("gallery.lost", lost.data(), {std::ssize(owners), sets.verifier().model().rank()});
}

Sets get_sets(const TensorFile& file, const Verifier& verifier) {
  const bool single = file.text_of("gallery") == "float32";
  Sets sets(verifier, single ? Precision::float32 : Precision::float64);
  Sets::State& state = sets.state();
  if (sets.precision() == Precision::float32) {
    state.sets.sums = file.matrix_of<float>("gallery.sums");
  } else {
    state.sets.sums = single ? Matrix(file.matrix_of<float>("gallery.sums").cast<double>())
                             : file.matrix_of<double>("gallery.sums");
  }
  file.get("gallery.counts", state.sets.counts);
  file.get("gallery.raw_sums", state.raw_sums);
  std::vector<Index> owners;
  Matrix lost;
  file.get("gallery.lost_owners", owners);
  file.get("gallery.lost", lost);

  const Index rank = verifier.model().rank();
  const auto fits = [](const auto& matrix, Index rows, Index columns) {
    return matrix.rows() == rows && matrix.cols() == columns;
  };
  const Index raw_rows = verifier.chain().pooling == Pooling::before_stages ? sets.size() : 0;
  const auto sums_fit = [&](const auto& sums) {
    return fits(sums, sets.size(), rank) && !any_not_finite(sums.data(), sums.size());
  };
  if (!std::visit(sums_fit, state.sets.sums) || !fits(state.raw_sums, raw_rows, verifier.columns()) ||
      !fits(lost, std::ssize(owners), rank) || !lost.allFinite() || !std::ranges::is_sorted(owners) ||
      (!owners.empty() && (owners.front() < 0 || owners.back() >= sets.size())) ||
      std::ranges::any_of(state.sets.counts,
                          [](Index count) { return count < 0 || count > Index{1} << 48; })) {
    fail("it is damaged: its identities do not fit its model");
  }
  for (auto first = owners.begin(); first != owners.end();) {
    const auto end = std::upper_bound(first, owners.end(), *first);
    state.sets.lost.emplace(*first, lost.middleRows(first - owners.begin(), end - first));
    first = end;
  }
  state.sets.evidence.resize(sets.size());
  state.refresh_evidence(sets.size(), [](Index set) { return set; }, {});
  return sets;
}

}  // namespace lingauss
