#pragma once

#include <span>
#include <vector>

#include "lingauss/execution.h"

namespace lingauss {

/// Equal rows get equal hashes, whatever bits their gaps hold.
std::vector<std::size_t> row_hashes(Rows rows, const Execution& execution);

/// An order that the rows' values alone decide, and in which any first rows are a fair sample.
std::vector<Index> order_by_hash(std::span<const std::size_t> hashes);

}  // namespace lingauss
