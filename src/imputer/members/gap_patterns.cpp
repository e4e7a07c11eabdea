#include "imputer/members/gap_patterns.h"

#include <map>

#include "linalg/decompositions.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

/// 1 for a gap that has no limit.
Matrix plain_gaps(const BoundedRows& rows) {
  Matrix gaps(rows.values.rows(), rows.values.cols());
  for (Index i = 0; i < gaps.rows(); ++i) {
    for (Index j = 0; j < gaps.cols(); ++j)
      gaps(i, j) = std::isnan(rows.values(i, j)) && !rows.is_censored(i, j) ? 1 : 0;
  }
  return gaps;
}

}  // namespace

std::vector<std::vector<GapCompanion>> gap_companions(const BoundedRows& rows) {
  constexpr Index kWidest = 2000;  // The counts of all pairs take 32 MB.
  constexpr double kStandardErrors = 4.5;
  constexpr double kLeastRows = 5;  // Fewer coincide by chance more often than a normal tail says.
  const Index width = rows.values.cols();
  std::vector<std::vector<GapCompanion>> found(width);
  if (width > kWidest) return found;
  const Matrix both = gram(plain_gaps(rows));
  const auto height = static_cast<double>(rows.values.rows());
  for (Index j = 0; j < width; ++j) {
    for (Index k = 0; k < width; ++k) {
      const double share = both(k, k) / height;
      if (k == j || both(j, k) < kLeastRows || share == 1) continue;
      const double excess = (both(j, k) / both(j, j) - share) / (1 - share);
      if (excess > kStandardErrors * std::sqrt(share / (1 - share) * (1 / both(j, j) - 1 / height)))
        found[j].push_back({.column = k, .excess = excess});
    }
    std::ranges::stable_sort(found[j], std::greater(), &GapCompanion::excess);
  }
  return found;
}

std::vector<UnseenPairs> unseen_pairs(const BoundedRows& coded) {
  constexpr double kLeastExpectedRows = 8;  // Chance then gives none once in 3,000 pairs.
  const Matrix both = gram(Matrix(1 - plain_gaps(coded).array()));
  const auto height = static_cast<double>(coded.values.rows());
  std::map<std::vector<Index>, std::vector<Index>> by_others;
  for (Index j = 0; j < both.rows(); ++j) {
    std::vector<Index> others;
    for (Index k = 0; k < both.rows(); ++k) {
      if (both(j, k) == 0 && both(j, j) * both(k, k) >= kLeastExpectedRows * height) others.push_back(k);
    }
    if (!others.empty()) by_others[others].push_back(j);
  }
  std::vector<UnseenPairs> found;
  found.reserve(by_others.size());
  for (auto& [others, columns] : by_others)
    found.push_back({.columns = std::move(columns), .others = others});
  return found;
}

double share_of_gaps(const std::vector<UnseenPairs>& unseen, const BoundedRows& coded) {
  if (unseen.empty()) return 0;
  const Vector gaps = plain_gaps(coded).colwise().sum();
  double concerned = 0;
  for (const UnseenPairs& pairs : unseen) concerned += gaps(pairs.columns).sum();
  return concerned / gaps.sum();
}

void claim_no_relation(const std::vector<UnseenPairs>& unseen, View<double> covariance) {
  // Each update is exact for its own pairs, and raises the determinant. Every pair is listed from both sides,
  // so one round takes it twice.
  for (const auto& [columns, others] : unseen) {
    std::vector<Index> rest;
    for (Index j = 0; j < covariance.rows(); ++j) {
      if (!std::ranges::binary_search(columns, j) && !std::ranges::binary_search(others, j))
        rest.push_back(j);
    }
    // C_ab = C_ar C_rr^-1 C_rb
    Matrix carried = Matrix::Zero(std::ssize(columns), std::ssize(others));
    if (!rest.empty()) {
      Matrix slopes = covariance(rest, columns);
      solve_cholesky(cholesky(covariance(rest, rest)), slopes);
      carried = multiply(slopes.transpose(), Matrix(covariance(rest, others)));
    }
    covariance(columns, others) = carried;
    covariance(others, columns) = carried.transpose();
  }
}

}  // namespace lingauss
