#pragma once

#include <cstdint>
#include <vector>

#include "lingauss/matrix.h"

// Rows as 8-bit codes, and the kernel that multiplies them.
//
// A word holds four neighbouring codes of a row. The processor multiplies unsigned bytes by signed ones, so
// right codes have `kLargestCode` added, and each sum starts at minus what that adds. VNNI adds a word's four
// products to a 32-bit sum in one instruction. Without it, a word's two halves each add two products to a
// 16-bit sum. Those sums may wrap around on the way, but their true values fit: over a segment of
// `kSegmentWords` words, the codes in either half of a row's words have a Euclidean length of at most
// `kLongestHalf`.

namespace lingauss {

/// Two products of 90 and 2 x 90 stay under 2^15, where the instruction for pairs saturates.
inline constexpr int kLargestCode = 90;
/// Its square is under 2^15.
inline constexpr int kLongestHalf = 181;
/// Longer segments would need coarser codes, and shorter ones would widen their sums more often.
inline constexpr Index kSegmentWords = 64;
/// The left rows whose sums fit in the registers.
inline constexpr Index kBandRows = 6;

/// Bands of `kBandRows` rows, the last filled up with zeros.
struct LeftCodes {
  Index rows = 0;
  /// Of each row.
  Index words = 0;
  /// For each band and word, that word of each row.
  std::vector<std::int32_t> codes;
  /// For each band and segment, the start of each row's sum.
  std::vector<std::int32_t> starts;
  std::vector<float> scales;
  /// Each row's floor, less its term.
  std::vector<float> floors;
};

/// A panel of up to `panel_rows()` rows.
struct RightCodes {
  Index first_row = 0;
  Index rows = 0;
  /// For each word, that word of each row.
  Eigen::VectorXi codes;
  Eigen::VectorXf scales;
  /// What the codes' errors may add to a product, in units of the left row's scale.
  Eigen::VectorXf slacks;
  Eigen::VectorXf terms;
};

struct RowPair {
  int left;
  int right;
};

/// 0 at a SIMD level that has no kernel.
Index panel_rows();

/// Where a sum starts, given the sums of a left row's codes in the low and the high halves of a segment's
/// words.
std::int32_t start_of_sum(int low, int high);

/// Appends the pairs for which left.scale (right.scale p.q + slack) + term is not under the floor.
void screen_panel(const LeftCodes& left, const RightCodes& right, std::vector<RowPair>& survivors);

}  // namespace lingauss
