#include "imputer/filling/trees.h"

#include <array>
#include <bit>
#include <numeric>
#include <utility>

#include "base/parallel.h"
#include "base/simd.h"

namespace lingauss {
namespace {

// The usual settings of boosting on a few thousand rows.
constexpr int kMostTrees = 60;
constexpr int kTreeDepth = 4;
constexpr double kLearningRate = 0.25;
/// Among the half that a tree grows on.
constexpr float kLeastLeafRows = 5;
/// Rows of residual 0 in each leaf.
constexpr float kLeafRidge = 5;
/// The fit ends after so many empty trees in a row.
constexpr int kEmptyTreesToStop = 3;
/// Residuals are rounded to so many steps. Their sums are then exact, so that no rounding breaks a tie
/// between two splits and every machine grows the same trees.
constexpr double kResidualSteps = 1024;

struct alignas(2 * sizeof(float)) BinSum {
  float sum = 0;
  float count = 0;

  void operator+=(BinSum other) {
    sum += other.sum;
    count += other.count;
  }
  [[nodiscard]] BinSum without(BinSum part) const { return {sum - part.sum, count - part.count}; }
  [[nodiscard]] float value() const { return sum / (count + kLeafRidge); }
  /// About the squares that the value takes off these rows.
  [[nodiscard]] float gain() const { return sum * sum / (count + kLeafRidge); }
  /// What another value takes off them.
  [[nodiscard]] float gain_of(float other) const { return other * (2 * sum - count * other); }
};

struct TreeSplit {
  Index feature = -1;
  std::uint64_t bins = 0;
  float gain = 0;
};

/// So many features share a line of bytes, and a histogram that stays in the nearest cache.
constexpr Index kFeaturesInBand = 16;
constexpr Index kSumsInBand = kTreeBins * kFeaturesInBand;

/// For each of a band's features, the gain of its best split between two bins, and the lower of those.
template <int Bytes, std::size_t... Lane>
void scan_band(const BinSum* histogram, BinSum total, float* gains, float* places,
               std::index_sequence<Lane...> /*lanes*/) {
  using V = Lanes<float, Bytes>;
  constexpr Index kLanes = sizeof...(Lane);
  for (Index first = 0; first < kFeaturesInBand; first += kLanes) {
    V sums = {};
    V counts = {};
    V best = {};
    V place = {};
    for (Index bin = 0; bin + 1 < kTreeBins; ++bin) {
      V low;
      V high;
      load_lanes(low, histogram + bin * kFeaturesInBand + first);
      load_lanes(high, histogram + bin * kFeaturesInBand + first + kLanes / 2);
      sums += __builtin_shufflevector(low, high, (2 * Lane)...);
      counts += __builtin_shufflevector(low, high, (2 * Lane + 1)...);
      const V other_sums = total.sum - sums;
      const V other_counts = total.count - counts;
      V gain = sums * sums / (counts + kLeafRidge) + other_sums * other_sums / (other_counts + kLeafRidge);
      gain = (counts < other_counts ? counts : other_counts) < kLeastLeafRows ? V{} : gain;
      place = gain > best ? V{} + static_cast<float>(bin) : place;
      best = gain > best ? gain : best;
    }
    store_lanes(gains + first, best);
    store_lanes(places + first, place);
  }
}

/// Some rows, and the sum of their residuals.
struct TreeRows {
  std::span<int> rows;
  BinSum total;
};

class TreeGrower {
 public:
  /// `residuals` are in units of the farthest.
  TreeGrower(const BinnedRows& rows, const std::vector<bool>& is_category, Vector residuals)
      : width_(rows.cols()),
        bands_(tile_count(width_, kFeaturesInBand)),
        height_(rows.rows()),
        bins_(BinnedRows::Zero(bands_ * height_, kFeaturesInBand)),
        categories_(width_),
        residuals_(std::move(residuals)),
        rounded_(height_),
        spare_(height_),
        histograms_(kTreeDepth * bands_ * kSumsInBand) {
    for (Index band = 0, first = 0; band < bands_; ++band, first += kFeaturesInBand) {
      const Index count = std::min(kFeaturesInBand, width_ - first);
      for (Index i = 0; i < height_; ++i) std::copy_n(&rows(i, first), count, &bins_(band * height_ + i, 0));
    }
    for (Index f = 0; f < width_; ++f) {
      std::uint64_t seen = 0;
      for (Index i = 0; is_category[f] && i < height_; ++i) seen |= std::uint64_t{1} << bin_of(i, f);
      categories_[f] = seen;
    }
    round_residuals();
  }

  /// Adds a tree's rules and takes them off the residuals. Says whether there were any. Both lists of rows
  /// are reordered.
  bool add_tree(std::span<int> growing, std::span<int> pruning, TreeRules& rules) {
    const Index first = rules.size();
    rule_rows_.clear();
    count(growing, histograms_.data());
    split({growing, sum_of(growing)}, {pruning, sum_of(pruning)}, 0, kTreeDepth, histograms_.data(), rules);
    if (rules.size() == first) return false;
    for (Index r = first; r < rules.size(); ++r) {
      for (const std::span<int> rows : rule_rows_[r - first]) {
        for (const int i : rows) residuals_[i] -= rules.values[r];
      }
    }
    round_residuals();
    return true;
  }

