#include "imputer/filling/boosting.h"

#include <numeric>

#include "imputer/filling/trees.h"
#include "imputer/members/candidates.h"
#include "imputer/members/prediction.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

std::uint8_t bin_of_number(const Matrix& edges, Index column, double coded) {
  const double* own = &edges(column, 0);
  // A bisection without branches, which would be mispredicted half the time.
  Index bin = 0;
#pragma GCC unroll 6
  for (Index step = kTreeBins / 2; step > 0; step /= 2)
    bin += step * static_cast<Index>(own[bin + step - 1] < coded);
  return static_cast<std::uint8_t>(bin);
}

/// The last feature.
std::uint8_t bin_of_prediction(const Matrix& edges, const BoostingGuide::Source& source, double coded,
                               double mean) {
  if (!source.shares) return bin_of_number(edges, source.first, coded);
  return static_cast<std::uint8_t>(mean > 0 ? std::min(mean, 1.0) * (kTreeBins - 1) : 0);
}

/// What the guide would have said of the training rows with each source hidden in turn. Hiding J moves it by
/// d = -Q^-1 (P y)_J, where Q = P_JJ - P_Jm S P_mJ, and the row's gaps m, of covariance S, by -S P_mJ d.
class LeftOutCells {
 public:
  LeftOutCells(const BoostingGuide& guide, const BoundedRows& coded, const Execution& execution)
      : guide_(&guide),
        coded_(&coded.values),
        filled_(coded.values.rows(), coded.values.cols()),
        coded_means_(Matrix::Constant(filled_.rows(), filled_.cols(), std::nan(""))),
        means_(coded_means_),
        gaps_(filled_.rows()),
        moves_(filled_.rows()) {
    constexpr Index kTaskRows = 64;
    const GappyRows gappy(coded);
    for_each_tile(execution, filled_.rows(), kTaskRows, [&](Index first, Index count, int) {
      ClusterPosteriors posteriors(guide.gaussian, gappy);
      Room room;
      posteriors.for_each(0, gappy.order().subspan(first, count), ClusterPosteriors::Want::covariances, [&] {
        const Matrix& slopes = posteriors.find_slopes();
        for (Index i = 0; i < std::ssize(posteriors.chosen()); ++i) {
          const Index row = posteriors.chosen()[i];
          filled_.row(row) = posteriors.filled().row(i).head(filled_.cols()) + guide.gaussian.centre(0);
          leave_out(row, posteriors.gaps(i), posteriors.covariance(i), &slopes(i, 0), room);
        }
      });
    });
    find_edges();
    bins_.resize(filled_.rows(), std::ssize(guide.sources) + 1);
    for (Index i = 0; i < filled_.rows(); ++i) {
      guide.find_bins(edges_, &coded.values(i, 0), &filled_(i, 0), &bins_(i, 0));
      moved_bins_.emplace_back(moves_[i].rows(), moves_[i].cols());
      for (Index g = 0; g < moves_[i].cols(); ++g) {
        const Index k = guide.sources[gaps_[i][g]].first;
        for (Index s = 0; s < moves_[i].rows(); ++s)
          moved_bins_[i](s, g) = bin_of_number(edges_, k, filled_(i, k) + moves_[i](s, g));
      }
      moves_[i].resize(0, 0);
    }
  }

  [[nodiscard]] const Matrix& edges() const { return edges_; }

  /// The trees of each of a source's columns. The features `unseen` with it say nothing.
  void fit_source(Index s, const std::vector<bool>& is_category, std::uint64_t seed,
                  std::vector<TreeRules>& rules) const {
    constexpr double kFarthest = 4;  // In deviations, as on held-out cells.
    constexpr double kLeastCellsOfCategory = 10;
    const BoostingGuide::Source& source = guide_->sources[s];
    std::vector<Index> rows;
    for (Index i = 0; i < coded_->rows(); ++i) {
      if (!std::isnan((*coded_)(i, source.first))) rows.push_back(i);
    }
    if (rows.empty()) return;
    BinnedRows features = features_of(s, rows);
    Vector truth(features.rows());
    for (Index k = source.first; k < source.first + source.count; ++k) {
      for (Index a = 0; a < features.rows(); ++a) {
        truth[a] = guide_->maps[k].inverse((*coded_)(rows[a], k));
        features(a, features.cols() - 1) =
            bin_of_prediction(edges_, source, coded_means_(rows[a], k), means_(rows[a], k));
      }
      const double deviation = Vector(truth.array() - truth.mean()).blueNorm() / std::sqrt(truth.size());
      if (!(deviation > 0) || (source.shares && truth.sum() < kLeastCellsOfCategory)) continue;
      rules[k] = fit_trees(features, is_category, truth - means_(rows, k),
                           source.shares ? 1 : kFarthest * deviation, RowBits(seed, k));
    }
  }

