#pragma once

#include <string_view>

#include "base/message.h"

namespace lingauss {

template <class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw InvalidInput(message(parts...));
}

template <class... Parts>
[[noreturn]] void fail_at_row(Index row, const Parts&... parts) {
  throw InvalidRow(row, message(parts...));
}

/// Refuses `what` at once if it cannot fit in the memory that this process may use.
void require_memory(double bytes, std::string_view what, const Message& way_round);

/// Refuses rows whose width is not the model's.
void require_columns(const Rows& rows, Index expected);

/// Whether any of `count` values is NaN or infinite. It is fast, so use it to guard `count_gaps`.
bool any_not_finite(const float* values, Index count);
bool any_not_finite(const double* values, Index count);

/// The number of NaN in row `i`. Throws for infinity, calling the row `first_row + i`.
Index count_gaps(const Rows& rows, Index i, Index first_row);

}  // namespace lingauss
