#include "related/held_out_runs.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/row_bits.h"

namespace lingauss {
namespace {

struct GapRun {
  Index first;
  Index length;
};

std::vector<GapRun> runs_in_column(const Matrix& values, Index j) {
  const Index longest = std::max<Index>(values.rows() / 20, 1);  // One run must not be a fold's whole share.
  std::vector<GapRun> runs;
  for (Index i = 0; i < values.rows(); ++i) {
    if (!std::isnan(values(i, j))) continue;
    if (i == 0 || !std::isnan(values(i - 1, j)) || runs.back().length == longest) runs.push_back({i, 0});
    ++runs.back().length;
  }
  return runs;
}

double uniform_share(std::uint64_t seed, Index number) {
  return static_cast<double>(RowBits(seed, number)()) * 0x1p-64;
}

}  // namespace

MatrixOf<int> deal_runs(const Matrix& values, int folds, std::uint64_t seed) {
  constexpr double kShare = 0.12;
  /// Of a column with too few gaps of its own, which may have some in later rows.
  constexpr double kLeastShare = 0.04;
  constexpr int kMostShifts = 30;
  constexpr double kLeastCells = 6;
  const Index height = values.rows();
  MatrixOf<int> dealt = MatrixOf<int>::Constant(height, values.cols(), -1);
  for (Index j = 0; j < values.cols(); ++j) {
    const std::vector<GapRun> runs = runs_in_column(values, j);
    const auto gaps = static_cast<double>(values.col(j).array().isNaN().count());
    const double observed = static_cast<double>(height) - gaps;
    for (int fold = 0; fold < folds && observed >= kLeastCells; ++fold) {
      double hidden = 0;
      const auto hide = [&](Index i) {
        if (std::isnan(values(i, j)) || dealt(i, j) >= 0 || 2 * hidden >= observed) return;
        dealt(i, j) = fold;
        ++hidden;
      };
      // Every column has the same shifts and lots, so gaps that go together are hidden together.
      RowBits bits(seed, fold);
      for (int attempt = 0; attempt < kMostShifts && hidden < 0.75 * kShare * observed; ++attempt) {
        const auto shift = static_cast<Index>(bits() % height);
        const std::uint64_t lots = bits();
        for (const auto [first, length] : runs) {
          if (uniform_share(lots, first) * gaps > kShare * static_cast<double>(height)) continue;
          for (Index i = first; i < first + length; ++i) hide((i + shift) % height);
        }
      }
      RowBits own(bits(), j);
      for (Index attempt = 0; attempt < height && hidden < kLeastShare * observed; ++attempt)
        hide(static_cast<Index>(own() % height));
    }
  }
  return dealt;
}

}  // namespace lingauss
