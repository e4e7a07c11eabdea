#pragma once

#include <string>
#include <vector>

#include "identity/fit/coverage.h"
#include "identity/fit/moments.h"
#include "lingauss/joint_bayesian.h"

// What a fit tells the user of labelled data that cannot support it. `data` serves only to name columns.

namespace lingauss {

inline constexpr const char* kChanceWarning =
    "The identities differ no more than by chance, so the scores carry little evidence. Check the labels.";

inline constexpr const char* kFailedStepWarning =
    "The fit ended early, at a step that missing likelihood or gave a singular covariance, so more "
    "iterations "
    "would not help. Leave out columns that are nearly sums of others or are mostly missing.";

/// Whether the identities' means differ by more than their samples' variation explains.
bool identities_differ(const Moments& moments, const Execution& execution);

/// A few identities that hold most of the rows, and are far larger than every other one.
struct DominantIdentities {
  /// 0 where there are none.
  Index count = 0;
  Index rows = 0;
  Index all_rows = 0;
  Index largest_other = 0;

  /// "One identity holds 2000 of the 2160 rows"
  [[nodiscard]] std::string describe() const;
};

/// `sizes` has each identity's number of rows.
DominantIdentities find_dominant_identities(std::vector<Index> sizes);

void warn_of_dominant_identities(const std::vector<Index>& sizes, std::vector<Message>& warnings);

/// Of columns that are left out or regularised for their gaps, and of those never observed together.
void warn_of_coverage(const ColumnCoverage& coverage, const Dataset& data, std::vector<Message>& warnings);

/// Of a column that tells identities apart, yet cannot be modelled. A constant one is no loss.
void warn_of_label_columns(const IdentityStatistics& statistics, const std::vector<bool>& usable,
                           const ColumnCoverage& coverage, const Dataset& data,
                           std::vector<Message>& warnings);

/// Of identities so far apart that doubles cannot hold both covariances.
void warn_of_rounding(const JointBayesian& model, const Dataset& data, std::vector<Message>& warnings);

}  // namespace lingauss
