#pragma once

#include <vector>

#include "base/wire.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"

namespace lingauss {

/// A sum S of outer products of rows. While there are fewer rows than columns it keeps the rows, so wide
/// data never meets a d x d matrix.
class Scatter {
 public:
  Scatter() = default;
  explicit Scatter(Index columns) : columns_(columns) {}

  void add(const Eigen::Ref<const Matrix>& rows, const Execution& execution = kSerial);
  void merge(const Scatter& other, const Execution& execution = kSerial);
  /// For a kernel that adds to it directly. The upper triangle is undefined.
  View<double> lower_triangle();
  void exchange(Wire& wire) { wire(columns_, kept_rows_, pieces_, lower_); }

  [[nodiscard]] Vector diagonal() const;
  [[nodiscard]] Matrix dense(const Execution& execution) const;
  /// V'S V
  [[nodiscard]] Matrix project(const Matrix& projection, const Execution& execution) const;
  /// At most d rows whose outer products sum to S.
  [[nodiscard]] Matrix factor() const;
  /// The eigenpairs of diag(scale) S diag(scale) whose values exceed `threshold` times the largest.
  [[nodiscard]] Spectrum spectrum(const Vector& scale, double threshold, const Execution& execution) const;

 private:
  [[nodiscard]] bool is_dense() const { return lower_.size() > 0; }
  void make_dense(const Execution& execution);
  [[nodiscard]] Matrix stacked_pieces() const;

  Index columns_ = 0;
  Index kept_rows_ = 0;
  std::vector<Matrix> pieces_;
  Matrix lower_;
};

}  // namespace lingauss
