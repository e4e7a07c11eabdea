#pragma once

#include <span>

#include "table/censoring.h"
#include "table/masked_tile.h"

// Expectation propagation (Minka 2001) for cells that are known only to lie within limits, in coordinates
// where the model's mean is 0 and its noise is 1. Such a cell's likelihood is a function of f = w'z. A
// Gaussian site, exp(-tau f^2 / 2 + nu f), stands in for it, and is chosen to give z the same mean and
// covariance as the true likelihood would beside the other sites. With one censored cell in a row, all
// results are exact.

namespace lingauss {

/// What a model knows of censored cells beside their `Limits`. It owns nothing.
struct Censoring {
  /// Empty, or one for each of the table's columns.
  const Vector* detection_limits;
  const SoftEdges* edges;
  /// As in `LowRankGaussian::Parameters`.
  const Matrix* uncertainty;
  /// A row's sweeps end when no update moves its posterior by this many deviations.
  double tolerance;
};

/// The censored cells of a tile. Each thread has its own.
class CensoredCells {
 public:
  struct Site {
    /// Among the transform's coordinates.
    Index column;
    double low;
    double high;
    SoftEdge edge;
    /// The mean of f given the observed cells. Limits, means and nu are taken from it, so that they stay
    /// small.
    double origin = 0;
    double tau = 0;
    double nu = 0;
    /// Of f, given all the row's other cells.
    double cavity_mean = 0;
    double cavity_variance = 0;
  };

  /// `loadings` is d x q, and must outlive this.
  CensoredCells(const Matrix& loadings, Censoring censoring);

  /// False if the rows have no censored cell. `first_row` numbers them in errors.
  bool load(const Cells& rows, Index first_row, const ColumnTransform& transform);

  [[nodiscard]] std::span<const Site> of(Index row) const {
    return {sites_.data() + starts_[row], sites_.data() + starts_[row + 1]};
  }
  /// For each column, the rows in which it is censored.
  [[nodiscard]] std::span<const MaskedTile::RowSet> rows_by_column() const { return rows_by_column_; }

  /// Adds the cells' share of the loadings' uncertainty to the rows' packed systems.
  void add_uncertainty_to(Matrix& systems) const;

  /// Each row of `posteriors` is z's packed covariance and mean given the observed cells. Conditions it on
  /// the limits too.
  void propagate(Matrix& posteriors);

  /// For each row, the log probability of its limits given its observed cells.
  [[nodiscard]] const Vector& log_probabilities() const { return log_probabilities_; }

  /// The expected sufficient statistics of the cells' unknown values y, with u = [z; 1].
  struct Sums {
    /// d: the number of cells, and E[y^2].
    Vector counts;
    Vector squares;
    /// d x (q + 1), padded: E[u y]
    Matrix cross;
    /// d packed matrices: (1 - tau) E[uu'], the information that a value would add to a limit's.
    Matrix missing_information;

    void merge(const Sums& other);
    void exchange(Wire& wire);
  };

  /// `moments` holds each row's packed E[uu'].
  void accumulate(const Matrix& moments, Sums& sums);

 private:
  template <int Bytes>
  struct Row;

  Index rank_;
  const Matrix* given_loadings_;
  /// The same, padded, with room for one more value. They are copied when a limit is first seen.
  Matrix loadings_;
  Censoring censoring_;
  std::vector<CensoredCell> found_;
  std::vector<Site> sites_;
  std::vector<Index> starts_;
  std::vector<MaskedTile::RowSet> rows_by_column_;
  /// For each row, q + 1 padded rows: the covariance of z, and how far the limits move its mean.
  Matrix states_;
  Vector log_probabilities_;
};

}  // namespace lingauss
