#pragma once

#include "base/reduction.h"
#include "lingauss/dataset.h"
#include "table/column_transform.h"

// Y below is the table in a transform's coordinates, with 0 for each gap.

namespace lingauss {

/// Gathers Y'Y, or given a basis B gathers B Y'Y without forming Y'Y.
class CovariancePass final : public Pass {
 public:
  static constexpr std::string_view kKind = "latent covariance";

  CovariancePass() = default;
  CovariancePass(ColumnTransform transform, Matrix basis)
      : transform_(std::move(transform)), basis_(std::move(basis)) {}

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  void add(const Block& block, const Execution& execution) override;
  void merge(const Pass& other) override;
  void exchange(Wire& wire) override { wire(transform_, basis_, sum_, compact_sum_); }
  [[nodiscard]] bool takes(const Cells& cells) const override;

  Matrix take();

 private:
  void add_compact(const Block& block, const Execution& execution);

  ColumnTransform transform_;
  Matrix basis_;
  WorkerSums<MatrixSum> sum_;
  /// What tables that are not dense add to it, transposed and padded.
  WorkerSums<MatrixSum> compact_sum_;
};

/// Collects the rows themselves, in any order. With fewer rows than columns, they are the smallest summary
/// that gives the covariance's whole spectrum.
class WideRowsPass final : public Pass {
 public:
  static constexpr std::string_view kKind = "latent wide rows";

  WideRowsPass() = default;
  /// Sets aside room for this many values.
  explicit WideRowsPass(Index values) { values_.reserve(values); }

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  void add(const Block& block, const Execution& execution) override;
  void merge(const Pass& other) override;
  void exchange(Wire& wire) override { wire(values_); }

  [[nodiscard]] Rows rows(Index width) const {
    return {values_.data(), std::ssize(values_) / width, width, width};
  }

 private:
  std::vector<double> values_;
};

}  // namespace lingauss
