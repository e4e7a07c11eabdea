#pragma once

#include <functional>

#include "linalg/products.h"

namespace lingauss {

/// Whether `add_gram_by_panels` beats BLAS on `a`.
bool suits_gram_panels(Operand<double> a);

/// `add_gram` on one thread. It packs `a` once where dsyrk packs it twice, and wastes less on the diagonal.
void add_gram_by_panels(Operand<double> a, double weight, double* sum, Index sum_stride);

/// Adds the outer products of centred rows to the lower triangle of a sum, at twice the speed of float64: a
/// short block of rows is multiplied in float32, and the blocks are added up in float64.
class Float32Gram {
 public:
  /// The fewest rows from which `limits_for` can judge, or 0 where float32 would be no faster.
  static Index rows_to_judge_by(Index columns);
  /// From the scatter of some rows, the largest value of each column that float32 may take in as many rows
  /// again. Empty where the scatter is so ill-conditioned that rounding would show.
  static Eigen::VectorXf limits_for(Matrix scatter, Index rows);

  /// `sum` must outlive this. `fetch_more` is called about once a microsecond during a product, when the
  /// memory is idle, so that the rows to come can be asked for.
  Float32Gram(const Eigen::VectorXf& limits, View<double> sum, std::function<void()> fetch_more = [] {});

  /// False if the row passes a limit, and is therefore left to float64.
  bool try_add(const double* row);
  /// Brings the sum up to date.
  void flush();

 private:
  /// Padded with zeros, as the panels are.
  Eigen::VectorXf limits_;
  View<double> sum_;
  std::function<void()> fetch_more_;
  Eigen::VectorXf panels_;
  Index rows_ = 0;
};

}  // namespace lingauss
