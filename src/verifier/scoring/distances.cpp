#include "verifier/scoring/distances.h"

#include <cmath>
#include <numbers>

#include "base/checks.h"
#include "identity/sets/gap_patterns.h"
#include "identity/sets/gaps.h"
#include "linalg/products.h"
#include "verifier/chain/independent_models.h"
#include "verifier/chain/kernel_features.h"
#include "verifier/chain/stages.h"

namespace lingauss {
namespace {

constexpr Index kDistancesInTask = 256;

/// Of rows after the stages, whose u has the variances 1 + `psi`. With gaps, the distance is that of the
/// expected u, and what u could still vary is taken from the freedom.
void measure_staged(const JointBayesian& model, const Vector& psi, const Matrix& staged,
                    Distance* distances) {
  const Vector weights = (1 + psi.array()).inverse();
  const auto directions = static_cast<double>(psi.size());
  RowsByPattern with_gaps;
  const std::vector<bool> has_gaps = with_gaps.add(staged, 0);
  const Matrix u = multiply(centred_without_gaps(model, staged), model.parameters().projection);
  for (Index i = 0; i < u.rows(); ++i) distances[i] = {u.row(i).cwiseAbs2().dot(weights), directions};
  if (has_gaps.empty()) return;
  with_gaps.project(
      model, [&](std::span<const Index> numbers) { return gather_rows(staged, numbers); },
      [&](const RowsByPattern::Batch& batch) {
        const auto [means, spread] = complete(batch.seen, batch.pattern.missing(), psi);
        const double freedom =
            batch.pattern.is_empty() ? 0 : directions - spread.colwise().squaredNorm().dot(weights);
        for (Index i = 0; const Index row : batch.rows)
          distances[row] = {means.row(i++).cwiseAbs2().dot(weights), freedom};
      },
      kSerial);
}

/// The same, where a row without kernel features is measured by the model of its own columns, which is
/// quicker.
void measure_rows(const Verifier::Chain& chain, const Vector& psi, Matrix staged, Distance* distances) {
  const std::vector<Index> lacking = rows_without_features(chain.stages, staged);
  std::vector<Distance> own(lacking.size());
  if (!lacking.empty()) {
    const LeadingModel leading =
        leading_model(chain.model, last_kernel_features(chain.stages)->centre.size());
    measure_staged(leading.model, psi(leading.directions),
                   staged.leftCols(leading.model.columns())(lacking, Eigen::all), own.data());
    for (const Index i : lacking) staged.row(i).setZero();
  }
  measure_staged(chain.model, psi, staged, distances);
  for (std::size_t k = 0; k < own.size(); ++k) distances[lacking[k]] = own[k];
}

}  // namespace

std::vector<Distance> row_distances(const Verifier& verifier, Rows rows, const Execution& execution) {
  require_columns(rows, verifier.columns());
  const JointBayesian& model = verifier.model();
  std::vector<Distance> distances(rows.rows());
  for_each_tile(execution, rows.rows(), kDistancesInTask, [&](Index first, Index count, int worker) {
    measure_rows(verifier.chain(), model.parameters().between_variances,
                 staged_rows(verifier.chain().stages, rows.slice(first, count), first), &distances[first]);
    if (worker == 0) poll(execution, {"Measuring rows", first + count, rows.rows()});
  });
  return distances;
}

std::vector<Distance> pair_distances(const Verifier& verifier, const Matrix& rows,
                                     std::span<const Trial> pairs, const Execution& execution) {
  const JointBayesian& model = verifier.model();
  const Matrix staged = staged_rows(verifier.chain().stages, rows, 0);
  std::vector<Distance> distances(pairs.size());
  for_each_tile(execution, std::ssize(pairs), kDistancesInTask, [&](Index first, Index count, int) {
    // A difference over sqrt(2) is distributed as a row without an identity.
    Matrix differences(count, staged.cols());
    for (Index i = 0; i < count; ++i) {
      const auto [a, b] = pairs[first + i];
      differences.row(i) =
          (staged.row(a) - staged.row(b)) / std::numbers::sqrt2 + model.parameters().mean.transpose();
    }
    measure_rows(verifier.chain(), Vector::Zero(model.directions()), std::move(differences),
                 &distances[first]);
  });
  return distances;
}

// The scatter of n rows is the mean distance of their pairs, with n - 1 times its freedom. A large set pairs
// each row with m neighbours only, which by Satterthwaite's rule leaves n m / (m + 1) in place of n - 1.
Distance scatter_distance(const Verifier& verifier, const Matrix& rows, const Execution& execution) {
  constexpr Index kMostNeighbours = 16;  // They keep 94% of the freedom.
  const Index size = rows.rows();
  const Index neighbours = std::min(kMostNeighbours, size - 1);
  std::vector<Trial> pairs;
  for (Index a = 0; a < size; ++a) {
    for (Index step = 1; 2 * step <= neighbours + 1; ++step) {
      // Half way round, the pair comes up from both its ends.
      if (2 * step < size || a < step) pairs.push_back({a, (a + step) % size});
    }
  }
  Distance total;
  for (const auto [square, freedom] : pair_distances(verifier, rows, pairs, execution)) {
    total.square += square;
    total.freedom += freedom;
  }
  // There are n m / 2 pairs.
  const double weight = 2 / static_cast<double>(std::max<Index>(neighbours, 0) + 1);
  return {weight * total.square, weight * total.freedom};
}

}  // namespace lingauss