 private:
  struct Room {
    Matrix own;
    Matrix inverse;
    Vector move;
  };

  void leave_out(Index row, std::span<const int> gaps, const Matrix& covariance, const double* slope,
                 Room& room) {
    const auto precision = guide_->gaussian.precision(0);
    // P_m. and S P_m.
    const Matrix across = precision(gaps, Eigen::all);
    const Matrix carried = multiply(covariance, across);
    const Vector lone = precision.diagonal() - across.cwiseProduct(carried).colwise().sum().transpose();
    std::vector<Index> places;
    for (Index s = 0; s < std::ssize(guide_->sources); ++s) {
      const BoostingGuide::Source& source = guide_->sources[s];
      if (source.shares || !std::isnan((*coded_)(row, source.first))) continue;
      gaps_[row].push_back(s);
      places.push_back(std::ranges::lower_bound(gaps, source.first) - gaps.begin());
    }
    moves_[row].setZero(std::ssize(guide_->sources), std::ssize(places));
    auto& [own, inverse, move] = room;
    for (Index s = 0; s < std::ssize(guide_->sources); ++s) {
      const auto& [first, count, shares] = guide_->sources[s];
      if (std::isnan((*coded_)(row, first))) continue;
      const auto part = carried.middleCols(first, count);
      if (count == 1) {
        own.setConstant(1, 1, lone[first]);
        move.setConstant(1, -slope[first] / lone[first]);
      } else {
        own = precision.block(first, first, count, count);
        for (Index a = 0; a < across.rows(); ++a) {
          for (Index k = 0; k < count; ++k) own.row(k) -= across(a, first + k) * part.row(a);
        }
        invert_positive_definite(inverse = own);
        move = -inverse.lazyProduct(Eigen::Map<const Vector>(slope + first, count));
      }
      for (Index a = 0; a < std::ssize(places); ++a) {
        moves_[row](s, a) = static_cast<float>(-part.row(places[a]).dot(move));
      }
      move += filled_.row(row).segment(first, count);
      coded_means_.row(row).segment(first, count) = move;
      guide_->find_means(guide_->sources[s], move, own, &means_(row, first));
    }
  }

  /// Quantiles of a number's cells and predictions together, since the bins serve both.
  void find_edges() {
    constexpr double kTie = 1e-4;  // In deviations.
    edges_.setZero(filled_.cols(), kTreeBins - 1);
    for (const auto& [k, count, shares] : guide_->sources) {
      if (shares) continue;
      std::vector<double> values(filled_.col(k).begin(), filled_.col(k).end());
      std::ranges::copy_if(coded_means_.col(k), std::back_inserter(values),
                           [](double x) { return !std::isnan(x); });
      std::ranges::sort(values);
      // An edge lies past the cells that tie with it, however those are rounded.
      for (Index b = 1; b < kTreeBins; ++b) {
        const double quantile = values[b * values.size() / kTreeBins];
        const auto next = std::ranges::upper_bound(values, quantile + kTie);
        edges_(k, b - 1) = next == values.end() ? quantile + 1 : std::midpoint(quantile, *next);
      }
    }
  }

  [[nodiscard]] BinnedRows features_of(Index s, const std::vector<Index>& rows) const {
    BinnedRows features = bins_(rows, Eigen::all);
    std::vector<Index> gap_counts(guide_->sources.size());
    for (Index a = 0; a < features.rows(); ++a) {
      const Index i = rows[a];
      for (Index g = 0; g < std::ssize(gaps_[i]); ++g) {
        features(a, gaps_[i][g]) = moved_bins_[i](s, g);
        ++gap_counts[gaps_[i][g]];
      }
    }
    // Nothing is known of how a column bears on one that it was never seen with.
    for (Index f = 0; f < std::ssize(gap_counts); ++f) {
      if (f == s || gap_counts[f] == features.rows()) features.col(f).setZero();
    }
    return features;
  }

  const BoostingGuide* guide_;
  const Matrix* coded_;
  Matrix filled_;
  /// Of each observed cell: coded, and in the table's units.
  Matrix coded_means_;
  Matrix means_;
  /// For each row, the sources that are numbers and gaps, and how each hidden source moves each of them.
  std::vector<std::vector<Index>> gaps_;
  std::vector<MatrixOf<float>> moves_;
  Matrix edges_;
  BinnedRows bins_;
  /// The bins that the moves lead to.
  std::vector<BinnedRows> moved_bins_;
};

}  // namespace

BoostingGuide::BoostingGuide(const Imputer::Parameters& table, const ColumnCoding& coding,
                             const ImputerMember& guide)
    : gaussian(guide), maps(column_maps(table, coding)) {
  for (Index first = 0, end = 0; first < std::ssize(maps); first = end) {
    end = end_of_source(table, first);
    const Index count = end - first;
    Source& source = sources.emplace_back(Source{first, count, {}});
    if (table.categories[first] >= 0) {
      source.shares.emplace(maps, first, guide.means.row(0).segment(first, count),
                            guide.covariances.block(first, first, count, count));
    }
  }
}

