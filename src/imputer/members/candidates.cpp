#include "imputer/members/candidates.h"

#include <array>
#include <atomic>

#include "base/parallel.h"
#include "imputer/members/base_model.h"
#include "imputer/members/curve.h"
#include "imputer/members/prediction.h"
#include "imputer/members/value_bands.h"
#include "linalg/decompositions.h"

namespace lingauss {
namespace {

constexpr int kMemberSteps = 15;
/// Later steps fit the rows more closely and impute no better, since it is the average of several fits that
/// counts.
constexpr int kClusterSteps = 7;
constexpr int kStepsOfManyClusters = 13;
/// For a step of a mixture: about a fifth of a second. Tuning has used fewer rows than this allows.
constexpr double kMostStepWork = 1.5e9;

/// For a step of the base model. Where full covariances follow, they take up what a low rank leaves.
constexpr double kBaseWorkBeforeGaussians = 5e7;
constexpr double kBaseWorkAlone = 1.5e9;

double cluster_step_work(const BoundedRows& coded) {
  constexpr double kRowOverhead = 600;
  const auto rows = static_cast<double>(coded.values.rows());
  const auto size = static_cast<double>(coded.values.cols());
  const Eigen::ArrayXd gaps = coded.values.array().isNaN().cast<double>().rowwise().sum();
  // Expectation propagation works on one row at a time, and so at a fraction of the solver's speed.
  const double cube = coded.has_limits() ? 5 : 0.5;
  return rows * (kRowOverhead + size * size) + cube * gaps.cube().sum() + size * size * size;
}

Index affordable_height(const CodedTable& table, Index clusters) {
  const Index height = table.rows.values.rows();
  const double share = std::min(1.0, kMostStepWork / (static_cast<double>(clusters) * table.step_work));
  return std::clamp(static_cast<Index>(share * static_cast<double>(height)), std::min(clusters, height),
                    height);
}

/// For a step of one cluster on the first rows.
double step_work_of(const CodedTable& table, Index height) {
  return table.step_work * static_cast<double>(height) / static_cast<double>(table.rows.values.rows());
}

/// A single Gaussian starts from the base model, so its first few steps do the most.
void fit_gaussian(MixtureEm& em, double step_work, const Execution& execution) {
  constexpr double kWork = 2e8;
  constexpr double kLeastSteps = 4;
  // It has settled when the columns' variances given the others move by less than this share.
  constexpr double kSettled = 0.01;
  const auto steps = static_cast<int>(std::clamp<double>(kWork / step_work, kLeastSteps, kMemberSteps));
  Vector last;
  for (int step = 0; step < steps; ++step) {
    const Vector now = em.precisions().precision(0).diagonal();
    if (step > 0 && (now.array() / last.array() - 1).square().mean() < kSettled * kSettled) return;
    last = now;
    em.step(execution);
  }
}

void fit_clusters(MixtureEm& em, int steps, const Execution& execution) {
  // By the first of these the clusters have shapes of their own. Only a long fit repays the second.
  constexpr std::array kStepsOfSearch{2, 8};
  for (int step = 0; step < steps; ++step) {
    if (std::ranges::count(kStepsOfSearch, step) > 0) em.e_step().find_likeliest(execution);
    em.step(execution);
  }
}

/// EM covers all but the missing share of the way with each step. It takes enough to leave a quarter, and
/// more while they are cheap. A mixture takes few, since its starts differ by more than its replicates would.
int replicate_steps(const CodedTable& table, Index height, bool is_mixture) {
  constexpr double kCheapWork = 1e7;
  constexpr double kLeft = 0.25;
  constexpr int kMixtureSteps = 3;
  constexpr double kMostMissing = 0.7;
  const double missing =
      std::clamp(table.rows.values.array().isNaN().cast<double>().mean(), kLeft / 2, kMostMissing);
  const double cheap = kCheapWork / (step_work_of(table, height) * (is_mixture ? kMixtureSteps : 1));
  return std::min(static_cast<int>(std::max(std::ceil(std::log(kLeft) / std::log(missing)), cheap)),
                  is_mixture ? kMixtureSteps : kMemberSteps);
}

/// Whether each column has any variance left, given the others. Bands would blur one that has none.
std::vector<bool> are_undetermined(const Vector& variances) {
  constexpr double kLeastVariance = 0.01;
  std::vector<bool> found;
  for (const double variance : variances) found.push_back(variance > kLeastVariance);
  return found;
}

/// With fewer rows than columns a full covariance would be mostly noise, and it holds no very faint noise.
bool suits_full_covariance(const CodedTable& table) {
  constexpr double kFaintNoise = 1e-5;
  const Index size = table.target.mean.size();
  return size > 0 && table.rows.values.rows() >= size && table.low_rank.noise_variance.mean() > kFaintNoise;
}

}  // namespace

CodedTable::CodedTable(const Imputer::Parameters& table, const BoundedRows& raw, CodingChoice choice,
                       bool with_target, std::uint64_t seed, const Execution& execution)
    : coding(fit_coding(table, raw, choice)),
      rows(encode(table, coding, raw)),
      step_work(cluster_step_work(rows)),
      low_rank(fit_base_model(rows, coded_curve(table, coding),
                              with_target ? kBaseWorkBeforeGaussians : kBaseWorkAlone, seed, execution)) {
  if (!with_target) return;
  target = shrinkage_target(low_rank);
  unseen = unseen_pairs(rows);
  claim_no_relation(unseen, target.covariance);
}

const GappyRows& CodedTable::gappy() const {
  std::call_once(once_[0], [&] { gappy_ = std::make_unique<GappyRows>(rows); });
  return *gappy_;
}

const StartingRows& CodedTable::starting_rows() const {
  std::call_once(once_[1], [&] { starting_rows_ = std::make_unique<StartingRows>(gappy(), target); });
  return *starting_rows_;
}

ImputerMember fit_member(const CodedTable& table, const MemberChoice& choice, std::uint64_t seed,
                         const Execution& execution, ClusterLists* lists) {
  if (choice.clusters == 0) return table.low_rank;
  const Index height = affordable_height(table, choice.clusters);
  Random random(seed);
  ClusterLists nearest = ClusterLists::Zero(height, 1);
  ImputerMember member = choice.is_random() ? random_start(table.starting_rows(), height, table.target,
                                                           choice.clusters, choice.shrinkage, random, nearest)
                                            : table.target.as_member(choice.shrinkage);
  MixtureEm em(member, table.target, table.gappy(), std::move(nearest), {});
  if (choice.is_random()) {
    fit_clusters(em, choice.has_many_clusters() ? kStepsOfManyClusters : kClusterSteps, execution);
  } else {
    fit_gaussian(em, step_work_of(table, height), execution);
    claim_no_relation(table.unseen, member.covariances);
  }
  if (lists != nullptr) *lists = em.lists();
  return member;
}

ImputerMember fit_replicate(const Imputer::Parameters& columns, const CodedTable& table, ImputerMember member,
                            ClusterLists lists, std::uint64_t seed, const Execution& execution) {
  member.weight = 1;
  if (member.covariances.size() == 0) {
    if (!suits_full_covariance(table)) {
      if (columns.levels.size() == 0) return member;
      const PreparedMember prepared(member);
      if (!prepared.low_rank) return member;
      member.bands =
          count_bands(columns, table.coding, table.rows.values,
                      means_given_the_rest(*prepared.low_rank, table.rows, execution),
                      Vector::Ones(table.rows.values.rows()), are_undetermined(member.noise_variance));
      return member;
    }
    const Index coding = member.coding;
    member = table.target.as_member(static_cast<double>(table.target.mean.size()));
    member.coding = coding;
    lists = ClusterLists::Zero(affordable_height(table, 1), 1);
  }
  const bool is_mixture = member.cluster_rows.size() > 1;
  const Index height = lists.rows();
  Random random(seed);
  std::exponential_distribution<double> exponential;
  Vector weights(height);
  for (double& weight : weights) weight = exponential(random);
  MixtureEm em(member, table.target, table.gappy(), std::move(lists), weights);
  for (int left = replicate_steps(table, height, is_mixture); left > 0; --left) em.step(execution);
  if (columns.levels.size() == 0) return member;
  Matrix precision = is_mixture ? table.target.covariance : member.covariances;
  invert_positive_definite(precision);
  const ClusterRows clusters = em.e_step().draw_clusters(RowBits(seed, 0));
  member.bands =
      count_bands(columns, table.coding, table.rows.values,
                  means_given_the_rest(member, em.precisions(), table.gappy(), clusters, weights, seed),
                  weights, are_undetermined(precision.diagonal().cwiseInverse()));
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
