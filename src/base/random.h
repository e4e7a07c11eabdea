#pragma once

#include <random>

#include "lingauss/matrix.h"

namespace lingauss {

using Random = std::mt19937_64;

inline Matrix standard_normal(Index rows, Index columns, Random& random) {
  std::normal_distribution<double> normal;
  Matrix draws(rows, columns);
  for (Index i = 0; i < draws.size(); ++i) draws.data()[i] = normal(random);
  return draws;
}

}  // namespace lingauss
