#include "latent/e_step/censored_cells.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/reduction.h"
#include "base/simd.h"
#include "base/stretches.h"
#include "latent/e_step/conditioning.h"
#include "math/softly_cut_normal.h"

namespace lingauss {

/// One row's posterior of z while its sites change.
template <int Bytes>
struct CensoredCells::Row {
  using V = Lanes<double, Bytes>;

  Index rank;
  Index width;
  /// The covariance S, and below it the mean m.
  double* state;
  /// S w, for the site in hand.
  double* spread;
  /// Of that site's f.
  double mean = 0;
  double variance = 0;
  /// The integral of the sites over the posterior given the observed cells is exp(exponent) / sqrt(volume).
  double exponent = 0;
  double volume = 1;
  /// The square of the longest move in this sweep.
  double largest_move = 0;

  void project(const double* loadings) {
    V means = {};
    V variances = {};
    for_each_stretch<Bytes>(width, [&]<int Count>(Index first) {
      V sums[Count] = {};
      const double* row = state + first;
      for (Index a = 0; a < rank; ++a, row += width) {
#pragma GCC unroll 4
        for (int v = 0; v < Count; ++v) sums[v] += loadings[a] * reinterpret_cast<const V*>(row)[v];
      }
#pragma GCC unroll 4
      for (int v = 0; v < Count; ++v) {
        reinterpret_cast<V*>(spread + first)[v] = sums[v];
        variances += sums[v] * reinterpret_cast<const V*>(loadings + first)[v];
        means += reinterpret_cast<const V*>(row)[v] * reinterpret_cast<const V*>(loadings + first)[v];
      }
    });
    mean = sum_lanes<double, Bytes>(means);
    variance = std::max(sum_lanes<double, Bytes>(variances), 0.0);
  }

  struct Step {
    double narrowing = 0;
    double shift = 0;
  };

  /// Gives the site the moments of its cell's truncated distribution.
  Step match(Site& site) {
    constexpr double kLeastShare = 1e-15;  // Rounding can take this share below 0.
    constexpr double kMostWidening = 2;
    constexpr double kLargestVolume = 1e100;
    const double widening = 1 / std::max(1 - site.tau * variance, kLeastShare);
    site.cavity_variance = variance * widening;
    site.cavity_mean = (mean - variance * site.nu) * widening;
    const double total = site.cavity_variance + 1;
    auto cell =
        SoftlyCutNormal{{site.cavity_mean, std::sqrt(total), site.low, site.high}, site.edge}.moments();
    // A gap that may be low or lost by chance is less sure than its cavity, so its tau is negative.
    cell.variance = std::min(cell.variance, site.edge.chance > 0 ? kMostWidening * total : total);
    // With rho the share of y's variance that the limits leave,
    //     tau = (1 - rho) / (1 + rho v)      nu = (E[y] - rho mu) / (1 + rho v)
    const double scale = 1 / (total + site.cavity_variance * cell.variance);
    const double tau = (total - cell.variance) * scale;
    const double nu = (total * cell.mean - cell.variance * site.cavity_mean) * scale;
    const double more_tau = tau - std::exchange(site.tau, tau);
    const double more_nu = nu - std::exchange(site.nu, nu);

    const double growth = std::max(1 + more_tau * variance, kLeastShare);
    const double pull = more_nu - more_tau * mean;
    const Step step{more_tau / growth, pull / growth};
    exponent += mean * (more_nu - more_tau * mean / 2) + pull * step.shift * variance / 2;
    volume *= growth;
    if (volume > kLargestVolume) exponent -= std::log(std::exchange(volume, 1)) / 2;
    largest_move =
        std::max({largest_move, std::pow(step.narrowing * variance, 2), step.shift * step.shift * variance});
    return step;
  }

  /// S -= narrowing S w w'S      m += shift S w
  void move(Step step) const {
    for_each_stretch<Bytes>(width, [&]<int Count>(Index first) {
      V scaled[Count];
#pragma GCC unroll 4
      for (int v = 0; v < Count; ++v)
        scaled[v] = step.narrowing * reinterpret_cast<const V*>(spread + first)[v];
      double* row = state + first;
      const double* factors = spread;
      for (const double* end = factors + rank; factors < end; ++factors, row += width) {
        const double factor = *factors;
#pragma GCC unroll 4
        for (int v = 0; v < Count; ++v) reinterpret_cast<V*>(row)[v] -= factor * scaled[v];
      }
#pragma GCC unroll 4
      for (int v = 0; v < Count; ++v)
        reinterpret_cast<V*>(row)[v] += step.shift * reinterpret_cast<const V*>(spread + first)[v];
    });
  }

