#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/simd.h"
#include "base/stretches.h"
#include "linalg/packed.h"
#include "linalg/products.h"
#include "table/column_moments.h"
#include "table/compact_tile.h"
#include "table/genotype_codes.h"
#include "table/masked_tile.h"

// Products with a table of two-bit calls, by the method of the Four Russians. Four bits of a word stand for
// one of 16 sums of terms. Those sums are tabulated once, and serve some hundreds of words.

namespace lingauss {
namespace {

static_assert(std::endian::native == std::endian::little);

/// 32 fields of two bits.
using CallWord = std::uint64_t;
using CallWords = MatrixOf<CallWord>;
constexpr Index kCallsInWord = 32;
constexpr CallWord kLowCallBits = 0x5555555555555555;
constexpr CallWord kWordOfGaps = kLowCallBits * kGenotypeGap;

/// The low bit of each call that is not a gap.
CallWord observed_calls(CallWord calls) { return (~calls | calls >> 1U) & kLowCallBits; }

/// Adds to each row of `out`, for each field f of its word, `weights[f][code]` times term f.
/// With `Paired`, it adds term f for the field's low bit, and term 32 + f for its high one.
template <bool Paired>
void add_looked_up(const std::vector<CallWord>& words, const double (*weights)[4],
                   const Eigen::Ref<const Matrix>& terms, View<double> out) {
  with_simd([&]<int Bytes>() {
    using V = Lanes<double, Bytes>;
    constexpr int kNibbles = 16;
    // The tables take 32 KB, and so stay in the first-level cache.
    for_each_stretch<Bytes, 128 / Bytes>(terms.cols(), [&]<int Count>(Index first) {
      V tables[kNibbles][16][Count];
      for (Index t = 0; t < kNibbles; ++t) {
        for (int v = 0; v < Count; ++v) {
          V fields[2][4];
          for (Index half = 0; half < 2; ++half) {
            const Index f = 2 * t + half;
            V low = {};
            V high = {};
            if (f < terms.rows()) load_lanes(low, terms.row(f).data() + first + v * Bytes / 8);
            if (Paired && kCallsInWord + f < terms.rows())
              load_lanes(high, terms.row(kCallsInWord + f).data() + first + v * Bytes / 8);
#pragma GCC unroll 4
            for (int code = 0; code < 4; ++code) {
              if constexpr (Paired) {
                fields[half][code] = (code % 2 == 1 ? low : V{}) + (code >= 2 ? high : V{});
              } else {
                fields[half][code] = weights[f][code] * low;
              }
            }
          }
#pragma GCC unroll 16
          for (int bits = 0; bits < 16; ++bits)
            tables[t][bits][v] = fields[0][bits % 4] + fields[1][bits / 4];
        }
      }
      const Index count = out.rows();
      const Index stride = out.outerStride();
      double* target = out.data() + first;
      for (Index r = 0; r < count; ++r, target += stride) {
        const CallWord word = words[r];
        V sums[2][Count] = {};
#pragma GCC unroll 16
        for (unsigned t = 0; t < kNibbles; ++t) {
          // The entry's offset in bytes, by one turn and one mask.
          constexpr bool kShifts = std::has_single_bit(sizeof(tables[0][0]));
          constexpr int kShift = kShifts ? std::countr_zero(sizeof(tables[0][0])) : 0;
          const CallWord bits = std::rotr(word, static_cast<int>(4 * t) - kShift) & CallWord{15} << kShift;
          const auto* entry = reinterpret_cast<const V*>(reinterpret_cast<const char*>(tables[t]) +
                                                         bits * (kShifts ? 1 : sizeof(tables[0][0])));
#pragma GCC unroll 8
          for (int v = 0; v < Count; ++v) sums[t % 2][v] += entry[v];
        }
#pragma GCC unroll 8
        for (int v = 0; v < Count; ++v) reinterpret_cast<V*>(target)[v] += sums[0][v] + sums[1][v];
      }
    });
  });
}

/// Each column of these 32 rows is a square of 32 x 32 calls. Transposes them all, by swapping quarters.
void transpose_calls(CallWord* words, Index width) {
  with_simd([=]<int Bytes>() {
    CallWord mask = ~CallWord{0};
    for (unsigned step = kCallsInWord / 2; step > 0; step /= 2) {
      mask ^= mask << 2 * step;
      for (unsigned k = 0; k < kCallsInWord; ++k) {
        if ((k & step) != 0) continue;
        CallWord* __restrict upper = words + k * width;
        CallWord* __restrict lower = upper + step * width;
        for (Index w = 0; w < width; ++w) {
          const CallWord swapped = (upper[w] >> 2 * step ^ lower[w]) & mask;
          lower[w] ^= swapped;
          upper[w] ^= swapped << 2 * step;
        }
      }
    }
  });
}

class GenotypeTile final : public CompactTile {
 public:
  GenotypeTile(const Genotypes& rows, const ColumnTransform& transform)
      : rows_(rows), transform_(&transform), width_(2 * tile_count(rows.rows, kGroup)) {}

