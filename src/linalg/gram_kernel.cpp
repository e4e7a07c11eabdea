#include "linalg/gram_kernel.h"

#include "base/simd.h"
#include "linalg/decompositions.h"

namespace lingauss {
namespace {

/// Rows at a time. Fewer spend too long on adding each block to the sum, and more outgrow the caches.
template <class T>
constexpr Index kPanelRows = 1024 / sizeof(T);
/// Odd, so that the panels start in different sets of the cache.
template <class T>
constexpr Index kPanelStride = kPanelRows<T> + 1;
/// With fewer, most of the work is on the padding.
constexpr Index kLeastPanelColumns = 32;

/// At any SIMD level.
template <class T>
constexpr Index kMostLanes = 64 / sizeof(T);

template <class T>
Eigen::VectorX<T> panel_storage(Index columns) {
  return Eigen::VectorX<T>((columns + kMostLanes<T>)*kPanelStride<T>);
}

/// The columns of some rows, in panels that are one vector wide and padded with zeros.
template <class T, int Bytes>
struct GramPanels {
  using V = Lanes<T, Bytes>;
  static constexpr Index kLanes = Bytes / sizeof(T);
  static constexpr Index kStride = kPanelStride<T>;
  /// The rows of a block of the sum. With three vectors for each, they leave just enough registers to work
  /// in.
  static constexpr Index kHeight = std::min<Index>(kLanes, Bytes == 64 ? 8 : 4);
  /// As many float64 values as `V` has lanes.
  using Wide = Lanes<double, kLanes * sizeof(double)>;

  V* panels;
  Index columns;

  GramPanels(T* storage, Index width) : panels(reinterpret_cast<V*>(storage)), columns(width) {}

  /// Makes `row` the row `k` of the panels, and shows each vector and its first column to `inspect`.
  void pack(Index k, const double* row, const auto& inspect) const {
    const Index whole = columns / kLanes;
    V* const target = panels + k;
    const auto put = [&](Index panel, const Wide& wide) {
      const V values = __builtin_convertvector(wide, V);
      inspect(values, panel * kLanes);
      target[panel * kStride] = values;
    };
    for (Index p = 0; p < whole; ++p) {
      Wide wide;
      load_lanes(wide, row + p * kLanes);
      put(p, wide);
    }
    if (whole * kLanes == columns) return;
    Wide last = {};
    for (Index j = whole * kLanes; j < columns; ++j) last[j % kLanes] = row[j];
    put(whole, last);
  }

  /// Adds the block of the sum at the rows from `top` and the columns of `Count` panels from `across`.
  template <int Count>
  void add_block(Index rows, Index top, Index across, double weight, double* sum, Index sum_stride) const {
    const Index height = std::min(kHeight, columns - top);
    double* const corner = sum + top * sum_stride + across * kLanes;
    const bool is_ragged = (across + Count) * kLanes > columns;
    for (Index i = 0; i < height && !is_ragged; ++i) prefetch(corner + i * sum_stride, Count * kLanes);

    V totals[kHeight][Count] = {};
    const T* factors = reinterpret_cast<const T*>(panels + top / kLanes * kStride) + top % kLanes;
    const V* values = panels + across * kStride;
#pragma GCC unroll 2
    for (Index k = 0; k < rows; ++k) {
#pragma GCC unroll 8
      for (Index i = 0; i < kHeight; ++i) {
#pragma GCC unroll 3
        for (Index c = 0; c < Count; ++c) totals[i][c] += factors[k * kLanes + i] * values[c * kStride + k];
      }
    }
#pragma GCC unroll 8
    for (Index i = 0; i < kHeight; ++i) {
      if (i >= height) break;
      double* row = corner + i * sum_stride;
#pragma GCC unroll 3
      for (Index c = 0; c < Count; ++c, row += kLanes) {
        Wide part = weight * __builtin_convertvector(totals[i][c], Wide);
        if (is_ragged && c == Count - 1) {
          for (Index j = 0; j < columns % kLanes; ++j) row[j] += part[j];
          continue;
        }
        Wide before;
        load_lanes(before, row);
        store_lanes(row, part += before);
      }
    }
  }

