#pragma once

#include "imputer/tuning/member_search.h"
#include "related/keyed_sample.h"

namespace lingauss {

/// Adds related members to a fitted imputer, with their weights, where held-out cells gain by them, and then
/// states its errors anew. Returns the column of categories that holds the groups, or -1.
/// None of the columns of `measurements` is taken for the groups.
Index add_related_members(Imputer::Parameters& table, const MemberSelection& selection,
                          const KeyedSample& sample, const KeyChoice& keys,
                          std::span<const Index> measurements, const ImputerOptions& options,
                          const Execution& execution);

}  // namespace lingauss
