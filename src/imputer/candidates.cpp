#include "imputer/candidates.h"

#include <atomic>
#include <numeric>

#include "base/parallel.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"
#include "lingauss/bayesian_pca.h"

namespace lingauss {
namespace {

constexpr int kMemberSteps = 15;
/// Later steps fit the rows more closely and impute no better, since it is the average of several fits that
/// counts.
constexpr int kClusterSteps = 11;
/// For a step of a mixture: about a fifth of a second. Tuning has used fewer rows than this allows.
constexpr double kMostStepWork = 1.5e9;

LowRankGaussian fit_rough_bayesian_pca(const BoundedRows& coded, std::uint64_t seed,
                                       const Execution& execution) {
  // Closer fits give the same held-out error.
  constexpr double kTolerance = 2e-5;
  constexpr int kMostSteps = 60;
  return fit_bayesian_pca(Dataset(coded.cells()),
                          {.tolerance = kTolerance, .max_iterations = kMostSteps, .seed = seed}, execution)
      .model;
}

/// Each column's noise deviation, as a multiple of the model's: the root of the expected z^2 of its cells,
/// where z_j = (P r)_j / sqrt(P_jj). The observed cells alone are the high ones, and would understate it.
Vector relative_noise(const LowRankGaussian& model, const BoundedRows& coded, const Execution& execution) {
  constexpr double kPriorCells = 10;
  Matrix precision = gram(model.loadings().transpose());
  precision.diagonal() += (model.noise_variance().array() > 0).select(model.noise_variance(), 1.0);
  invert_positive_definite(precision);
  const Imputation<double> filled = model.impute(coded.cells(), true, execution);
  const Matrix centred = filled.values.rowwise() - model.mean().transpose();
  const Vector residuals = multiply(centred, precision, execution).colwise().squaredNorm();
  const Vector variances = filled.deviations.colwise().squaredNorm();
  const Vector squares =
      residuals.cwiseQuotient(precision.diagonal()) + variances.cwiseProduct(precision.diagonal());
  const auto rows = static_cast<double>(coded.values.rows());
  if (!(squares.mean() > 0)) return Vector::Ones(squares.size());
  return ((rows * squares.array() / squares.mean() + kPriorCells) / (rows + kPriorCells)).sqrt();
}

/// How far a censored cell lies past its limit depends on its own column's noise, which PCA takes to be the
/// same in all. So a table with limits is fitted again in units of each column's noise.
ImputerMember fit_low_rank(const BoundedRows& coded, bool is_narrow, std::uint64_t seed,
                           const Execution& execution) {
  constexpr int kRefits = 3;
  constexpr double kLeastUnit = 0.25;  // A column that others nearly determine would lose all its noise.
  LowRankGaussian model = fit_rough_bayesian_pca(coded, seed, execution);
  Vector units = Vector::Ones(coded.values.cols());
  const bool refits = is_narrow && coded.has_limits();
  BoundedRows scaled = refits ? coded : BoundedRows();
  for (int refit = 0; refits && refit < kRefits; ++refit) {
    const Vector noise = relative_noise(model, scaled, execution).cwiseMax(kLeastUnit * units.cwiseInverse());
    units.array() *= noise.array();
    for (Matrix* part : {&scaled.values, &scaled.lower, &scaled.upper})
      part->array().rowwise() /= noise.transpose().array();
    model = fit_rough_bayesian_pca(scaled, seed, execution);
  }
  return {0,
          1,
          HUGE_VAL,
          Vector::Constant(1, static_cast<double>(coded.values.rows())),
          model.mean().cwiseProduct(units).transpose(),
          {},
          units.asDiagonal() * model.loadings(),
          model.noise_variance().cwiseProduct(units.cwiseAbs2()),
          model.parameters().uncertainty};
}

/// They are sorted by their gaps, so that a tile's systems are of one size.
BoundedRows affordable_rows(const BoundedRows& coded, Index clusters) {
  const Index height = coded.values.rows();
  const double share =
      std::min(1.0, kMostStepWork / (static_cast<double>(clusters) * cluster_step_work(coded)));
  std::vector<Index> order(std::clamp(static_cast<Index>(share * static_cast<double>(height)),
                                      std::min(clusters, height), height));
  std::iota(order.begin(), order.end(), 0);
  const Vector gaps = coded.values.array().isNaN().cast<double>().rowwise().sum();
  std::ranges::stable_sort(order, {}, [&](Index i) { return gaps[i]; });
  return coded.chosen_rows(order);
}

}  // namespace

CodedTable::CodedTable(const Imputer::Parameters& table, const BoundedRows& raw, CodingChoice choice,
                       bool with_target, std::uint64_t seed, const Execution& execution)
    : coding(fit_coding(table, raw, choice)),
      rows(encode(table, coding, raw)),
      low_rank(fit_low_rank(rows, with_target, seed, execution)) {
  if (with_target) target = shrinkage_target(low_rank);
}

double cluster_step_work(const BoundedRows& coded) {
  constexpr double kRowOverhead = 600;
  const auto rows = static_cast<double>(coded.values.rows());
  const auto size = static_cast<double>(coded.values.cols());
  const Eigen::ArrayXd gaps = coded.values.array().isNaN().cast<double>().rowwise().sum();
  // Expectation propagation works on one row at a time, and so at a fraction of the solver's speed.
  const double cube = coded.has_limits() ? 5 : 0.5;
  return rows * (kRowOverhead + size * size) + cube * gaps.cube().sum() + size * size * size;
}

ImputerMember fit_member(const CodedTable& table, const MemberChoice& choice, std::uint64_t seed,
                         const Execution& execution) {
  if (choice.clusters == 0) return table.low_rank;
  const BoundedRows rows = affordable_rows(table.rows, choice.clusters);
  Random random(seed);
  ImputerMember member = random_start(rows, table.target, choice.clusters, choice.shrinkage, random);
  take_em_steps(member, rows, table.target, choice.clusters > 1 ? kClusterSteps : kMemberSteps, {},
                execution);
  return member;
}

ImputerMember fit_replicate(const CodedTable& table, ImputerMember member, std::uint64_t seed,
                            const Execution& execution) {
  constexpr int kMixtureSteps = 2;  // Its starts differ by more than its replicates would.
  if (member.covariances.size() == 0) {
    // With fewer rows than columns, a full covariance would be mostly noise.
    if (table.target.mean.size() == 0 || table.rows.values.rows() < table.target.mean.size()) return member;
    member = {member.coding,
              1,
              static_cast<double>(table.target.mean.size()),
              Vector::Ones(1),
              table.target.mean.transpose(),
              table.target.covariance};
  }
  const BoundedRows rows = affordable_rows(table.rows, member.cluster_rows.size());
  Random random(seed);
  std::exponential_distribution<double> exponential;
  Vector weights(rows.values.rows());
  for (double& weight : weights) weight = exponential(random);
  take_em_steps(member, rows, table.target, member.cluster_rows.size() > 1 ? kMixtureSteps : kMemberSteps,
                weights, execution);
  member.weight = 1;
  return member;
}

void run_long_tasks(const Execution& execution, std::string_view stage, Index tasks,
                    const std::function<void(Index task, const Execution& own)>& run) {
  std::atomic<bool> cancelled = false;
  const Execution first{1, [&](const Progress&) {
                          if (execution.on_progress && !execution.on_progress({})) cancelled = true;
                          return !cancelled;
                        }};
  const Execution others{1, [&](const Progress&) { return !cancelled; }};
  parallel_for(execution, tasks, [&](Index task, int worker) {
    if (worker == 0) poll(execution, {stage, task, tasks});
    run(task, worker == 0 ? first : others);
  });
}

}  // namespace lingauss
