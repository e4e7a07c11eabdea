#include "linalg/byte_screen.h"

#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "base/parallel.h"
#include "base/simd.h"

namespace lingauss {
namespace {

constexpr float kFloatInfinity = std::numeric_limits<float>::infinity();
constexpr float kFloatEpsilon = std::numeric_limits<float>::epsilon();
/// Squares and terms between these leave float32 room for all that the kernel does with them. A row with
/// larger ones passes the screen untested.
constexpr float kTinySquare = 1e-30F;
constexpr float kHugeSquare = 1e30F;
/// Floats in the widest vector.
constexpr Index kWidestFloats = 16;

/// Of a row that is `scale` times the sum of its codes and their errors.
struct Encoding {
  /// 0 for a row that is too large, whose codes are 0.
  float scale;
  /// These two are Euclidean lengths, in units of the scale.
  float length;
  float error;
};

/// The least scale that keeps the codes within the kernel's limits, and the sum of the squares.
template <int Bytes>
[[gnu::always_inline]] inline std::pair<float, float> measure(const float* values, Index size) {
  using Floats = Lanes<float, Bytes>;
  constexpr Index kLanes = Bytes / sizeof(float);
  // Rounding 128 codes lengthens them by at most sqrt(128) / 2.
  constexpr float kLongestUnrounded = kLongestHalf - 6;
  static_assert(kSegmentWords == 64);
  Floats largest{}, is_low;
  for (Index lane = 0; lane < kLanes; ++lane) is_low[lane] = lane % 4 < 2 ? 1 : 0;
  float total = 0;
  float longest_half = kTinySquare;
  for (Index first = 0; first < size; first += 4 * kSegmentWords) {
    Floats squares{}, x;
    for (Index j = first; j < std::min(size, first + 4 * kSegmentWords); j += kLanes) {
      load_lanes(x, values + j);
      x *= x;
      squares += x;
      largest = x > largest ? x : largest;
    }
    const Floats low_squares = squares * is_low;
    const float both = sum_lanes<float, Bytes>(squares);
    const float low = sum_lanes<float, Bytes>(low_squares);
    longest_half = std::max({longest_half, low, both - low});
    total += both;
  }
  float largest_square = 0;
  for (Index lane = 0; lane < kLanes; ++lane) largest_square = std::max(largest_square, largest[lane]);
  return {std::max(std::sqrt(longest_half) / kLongestUnrounded, std::sqrt(largest_square) / kLargestCode),
          total + kTinySquare};
}

/// Writes the codes of `row` times `factors`, plus `offset`, as words that lie `stride` apart. `scratch` has
/// room for the row in whole vectors.
template <class T>
Encoding encode(const T* row, const Eigen::Vector<T, Eigen::Dynamic>& factors, int offset,
                Eigen::VectorXf& scratch, std::int32_t* words, Index stride) {
  return with_simd([=, width = factors.size(), factor = factors.data(), size = scratch.size(),
                    values = scratch.data()]<int Bytes>() {
    using Floats = Lanes<float, Bytes>;
    constexpr Index kLanes = Bytes / sizeof(float);
    for (Index j = 0; j < width; ++j) values[j] = static_cast<float>(row[j] * factor[j]);
    std::fill(values + width, values + size, 0);
    auto [scale, squares] = measure<Bytes>(values, size);
    if (!(squares < kHugeSquare)) {
      std::fill(values, values + size, 0);
      scale = squares = 0;
    }
    const float inverse = scale > 0 ? 1 / scale : 0;

    // Adding 1.5 x 2^23 rounds a float to a whole number, which its lowest bits then hold.
    const float shift = 0x1.8p23F + static_cast<float>(offset);
    Floats errors{}, x;
    for (Index j = 0; j < size; j += kLanes) {
      load_lanes(x, values + j);
      const Floats shifted = x * inverse + shift;
      const Floats error = x * inverse - (shifted - shift);
      errors += error * error;
      store_lanes(values + j, shifted);
    }
    for (Index first = 0; first < width; first += 4 * kSegmentWords) {
      const Index count = std::min(4 * kSegmentWords, size - first);
      std::uint8_t bytes[4 * kSegmentWords];
      for (Index j = 0; j < count; ++j)
        bytes[j] = static_cast<std::uint8_t>(std::bit_cast<std::uint32_t>(values[first + j]));
      for (Index j = 0; j < std::min(count, width - first); j += 4)
        std::memcpy(words + (first + j) / 4 * stride, bytes + j, 4);
    }
    return Encoding{scale, std::sqrt(squares) * inverse, std::sqrt(sum_lanes<float, Bytes>(errors))};
  });
}

/// `term`, raised by more than rounding could add to a sum of it and others that are allowed for alike.
float raised(double term) {
  const double bound = term + 4 * kFloatEpsilon * std::abs(term) + kTinySquare;
  return bound < kHugeSquare ? static_cast<float>(std::max<double>(bound, -kHugeSquare)) : kFloatInfinity;
}

}  // namespace

template <class T>
bool ByteScreen<T>::serves(Index width) {
  // Under this, comparing a product with its floor takes longer than computing it.
  constexpr Index kLeastWidth = 8;
  return width >= kLeastWidth && panel_rows() > 0;
}

template <class T>
void ByteScreen<T>::set_left(const MatrixOf<T>& rows, const Values& balance) {
  constexpr T kLeastBalance = 1e-9;  // Any positive balance is right, and its inverse must be finite.
  balance_ = balance.cwiseMax(kLeastBalance);
  const Values inverse = balance_.cwiseInverse();
  balanced_.resize(tile_count(rows.cols(), kWidestFloats) * kWidestFloats);
  const Index words = tile_count(rows.cols(), 4);
  const Index segments = tile_count(words, kSegmentWords);
  const Index padded = tile_count(rows.rows(), kBandRows) * kBandRows;
  left_ = {rows.rows(),
           words,
           std::vector<std::int32_t>(padded * words),
           std::vector<std::int32_t>(padded * segments),
           std::vector<float>(padded),
           std::vector<float>(padded, kFloatInfinity)};
  length_ = error_ = 0;
  for (Index i = 0; i < rows.rows(); ++i) {
    const Index place = i % kBandRows;
    std::int32_t* codes = &left_.codes[(i - place) * words + place];
    const auto [scale, length, error] = encode(&rows(i, 0), inverse, 0, balanced_, codes, kBandRows);
    left_.scales[i] = scale;
    length_ = std::max(length_, length);
    error_ = std::max(error_, error);
    for (Index segment = 0; segment < segments; ++segment) {
      int low = 0;
      int high = 0;
      for (Index word = segment * kSegmentWords; word < std::min(words, (segment + 1) * kSegmentWords);
           ++word) {
        const auto bytes = std::bit_cast<std::array<std::int8_t, 4>>(codes[word * kBandRows]);
        low += bytes[0] + bytes[1];
        high += bytes[2] + bytes[3];
      }
      left_.starts[(i - place) * segments + segment * kBandRows + place] = start_of_sum(low, high);
    }
  }
  right_.codes.setZero(words * panel_rows());
  right_.scales.setZero(panel_rows());
  right_.slacks.setZero(panel_rows());
  right_.terms.resize(panel_rows());
}

template <class T>
void ByteScreen<T>::set_floor(Index row, double left_term, double floor) {
  const double margin = 4 * kFloatEpsilon * std::abs(left_term);
  left_.floors[row] = left_.scales[row] > 0 ? -raised(left_term + margin - floor) : -kFloatInfinity;
}

template <class T>
bool ByteScreen<T>::find_survivors(std::span<const T* const> right, const T* right_terms, Index most) {
  // The most by which float32 rounds an inner product, as a share of the product of the lengths. The extra
  // steps allow for the balancing and for the kernel's own arithmetic.
  const float rounding = static_cast<float>(balance_.size() + 16) * kFloatEpsilon;
  const Index panel = panel_rows();
  survivors_.clear();
  for (Index first = 0; first < std::ssize(right); first += panel) {
    right_.first_row = first;
    right_.rows = std::min(panel, std::ssize(right) - first);
    right_.terms.setConstant(-kHugeSquare);
    for (Index j = 0; j < right_.rows; ++j) {
      const auto [scale, length, error] =
          encode(right[first + j], balance_, kLargestCode, balanced_, &right_.codes[j], panel);
      const float code_length = length + error;
      right_.scales[j] = scale;
      right_.slacks[j] = scale * (length_ * error + (error_ + rounding * (length_ + error_)) * code_length);
      right_.terms[j] = scale > 0 ? raised(right_terms[first + j]) : kFloatInfinity;
    }
    screen_panel(left_, right_, survivors_);
    if (std::ssize(survivors_) > most) return false;
  }
  return true;
}

template class ByteScreen<float>;
template class ByteScreen<double>;

}  // namespace lingauss
