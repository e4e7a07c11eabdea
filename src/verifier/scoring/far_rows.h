#pragma once

#include <mutex>
#include <optional>
#include <span>

#include "lingauss/verifier.h"
#include "lingauss/warnings.h"

namespace lingauss {

/// Finds raw rows that lie far outside anything in training, as those with a gap code or in other units do.
/// The limits are those of the verifier's population, or those of a plain model's Gaussians. Other verifiers
/// have none.
class FarRows {
 public:
  /// A row whose entry in `sets` is negative is passed over.
  FarRows(const Verifier& verifier, Rows rows, std::span<const Index> sets = {});

  /// Looks at some of the rows, best while they are in the cache. Threads may call this at the same time.
  void look(Index first, Index count);
  void warn(Warnings& warnings) const;

 private:
  struct Found {
    Index first = 0;
    Index count = 0;

    void add(Index row) { first = count++ == 0 ? row : std::min(first, row); }
  };

  /// Of each column, in the rows' own precision too.
  struct Limits {
    Limits() = default;
    Limits(Vector least, Vector most, Precision precision);

    [[nodiscard]] bool exclude(Rows rows, Index i) const;

    Vector lower;
    Vector upper;
    Eigen::VectorXf lower_float32;
    Eigen::VectorXf upper_float32;
  };

  [[nodiscard]] Limits about_mean(const Vector& deviations) const;
  [[nodiscard]] Limits exact_limits() const;
  [[nodiscard]] bool is_short(Index row) const;

  const JointBayesian& model_;
  const Population* population_;
  Rows rows_;
  std::span<const Index> sets_;
  /// Nearly every ordinary row lies within these. They are empty where nothing is known.
  std::optional<Limits> inner_;
  /// The limits themselves, found once a row needs them.
  std::once_flag settled_;
  Limits exact_;
  std::mutex mutex_;
  Found far_;
  Found short_;
};

/// The warnings of `Sets::add`, for a caller that adds the rows in another order.
void warn_of_rows(const Verifier& verifier, Rows rows, std::span<const Index> sets, Warnings& warnings);

}  // namespace lingauss