void BoostingGuide::find_means(const Source& source, const Vector& mean, const Matrix& precision,
                               double* found) const {
  if (source.shares) {
    std::copy_n((*source.shares)(mean, precision).data(), source.count, found);
  } else {
    *found = GapComponent{.map = &maps[source.first], .coded = {mean[0], 1 / std::sqrt(precision(0, 0))}}
                 .moments()
                 .mean;
  }
}

void BoostingGuide::find_bins(const Matrix& edges, const double* row, const double* filled,
                              std::uint8_t* bins) const {
  for (const auto& [first, count, shares] : sources) {
    if (!shares) {
      *bins++ = bin_of_number(edges, first, filled[first]);
      continue;
    }
    // The commonest category, then the others, and last a gap.
    Index bin = std::isnan(row[first]) ? kTreeBins - 1 : 0;
    for (Index k = 0; k < std::min(count, kTreeBins - 2); ++k)
      bin = maps[first + k].inverse(row[first + k]) > 0.5 ? k + 1 : bin;
    *bins++ = static_cast<std::uint8_t>(bin);
  }
}

Matrix BoostingGuide::predict(const ImputerBoosting& boosting, const BoundedRows& coded) const {
  Matrix means = Matrix::Constant(coded.values.rows(), coded.values.cols(), std::nan(""));
  const GappyRows gappy(coded);
  ClusterPosteriors posteriors(gaussian, gappy);
  std::vector<std::uint8_t> bins(sources.size() + 1);
  posteriors.for_each(0, gappy.incomplete(), ClusterPosteriors::Want::covariances, [&] {
    for (Index i = 0; i < std::ssize(posteriors.chosen()); ++i) {
      const Index row = posteriors.chosen()[i];
      const std::span gaps = posteriors.gaps(i);
      const Vector filled = posteriors.filled().row(i).head(means.cols()) + gaussian.centre(0);
      const Matrix covariance = posteriors.covariance(i);
      find_bins(boosting.edges, &coded.values(row, 0), filled.data(), bins.data());
      for (const Source& source : sources) {
        const auto& [first, count, shares] = source;
        if (!std::isnan(coded.values(row, first)) || coded.is_censored(row, first)) continue;
        const Index place = std::ranges::lower_bound(gaps, first) - gaps.begin();
        Matrix precision = covariance.block(place, place, count, count);
        invert_positive_definite(precision);
        find_means(source, filled.segment(first, count), precision, &means(row, first));
        for (Index k = first; k < first + count; ++k) {
          bins.back() = bin_of_prediction(boosting.edges, source, filled[k], means(row, k));
          means(row, k) += apply_rules(boosting.rules, k == 0 ? 0 : boosting.rule_ends[k - 1],
                                       boosting.rule_ends[k], bins.data());
        }
      }
    }
  });
  return means;
}

ImputerBoosting fit_boosting(const Imputer::Parameters& table, const ColumnCoding& coding,
                             const BoundedRows& coded, ImputerMember guide, Vector weights,
                             std::uint64_t seed, const Execution& execution) {
  // The rows times the features times the columns with trees: about two seconds' worth.
  constexpr Index kMostWork = 50'000'000;
  const BoostingGuide prepared(table, coding, guide);
  const Index size = coded.values.cols();
  std::vector<Index> chosen(std::min(coded.values.rows(), kMostWork / (size * std::ssize(prepared.sources))));
  std::iota(chosen.begin(), chosen.end(), 0);
  const BoundedRows rows = coded.chosen_rows(chosen);
  const LeftOutCells cells(prepared, rows, execution);

  std::vector<bool> is_category;
  is_category.reserve(prepared.sources.size() + 1);
  for (const BoostingGuide::Source& source : prepared.sources)
    is_category.push_back(source.shares.has_value());
  is_category.push_back(false);
  std::vector<TreeRules> rules(size);
  run_long_tasks(execution, "Trees", std::ssize(prepared.sources), [&](Index s, const Execution&) {
    if (weights[prepared.sources[s].first] > 0) cells.fit_source(s, is_category, seed, rules);
  });

  ImputerBoosting boosting{.guide = std::move(guide), .weights = std::move(weights), .edges = cells.edges()};
  const auto append = [](auto& all, const auto& more) { all.insert(all.end(), more.begin(), more.end()); };
  for (const TreeRules& own : rules) {
    append(boosting.rules.features, own.features);
    append(boosting.rules.bins, own.bins);
    append(boosting.rules.lengths, own.lengths);
    append(boosting.rules.values, own.values);
    boosting.rule_ends.push_back(boosting.rules.size());
  }
  return boosting;
}

}  // namespace lingauss
