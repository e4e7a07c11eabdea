#pragma once

#include <memory>

#include "compute/reduction.h"
#include "latent/conditioning.h"
#include "lingauss/dataset.h"

namespace lingauss {

/// Sums over the rows, in the frame where the model's mean is 0 and its noise is 1. With u = [z; 1]:
struct Expectations {
  /// log |M| + y' C^-1 y
  double misfit = 0;
  /// d: y_j^2
  Vector squares;
  /// (q + 1) x d: E[u] y_j
  Matrix cross;
  /// E[u] E[u]'
  Matrix mean_moments;
  /// E[uu'] as a record: over tiles without gaps, and over the others.
  Vector complete_moments;
  Vector gappy_moments;
  /// d records: E[uu'] over the rows that have column j, in tiles with gaps.
  Matrix column_moments;

  /// E[uu'] over all rows.
  [[nodiscard]] Matrix moments() const;

  /// Each column's normal matrix, as a record of size q + 1 with b = 0. One serves all if there was no gap.
  [[nodiscard]] Matrix normal_matrices() const;

  void merge(const Expectations& other);
  void exchange(Wire& wire);
};

/// The E-step.
class ExpectationPass final : public Pass {
 public:
  static constexpr std::string_view kKind = "latent expectation";

  ExpectationPass() = default;
  /// The arguments are those of `Conditioner`.
  ExpectationPass(ColumnFrame frame, Matrix loadings, Matrix uncertainty, Index gappy_rows);

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  void add(const Block& block, const Execution& execution) override;
  void merge(const Pass& other) override { sums_.merge(dynamic_cast<const ExpectationPass&>(other).sums_); }
  void exchange(Wire& wire) override { wire(frame_, loadings_, uncertainty_, gappy_rows_, sums_); }

  Expectations take() { return std::move(sums_.total()); }

 private:
  void add_tile(ConditionedTile& tile, Expectations& sums) const;

  ColumnFrame frame_;
  Matrix loadings_;
  Matrix uncertainty_;
  Index gappy_rows_ = 0;
  WorkerSums<Expectations> sums_;

  // Made from the above where the rows are, and never sent.
  std::unique_ptr<Conditioner> conditioner_;
  std::vector<std::unique_ptr<ConditionedTile>> tiles_;
  bool noise_is_faint_ = false;
};

/// The M-step's regression of each column on [z; 1].
struct ColumnRegression {
  /// d x (q + 1)
  Matrix coefficients;
  /// The inverses of the normal matrices, as records.
  Matrix inverses;
};

/// `normal` is from `normal_matrices`, with any ridge added.
ColumnRegression regress_columns(Matrix normal, const Matrix& cross, bool want_inverses);

/// Parameter expansion: the T for which [z; 1] = T [z'; 1] and z' has mean 0 and covariance I over the rows.
/// Coefficients times T then describe the same rows in terms of z'.
Matrix latent_standardiser(const Matrix& moments);

}  // namespace lingauss
