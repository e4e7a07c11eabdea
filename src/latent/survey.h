#pragma once

#include "latent/tally.h"
#include "lingauss/dataset.h"

namespace lingauss {

/// Centred moments of each column's observed cells.
struct ColumnMoments {
  Index rows = 0;
  Vector counts;
  /// One of the column's values. Means are kept relative to it, so a large offset costs no digits and a
  /// constant column has no scatter at all.
  Vector origins;
  Vector means;
  Vector squares;
  /// The lower triangle of the scatter matrix. Empty once a gap has been seen, or if it was not wanted.
  Matrix scatter;

  void merge(const ColumnMoments& other);
  void exchange(Wire& wire) { wire(rows, counts, origins, means, squares, scatter); }
};

/// The first pass of every fit. For complete rows it is often the only one.
class SurveyPass final : public Pass {
 public:
  static constexpr std::string_view kKind = "latent survey";

  SurveyPass() = default;
  /// The scatter matrix is gathered for complete rows of at most `widest_scatter` columns.
  explicit SurveyPass(Index widest_scatter) : widest_scatter_(widest_scatter) {}

  [[nodiscard]] std::string_view kind() const override { return kKind; }
  void add(const Block& block, const Execution& execution) override;
  void merge(const Pass& other) override { moments_.merge(dynamic_cast<const SurveyPass&>(other).moments_); }
  void exchange(Wire& wire) override { wire(widest_scatter_, moments_); }

  ColumnMoments take() { return std::move(moments_.total()); }

 private:
  Index widest_scatter_ = 0;
  Tally<ColumnMoments> moments_;
};

}  // namespace lingauss