  void add_product(const Matrix& terms, Matrix& out) override {
    for_each_group([&](Index first, Index count) {
      for (Index done = 0; done < count; done += kCallsInWord) {
        const Index own = std::min(kCallsInWord, count - done);
        double values[kCallsInWord][4] = {};
        for (Index f = 0; f < own; ++f) {
          for (unsigned code = 0; code < 4; ++code) values[f][code] = value_of(first + done + f, code);
        }
        list_samples([&](Index k, Index w) { return calls_(done + k, w); });
        add_looked_up<false>(words_, values, terms.middleRows(first + done, own), out.topRows(rows_.rows));
      }
    });
  }

  void add_by_row(const Matrix& terms, Matrix& out) override {
    for_each_group(
        [&](Index first, Index count) { add_observed_variants(terms.middleRows(first, count), out); });
  }

  Matrix systems(const Matrix& vectors, Index rank) override {
    Matrix out = identity_system(rank).replicate(rows_.rows, 1);
    Matrix terms = Matrix::Zero(kGroup, whole_lines(triangle(rank)));
    for_each_group([&](Index first, Index count) {
      for (Index k = 0; k < count; ++k) {
        const double* vector = &vectors(first + k, 0);
        for (Index a = 0, place = 0; a < rank; ++a) {
          for (Index b = 0; b <= a; ++b) terms(k, place++) = vector[a] * vector[b];
        }
      }
      add_observed_variants(terms.topRows(count), out);
    });
    Matrix sides = Matrix::Zero(rows_.rows, vectors.cols());
    add_product(vectors, sides);
    out.middleCols(triangle(rank), rank) = sides.leftCols(rank);
    return out;
  }

  void add_by_column(const Matrix& terms, Matrix& out, Precision /*least*/) override {
    for_each_band(
        [&](Index first, Index count) { add_observed_samples(terms, out.middleRows(first, count)); });
  }

  /// With G the table of counts, Y' = diag(weight) (G' - diag(centre) O').
  void add_transposed_product(const Matrix& terms, Matrix& out) override {
    double counts[kCallsInWord][4];
    for (auto& field : counts) {
      for (unsigned code = 0; code < 4; ++code)
        field[code] = code == kGenotypeGap ? 0 : kGenotypeValues[code];
    }
    Matrix sums;
    for_each_band([&](Index first, Index count) {
      sums.setZero(count, terms.cols());
      add_observed_samples(terms, sums);
      sums.array().colwise() *= -transform_->centre.segment(first, count).array();
      for (Index w = 0, row = 0; row < rows_.rows; ++w, row += kCallsInWord) {
        for (Index k = 0; k < count; ++k) words_[k] = calls_(k, w);
        add_looked_up<false>(words_, counts, terms.middleRows(row, std::min(kCallsInWord, rows_.rows - row)),
                             sums);
      }
      out.middleRows(first, count).array() +=
          sums.array().colwise() * transform_->weight.segment(first, count).array();
    });
  }

