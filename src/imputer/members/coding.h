#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "lingauss/imputer.h"

namespace lingauss {

/// Some rows, and what is known of their gaps.
struct BoundedRows {
  Matrix values;
  /// Each gap lies between these, which may be infinite. Both are empty if there are no limits.
  Matrix lower;
  Matrix upper;

  [[nodiscard]] bool has_limits() const { return lower.size() > 0; }
  [[nodiscard]] double low(Index i, Index j) const { return has_limits() ? lower(i, j) : -HUGE_VAL; }
  [[nodiscard]] double high(Index i, Index j) const { return has_limits() ? upper(i, j) : HUGE_VAL; }
  [[nodiscard]] bool is_censored(Index i, Index j) const {
    return low(i, j) > -HUGE_VAL || high(i, j) < HUGE_VAL;
  }
  [[nodiscard]] bool has_limits_in(Index j) const {
    return has_limits() && (lower.col(j).maxCoeff() > -HUGE_VAL || upper.col(j).minCoeff() < HUGE_VAL);
  }
  [[nodiscard]] Cells cells() const { return {values, {upper, lower}}; }
  [[nodiscard]] BoundedRows chosen_rows(const std::vector<Index>& rows) const;
};

/// Refuses infinity. `first_row` numbers the rows in errors.
BoundedRows bounded_rows(const Imputer::Parameters& table, const Cells& cells, Index first_row);

/// Turns the outliers into ordinary gaps.
void hide_outliers(const Imputer::Parameters& table, BoundedRows& rows);

/// One column of a coding: an increasing map from the table's values to a model's.
class ColumnMap {
 public:
  ColumnMap(const ColumnCoding& coding, Index column, double floor = -HUGE_VAL);

  [[nodiscard]] bool is_linear() const { return values_.empty() && std::isnan(shift_); }
  [[nodiscard]] double scale() const { return scale_; }
  /// The coded floor of a positive column, and otherwise minus infinity.
  [[nodiscard]] double coded_floor() const { return coded_floor_; }
  [[nodiscard]] double forward(double value) const;
  [[nodiscard]] double inverse(double coded) const;
  /// For an observed cell. One near or below the logarithm's pole would otherwise decide its whole row.
  [[nodiscard]] double forward_observed(double value) const {
    return forward(value + shift_ < least_ ? least_ - shift_ : value);
  }

 private:
  double centre_;
  double scale_;
  double shift_;
  double least_;
  double greatest_;
  double log_greatest_;
  double coded_floor_ = -HUGE_VAL;
  std::span<const double> values_;
  std::span<const double> scores_;
};

std::vector<ColumnMap> column_maps(const Imputer::Parameters& table, const ColumnCoding& coding);

struct CodingChoice {
  Warp warp = Warp::none;
  /// Whether all numbers share one scale. That suits a table of one unit with few rows.
  bool common_scale = false;

  bool operator==(const CodingChoice&) const = default;
};

ColumnCoding fit_coding(const Imputer::Parameters& table, const BoundedRows& rows, CodingChoice choice);

/// The rows in a model's columns.
BoundedRows encode(const Imputer::Parameters& table, const ColumnCoding& coding, const BoundedRows& rows);

/// NaN for none.
double median_of_values(std::vector<double> values);

inline bool is_categorical(const Imputer::Parameters& table, Index column) {
  return std::ranges::binary_search(table.categorical_columns, column);
}

/// Where the model's columns that come from the same column as `first` end.
Index end_of_source(const Imputer::Parameters& table, Index first);

}  // namespace lingauss
