#include "imputer/members/modelled_rows.h"

#include "base/checks.h"

namespace lingauss {

void take_logarithms(Matrix& values, const std::vector<Index>& columns) {
  for (auto row : values.rowwise()) {
    for (const Index j : columns) row[j] = row[j] > 0 ? std::log(row[j]) : std::nan("");
  }
}

void copy_within_groups(Matrix& values, const RowOrder& groups, const std::vector<Index>& columns) {
  for (Index g = 0; g < groups.moments(); ++g) {
    for (const Index j : columns) {
      double lowest = HUGE_VAL;
      double highest = -HUGE_VAL;
      for (const Index i : groups.rows_at(g)) {
        lowest = std::fmin(lowest, values(i, j));
        highest = std::fmax(highest, values(i, j));
      }
      for (const Index i : groups.rows_at(g)) {
        if (lowest == highest && std::isnan(values(i, j))) values(i, j) = lowest;
      }
    }
  }
}

ModelledRows::ModelledRows(const Imputer::Parameters& table, const Cells& given)
    : table_(&table), cells_(given) {
  const RelatedRows& related = table.related;
  require_columns(given.dense(), table.defaults.size());
  given.validate();
  const bool copies = !related.constant_columns.empty() && has_keys(given, related.keys);
  if (!copies && !table.curve.takes_logarithms) return;
  given_ = given.expanded(room_);
  values_ = given_.dense().to_matrix();
  Limits limits = given.limits();
  if (copies) {
    const RowOrder& groups = groups_.emplace(given.keys(), KeyChoice{related.keys.group});
    copy_within_groups(values_, groups, related.constant_columns);
  }
  if (table.curve.takes_logarithms) {
    below_ = limits.below.to_matrix();
    above_ = limits.above.to_matrix();
    for (Matrix* part : {&values_, &below_, &above_}) {
      if (part->size() > 0) take_logarithms(*part, table.curve.columns);
    }
    limits = {below_, above_};
  }
  cells_ = {values_, limits, given.keys()};
}

void ModelledRows::restore(View<double> filled, Matrix* deviations) const {
  for (Index g = 0; groups_ && g < groups_->moments(); ++g) {
    const std::span rows = groups_->rows_at(g);
    for (const Index j : table_->related.constant_columns) {
      if (!std::ranges::all_of(rows, [&](Index i) { return std::isnan(values_(i, j)); })) continue;
      for (const Index i : rows) filled(i, j) = filled(rows[0], j);
    }
  }
  const ImputerCurve& curve = table_->curve;
  Vector given(filled.cols());
  for (Index i = 0; curve.takes_logarithms && i < filled.rows(); ++i) {
    given_.dense().copy_row(i, given.data());
    for (const Index j : curve.columns) {
      const bool is_gap = std::isnan(given[j]);
      const double median = std::exp(filled(i, j));
      filled(i, j) = !is_gap ? given[j] : curve.is_whole ? std::max(std::round(median), 1.0) : median;
      if (deviations == nullptr) continue;
      // That of the lognormal distribution.
      const double variance = std::pow((*deviations)(i, j), 2);
      (*deviations)(i, j) = is_gap ? median * std::sqrt(std::exp(variance) * std::expm1(variance)) : 0;
    }
  }
}

}  // namespace lingauss