 private:
  [[nodiscard]] const std::uint8_t& bin_of(Index row, Index feature) const {
    return bins_(feature / kFeaturesInBand * height_ + row, feature % kFeaturesInBand);
  }

  [[nodiscard]] static const BinSum* column_of(const BinSum* histogram, Index feature) {
    return histogram + feature / kFeaturesInBand * kSumsInBand + feature % kFeaturesInBand;
  }

  void round_residuals() {
    with_simd([from = residuals_.data(), to = rounded_.data(), count = height_]<int Bytes>() {
      for (Index i = 0; i < count; ++i)
        to[i] = static_cast<int>(std::rint(kResidualSteps * std::clamp(from[i], -1.0, 1.0)));
    });
  }

  [[nodiscard]] BinSum sum_of(std::span<const int> rows) const {
    int sum = 0;
    for (const int i : rows) sum += rounded_[i];
    return {static_cast<float>(sum), static_cast<float>(rows.size())};
  }

  /// Those that the split holds for, and then the others.
  std::array<TreeRows, 2> cut(const TreeRows& all, const TreeSplit& split) {
    const std::uint8_t* bins = &bin_of(0, split.feature);
    std::size_t inside = 0;
    std::size_t outside = 0;
    int sum = 0;
    for (const int i : all.rows) {
      const std::size_t holds = split.bins >> bins[i * kFeaturesInBand] & 1U;
      all.rows[inside] = spare_[outside] = i;
      sum += rounded_[i] * static_cast<int>(holds);
      inside += holds;
      outside += 1 - holds;
    }
    std::copy_n(spare_.begin(), outside, all.rows.begin() + static_cast<Index>(inside));
    const BinSum part{static_cast<float>(sum), static_cast<float>(inside)};
    return {{{all.rows.first(inside), part}, {all.rows.subspan(inside), all.total.without(part)}}};
  }

  /// Makes the rows' histogram, and takes it off `whole` if there is one.
  void count(std::span<const int> rows, BinSum* histogram, BinSum* whole = nullptr) const {
    using Pair = Lanes<float, sizeof(BinSum)>;
    with_simd([&]<int Bytes>() {
      for (Index band = 0; band < bands_; ++band, histogram += kSumsInBand) {
        std::fill_n(histogram, kSumsInBand, BinSum{});
        const std::uint8_t* bins = &bins_(band * height_, 0);
        const Index features = std::min(kFeaturesInBand, width_ - band * kFeaturesInBand);
        for (const int i : rows) {
          const Pair cell{static_cast<float>(rounded_[i]), 1};
          const std::uint8_t* row = bins + i * kFeaturesInBand;
#pragma GCC unroll 16
          for (Index f = 0; f < kFeaturesInBand; ++f) {
            if (f % 4 == 0 && f >= features) break;
            *reinterpret_cast<Pair*>(histogram + row[f] * kFeaturesInBand + f) += cell;
          }
        }
        if (whole == nullptr) continue;
        for (Index k = 0; k < kSumsInBand; ++k) whole[k] = whole[k].without(histogram[k]);
        whole += kSumsInBand;
      }
    });
  }

  /// Adds the rules below a node that has the value `above`, and spends its histogram and those after it.
  /// Returns what the node and they take off the squares of the pruning rows.
  float split(const TreeRows& growing, const TreeRows& pruning, float above, int depth, BinSum* histogram,
              TreeRules& rules) {
    const float as_leaf = pruning.total.gain_of(depth == kTreeDepth ? 0 : growing.total.value());
    if (depth == 0 || growing.total.count < 2 * kLeastLeafRows) return as_leaf;
    const TreeSplit best = best_split(histogram, growing.total);
    if (best.feature < 0) return as_leaf;

    const auto growing_parts = cut(growing, best);
    const auto pruning_parts = cut(pruning, best);
    // The smaller side is counted and goes first. The other's histogram is what that leaves.
    const int smaller = growing_parts[1].rows.size() < growing_parts[0].rows.size() ? 1 : 0;
    BinSum* next = depth > 1 ? histogram + bands_ * kSumsInBand : nullptr;
    if (depth > 1) count(growing_parts[smaller].rows, next, histogram);
    const Index first = rules.size();
    const std::size_t first_in_tree = rule_rows_.size();
    float as_branch = 0;
    for (const int side : {smaller, 1 - smaller}) {
      BinSum all = growing_parts[side].total;
      all += pruning_parts[side].total;
      const Index place = rules.size();
      rules.features.push_back(best.feature);
      rules.bins.push_back(static_cast<Index>(side == 0 ? best.bins : ~best.bins));
      rules.values.push_back(kLearningRate / kResidualSteps * (all.value() - above));
      rules.lengths.push_back(1);
      rule_rows_.push_back({growing_parts[side].rows, pruning_parts[side].rows});
      as_branch += split(growing_parts[side], pruning_parts[side], all.value(), depth - 1,
                         side == smaller ? next : histogram, rules);
      rules.lengths[place] = rules.size() - place;
    }
    if (as_branch > as_leaf) return as_branch;
    for (std::vector<Index>* part : {&rules.features, &rules.bins, &rules.lengths}) part->resize(first);
    rules.values.resize(first);
    rule_rows_.resize(first_in_tree);
    return as_leaf;
  }