  void add_squares(Vector& by_column) override {
    for_each_count([&](Index k, const double* counts) {
      for (unsigned code = 0; code < 4; ++code) by_column[k] += counts[code] * std::pow(value_of(k, code), 2);
    });
  }

  Vector residual_squares(const Matrix& left, const Matrix& right) override {
    Vector squares = Vector::Zero(rows_.rows);
    Matrix fitted(kGroup, rows_.rows);
    for (Index first = 0; first < transform_->size(); first += kGroup) {
      const Index count = load(first, kGroup);
      gemm(1.0, right.middleRows(first, count), left.topRows(rows_.rows).transpose(), 0.0,
           fitted.topRows(count));
      for (Index k = 0; k < count; ++k) {
        const double values[] = {value_of(first + k, 0), 0, value_of(first + k, 2), value_of(first + k, 3)};
        constexpr double kObserved[] = {1, 0, 1, 1};
        for (Index i = 0; i < rows_.rows; ++i) {
          const CallWord code =
              calls_(k, i / kCallsInWord) >> static_cast<unsigned>(i % kCallsInWord * 2) & 3U;
          squares[i] += kObserved[code] * std::pow(values[code] - fitted(k, i), 2);
        }
      }
    }
    return squares;
  }

  /// Calls `use(k, counts)` with how often coordinate k has each code. The gaps' count is given as 0.
  template <class Use>
  void for_each_count(const Use& use) {
    for_each_band([&](Index first, Index count) {
      with_simd([&]<int Bytes>() {
        for (Index k = 0; k < count; ++k) {
          int observed = 0;
          int high = 0;
          int both = 0;
          for (const CallWord calls : calls_.row(k)) {
            observed += std::popcount(observed_calls(calls));
            high += std::popcount(calls & ~kLowCallBits);
            both += std::popcount(calls & calls >> 1U & kLowCallBits);
          }
          const double counts[] = {1.0 * (observed - high), 0, 1.0 * (high - both), 1.0 * both};
          use(first + k, counts);
        }
      });
    });
  }

 private:
  /// The calls whose presence fills a word.
  static constexpr Index kGroup = 2 * kCallsInWord;

  [[nodiscard]] double value_of(Index k, unsigned code) const {
    return code == kGenotypeGap ? 0 : (kGenotypeValues[code] - transform_->centre[k]) * transform_->weight[k];
  }

  /// Reads `height` coordinates into `calls_`, with gaps past the table's edges. Returns how many it has.
  Index load(Index first, Index height) {
    constexpr Index kAhead = 8;  // Variants, which lie far apart.
    const Index count = std::min(height, transform_->size() - first);
    const auto skipped = static_cast<unsigned>(rows_.first % 4 * 2);
    const Index bytes = tile_count(rows_.first % 4 + rows_.rows, 4);
    const auto start = [&](Index k) {
      return rows_.codes + transform_->columns[k] * rows_.stride + rows_.first / 4;
    };
    calls_.resize(height, width_);
    calls_.bottomRows(height - count).setConstant(kWordOfGaps);
    words_.resize(std::max(height, width_ * kCallsInWord));
    for (Index k = 0; k < count; ++k) {
      prefetch(start(std::min(first + k + kAhead, transform_->size() - 1)), bytes);
      CallWord* row = &calls_(k, 0);
      const std::uint8_t* source = start(first + k);
      std::fill(row + bytes / 8, row + width_, 0);
      std::memcpy(row, source, std::min(bytes, 8 * width_));
      for (Index w = 0; skipped > 0 && w < width_; ++w)
        row[w] = row[w] >> skipped | (8 * w + 8 < bytes ? CallWord{source[8 * w + 8]} << (64 - skipped) : 0);
      for (Index w = rows_.rows / kCallsInWord; w < width_; ++w) {
        const auto bits = static_cast<unsigned>(2 * std::max<Index>(rows_.rows - w * kCallsInWord, 0));
        const CallWord kept = (CallWord{1} << bits) - 1;
        row[w] = (row[w] & kept) | (kWordOfGaps & ~kept);
      }
    }
    return count;
  }

