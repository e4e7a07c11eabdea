#pragma once

#include <mutex>
#include <span>
#include <vector>

#include "lingauss/warnings.h"
#include "verifier/scoring/far_cells.h"
#include "verifier/scoring/row_lengths.h"

// What is no measurement is not scored as one. A row's fate rests on the model and on that row alone.

namespace lingauss {

/// Whether arithmetic in `precision` keeps this verifier's scores accurate.
bool is_precise_enough(const Verifier& verifier, Precision precision);

/// Raw rows as they are to be scored.
struct ScreenedRows {
  Rows given;
  /// All the rows, where any had to be scaled to the training rows' length.
  Matrix scaled = {};
  /// The samples that each row stands for, which is none for a failed extraction. Empty means 1.
  std::vector<Index> counts = {};
  /// The rows that have far cells, ascending.
  std::vector<Index> far = {};

  [[nodiscard]] Rows rows() const { return scaled.size() > 0 ? Rows(scaled) : given; }
};

/// Threads may share one.
class RowScreen {
 public:
  /// The verifier must outlive this.
  explicit RowScreen(const Verifier& verifier)
      : verifier_(verifier), far_cells_(verifier), lengths_(verifier) {}

  /// `sets` and `counts` are those of `Sets::add`. Warnings call the first row `first_row`. Throws for a row
  /// whose length cannot be mended.
  ScreenedRows look(Rows rows, std::span<const Index> sets, std::span<const Index> counts, Index first_row,
                    const Execution& execution);
  /// Takes the far cells out of a screened row, and says whether any cell is left.
  bool trim(Vector& row);
  /// Of all the rows that it has looked at.
  void warn(Warnings& warnings) const;

 private:
  enum class Fate : std::uint8_t { ordinary, zeros, unobserved, scaled, far, scaled_and_far, refused };

  struct Found {
    Index first = 0;
    Index count = 0;

    /// Says whether the row is now the first.
    bool add(Index row) {
      if (count++ == 0 || row < first) first = row;
      return first == row;
    }
  };

  Fate fate_of(Rows rows, Index i, bool is_average);
  bool is_failed_extraction(Rows rows, Index i);
  void note_far(Index number, Rows rows, Index i);

  const Verifier& verifier_;
  FarCells far_cells_;
  RowLengths lengths_;
  std::once_flag judged_zeros_;
  bool zeros_are_ordinary_ = false;

  std::mutex mutex_;
  Found zeros_;
  Found unobserved_;
  Found scaled_;
  Found far_;
  /// The first far row's farthest cell.
  Index far_column_ = 0;
  double far_value_ = 0;
};

/// The rows at the training rows' one length, for what reads raw rows without making sets of them.
ScreenedRows at_training_length(const Verifier& verifier, Rows rows, const Execution& execution);

/// The warnings of `Sets::add`, for a caller that adds the rows in another order.
void warn_of_rows(const Verifier& verifier, Rows rows, std::span<const Index> sets, Warnings& warnings);

}  // namespace lingauss