  /// Adds the outer products of the first `rows` rows.
  void add_to(Index rows, double weight, double* sum, Index sum_stride, const auto& before_block) const {
    for (Index across = 0; across * kLanes < columns; across += 3) {
      for (Index top = across * kLanes; top < columns; top += kHeight) {
        before_block();
        const Index below_diagonal = top / kLanes - across;
        if (below_diagonal == 0) add_block<1>(rows, top, across, weight, sum, sum_stride);
        if (below_diagonal == 1) add_block<2>(rows, top, across, weight, sum, sum_stride);
        if (below_diagonal >= 2) add_block<3>(rows, top, across, weight, sum, sum_stride);
      }
    }
  }
};

}  // namespace

bool suits_gram_panels(Operand<double> a) {
  constexpr Index kLeastRows = 32;      // To repay adding to the sum.
  constexpr Index kMostColumns = 1024;  // The panels stay in the second-level cache.
  return !a.by_columns && a.rows >= kLeastRows && a.cols >= kLeastPanelColumns && a.cols <= kMostColumns &&
         simd_level() != SimdLevel::portable;
}

void add_gram_by_panels(Operand<double> a, double weight, double* sum, Index sum_stride) {
  Vector storage = panel_storage<double>(a.cols);
  const Index step = tile_count(a.rows, tile_count(a.rows, kPanelRows<double>));
  with_simd([&]<int Bytes>() {
    const GramPanels<double, Bytes> panels(storage.data(), a.cols);
    for (Index first = 0; first < a.rows; first += step) {
      const Index rows = std::min(step, a.rows - first);
      for (Index k = 0; k < rows; ++k)
        panels.pack(k, a.data + (first + k) * a.stride, [](const auto&, Index) {});
      panels.add_to(rows, weight, sum, sum_stride, [] {});
    }
  });
}

Index Float32Gram::rows_to_judge_by(Index columns) {
  // With these, the eigenvalues are within a factor of two of their limits (Marchenko and Pastur).
  constexpr Index kRowsForAColumn = 16;
  // Less data takes no time that anyone would notice, and stays exact.
  constexpr Index kLeastRows = 8192;
  if (columns < kLeastPanelColumns || simd_level() == SimdLevel::portable) return 0;
  return std::max(kLeastRows, kRowsForAColumn * columns);
}

// Rounding moves each correlation by about 1e-7 in a block of 256 rows, independently between blocks. Among n
// rows of d columns, that changes the variance along a direction whose eigenvalue is e by a share of about
// 1e-7 sqrt(256 d / n) / e, where sampling changes it by sqrt(d / n). Their ratio, 2e-6 / e, depends on
// neither n nor d.
Eigen::VectorXf Float32Gram::limits_for(Matrix scatter, Index rows) {
  // Of the correlation matrix. Rounding is then at most about 0.2% of the sampling error.
  constexpr double kLeastEigenvalue = 1e-3;
  // A row farther out would swamp the others in its block with its own rounding.
  constexpr double kFarthestDeviations = 16;
  // Between these, no product leaves float32's normal range unless it is negligible.
  constexpr double kLeastDeviation = 0x1p-45;
  constexpr double kGreatestDeviation = 0x1p45;

  const Vector deviations = (scatter.diagonal() / static_cast<double>(rows)).cwiseSqrt();
  for (Index j = 0; j < deviations.size(); ++j) {
    // A column that has not varied has the limit 0, so it stays exact.
    const bool is_constant = deviations[j] == 0;
    if (!is_constant && !(deviations[j] >= kLeastDeviation && deviations[j] <= kGreatestDeviation)) return {};
    scatter(j, j) = is_constant ? 1 : (1 - kLeastEigenvalue) * scatter(j, j);
  }
  if (!try_cholesky(scatter)) return {};
  return (kFarthestDeviations * deviations).cast<float>();
}

Float32Gram::Float32Gram(const Eigen::VectorXf& limits, View<double> sum, std::function<void()> fetch_more)
    : limits_(Eigen::VectorXf::Zero(limits.size() + kMostLanes<float>)),
      sum_(sum),
      fetch_more_(std::move(fetch_more)),
      panels_(panel_storage<float>(limits.size())) {
  limits_.head(limits.size()) = limits;
}

bool Float32Gram::try_add(const double* row) {
  const bool is_within = with_simd([row, k = rows_, limits = limits_.data(), storage = panels_.data(),
                                    columns = sum_.cols()]<int Bytes>() {
    using V = Lanes<float, Bytes>;
    decltype(V() > V()) beyond = {};
    GramPanels<float, Bytes>(storage, columns).pack(k, row, [&](const V& values, Index first) {
      V limit;
      load_lanes(limit, limits + first);
      beyond |= (values < 0 ? -values : values) > limit;
    });
    return sum_lanes<int, Bytes>(beyond) == 0;
  });
  if (is_within && ++rows_ == kPanelRows<float>) flush();
  return is_within;
}

void Float32Gram::flush() {
  if (rows_ == 0) return;
  with_simd([&]<int Bytes>() {
    GramPanels<float, Bytes>(panels_.data(), sum_.cols())
        .add_to(rows_, 1, sum_.data(), sum_.outerStride(), fetch_more_);
  });
  rows_ = 0;
}

}  // namespace lingauss
