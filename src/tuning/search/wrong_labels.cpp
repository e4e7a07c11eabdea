#include "tuning/search/wrong_labels.h"

#include <cmath>
#include <numeric>

#include "base/simd.h"
#include "identity/sets/rough_scores.h"
#include "math/sorted_columns.h"
#include "tuning/search/column_fits.h"
#include "tuning/search/kernel_fits.h"
#include "verifier/chain/stages.h"

namespace lingauss {
namespace {

constexpr Index kJudgedAtOnce = 256;

/// Rows and identities in the coordinates of a rough model, which is fitted to the rows that are kept.
class IdentityMeans {
 public:
  /// `identities` has each row's, counted from 0 up to `count`. It and `scaled` must outlive this.
  IdentityMeans(const Matrix& scaled, const std::vector<Index>& identities, Index count,
                const std::vector<Index>& kept, const Execution& execution)
      : scaled_(scaled), identities_(identities), is_kept_(identities.size()), sizes_(Vector::Zero(count)) {
    fit(kept, count, execution);
    sums_ = Matrix::Zero(count, rows().cols());
    for (const Index i : kept) {
      is_kept_[i] = true;
      sums_.row(identities[i]) += rows().row(i);
      ++sizes_[identities[i]];
    }
  }

  [[nodiscard]] Index count() const { return sizes_.size(); }
  [[nodiscard]] bool has_company(Index row) const {
    return sizes_[identities_[row]] > (is_kept_[row] ? 1 : 0);
  }
  [[nodiscard]] RoughFactors of_rows(std::span<const Index> numbers) const {
    return {rows()(numbers, Eigen::all), psi_};
  }
  [[nodiscard]] RoughFactors of_identities(std::span<const Index> numbers) const {
    return {sizes_(numbers).cwiseMax(1).cwiseInverse().asDiagonal() * sums_(numbers, Eigen::all), psi_};
  }
  /// Of each row's identity without it.
  [[nodiscard]] RoughFactors of_company(std::span<const Index> numbers) const {
    Matrix means(numbers.size(), sums_.cols());
    for (Index k = 0; const Index i : numbers) {
      const double own = is_kept_[i] ? 1 : 0;
      means.row(k++) = (sums_.row(identities_[i]) - own * rows().row(i)) / (sizes_[identities_[i]] - own);
    }
    return {means, psi_};
  }

 private:
  /// A wrong row is itself a part of W, which then forgives it by about the columns over the repeats.
  /// Shrinking by ten times that hides the effect. In full it is cosine, which needs no fit.
  void fit(const std::vector<Index>& kept, Index count, const Execution& execution) {
    constexpr double kShrinkageOverLeverage = 10;
    constexpr double kLeastShrinkage = 0.1;
    const Index columns = scaled_.cols();
    const double shrinkage =
        std::max(kLeastShrinkage, kShrinkageOverLeverage * static_cast<double>(columns) /
                                      static_cast<double>(std::max<Index>(1, std::ssize(kept) - count)));
    psi_ = Vector::Ones(columns);
    if (shrinkage >= 1 || columns > kMostDenseColumns) return;
    std::vector<Index> labels;
    labels.reserve(kept.size());
    for (const Index i : kept) labels.push_back(identities_[i]);
    const Matrix taken = std::ssize(kept) < scaled_.rows() ? Matrix(scaled_(kept, Eigen::all)) : Matrix();
    IdentityStatistics statistics;
    Dataset(taken.size() > 0 ? taken : scaled_, labels).run(statistics, execution);
    const Preprocessing none{.columns = columns};
    Candidates candidates(complete_moments(statistics, columns, execution), none, execution);
    const JointBayesian model = candidates.model(
        candidates.fit(kAllComponents, kFoldEm, execution),
        {.within_shrinkage = shrinkage, .between_shrinkage = shrinkage}, Purpose::scoring, execution);
    projected_ = model.transform(scaled_, execution);
    psi_ = model.parameters().between_variances;
  }
  [[nodiscard]] const Matrix& rows() const { return projected_.size() > 0 ? projected_ : scaled_; }

  const Matrix& scaled_;
  const std::vector<Index>& identities_;
  std::vector<bool> is_kept_;
  Matrix projected_;
  Vector psi_;
  Matrix sums_;
  Vector sizes_;
};

/// How some rows score with their own identities, and with rival ones.
struct LabelScores {
  std::vector<Index> rows;
  Index rivals = 0;
  Eigen::ArrayXd own;
  /// The share of the rivals that beat a row's own identity.
  Eigen::ArrayXd ranks;
  /// The scores of some rivals less `own`, in descending order, and how many rivals each stands for.
  MatrixOf<float> leads;
  Eigen::VectorXf weights;
  /// The first of them.
  std::vector<Index> likeliest;