  [[nodiscard]] TreeSplit best_split(const BinSum* histogram, BinSum total) const {
    TreeSplit best{.gain = total.gain()};
    for (Index band = 0, first = 0; band < bands_; ++band, first += kFeaturesInBand) {
      float gains[kFeaturesInBand];
      float places[kFeaturesInBand];
      with_simd([&]<int Bytes>() {
        scan_band<Bytes>(histogram + band * kSumsInBand, total, gains, places,
                         std::make_index_sequence<Bytes / 4>());
      });
      for (Index f = first; f < std::min(width_, first + kFeaturesInBand); ++f) {
        const BinSum* column = column_of(histogram, f);
        if (categories_[f] != 0) {
          try_categories(f, column, total, best);
        } else if (gains[f - first] > best.gain) {
          // The empty bins between two numbers go to the nearer.
          const auto lower = static_cast<Index>(places[f - first]);
          Index upper = lower + 1;
          while (column[upper * kFeaturesInBand].count == 0) ++upper;
          best = {
              .feature = f, .bins = (std::uint64_t{2} << (lower + upper) / 2) - 1, .gain = gains[f - first]};
        }
      }
    }
    return best;
  }

  /// The best split of categories is one of those in the order of their means (Fisher 1958).
  void try_categories(Index feature, const BinSum* column, BinSum total, TreeSplit& best) const {
    std::array<std::pair<float, int>, kTreeBins> order;
    Index used = 0;
    // No split gains more than a leaf for each category would without the ridge.
    float most = 0;
    for (std::uint64_t left = categories_[feature]; left != 0; left &= left - 1) {
      const int bin = std::countr_zero(left);
      const BinSum own = column[bin * kFeaturesInBand];
      order[used] = {own.value(), bin};
      most += own.sum * own.sum / std::max(own.count, 1.0F);
      used += own.count > 0 ? 1 : 0;
    }
    if (most <= best.gain) return;
    std::sort(order.begin(), order.begin() + used);
    BinSum below;
    std::uint64_t bins = 0;
    for (Index a = 0; a + 1 < used; ++a) {
      below += column[order[a].second * kFeaturesInBand];
      bins |= std::uint64_t{1} << order[a].second;
      const BinSum rest = total.without(below);
      const float gain = below.gain() + rest.gain();
      if (gain > best.gain && below.count >= kLeastLeafRows && rest.count >= kLeastLeafRows)
        best = {.feature = feature, .bins = bins, .gain = gain};
    }
  }

  Index width_;
  Index bands_;
  Index height_;
  /// One band's rows below another's.
  BinnedRows bins_;
  /// The bins that occur in each feature, or none for a number.
  std::vector<std::uint64_t> categories_;
  Vector residuals_;
  /// In steps, and no farther than 1.
  std::vector<int> rounded_;
  std::vector<int> spare_;
  /// One for each depth: by band, bin and feature.
  std::vector<BinSum> histograms_;
  /// The growing and pruning rows of each rule of this tree.
  std::vector<std::array<std::span<int>, 2>> rule_rows_;
};

}  // namespace

TreeRules fit_trees(const BinnedRows& rows, const std::vector<bool>& is_category, const Vector& residuals,
                    double farthest, RowBits bits) {
  TreeRules rules;
  TreeGrower grower(rows, is_category, residuals / farthest);
  std::vector<int> order(rows.rows());
  std::iota(order.begin(), order.end(), 0);
  const std::size_t half = order.size() / 2;
  for (int tree = 0, empty = 0; tree < kMostTrees && empty < kEmptyTreesToStop; ++tree) {
    for (std::size_t i = 0; i < half; ++i)
      std::swap(order[i], order[i + ((bits() >> 32U) * (order.size() - i) >> 32U)]);
    empty =
        grower.add_tree(std::span(order).first(half), std::span(order).subspan(half), rules) ? 0 : empty + 1;
  }
  for (double& value : rules.values) value *= farthest;
  return rules;
}

double apply_rules(const TreeRules& rules, Index first, Index end, const std::uint8_t* row) {
  double sum = 0;
  for (Index r = first; r < end;) {
    const bool holds = (static_cast<std::uint64_t>(rules.bins[r]) >> row[rules.features[r]] & 1U) != 0;
    sum += holds ? rules.values[r] : 0;
    r += holds ? 1 : rules.lengths[r];
  }
  return sum;
}

}  // namespace lingauss
