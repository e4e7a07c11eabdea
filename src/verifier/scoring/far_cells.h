#pragma once

#include <mutex>
#include <vector>

#include "lingauss/verifier.h"

namespace lingauss {

/// Whether the chain is another program's, which comes with no record of its training rows.
bool is_imported(const Verifier& verifier);

/// Whether a row with gaps can pass the stages.
bool takes_gaps(const Verifier& verifier);

/// The mean of raw rows that the chain begins by taking off, or zeros.
Vector raw_centre(const Verifier& verifier);

/// The cells of an embedding that dwarf its others, as a gap code does. This needs no unit.
std::vector<Index> dwarfing_cells(const Vector& row);

/// Finds the cells of raw rows that lie far outside anything in training, as a gap code or another unit does.
/// The limits are those of the verifier's population, or those of a plain model's Gaussians. An imported
/// chain knows no unit, so its rows are judged by their own other cells. Threads may share one.
class FarCells {
 public:
  /// The verifier must outlive this.
  explicit FarCells(const Verifier& verifier);

  /// Quick, and false for nearly every row without one.
  [[nodiscard]] bool may_be_in(Rows rows, Index i);
  /// The farthest comes first.
  [[nodiscard]] std::vector<Index> of(const Vector& row);
  /// What a far value of this column is far outside.
  [[nodiscard]] std::string describe_ordinary(Index column) const;

 private:
  /// Of each column, in both precisions.
  struct Limits {
    Limits() = default;
    Limits(Vector least, Vector most);

    [[nodiscard]] bool exclude(Rows rows, Index i) const;

    Vector lower;
    Vector upper;
    Eigen::VectorXf lower_float32;
    Eigen::VectorXf upper_float32;
  };

  const Limits& limits();
  std::vector<Index> of_embedding(const Vector& row);

  const Verifier& verifier_;
  const Population* population_;
  /// False where the model knows no unit.
  bool has_limits_;
  bool judges_by_row_;
  /// One of the two below is found once a row needs it.
  std::once_flag settled_;
  Limits limits_;
  /// How much each raw column weighs in an imported chain.
  Vector weights_;
};

}  // namespace lingauss
