#include <algorithm>

#include "imputer/prepared.h"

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
  for (const ColumnCoding& coding : parameters.codings) require_coding(coding, size);
  for (const auto* members : {&parameters.members, &parameters.replicates}) {
    for (const ImputerMember& member : *members) require_member(member, std::ssize(parameters.codings), size);
  }
}

}  // namespace lingauss