  /// Two in three wrong labels rank past a third.
  [[nodiscard]] double share_of_wrong() const {
    constexpr double kMostWrong = 0.5;
    return std::min(kMostWrong, 1.5 * (ranks > 1.0 / 3).cast<double>().mean());
  }
};

/// The places of rivals in their descending order, in runs whose middles stand for them: the best few alone,
/// and then each run as long as all before it.
std::vector<RowRange> runs_of_rivals(Index rivals) {
  constexpr Index kSingle = 16;
  std::vector<RowRange> runs;
  for (Index first = 0; first < rivals; first += runs.back().count)
    runs.push_back({.first = first, .count = first < kSingle ? 1 : std::min(first, rivals - first)});
  return runs;
}

/// For each column of `scores`, how many beat its `own`, and where the best is.
std::pair<Eigen::ArrayXi, Eigen::ArrayXi> rank_among_rivals(const MatrixOf<float>& scores,
                                                            const Eigen::VectorXf& own) {
  Eigen::ArrayXi ahead = Eigen::ArrayXi::Zero(own.size());
  Eigen::ArrayXi best = ahead;
  Eigen::ArrayXf highest = scores.row(0);
  with_simd([&]<int Bytes>() {
    for (int k = 0; k < scores.rows(); ++k) {
      for (Index i = 0; i < own.size(); ++i) {
        const float score = scores(k, i);
        ahead[i] += score > own[i] ? 1 : 0;
        best[i] = score > highest[i] ? k : best[i];
        highest[i] = std::max(highest[i], score);
      }
    }
  });
  return {ahead, best};
}

/// Against at most `most_rivals` identities, evenly spread over them all.
LabelScores score_labels(const IdentityMeans& means, const std::vector<Index>& identities,
                         std::vector<Index> rows, Index most_rivals, const Execution& execution) {
  std::vector<Index> rivals(std::min(most_rivals, means.count()));
  for (Index k = 0; k < std::ssize(rivals); ++k) rivals[k] = k * means.count() / std::ssize(rivals);
  const RoughFactors of_rivals = means.of_identities(rivals);
  const Index size = std::ssize(rows);
  const std::vector<RowRange> runs = runs_of_rivals(std::ssize(rivals));
  LabelScores result{.rows = std::move(rows),
                     .rivals = std::ssize(rivals) - 1,
                     .own = Eigen::ArrayXd(size),
                     .ranks = Eigen::ArrayXd(size),
                     .leads = MatrixOf<float>(size, runs.size()),
                     .weights = Eigen::VectorXf(runs.size()),
                     .likeliest = std::vector<Index>(size)};
  for (Index k = 0; const RowRange run : runs) result.weights[k++] = static_cast<float>(run.count);
  for_each_tile(execution, size, kJudgedAtOnce, [&](Index first, Index count, int) {
    const auto numbers = std::span(result.rows).subspan(first, count);
    const RoughFactors judged = means.of_rows(numbers);
    const Eigen::VectorXf own = judged.paired_scores(means.of_company(numbers));
    // A column for each row.
    MatrixOf<float> scores = of_rivals.scores(judged);
    Eigen::ArrayXf others = Eigen::ArrayXf::Constant(count, static_cast<float>(scores.rows()));
    for (Index i = 0; i < count; ++i) {
      const auto same = std::ranges::lower_bound(rivals, identities[numbers[i]]);
      if (same == rivals.end() || *same != identities[numbers[i]]) continue;
      scores(same - rivals.begin(), i) = -INFINITY;
      --others[i];
    }
    const auto [ahead, best] = rank_among_rivals(scores, own);
    sort_columns(scores);
    result.own.segment(first, count) = own.cast<double>();
    result.ranks.segment(first, count) = ahead.cast<double>() / others.cast<double>();
    for (Index i = 0; i < count; ++i) result.likeliest[first + i] = rivals[best[i]];
    for (Index k = 0; const RowRange run : runs) {
      const Index place = scores.rows() - 1 - (run.first + run.count / 2);
      result.leads.col(k++).segment(first, count) = scores.row(place).transpose() - own;
    }
  });
  return result;
}

/// A row is of each identity with a chance in proportion to exp(slope score), and its label is another's with
/// a fixed chance. Gives whether each label is more likely wrong than right. None is, unless that explains
/// the labels clearly better than a model in which all are right. The labels of identities that lie far apart
/// hardly bound the slope, so this takes the steepest that is not clearly worse than the best.
Eigen::ArrayX<bool> likely_wrong(const LabelScores& scores) {
  // Nats. With 3, one in four small sets of normal rows had suspects.
  constexpr double kClearGain = 6;
  // Hardly any wrong label ranks higher, and most hard rows do.
  constexpr double kBestRank = 0.01;
  // They double, from half a nat for each deviation of the own scores.
  constexpr int kSlopes = 8;
  constexpr float kLargestLead = 60;
  const double share = scores.share_of_wrong();
  const double deviation = std::sqrt((scores.own - scores.own.mean()).square().mean());
  Eigen::ArrayX<bool> result = Eigen::ArrayX<bool>::Zero(scores.own.size());
  double best = -INFINITY;
  double best_without = -INFINITY;
  for (int step = 0; step < kSlopes && deviation > 0; ++step) {
    const auto slope = static_cast<float>(std::ldexp(0.5, step) / deviation);
    const MatrixOf<float> ratios = (slope * scores.leads.array()).min(kLargestLead).max(-kLargestLead).exp();
    const Eigen::ArrayXd odds = ratios.lazyProduct(scores.weights).cast<double>();
    const Eigen::ArrayXd wrong = share * odds / static_cast<double>(scores.rivals);
    const double without = -odds.log1p().sum();
    const double likelihood = without + (1 - share + wrong).log().sum();
    best_without = std::max(best_without, without);
    best = std::max(best, likelihood);
    if (likelihood < best - kClearGain) continue;
    result = wrong > 1 - share && scores.ranks > kBestRank;
  }
  if (!(best > best_without + kClearGain)) result.setZero();
  return result;
}

/// A wrong row draws its identity's mean away from the right ones, so a round takes at most half of the rows
/// that an identity had kept: those that lose by most. `scores.rows` has each identity's together.
void spare_the_better_half(const LabelScores& scores, const std::vector<Index>& identities,
                           const std::vector<Index>& kept, Eigen::ArrayX<bool>& is_wrong) {
  std::vector<Index> of_rows;
  of_rows.reserve(scores.rows.size());
  for (const Index row : scores.rows) of_rows.push_back(identities[row]);
  for (const auto [first, count] : identity_ranges(of_rows)) {
    std::vector<Index> losers;
    Index members = 0;
    for (Index k = first; k < first + count; ++k) {
      if (!std::ranges::binary_search(kept, scores.rows[k])) continue;
      ++members;
      if (is_wrong[k]) losers.push_back(k);
    }
    std::ranges::stable_sort(losers, std::greater(), [&](Index k) { return scores.leads(k, 0); });
    for (Index place = members / 2; place < std::ssize(losers); ++place) is_wrong[losers[place]] = false;
  }
}

/// Whether the suspects are `share` of the rows whose identities rank past the first fifth. Wrong labels are
/// nearly all of those, where clean voices of patients had a third, and clean handwriting two thirds.
bool explain_low_ranks(const Eigen::ArrayXd& ranks, const Eigen::ArrayX<bool>& is_wrong, double share) {
  return static_cast<double>((is_wrong && ranks > 0.2).count()) >=
         share * static_cast<double>((ranks > 0.2).count());
}

/// Four in five wrong labels rank past the first fifth, and hard rows hardly do. Hard rows that are taken
/// along with wrong ones brought that down to 3 in 8 among tablets, of which clean ones had 1 in 6.
bool rank_like_strangers(const Eigen::ArrayXd& ranks, const Eigen::ArrayX<bool>& is_wrong) {
  return 4 * (is_wrong && ranks > 0.2).count() >= is_wrong.count();
}

/// Whether the rough model tells the other rows' identities from their rivals. One that does not, as where
/// identities differ in a way that is not linear, would just keep the half of the rows that happen to suit
/// it.
bool stand_out(const Eigen::ArrayXd& ranks, const Eigen::ArrayX<bool>& is_wrong) {
  constexpr double kWorstMeanRank = 0.03;  // That of an equal error rate of 9%, for normal scores.
  return is_wrong.select(0.0, ranks).sum() <= kWorstMeanRank * static_cast<double>((!is_wrong).count());
}

/// Each column to unit variance, on the scale on which outliers are judged, with zeros for gaps.
Matrix evenly_scaled(const TuningSample& sample, const Matrix& rows, const Execution& execution) {
  const std::vector<Stage> stages =
      column_stages(sample, sample.filter.logs, Standardization::scale, execution);
  Matrix scaled = staged_rows(stages, rows, 0);
  fill_gaps_with_zero(scaled);
  return scaled;
}

class LabelCheck {
 public:
  LabelCheck(const TuningSample& sample, const Matrix& rows, const Execution& execution)
      : sample_(sample),
        ranges_(identity_ranges(sample.labels)),
        scaled_(evenly_scaled(sample, rows, execution)),
        execution_(execution) {
    for (Index k = 0; k < std::ssize(ranges_); ++k)
      identities_.resize(identities_.size() + ranges_[k].count, k);
  }

