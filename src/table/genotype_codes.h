#pragma once

#include <limits>

#include "lingauss/cells.h"

namespace lingauss {

/// What each two-bit code stands for.
inline constexpr double kGenotypeValues[] = {2, std::numeric_limits<double>::quiet_NaN(), 1, 0};
inline constexpr unsigned kGenotypeGap = 1;

inline double genotype_value(const Genotypes& rows, Index i, Index j) {
  const auto place = static_cast<std::size_t>(rows.first + i);
  const unsigned byte = (rows.codes + j * rows.stride)[place / 4];
  return kGenotypeValues[byte >> place % 4 * 2 & 3U];
}

}  // namespace lingauss