  /// For sums down the columns: `calls_(k, w)` holds a variant's calls in 32 samples.
  template <class Use>
  void for_each_band(const Use& use) {
    constexpr Index kBand = 512;  // Their sums stay in the second-level cache.
    for (Index first = 0; first < transform_->size(); first += kBand) use(first, load(first, kBand));
  }

  /// For sums along the rows: `calls_(k, w)` holds sample 32 w + k's calls in the group's first 32 variants,
  /// and `calls_(32 + k, w)` those in the rest.
  template <class Use>
  void for_each_group(const Use& use) {
    for (Index first = 0; first < transform_->size(); first += kGroup) {
      const Index count = load(first, kGroup);
      for (const Index row : {Index{0}, kCallsInWord}) transpose_calls(&calls_(row, 0), width_);
      use(first, count);
    }
  }

  template <class Word>
  void list_samples(const Word& word) {
    for (Index w = 0; w < width_; ++w) {
      for (Index k = 0; k < kCallsInWord; ++k) words_[w * kCallsInWord + k] = word(k, w);
    }
  }

  void add_observed_variants(const Eigen::Ref<const Matrix>& terms, Matrix& out) {
    list_samples([&](Index k, Index w) {
      return observed_calls(calls_(k, w)) | observed_calls(calls_(kCallsInWord + k, w)) << 1U;
    });
    add_looked_up<true>(words_, nullptr, terms, out.topRows(rows_.rows));
  }

  void add_observed_samples(const Matrix& terms, View<double> out) {
    for (Index w = 0, row = 0; row < rows_.rows; w += 2, row += kGroup) {
      for (Index k = 0; k < out.rows(); ++k)
        words_[k] = observed_calls(calls_(k, w)) | observed_calls(calls_(k, w + 1)) << 1U;
      add_looked_up<true>(words_, nullptr, terms.middleRows(row, std::min(kGroup, rows_.rows - row)), out);
    }
  }

  Genotypes rows_;
  const ColumnTransform* transform_;
  /// The words for one variant: an even number.
  Index width_;
  CallWords calls_;
  std::vector<CallWord> words_;
};

}  // namespace

std::unique_ptr<CompactTile> genotype_tile(const Genotypes& rows, Index first_row,
                                           const ColumnTransform& transform) {
  if (((transform.centre.array().abs() + 2) * transform.weight.array() > MaskedTile::kFarthest).any())
    MaskedTile::refuse_far_value(first_row);
  return std::make_unique<GenotypeTile>(rows, transform);
}

ColumnMoments genotype_moments(const Genotypes& rows) {
  ColumnTransform unchanged{rows.columns, std::vector<Index>(rows.columns), Vector::Zero(rows.columns),
                            Vector::Ones(rows.columns)};
  std::iota(unchanged.columns.begin(), unchanged.columns.end(), 0);
  GenotypeTile tile(rows, unchanged);
  ColumnMoments sum = ColumnMoments::of_no_rows(rows.columns);
  sum.rows = rows.rows;
  tile.for_each_count([&](Index j, const double* counts) {
    for (unsigned code = 0; code < 4; ++code) {
      if (counts[code] == 0) continue;
      const double value = kGenotypeValues[code];
      if (sum.counts[j] == 0) sum.origins[j] = sum.highest[j] = value;
      sum.lowest[j] = value;
      sum.counts[j] += counts[code];
      sum.means[j] += counts[code] * (value - sum.origins[j]);
    }
    sum.means[j] /= std::max(sum.counts[j], 1.0);
    for (unsigned code = 0; code < 4; ++code) {
      if (counts[code] > 0)
        sum.squares[j] += counts[code] * std::pow(kGenotypeValues[code] - sum.origins[j] - sum.means[j], 2);
    }
  });
  Matrix cells = Matrix::Zero(rows.rows, kLineValues);
  tile.add_by_row(Matrix::Ones(rows.columns, kLineValues), cells);
  for (const double count : cells.col(0)) ++sum.rows_by_cells[static_cast<Index>(count)];
  return sum;
}

}  // namespace lingauss
