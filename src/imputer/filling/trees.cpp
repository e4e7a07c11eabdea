#include "imputer/filling/trees.h"

#include <array>
#include <numeric>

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

struct BinSum {
  float sum = 0;
  float count = 0;

  void operator+=(BinSum other) {
    sum += other.sum;
    count += other.count;
  }
  [[nodiscard]] BinSum without(BinSum part) const { return {sum - part.sum, count - part.count}; }
  [[nodiscard]] float value() const { return sum / (count + kLeafRidge); }
  /// About the squares that the value takes off these rows.
  [[nodiscard]] float gain() const { return sum * value(); }
  /// What another value takes off them.
  [[nodiscard]] float gain_of(float other) const { return other * (2 * sum - count * other); }
};

struct TreeSplit {
  Index feature = -1;
  std::uint64_t bins = 0;
  float gain = 0;
};

class TreeGrower {
 public:
  TreeGrower(const BinnedRows& rows, const std::vector<bool>& is_category)
      : rows_(&rows), is_category_(&is_category), histograms_(rows.cols() * kTreeBins) {}

  /// Adds a tree's rules, and says whether there were any. Both lists of rows are reordered.
  bool add_tree(const std::vector<float>& residuals, std::span<int> growing, std::span<int> pruning,
                TreeRules& rules) {
    residuals_ = residuals.data();
    const Index before = rules.size();
    split(growing, pruning, 0, kTreeDepth, rules);
    return rules.size() > before;
  }

 private:
  [[nodiscard]] BinSum sum_of(std::span<const int> rows) const {
    BinSum total{0, static_cast<float>(rows.size())};
    for (const int i : rows) total.sum += residuals_[i];
    return total;
  }

  /// Adds the rules below a node that has the value `above`. Returns what the node and they take off the
  /// squares of the pruning rows.
  float split(std::span<int> growing, std::span<int> pruning, float above, int depth, TreeRules& rules) {
    const BinSum grown = sum_of(growing);
    const float as_leaf = sum_of(pruning).gain_of(depth == kTreeDepth ? 0 : grown.value());
    if (depth == 0 || grown.count < 2 * kLeastLeafRows) return as_leaf;
    const TreeSplit best = best_split(growing, grown);
    if (best.feature < 0) return as_leaf;

    const auto cut = [&](std::span<int> rows) {
      const auto is_in = [&](int i) { return (best.bins >> (*rows_)(i, best.feature) & 1U) != 0; };
      const auto count =
          static_cast<std::size_t>(std::partition(rows.begin(), rows.end(), is_in) - rows.begin());
      return std::array{rows.first(count), rows.subspan(count)};
    };
    const auto growing_parts = cut(growing);
    const auto pruning_parts = cut(pruning);
    const Index first = rules.size();
    float as_branch = 0;
    for (int side = 0; side < 2; ++side) {
      BinSum all = sum_of(growing_parts[side]);
      all += sum_of(pruning_parts[side]);
      const Index place = rules.size();
      rules.features.push_back(best.feature);
      rules.bins.push_back(static_cast<Index>(side == 0 ? best.bins : ~best.bins));
      rules.values.push_back(kLearningRate * (all.value() - above));
      rules.lengths.push_back(1);
      as_branch += split(growing_parts[side], pruning_parts[side], all.value(), depth - 1, rules);
      rules.lengths[place] = rules.size() - place;
    }
    if (as_branch > as_leaf) return as_branch;
    for (std::vector<Index>* part : {&rules.features, &rules.bins, &rules.lengths}) part->resize(first);
    rules.values.resize(first);
    return as_leaf;
  }

  TreeSplit best_split(std::span<const int> rows, BinSum total) {
    const Index width = rows_->cols();
    std::ranges::fill(histograms_, BinSum{});
    for (const int i : rows) {
      const std::uint8_t* row = rows_->data() + i * width;
      const BinSum cell{residuals_[i], 1};
      BinSum* histogram = histograms_.data();
      for (Index f = 0; f < width; ++f, histogram += kTreeBins) histogram[row[f]] += cell;
    }
    TreeSplit best{.gain = total.gain()};
    std::array<std::uint8_t, kTreeBins> order{};
    for (Index f = 0; f < width; ++f) {
      const BinSum* histogram = &histograms_[f * kTreeBins];
      Index used = 0;
      for (std::uint8_t bin = 0; bin < kTreeBins; ++bin) {
        order[used] = bin;
        used += histogram[bin].count > 0 ? 1 : 0;
      }
      // The best split of categories is one of those in the order of their means (Fisher 1958).
      const bool is_category = (*is_category_)[f];
      if (is_category)
        std::ranges::sort(order.begin(), order.begin() + used, {},
                          [&](int bin) { return histogram[bin].value(); });
      BinSum below;
      std::uint64_t bins = 0;
      for (Index a = 0; a + 1 < used; ++a) {
        below += histogram[order[a]];
        bins |= std::uint64_t{1} << order[a];
        const BinSum rest = total.without(below);
        const float gain = below.gain() + rest.gain();
        if (gain <= best.gain || below.count < kLeastLeafRows || rest.count < kLeastLeafRows) continue;
        // The empty bins between two numbers go to the nearer.
        const std::uint64_t lower = (std::uint64_t{2} << (order[a] + order[a + 1]) / 2) - 1;
        best = {.feature = f, .bins = is_category ? bins : lower, .gain = gain};
      }
    }
    return best;
  }

  const BinnedRows* rows_;
  const std::vector<bool>* is_category_;
  const float* residuals_ = nullptr;
  std::vector<BinSum> histograms_;
};

}  // namespace

TreeRules fit_trees(const BinnedRows& rows, const std::vector<bool>& is_category, Vector residuals,
                    double farthest, RowBits bits) {
  TreeRules rules;
  TreeGrower grower(rows, is_category);
  std::vector<int> order(rows.rows());
  std::iota(order.begin(), order.end(), 0);
  std::vector<float> clipped(order.size());
  const std::size_t half = order.size() / 2;
  // In units of `farthest`, since floats hold no unit of the table's.
  residuals /= farthest;
  for (int tree = 0, empty = 0; tree < kMostTrees && empty < kEmptyTreesToStop; ++tree) {
    for (Index i = 0; i < rows.rows(); ++i)
      clipped[i] = static_cast<float>(std::rint(kResidualSteps * std::clamp(residuals[i], -1.0, 1.0)) /
                                      kResidualSteps);
    for (std::size_t i = 0; i < half; ++i) std::swap(order[i], order[i + bits() % (order.size() - i)]);
    const Index first = rules.size();
    if (!grower.add_tree(clipped, std::span(order).first(half), std::span(order).subspan(half), rules)) {
      ++empty;
      continue;
    }
    empty = 0;
    for (Index i = 0; i < rows.rows(); ++i)
      residuals[i] -= apply_rules(rules, first, rules.size(), &rows(i, 0));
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
