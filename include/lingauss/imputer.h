#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "lingauss/dataset.h"
#include "lingauss/low_rank_gaussian.h"
#include "lingauss/possible_values.h"
#include "lingauss/related_rows.h"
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
  /// In rows. Infinite for a member that is the base model itself.
  double shrinkage = 0;
  /// k: the rows' worth of evidence behind each cluster. Their shares are the clusters' weights.
  Vector cluster_rows;
  /// k x c
  Matrix means;
  /// (k c) x c, one below the other. Empty for the base model, which has k = 1 and the next three.
  Matrix covariances;
  /// As in `LowRankGaussian::Parameters`.
  Matrix loadings;
  Vector noise_variance;
  Matrix uncertainty;
  /// Of a replicate, or empty. A row is a band of predicted means. Each of the c columns has the band's coded
  /// start, or NaN if it is drawn from the mixture itself, and then the share of each of its `levels`.
  Matrix bands;
};

/// Regression trees as nested rules, with an entry in each list. A rule holds if its feature's bin is among
/// the bits of `bins`, and then adds its value. Otherwise it is skipped with those inside it: `length` in
/// all.
struct TreeRules {
  std::vector<Index> features;
  std::vector<Index> bins;
  std::vector<Index> lengths;
  std::vector<double> values;

  [[nodiscard]] Index size() const { return std::ssize(values); }
};

/// One Gaussian, and trees for what it leaves of each of the c columns.
struct ImputerBoosting {
  ImputerMember guide;
  /// c, or empty for none: how far a mean moves from the members' toward the boosted one.
  Vector weights;
  /// c x 63: where a coded number's bins end.
  Matrix edges;
  /// Their features are the table's columns that the models have, and then the guide's prediction.
  TreeRules rules;
  /// Where each column's rules end.
  std::vector<Index> rule_ends;
};

/// What fills a column of k categories, where that is more than get indicators.
struct ClassDensities {
  Index column = 0;
  std::vector<Index> categories;
  Vector shares;
  /// f of the models' columns, in this one of the codings.
  Index coding = 0;
  std::vector<Index> features;
  /// k x f, and f x f within a category.
  Matrix means;
  Matrix covariance;
};

/// How the imputer did on the cells that tuning held out. A number's error is its root mean square, in units
/// of its column's deviation, and a category's is the share that was wrong. NaN where there were no such
/// cells. The overall figures weigh each column by its gaps.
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

/// Columns whose values go missing the more often the lower they are.
struct ImputerCurve {
  /// In ascending order. Empty for a table without a curve.
  std::vector<Index> columns = {};
  DetectionCurve shape = {};
  /// Whether the curve, and all else that the imputer holds of these columns, is of their natural logarithms.
  /// A fill is then the exponential of the mean logarithm.
  bool takes_logarithms = false;
  /// Whether that is rounded.
  bool is_whole = false;

  [[nodiscard]] bool empty() const { return columns.empty(); }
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

/// Fills a table's gaps by an average of Gaussian mixtures. It is immutable. Unless it has `related` members
/// and the rows have `Cells::keys`, a row's result does not depend on the others, so a large table can go
/// through in blocks. Fills, intervals and draws respect the limits of censored cells.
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
    /// For each, the category that it indicates, or -1 for a number or an ordered category.
    std::vector<Index> categories;
    std::vector<ColumnCoding> codings;
    std::vector<ImputerMember> members;
    /// Members that were fitted again to reweighted rows: the Bayesian bootstrap. Draws take them in turn.
    std::vector<ImputerMember> replicates;
    /// What the held-out cells showed the intervals to need, as a factor on their normal quantile.
    double widening = 1;
    RelatedRows related = {};
    ImputerCurve curve = {};
    ImputerValidation validation;

    // Each of the rest may be empty.

    PossibleValues possible;
    /// 3 x d: the low and high ends of what was seen, and the share of a step past them that a fill keeps.
    Matrix fill_ranges;
    /// The least, mean and greatest value of each level, above one another, for the models' columns that are
    /// drawn by bands. `level_ends` says where each of the c lists ends.
    Matrix levels;
    std::vector<Index> level_ends;
    ImputerBoosting boosting;
    std::vector<ClassDensities> class_densities;
    /// The columns whose gaps a host marks in further columns of its result.
    std::vector<Index> indicated_columns;
  };

  /// Throws `InvalidInput` unless the parts agree.
  explicit Imputer(Parameters parameters);

  [[nodiscard]] const Parameters& parameters() const;
  [[nodiscard]] Index columns() const { return parameters().defaults.size(); }

  /// Fills each gap with the possible value nearest to its conditional mean, or with its likeliest category,
  /// whose deviation is NaN.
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
  DetectionLimit detection_limit = {.has_curve = std::nullopt};
  /// The categorical columns whose numbers are in the categories' own order.
  std::vector<Index> ordered_columns = {};
  /// Whether fills, intervals and draws keep to the values that each column can take.
  bool keep_support = true;
  /// Whether the columns that have gaps become the `indicated_columns`.
  bool add_indicator = false;
  /// Whether a column of numbers with nothing observed is filled with 0.
  bool keep_empty_features = false;
  /// Whether to take for a measurement what looks like a code for a gap.
  bool trust_input = false;
  /// The places of the `Cells::keys` that may mark groups, and of those that may be times. The best are kept
  /// if held-out cells gain by them.
  std::vector<Index> group_keys = {};
  std::vector<Index> time_keys = {};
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
/// them anew by name, since the order of first appearance would give the first rows away. It also
/// marks the keys that the imputer does not use.
Imputer keep_filled_categories(const Imputer& imputer, TableSchema& schema);

}  // namespace lingauss
