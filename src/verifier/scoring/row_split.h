#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "lingauss/matrix.h"

namespace lingauss {

/// One source's `rows` as a known and a questioned side. Where they are of several `sessions`, which has one
/// for every row of the data or is empty, the sides share none. Each has at least its size, and they are as
/// near as can be to the ratio of the two sizes, or to equal if one is not given. The known side comes first
/// in the rows' order, and takes the odd row. Empty if the rows cannot be split so.
std::optional<std::array<std::vector<Index>, 2>> split_rows(
    std::span<const Index> rows, std::span<const Index> sessions,
    std::optional<Index> known_size = std::nullopt, std::optional<Index> questioned_size = std::nullopt);

}  // namespace lingauss
