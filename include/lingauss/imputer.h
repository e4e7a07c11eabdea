#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "lingauss/dataset.h"
#include "lingauss/low_rank_gaussian.h"
#include "lingauss/table_schema.h"
#include "lingauss/warnings.h"

// A categorical column holds a category's number, from 0. Any other value there, such as the number of a
// category that training did not have, is kept in the result and says nothing about the row's other cells.

namespace lingauss {

/// What the numeric columns go through before they are taken to be Gaussian.
enum class Warp : std::uint8_t {
  /// They are only scaled.
  none,
  /// The logarithm, for those that are skewed and never negative.
  log,
  /// Each column's ranks, as normal scores.
  rank
};

/// How numbers become the c columns of a model: (warped value - centre) / scale.
struct ColumnCoding {
  Warp warp = Warp::none;
  Vector centres;
  Vector scales;
  /// 3 x c, and NaN for a column that has no logarithm: what is added to a value first, and then the least
  /// and greatest sums whose logarithm is taken. Above that, the warp goes straight on.
  Matrix logarithms;
  /// 2 x knots: the piecewise linear rank warps, one column's after another's, with values above their
  /// scores.
  Matrix knots;
  /// Where each column's knots end. It may have none.
  std::vector<Index> knot_ends;
};

/// One of the models that an imputer averages: a mixture of k Gaussians in the c columns of a coding.
struct ImputerMember {
  /// Its place among the codings.
  Index coding = 0;
  /// Its share of the average.
  double weight = 1;
  /// In rows. Infinite for a member that is Bayesian PCA itself.
  double shrinkage = 0;
  /// k: the rows' worth of evidence behind each cluster. Their shares are the clusters' weights.
  Vector cluster_rows;
  /// k x c
  Matrix means;
  /// (k c) x c, one below the other. Empty for Bayesian PCA, which has k = 1 and the next three.
  Matrix covariances;
  /// As in `LowRankGaussian::Parameters`.
  Matrix loadings;
  Vector noise_variance;
  Matrix uncertainty;
};

/// How the imputer did on the cells that tuning held out. A number's error is its root mean square, in units
/// of its column's deviation, and a category's is the share that was wrong. NaN where there were no such
/// cells.
struct ImputerValidation {
  Index cells = 0;
  double number_error = 0;
  double category_error = 0;
  /// The same two for the columns' means and commonest categories.
  double mean_error = 0;
  double mode_error = 0;
  /// 2 x d: each column's error, above that of its mean or commonest category.
  Matrix column_errors;
};

struct Intervals {
  /// n x d each. Both are the value of an observed cell, and the fill of a category.
  Matrix low;
  Matrix high;
};

struct Cell {
  Index row;
  Index column;
};

/// Fills a table's gaps by an average of Gaussian mixtures. It is immutable. A row's result does not depend
/// on the other rows, so a large table can go through in blocks. Fills, intervals and draws respect the
/// limits of censored cells.
class Imputer {
 public:
  struct Parameters {
    /// d: what fills a column that the models lack. That is its constant, or NaN where nothing was observed.
    /// For a categorical column it is the commonest category, which has no indicator, or NaN if none repeats.
    Vector defaults;
    /// d: the least that a fill may be, which keeps a positive column's fills positive.
    Vector floors;
    /// 6 x d: the lower and upper limits past which a cell is unusual, suspect and surely an outlier.
    Matrix outlier_limits;
    std::vector<Index> categorical_columns;
    /// Empty, or d: the limit below which a gap lies unless it has one of its own. NaN is no limit.
    Vector detection_limits;
    /// For each of the models' c columns, the table's column that it comes from, in ascending order.
    std::vector<Index> sources;
    /// For each, the category that it indicates, or -1 for a number.
    std::vector<Index> categories;
    std::vector<ColumnCoding> codings;
    std::vector<ImputerMember> members;
    /// Members that were fitted again to reweighted rows: the Bayesian bootstrap. Draws take them in turn.
    std::vector<ImputerMember> replicates;
    /// What the held-out cells showed the intervals to need, as a factor on their normal quantile.
    double widening = 1;
    ImputerValidation validation;
  };

  /// Throws `InvalidInput` unless the parts agree.
  explicit Imputer(Parameters parameters);

  [[nodiscard]] const Parameters& parameters() const;
  [[nodiscard]] Index columns() const { return parameters().defaults.size(); }

  /// Fills each gap with its conditional mean, or its likeliest category, whose deviation is NaN.
  [[nodiscard]] Imputation<double> impute(const Cells& rows, bool with_deviations = false,
                                          const Execution& execution = {}) const;

  /// Central intervals, which follow the column's skew.
  [[nodiscard]] Intervals interval(const Cells& rows, double level = 0.95,
                                   const Execution& execution = {}) const;

  /// Laid out and numbered as by `LowRankGaussian`. Each copy has its own draw of the model's parameters.
  [[nodiscard]] Matrix sample_missing(const Cells& rows, Index draws, std::uint64_t seed, Index first_row = 0,
                                      const Execution& execution = {}) const;

  /// The cells that are too far out to be believed, row by row. They are kept, and taken as gaps for the
  /// others' sake.
  [[nodiscard]] std::vector<Cell> outliers(const Cells& rows, Warnings* warnings = nullptr) const;

 private:
  struct Prepared;
  std::shared_ptr<const Prepared> prepared_;
};

struct ImputerOptions {
  /// Without a value, each of these two is chosen on held-out cells.
  std::optional<Index> clusters = std::nullopt;
  std::optional<Warp> warp = std::nullopt;
  /// Whether to discount outlying cells.
  bool robust = true;
  std::vector<Index> categorical_columns = {};
  std::uint64_t seed = 0;
  DetectionLimit detection_limit = {};
};

struct ImputerFit {
  Imputer model;
  /// It has no likelihood. Its warnings name the outliers and the empty columns.
  FitSummary summary;
};

/// It reads the data once, and fits a bounded sample of the rows.
ImputerFit fit_imputer(const Dataset& data, const ImputerOptions& options = {},
                       const Execution& execution = {});

/// Leaves `schema` only the categories that the imputer can fill, each of which several rows had. Both number
/// them anew by name, since the order of first appearance would give the first rows away.
Imputer keep_filled_categories(const Imputer& imputer, TableSchema& schema);

}  // namespace lingauss
