#include "imputer/members/mixture_posteriors.h"

#include <numeric>

#include "linalg/decompositions.h"
#include "math/weights.h"

namespace lingauss {

MixturePrecisions::MixturePrecisions(const ImputerMember& member)
    : log_scales((member.cluster_rows / member.cluster_rows.sum()).array().log()) {
  const Index size = member.means.cols();
  std::vector<Index> columns(size);
  std::iota(columns.begin(), columns.end(), 0);
  for (Index k = 0; k < log_scales.size(); ++k) {
    centrings.push_back({size, columns, member.means.row(k), Vector::Ones(size)});
    log_scales[k] -=
        invert_positive_definite(precisions.emplace_back(member.covariances.middleRows(k * size, size))) / 2;
  }
}

void ClusterPosteriors::condition(const MixturePrecisions& mixture, Index cluster, const BoundedRows& rows,
                                  std::span<const Index> chosen, PackedSolver::Want want, Room& room) {
  const Index count = std::ssize(chosen);
  mean_ = &mixture.centrings[cluster].centre;
  log_scale_ = mixture.log_scales[cluster];
  has_covariances_ = want != PackedSolver::Want::solution || rows.has_limits();
  if (chosen.back() - chosen.front() == count - 1) {
    room.tile.load(rows.values.middleRows(chosen.front(), count), chosen.front(), mixture.centrings[cluster]);
  } else {
    for (Index i = 0; i < count; ++i) room.values.row(i) = rows.values.row(chosen[i]);
    room.tile.load(room.values.topRows(count), chosen.front(), mixture.centrings[cluster]);
  }
  gaps_.condition(room.tile, mixture.precisions[cluster],
                  has_covariances_ ? PackedSolver::Want::inverse : want);

  marginals_.clear();
  std::ranges::fill(marginal_starts_, -1);
  for (Index i = 0; rows.has_limits() && i < count; ++i) {
    const std::span gaps = gaps_.gaps().gaps(i);
    if (std::ranges::none_of(gaps, [&](int j) { return rows.is_censored(chosen[i], j); })) continue;
    marginal_starts_[i] = std::ssize(marginals_);
    marginals_.resize(marginals_.size() + gaps.size());
    gaps_.revise(i, [&](double* filled, double* covariance) {
      return room.censoring.condition(rows, chosen[i], gaps, mean_->data(), filled, covariance,
                                      &marginals_[marginal_starts_[i]]);
    });
  }
}

TruncatedNormal ClusterPosteriors::marginal(Index row, Index place) const {
  if (marginal_starts_[row] >= 0) return marginals_[marginal_starts_[row] + place];
  const GapSystems& systems = gaps_.gaps();
  const Index column = systems.gaps(row)[place];
  return {(*mean_)[column] + gaps_.filled()(row, column),
          has_covariances_ ? std::sqrt(systems.inverse(row)[triangle(place) + place]) : 0};
}

void MixturePosteriors::condition(const MixturePrecisions& mixture, const BoundedRows& rows, Index first,
                                  Index count, PackedSolver::Want want) {
  const Index size = mixture.log_scales.size();
  Index chosen[MaskedTile::kMostRows];
  std::iota(chosen, chosen + count, first);
  clusters_.resize(std::max<std::size_t>(clusters_.size(), size));
  responsibilities_.resize(count, size);
  for (Index k = 0; k < size; ++k) {
    clusters_[k].condition(mixture, k, rows, {chosen, chosen + count}, want, room_);
    for (Index i = 0; i < count; ++i) responsibilities_(i, k) = clusters_[k].log_share(i);
  }
  normalize_logarithms(responsibilities_);
}

}  // namespace lingauss
