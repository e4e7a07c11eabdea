#include <algorithm>

#include "base/checks.h"
#include "imputer/filling/prepared.h"
#include "imputer/filling/trees.h"

// A model file may hold anything, and the imputer indexes by what it holds.

namespace lingauss {
namespace {

void require_part(bool holds, std::string_view part) {
  if (!holds) fail("an imputer's ", part, " do not agree with its other parts");
}

bool has_shape(const Matrix& matrix, Index rows, Index columns) {
  return matrix.rows() == rows && matrix.cols() == columns;
}

bool are_places(const std::vector<Index>& places, Index end) {
  return std::ranges::is_sorted(places) && (places.empty() || (places.front() >= 0 && places.back() < end));
}

void require_coding(const ColumnCoding& coding, Index size) {
  require_part(coding.centres.size() == size && coding.scales.size() == size && coding.centres.allFinite() &&
                   coding.scales.allFinite() && (coding.scales.array() > 0).all(),
               "scales");
  require_part(has_shape(coding.logarithms, 3, size), "logarithms");
  require_part(std::ssize(coding.knot_ends) == size &&
                   are_places(coding.knot_ends, coding.knots.cols() + 1) &&
                   (coding.knots.rows() == 2 || coding.knots.cols() == 0) && coding.knots.allFinite(),
               "knots");
  for (Index k = 0, first = 0; k < size; first = coding.knot_ends[k++]) {
    const auto logarithm = coding.logarithms.col(k);
    require_part(logarithm.array().isNaN().all() ||
                     (logarithm.allFinite() && logarithm[1] > 0 && logarithm[2] >= logarithm[1]),
                 "logarithms");
    require_part(coding.knot_ends[k] != first + 1, "knots");
    for (Index knot = first + 1; knot < coding.knot_ends[k]; ++knot)
      require_part((coding.knots.col(knot).array() > coding.knots.col(knot - 1).array()).all(), "knots");
  }
}

void require_member(const ImputerMember& member, Index codings, Index size) {
  const Index clusters = member.cluster_rows.size();
  require_part(
      size > 0 && member.coding >= 0 && member.coding < codings && member.weight > 0 && member.weight <= 1,
      "members");
  require_part(clusters > 0 && member.cluster_rows.allFinite() && (member.cluster_rows.array() > 0).all(),
               "clusters");
  require_part(has_shape(member.means, clusters, size) && member.means.allFinite(), "means");
  require_part(member.covariances.size() == 0
                   ? clusters == 1
                   : has_shape(member.covariances, clusters * size, size) && member.covariances.allFinite(),
               "covariances");
}

/// Whether they cut a list of `total` entries into `count` parts.
bool are_ends(const std::vector<Index>& ends, Index count, Index total) {
  return std::ssize(ends) == count && are_places(ends, total + 1) && count > 0 && ends.back() == total;
}

void require_levels(const Imputer::Parameters& table, Index size) {
  const Matrix& levels = table.levels;
  require_part(levels.size() == 0 || (levels.rows() == 3 && levels.allFinite() &&
                                      are_ends(table.level_ends, size, levels.cols())),
               "levels");
  for (const ImputerMember& member : table.replicates) {
    require_part(
        member.bands.size() == 0 || (levels.size() > 0 && member.bands.cols() == size + levels.cols()),
        "bands");
  }
}

void require_boosting(const Imputer::Parameters& table, Index size) {
  const ImputerBoosting& boosting = table.boosting;
  if (boosting.weights.size() == 0) return;
  require_member(boosting.guide, std::ssize(table.codings), size);
  const TreeRules& rules = boosting.rules;
  const std::size_t count = rules.values.size();
  require_part(has_shape(boosting.guide.covariances, size, size) && boosting.weights.size() == size &&
                   boosting.weights.allFinite() && has_shape(boosting.edges, size, kTreeBins - 1) &&
                   rules.features.size() == count && rules.bins.size() == count &&
                   rules.lengths.size() == count && are_ends(boosting.rule_ends, size, rules.size()),
               "trees");
  Index sources = 0;
  for (Index first = 0; first < size; first = end_of_source(table, first)) ++sources;
  for (Index r = 0; r < rules.size(); ++r) {
    require_part(rules.features[r] >= 0 && rules.features[r] <= sources && rules.lengths[r] > 0 &&
                     rules.lengths[r] <= rules.size() && std::isfinite(rules.values[r]),
                 "trees");
  }
}

void require_classes(const Imputer::Parameters& table, const ClassDensities& classes, Index size) {
  const Index count = std::ssize(classes.categories);
  const Index features = std::ssize(classes.features);
  require_part(std::ranges::binary_search(table.sources, classes.column) && count > 0 &&
                   classes.shares.size() == count && classes.coding >= 0 &&
                   classes.coding < std::ssize(table.codings) && has_shape(classes.means, count, features) &&
                   has_shape(classes.covariance, features, features) &&
                   std::ranges::all_of(
                       classes.features, [&](Index k) { return k >= 0 && k < size; }),
               "categories");
}

void require_related_member(const RelatedMember& member, Index codings, Index size) {
  constexpr Index kDriftParameters = 5;
  require_part(member.coding >= 0 && member.coding < codings && !member.blocks.empty(), "related members");
  std::vector<Index> columns;
  for (const RelatedBlock& block : member.blocks) {
    const Index width = std::ssize(block.columns);
    require_part(width > 0 && block.mean.size() == width && block.mean.allFinite() &&
                     has_shape(block.projection, width, width) && block.projection.allFinite() &&
                     has_shape(block.signals, width, member.drifts() ? kDriftParameters : 1) &&
                     block.signals.allFinite() && block.signals.minCoeff() >= 0 &&
                     (!member.drifts() || block.signals.rightCols(1).maxCoeff() <= 1),
                 "related members");
    columns.insert(columns.end(), block.columns.begin(), block.columns.end());
  }
  std::ranges::sort(columns);
  require_part(std::ssize(columns) == size && are_places(columns, size) &&
                   std::ranges::adjacent_find(columns) == columns.end(),
               "related members");
}

void require_related(const Imputer::Parameters& table) {
  const RelatedRows& related = table.related;
  const Index size = std::ssize(table.sources);
  require_part(related.keys.empty() == related.members.empty() &&
                   related.keys.empty() == related.replicates.empty() &&
                   std::ranges::all_of(related.keys.time, [](Index key) { return key >= 0; }) &&
                   are_places(related.constant_columns, table.defaults.size()),
               "keys");
  for (const RelatedMember& member : related.members) {
    require_related_member(member, std::ssize(table.codings), size);
    require_part(
        member.weights.size() == size && (member.weights.array() >= 0 && member.weights.array() < 2).all(),
        "related members");
  }
  for (const RelatedMember& member : related.replicates) {
    require_related_member(member, std::ssize(table.codings), size);
    require_part(member.drifts() == related.replicates[0].drifts(), "related members");
  }
  require_part(are_places(table.curve.columns, table.defaults.size()), "detection curve's columns");
}

}  // namespace

void require_consistent(const Imputer::Parameters& parameters) {
  constexpr Index kOutlierLimits = 6;
  const Index width = parameters.defaults.size();
  const Index size = std::ssize(parameters.sources);
  require_part(width > 0 && parameters.floors.size() == width &&
                   has_shape(parameters.outlier_limits, kOutlierLimits, width),
               "columns");
  require_part(parameters.detection_limits.size() == 0 || parameters.detection_limits.size() == width,
               "detection limits");
  require_part(are_places(parameters.categorical_columns, width) && are_places(parameters.sources, width) &&
                   std::ssize(parameters.categories) == size,
               "categories");
  const Matrix& errors = parameters.validation.column_errors;
  require_part(has_shape(errors, 2, width), "held-out errors");
  require_part(parameters.widening > 0 && std::isfinite(parameters.widening), "intervals");
  require_part(size == 0 || (!parameters.members.empty() && !parameters.replicates.empty()), "members");
  require_related(parameters);
  for (const ColumnCoding& coding : parameters.codings) require_coding(coding, size);
  for (const auto* members : {&parameters.members, &parameters.replicates}) {
    for (const ImputerMember& member : *members) require_member(member, std::ssize(parameters.codings), size);
  }
  for (Index k = 1; k < size; ++k) {
    require_part(parameters.sources[k] != parameters.sources[k - 1] ||
                     std::min(parameters.categories[k], parameters.categories[k - 1]) >= 0,
                 "categories");
  }
  parameters.possible.validate(width);
  require_part(parameters.fill_ranges.size() == 0 || has_shape(parameters.fill_ranges, 3, width), "ranges");
  require_part(are_places(parameters.indicated_columns, width), "indicators");
  require_levels(parameters, size);
  require_boosting(parameters, size);
  for (const ClassDensities& classes : parameters.class_densities) require_classes(parameters, classes, size);
}

}  // namespace lingauss
