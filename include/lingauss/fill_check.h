#pragma once

#include <string>
#include <vector>

#include "lingauss/low_rank_gaussian.h"

namespace lingauss {

/// Looks through imputed tables for values that their column's training values make implausible. A model that
/// does not know those values passes everything.
class FillCheck {
 public:
  explicit FillCheck(const LowRankGaussian& model);

  /// `filled` is `rows` after `impute`. A table may come in blocks.
  void add(const Cells& rows, const Rows& filled);

  /// `names` are the columns', or empty.
  [[nodiscard]] std::vector<Message> warnings(std::vector<std::string> names = {}) const;

 private:
  void add_dense(const Rows& rows, const Rows& filled);

  Matrix observed_range_;
  Vector noise_deviations_;
  Vector lowest_;
  Vector highest_;
  Vector fills_;
  Vector negative_fills_;
};

}  // namespace lingauss
