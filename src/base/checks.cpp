#include "base/checks.h"

#include <cmath>
#include <iomanip>
#include <limits>

#include "base/resources.h"
#include "base/simd.h"

namespace lingauss {
namespace {

template <class T>
bool scan_for_not_finite(const T* values, Index count) {
  return with_simd([=]<int Bytes>() {
    int found = 0;
    for (Index j = 0; j < count; ++j) found |= !(std::abs(values[j]) <= std::numeric_limits<T>::max());
    return found != 0;
  });
}

}  // namespace

void require_memory(double bytes, std::string_view what, const Message& way_round) {
  constexpr double kAlwaysFits = 64e6;
  if (bytes <= kAlwaysFits) return;
  const double usable = usable_memory();
  if (bytes > usable) {
    fail(what, " needs ", std::fixed, std::setprecision(1), bytes / 1e9,
         " GB of memory, and this process may use ", usable / 1e9, " GB. ", way_round);
  }
}

void require_columns(const Rows& rows, Index expected) {
  if (rows.cols() != expected) {
    fail("the data has ", rows.cols(), " columns, but the model was fitted on ", expected);
  }
}

bool any_not_finite(const float* values, Index count) { return scan_for_not_finite(values, count); }
bool any_not_finite(const double* values, Index count) { return scan_for_not_finite(values, count); }

Index count_gaps(const Rows& rows, Index i, Index first_row) {
  return rows.visit_row(i, [&](const auto* row) {
    Index gaps = 0;
    if (!any_not_finite(row, rows.cols())) return gaps;
    for (Index j = 0; j < rows.cols(); ++j) {
      if (std::isinf(row[j])) fail_at_row(first_row + i, "holds infinity in ", mention::column(j));
      gaps += std::isnan(row[j]) ? 1 : 0;
    }
    return gaps;
  });
}

}  // namespace lingauss
