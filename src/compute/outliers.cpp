#include "compute/outliers.h"

namespace lingauss {

double OutlierRule::distance(const Rows& rows, Index i) const {
  return rows.visit_row(i, [&]<class T>(const T* row) {
    const Eigen::Map<const Eigen::Array<T, Eigen::Dynamic, 1>> values(row, rows.cols());
    const auto squares = ((values.template cast<double>() - centre.array()) * scale.array()).square();
    if (!any_not_finite(row, rows.cols())) return squares.mean();
    return values.isNaN().select(0.0, squares).sum() /
           static_cast<double>(rows.cols() - values.isNaN().count());
  });
}

}  // namespace lingauss