  std::vector<SuspectRow> suspects() {
    // The second finds what the first's model forgave, and the third clears a few.
    constexpr int kRounds = 3;
    constexpr Index kFewRivals = 48;  // They show whether any row ranks like a stranger.
    constexpr Index kMostRivals = 1024;
    constexpr Index kMostWork = 4'000'000'000;  // Multiply-adds in a round.
    const Index rivals = std::clamp(kMostWork / scaled_.size(), kFewRivals, kMostRivals);
    std::vector<Index> kept(scaled_.rows());
    std::iota(kept.begin(), kept.end(), 0);
    for (int round = 1;; ++round) {
      const IdentityMeans means(scaled_, identities_, std::ssize(ranges_), kept, execution_);
      std::vector<Index> judged;
      for (Index i = 0; i < scaled_.rows(); ++i) {
        if (means.has_company(i)) judged.push_back(i);
      }
      LabelScores scores =
          score_labels(means, identities_, judged, round == 1 ? kFewRivals : rivals, execution_);
      if (scores.share_of_wrong() == 0) return {};
      if (round == 1 && std::min(rivals, means.count()) > kFewRivals)
        scores = score_labels(means, identities_, judged, rivals, execution_);
      Eigen::ArrayX<bool> is_wrong = likely_wrong(scores);
      spare_the_better_half(scores, identities_, kept, is_wrong);
      // Until the wrong rows are out of the model, they rank better than they should.
      if (!is_wrong.any() || !explain_low_ranks(scores.ranks, is_wrong, round == kRounds ? 0.75 : 0.25))
        return {};
      std::vector<Index> wrong;
      std::vector<double> of_right;
      for (Index k = 0; k < is_wrong.size(); ++k) {
        if (is_wrong[k]) {
          wrong.push_back(judged[k]);
        } else {
          of_right.push_back(scores.own[k]);
        }
      }
      if (of_right.empty()) return {};
      if (round == kRounds) {
        if (!stand_out(scores.ranks, is_wrong) || !rank_like_strangers(scores.ranks, is_wrong)) return {};
        return described(means, std::move(wrong), std::move(of_right));
      }
      kept.clear();
      for (Index i = 0; i < scaled_.rows(); ++i) {
        if (!std::ranges::binary_search(wrong, i)) kept.push_back(i);
      }
    }
  }