  /// Each site is scaled to have the integral of its cell's likelihood over its cavity.
  [[nodiscard]] double log_probability(std::span<const Site> sites) const {
    double sum = exponent - std::log(volume) / 2;
    for (const Site& site : sites) {
      const double centre = site.cavity_mean;
      const double growth = 1 + site.tau * site.cavity_variance;
      const double pull = site.nu - site.tau * centre;
      sum += SoftlyCutNormal{{centre, std::sqrt(site.cavity_variance + 1), site.low, site.high}, site.edge}
                 .log_mass() +
             std::log(growth) / 2 - centre * (site.nu - site.tau * centre / 2) -
             pull * pull * site.cavity_variance / (2 * growth);
    }
    return sum;
  }
};

CensoredCells::CensoredCells(const Matrix& loadings, Censoring censoring)
    : rank_(loadings.cols()), given_loadings_(&loadings), censoring_(censoring) {}

bool CensoredCells::load(const Cells& rows, Index first_row, const ColumnTransform& transform) {
  if (rows.limits().empty() && censoring_.detection_limits->size() == 0) return false;
  if (loadings_.size() == 0) {
    loadings_.setZero(transform.size(), whole_lines(rank_ + 1));
    loadings_.leftCols(rank_) = *given_loadings_;
  }
  sites_.clear();
  starts_.assign(1, 0);
  rows_by_column_.assign(transform.size(), 0);
  for (Index i = 0; i < rows.rows(); ++i) {
    find_censored(rows, i, first_row, *censoring_.detection_limits, found_, *censoring_.edges);
    for (const CensoredCell& cell : found_) {
      Index k = cell.column;
      if (transform.size() < transform.width) {
        k = std::ranges::lower_bound(transform.columns, cell.column) - transform.columns.begin();
        if (k == transform.size() || transform.columns[k] != cell.column) continue;
      }
      const Site& site = sites_.emplace_back(Site{k,
                                                  (cell.low - transform.centre[k]) * transform.weight[k],
                                                  (cell.high - transform.centre[k]) * transform.weight[k],
                                                  {cell.edge.width * transform.weight[k], cell.edge.chance}});
      if (site.low > MaskedTile::kFarthest || site.high < -MaskedTile::kFarthest)
        MaskedTile::refuse_far_value(first_row + i);
      rows_by_column_[k] |= MaskedTile::RowSet{1} << i;
    }
    starts_.push_back(std::ssize(sites_));
  }
  return !sites_.empty();
}

void CensoredCells::add_uncertainty_to(Matrix& systems) const {
  for (Index i = 0; censoring_.uncertainty->size() > 0 && i + 1 < std::ssize(starts_); ++i) {
    for (const Site& site : of(i))
      add_uncertainty(*censoring_.uncertainty, site.column, rank_, &systems(i, 0));
  }
}

void CensoredCells::propagate(Matrix& posteriors) {
  // An update is a long chain of dependent steps, so a few rows take turns, which the processor overlaps.
  constexpr Index kTurns = 4;
  constexpr int kMostSweeps = 100;  // The likelihoods are log-concave, and a handful is usual.
  const Index rows = std::ssize(starts_) - 1;
  const Index width = loadings_.cols();
  states_.setZero(rows * (rank_ + 1), width);
  log_probabilities_.setZero(rows);
  Matrix spreads(kTurns, width);
  with_simd([&]<int Bytes>() {
    struct Turn {
      Row<Bytes> row;
      Index number = -1;
      Index next = 0;
      int sweeps = 0;
    };
    Index waiting = 0;
    const auto begin_next = [&](Turn& turn, double* spread) {
      while (waiting < rows && of(waiting).empty()) ++waiting;
      if (waiting == rows) {
        turn.number = -1;
        return;
      }
      const Index i = waiting++;
      turn = {{rank_, width, &states_(i * (rank_ + 1), 0), spread}, i, starts_[i]};
      const double* packed = &posteriors(i, 0);
      for (Index a = 0; a < rank_; ++a) {
        for (Index b = 0; b <= a; ++b)
          turn.row.state[a * width + b] = turn.row.state[b * width + a] = *packed++;
      }
      for (Index k = starts_[i]; k < starts_[i + 1]; ++k) {
        Site& site = sites_[k];
        site.origin =
            loadings_.row(site.column).head(rank_).dot(posteriors.row(i).segment(triangle(rank_), rank_));
        site.low -= site.origin;
        site.high -= site.origin;
      }
    };
    const auto finish = [&](const Turn& turn) {
      log_probabilities_[turn.number] = turn.row.log_probability(of(turn.number));
      double* packed = &posteriors(turn.number, 0);
      for (Index a = 0; a < rank_; ++a) packed = std::copy_n(turn.row.state + a * width, a + 1, packed);
      for (Index a = 0; a < rank_; ++a) packed[a] += turn.row.state[rank_ * width + a];
    };

    Turn turns[kTurns] = {};
    for (Index t = 0; t < kTurns; ++t) begin_next(turns[t], &spreads(t, 0));
    const auto is_busy = [](const Turn& turn) { return turn.number >= 0; };
    while (std::ranges::any_of(turns, is_busy)) {
      typename Row<Bytes>::Step steps[kTurns];
      for (Turn& turn : turns) {
        if (is_busy(turn)) turn.row.project(&loadings_(sites_[turn.next].column, 0));
      }
      for (Index t = 0; t < kTurns; ++t) {
        if (is_busy(turns[t])) steps[t] = turns[t].row.match(sites_[turns[t].next]);
      }
      for (Index t = 0; t < kTurns; ++t) {
        Turn& turn = turns[t];
        if (!is_busy(turn)) continue;
        turn.row.move(steps[t]);
        if (++turn.next < starts_[turn.number + 1]) continue;
        turn.next = starts_[turn.number];
        const bool moved = std::exchange(turn.row.largest_move, 0) > std::pow(censoring_.tolerance, 2);
        if (moved && of(turn.number).size() > 1 && ++turn.sweeps < kMostSweeps) continue;
        finish(turn);
        begin_next(turn, &spreads(t, 0));
      }
    }
  });
}

void CensoredCells::Sums::merge(const Sums& other) {
  add_part(counts, other.counts);
  add_part(squares, other.squares);
  add_part(cross, other.cross);
  add_part(missing_information, other.missing_information);
}

void CensoredCells::Sums::exchange(Wire& wire) { wire(counts, squares, cross, missing_information); }

void CensoredCells::accumulate(const Matrix& moments, Sums& sums) {
  const Index width = loadings_.cols();
  if (sums.counts.size() == 0) {
    sums.counts = sums.squares = Vector::Zero(loadings_.rows());
    sums.cross = Matrix::Zero(loadings_.rows(), width);
    sums.missing_information = Matrix::Zero(loadings_.rows(), moments.cols());
  }
  Matrix vectors = Matrix::Zero(2, width);
  with_simd([&]<int Bytes>() {
    using V = Lanes<double, Bytes>;
    const auto lanes = [](auto&& row) {
      return std::span(reinterpret_cast<V*>(row.data()), row.size() * 8 / Bytes);
    };
    for (Index i = 0; i + 1 < std::ssize(starts_); ++i) {
      Row<Bytes> row{rank_, width, &states_(i * (rank_ + 1), 0), &vectors(0, 0)};
      vectors.row(1).head(rank_ + 1) = moments.row(i).segment(triangle(rank_), rank_ + 1);
      for (const Site& site : of(i)) {
        // Given z, y has the mean (1 - tau) f + nu and the variance 1 - tau.
        row.project(&loadings_(site.column, 0));
        const double free = 1 - site.tau;
        const double mean = site.origin + free * row.mean + site.nu;
        sums.counts[site.column] += 1;
        sums.squares[site.column] += mean * mean + free * (1 + free * row.variance);
        const V* spread = lanes(vectors.row(0)).data();
        const V* latent = lanes(vectors.row(1)).data();
        for (V& cross : lanes(sums.cross.row(site.column))) cross += free * *spread++ + mean * *latent++;
        const auto* own = reinterpret_cast<const V*>(&moments(i, 0));
        for (V& missing : lanes(sums.missing_information.row(site.column))) missing += free * *own++;
      }
    }
  });
}

}  // namespace lingauss
