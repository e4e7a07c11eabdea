#include "verifier/chain/independent_models.h"

#include <algorithm>
#include <numeric>

namespace lingauss {

JointBayesian join_independent(const JointBayesian& first, double weight, const JointBayesian& second) {
  const JointBayesian::Parameters& a = first.parameters();
  const JointBayesian::Parameters& b = second.parameters();
  const auto stacked = [](const Vector& top, const Vector& bottom) {
    return Vector((Vector(top.size() + bottom.size()) << top, bottom).finished());
  };
  const Vector psi = stacked(weight * a.between_variances, b.between_variances);
  std::vector<Index> order(psi.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](Index direction) { return psi[direction]; });
  const auto block_diagonal = [&](const Matrix& top, const Matrix& bottom) {
    Matrix both = Matrix::Zero(top.rows() + bottom.rows(), psi.size());
    both.topLeftCorner(top.rows(), top.cols()) = top;
    both.bottomRightCorner(bottom.rows(), bottom.cols()) = bottom;
    return Matrix(both(Eigen::all, order));
  };
  return JointBayesian({stacked(a.mean, b.mean), block_diagonal(a.projection, b.projection),
                        block_diagonal(a.basis, b.basis), psi(order),
                        stacked(a.residual_deviations, b.residual_deviations)});
}

LeadingModel leading_model(const JointBayesian& whole, Index columns) {
  const auto& [mean, projection, basis, psi, deviations] = whole.parameters();
  const auto touched = [&](Index first, Index end) {
    Eigen::RowVectorXd sizes = Eigen::RowVectorXd::Zero(psi.size());
    for (Index j = first; j < end; ++j) sizes += projection.row(j).cwiseAbs() + basis.row(j).cwiseAbs();
    return (sizes.array() > 0).eval();
  };
  const auto is_leading = touched(0, columns);
  const bool is_apart = is_leading.any() && !(is_leading && touched(columns, whole.columns())).any();
  std::vector<Index> directions;
  for (Index k = 0; k < psi.size(); ++k) {
    if (is_leading[k] || !is_apart) directions.push_back(k);
  }
  if (!is_apart) return {whole, directions};
  return {JointBayesian({mean.head(columns), projection.topRows(columns)(Eigen::all, directions),
                         basis.topRows(columns)(Eigen::all, directions), psi(directions),
                         deviations.head(columns)}),
          directions};
}

}  // namespace lingauss