 private:
  /// A row with a wrong label scores with its true identity as right rows do with theirs, so the median
  /// suspect should beat half of those. That of clean keystrokes and tablets beat a tenth at most. Such rows
  /// are poor measurements, which new rows will have too, and the calibration must see them. A sample of the
  /// identities cannot tell that.
  [[nodiscard]] std::vector<SuspectRow> described(const IdentityMeans& means, std::vector<Index> wrong,
                                                  std::vector<double> of_right) const {
    std::ranges::sort(of_right);
    const double ordinary = of_right[of_right.size() / 4];
    // The best rival is named if it does as well as 49 in 50 right identities.
    const double low = of_right[of_right.size() / 50];
    const LabelScores scores = score_labels(means, identities_, std::move(wrong), means.count(), execution_);
    const Eigen::ArrayXd best = scores.own + scores.leads.col(0).array().cast<double>();
    if (sample_.is_whole && 2 * (best >= ordinary).count() < best.size()) return {};
    std::vector<SuspectRow> suspects;
    for (Index k = 0; const Index i : scores.rows) {
      SuspectRow& suspect =
          suspects.emplace_back(SuspectRow{.row = sample_.row_numbers[i], .label = sample_.labels[i]});
      if (best[k] >= low) suspect.likeliest = sample_.labels[ranges_[scores.likeliest[k]].first];
      ++k;
    }
    std::ranges::sort(suspects, {}, &SuspectRow::row);
    return suspects;
  }

  const TuningSample& sample_;
  std::vector<RowRange> ranges_;
  std::vector<Index> identities_;
  Matrix scaled_;
  const Execution& execution_;
};

}  // namespace

std::vector<SuspectRow> find_wrong_labels(const TuningSample& sample, const Matrix& rows,
                                          const Execution& execution) {
  try {
    return LabelCheck(sample, rows, execution).suspects();
  } catch (const SingularCovariance&) {
    return {};  // The fit itself says why there is no model.
  }
}

}  // namespace lingauss
