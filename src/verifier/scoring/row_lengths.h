#pragma once

#include "lingauss/verifier.h"
#include "table/profile.h"

namespace lingauss {

/// Judges the Euclidean lengths of raw rows. Where the training rows were scaled to one length, so are these.
/// Otherwise a length was evidence, and no scaling can bring it back.
class RowLengths {
 public:
  explicit RowLengths(const Verifier& verifier);

  [[nodiscard]] bool scales() const {
    return record_.least_length > 0 && record_.least_length == record_.most_length;
  }
  /// What row `i` is to be multiplied by, or 0 where it is of another length and cannot be scaled. An average
  /// of several samples may be shorter than they are.
  [[nodiscard]] double factor(Rows rows, Index i, bool is_average) const;
  /// Throws for such a row.
  [[noreturn]] void refuse(Rows rows, Index i) const;

 private:
  [[nodiscard]] bool fits(double length, double slack, bool is_average) const;

  RowRecord record_;
  ValueRange ordinary_;
};

}  // namespace lingauss
