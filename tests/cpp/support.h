#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <limits>
#include <string>

#include "base/parallel.h"
#include "base/random.h"
#include "lingauss/dataset.h"
#include "lingauss/error.h"
#include "lingauss/execution.h"

namespace lingauss {

inline constexpr double kGap = std::numeric_limits<double>::quiet_NaN();

inline Matrix with_gaps(Matrix rows, double share, Random& random) {
  std::bernoulli_distribution hide(share);
  for (Index i = 0; i < rows.size(); ++i) {
    if (hide(random)) rows.data()[i] = kGap;
  }
  return rows;
}

/// The rows in blocks, last block first, each seen by its own copy of the pass as on a cluster.
inline Dataset scattered_rows(const Matrix& rows, Index block, int* passes = nullptr,
                              std::span<const Index> labels = {}) {
  return Dataset::remote([&rows, block, passes, labels](Pass& pass) {
    if (passes) ++*passes;
    const std::string packed = pack(pass);
    for (Index end = rows.rows(); end > 0; end -= block) {
      const Index first = std::max<Index>(0, end - block);
      const auto part = unpack(packed);
      part->add({Rows(rows).slice(first, end - first),
                 labels.empty() ? labels : labels.subspan(first, end - first), first},
                kSerial);
      pass.merge(*unpack(pack(*part)));
    }
  });
}

/// Equal to within `tolerance` times the largest expected entry.
inline testing::AssertionResult near(const Matrix& actual, const Matrix& expected, double tolerance = 1e-9) {
  if (actual.rows() != expected.rows() || actual.cols() != expected.cols()) {
    return testing::AssertionFailure() << "the shapes differ";
  }
  const double error = (actual - expected).cwiseAbs().maxCoeff<Eigen::PropagateNaN>();
  if (error <= tolerance * expected.cwiseAbs().maxCoeff()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the largest error is " << error;
}

/// The call throws `InvalidInput`, with `words` in its message.
inline testing::AssertionResult refuses(const std::function<void()>& call, const std::string& words) {
  try {
    call();
  } catch (const InvalidInput& error) {
    if (std::string(error.what()).find(words) != std::string::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the message is: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

/// Runs `check` at each SIMD level that this processor has.
inline void at_each_simd_level(const std::function<void()>& check) {
  for (const SimdLevel level : {SimdLevel::portable, SimdLevel::avx2, SimdLevel::avx512}) {
    if (limit_simd_level(level) != level) continue;
    SCOPED_TRACE("SIMD level " + std::to_string(static_cast<int>(level)));
    check();
  }
}

}  // namespace lingauss
