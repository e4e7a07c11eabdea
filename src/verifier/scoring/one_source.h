#pragma once

#include <vector>

#include "lingauss/verifier.h"

// Whether some rows have one source, by the verifier's own ratios of their pairs.
//
// Between two rows of one source, the reciprocal of a likelihood ratio has the expectation 1. So has its mean
// over any pairs, however they depend on each other. By Markov's inequality, at most a share p of the sets
// from one source have a mean over 1 / p. Unlike a test of the rows' scatter, that keeps its power for one
// stranger among many, and passes over variation that tells no sources apart.

namespace lingauss {

class OneSourceTest {
 public:
  /// Of a larger set, so many evenly spread rows are tested, and it is not split.
  static constexpr Index kMostRows = 300;

  OneSourceTest(const Verifier& verifier, Rows rows, const Execution& execution);

  /// NaN unless two rows have anything observed.
  [[nodiscard]] double p_value() const;
  /// The rows' positions, in one group unless the p-value is under `level`. Each group then passes the test.
  /// They come in the order of their first rows.
  [[nodiscard]] std::vector<std::vector<Index>> groups(double level) const;

 private:
  Index rows_;
  /// Of each pair. It is 0 on the diagonal, and where a row has nothing observed.
  Matrix scores_;
};

}  // namespace lingauss
