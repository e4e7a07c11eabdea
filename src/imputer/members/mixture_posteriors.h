#pragma once

#include "base/row_bits.h"
#include "imputer/members/censored_gaps.h"
#include "imputer/members/gappy_rows.h"

// Conditioning a mixture of Gaussians with full covariances, for tables of few columns. With P a cluster's
// precision, y a row less its mean, m the row's gaps and o its other cells,
//
//     y_m | y_o ~ N(-P_mm^-1 P_mo y_o, P_mm^-1)      log |C_oo| = log |C| + log |P_mm|.

namespace lingauss {

/// A member's clusters, made ready to be conditioned on rows.
class MixturePrecisions {
 public:
  /// Throws `SingularCovariance`.
  explicit MixturePrecisions(const ImputerMember& member);

  /// Room for a fit's states, of at most so many clusters.
  MixturePrecisions(Index clusters, Index columns);
  /// For a state of a fit, whose covariances are positive definite by construction.
  void update(const ImputerMember& member);

  [[nodiscard]] Index clusters() const { return log_scales_.size(); }
  [[nodiscard]] auto centre(Index k) const { return centres_.row(k).head(size_); }
  [[nodiscard]] auto precision(Index k) const {
    return precisions_.block(k * precisions_.cols(), 0, size_, size_);
  }

 private:
  friend class ClusterPosteriors;

  void take_means(const ImputerMember& member);
  void invert_singly(const ImputerMember& member);
  void invert_together(const ImputerMember& member);

  Index size_;
  // Both are padded with zeros, the second downward too.
  Matrix centres_;
  Matrix precisions_;
  /// log (weight / sqrt |covariance|)
  Vector log_scales_;
};

/// Some rows for each cluster, in the order of `GappyRows`.
using ClusterRows = std::vector<std::vector<Index>>;

/// One cluster's posterior for the gaps of a few rows, each in a SIMD lane. Each thread has its own.
class ClusterPosteriors {
 public:
  static constexpr Index kMostRows = 8;
  /// The covariances come with the means.
  enum class Want : std::uint8_t { shares, means, covariances };

  ClusterPosteriors(const MixturePrecisions& mixture, const GappyRows& rows);

  /// Conditions a cluster on the `chosen` rows, a few at a time, and after each few calls `use()`.
  void for_each(Index cluster, std::span<const Index> chosen, Want want, const auto& use) {
    for (std::size_t first = 0; first < chosen.size(); first += kMostRows) {
      take(chosen.subspan(first, std::min<std::size_t>(kMostRows, chosen.size() - first)));
      condition(cluster, want);
      use();
    }
  }

  /// For each chosen row and each cluster, `log_share`.
  [[nodiscard]] Matrix log_shares(std::span<const Index> chosen);

  // Below, a row is numbered by its place among the `chosen`.

  [[nodiscard]] std::span<const Index> chosen() const { return chosen_; }
  [[nodiscard]] std::span<const int> gaps(Index row) const { return rows_->gaps(chosen_[row]); }
  /// log (weight x density), less what all clusters share. Only if the shares were wanted.
  [[nodiscard]] double log_share(Index row) const { return log_shares_[row]; }
  /// The rows less the cluster's mean, padded, with their gaps filled.
  [[nodiscard]] auto filled() const { return filled_.topRows(std::ssize(chosen_)); }
  [[nodiscard]] Matrix covariance(Index row) const;
  /// The distribution of a row's gap, by its place among them. Without covariances, the deviation is 0.
  [[nodiscard]] TruncatedNormal marginal(Index row, Index place) const;

  /// `filled` times the precision, padded both ways.
  const Matrix& find_slopes();
  /// With w a row's weight, writes sqrt(w) [E[y]; 1] to the padded `rows`, and adds w cov(y) to the lower
  /// triangle of the padded `sum`, whose first spare column it spoils. There are `kMostRows` weights, of
  /// which the spare ones are 0.
  void weigh(const double* weights, double* rows, Matrix& sum);
  /// Turns the filled gaps into draws, and spends the covariances.
  void draw(RowBits& bits);

 private:
  template <int Bytes>
  struct Batch;

  void take(std::span<const Index> chosen);
  void condition(Index cluster, Want want);
  void apply_limits(Index row);
  /// Of the covariance of two of a row's gaps, with b <= a.
  [[nodiscard]] Index place_in_systems(Index row, Index a, Index b) const {
    const Index padding = size_ - std::ssize(gaps(row));
    return row / lanes_ * lanes_ * triangle(size_ + 1) + (triangle(padding + a) + padding + b) * lanes_ +
           row % lanes_;
  }

  const MixturePrecisions* mixture_;
  const GappyRows* rows_;
  std::span<const Index> chosen_;
  Index cluster_ = 0;
  Index lanes_ = 0;
  bool has_covariances_ = false;
  /// The most gaps in a chosen row.
  Index size_ = 0;
  /// For each of those, its column in each row. A row with fewer starts with the first spare column.
  MatrixOf<Index> columns_;
  Matrix filled_;
  /// P y, with 0 in the gaps of y.
  Matrix slopes_;
  Vector systems_;
  Vector room_;
  double log_shares_[kMostRows] = {};
  CensoredGaps censoring_;
  /// Empty for a row without limits.
  std::vector<TruncatedNormal> marginals_[kMostRows];
};

}  // namespace lingauss
