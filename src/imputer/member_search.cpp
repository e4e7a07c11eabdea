#include "imputer/member_search.h"

#include <array>

#include "base/checks.h"
#include "base/row_bits.h"
#include "imputer/held_out_cells.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

/// Past this many columns, a step of EM with a full covariance costs too much for the rows that it would
/// need.
constexpr Index kWidestFullCovariance = 256;
/// The fits in an average. Twice as many gain under a percent.
constexpr Index kEnsembleSize = 12;
constexpr std::array<Index, 5> kClusterCounts{1, 3, 8, 20, 50};
constexpr Index kLeastRowsInCluster = 10;
/// For a step of a mixture that is on trial: about a twentieth of a second.
constexpr double kMostTrialWork = 4e8;

/// A kind of member, and how it did.
struct MemberTrial {
  MemberChoice choice;
  /// From two starts. They are the same unless the choice is random.
  std::array<HeldOutPredictions, 2> predictions;
  std::array<Vector, 2> residuals;

  /// Half the squared distance between two fits is one fit's variance, which an average divides by its size.
  [[nodiscard]] double variance() const { return (residuals[0] - residuals[1]).squaredNorm() / 2; }
  [[nodiscard]] double ensemble_error() const {
    return residuals[0].dot(residuals[1]) + variance() / kEnsembleSize;
  }
};

std::vector<CodingChoice> coding_choices(const Imputer::Parameters& table, const BoundedRows& rows,
                                         const ImputerOptions& options, bool is_narrow) {
  std::vector<CodingChoice> choices;
  for (const Warp warp : {Warp::none, Warp::log, Warp::rank}) {
    if (options.warp && warp != *options.warp) continue;
    const ColumnCoding coding = fit_coding(table, rows, {warp});
    const bool warps = warp == Warp::log ? !coding.logarithms.array().isNaN().all()
                                         : warp == Warp::none || coding.knots.size() > 0;
    if (!warps && !options.warp) continue;
    choices.push_back({warp});
    if (!is_narrow && warp != Warp::rank) choices.push_back({warp, true});
  }
  return choices;
}

class MemberSearch {
 public:
  MemberSearch(const Imputer::Parameters& table, const BoundedRows& rows, const ImputerOptions& options,
               bool is_narrow, const Execution& execution)
      : options_(&options),
        execution_(&execution),
        held_out_(table, rows, options.seed),
        codings_(coding_choices(table, rows, options, is_narrow)),
        is_narrow_(is_narrow),
        tables_(codings_.size() * held_out_.folds().size()) {
    const Index count = std::ssize(codings_);
    run_long_tasks(execution, "Warps", std::ssize(tables_), [&](Index task, const Execution& own) {
      tables_[task] = std::make_unique<CodedTable>(table, held_out_.folds()[task / count],
                                                   codings_[task % count], is_narrow, options.seed, own);
    });
  }

  MemberSelection run() {
    std::vector<MemberChoice> choices;
    choices.reserve(2 * codings_.size());
    for (const CodingChoice& coding : codings_) choices.push_back({coding});
    if (options_->clusters.value_or(1) == 1) try_choices(choices);
    if (is_narrow_) try_cluster_counts();

    MemberSelection selection{best_groups(), is_narrow_};
    HeldOutPredictions average = held_out_.blank();
    for (std::size_t t = 0; t < trials_.size(); ++t) {
      for (const HeldOutPredictions& own : trials_[t].predictions) {
        average.means += counts_[t] / (2 * kEnsembleSize) * own.means;
        average.ranks += counts_[t] / (2 * kEnsembleSize) * own.ranks;
      }
    }
    selection.widening = held_out_.widening(average.ranks);
    selection.validation = held_out_.validation(average.means);
    return selection;
  }

 private:
  /// Tries more and more clusters while that helps, each time with the warps and shrinkages that did best.
  void try_cluster_counts() {
    constexpr double kLightShrinkage = 0.125;
    constexpr double kLeastGain = 0.995;
    // Few clusters say little about many, so the field narrows slowly.
    constexpr std::array<std::size_t, kClusterCounts.size()> kKept{6, 3, 2, 1, 1};
    const BoundedRows& coded = tables_[0]->rows;
    const auto size = static_cast<double>(coded.values.cols());
    std::vector<MemberChoice> choices;
    for (const CodingChoice& coding : codings_) {
      for (const double share : {1.0, kLightShrinkage})
        choices.push_back({coding, options_->clusters.value_or(1), share * size});
    }
    if (options_->clusters) return try_choices(choices);

    double best = HUGE_VAL;
    for (std::size_t rung = 0; rung < kClusterCounts.size(); ++rung) {
      const Index clusters = kClusterCounts[rung];
      if (rung > 0 && (clusters * kLeastRowsInCluster > coded.values.rows() ||
                       static_cast<double>(clusters) * cluster_step_work(coded) > kMostTrialWork))
        return;
      for (MemberChoice& choice : choices) choice.clusters = clusters;
      try_choices(choices);
      const auto latest = std::span(trials_).last(choices.size());
      std::ranges::stable_sort(latest, {}, &MemberTrial::ensemble_error);
      if (!(latest[0].ensemble_error() < kLeastGain * best)) return;
      best = latest[0].ensemble_error();
      choices.resize(std::min(choices.size(), kKept[rung]));
      for (std::size_t k = 0; k < choices.size(); ++k) choices[k] = latest[k].choice;
    }
  }

  void try_choices(const std::vector<MemberChoice>& choices) {
    const Index folds = std::ssize(held_out_.folds());
    const Index starts = choices[0].is_random() ? 2 : 1;
    const Index first = std::ssize(trials_);
    for (const MemberChoice& choice : choices)
      trials_.push_back({choice, {held_out_.blank(), held_out_.blank()}});
    run_long_tasks(*execution_, "Candidates", std::ssize(choices) * starts * folds,
                   [&](Index task, const Execution& own) {
                     const Index fold = task % folds;
                     MemberTrial& trial = trials_[first + task / (starts * folds)];
                     const CodedTable& table =
                         *tables_[fold * std::ssize(codings_) +
                                  (std::ranges::find(codings_, trial.choice.coding) - codings_.begin())];
                     const ImputerMember member = fit_member(
                         table, trial.choice, RowBits(options_->seed, first * kEnsembleSize + task)(), own);
                     held_out_.predict(fold, table, member, trial.predictions[task / folds % starts]);
                   });
    for (MemberTrial& trial : std::span(trials_).subspan(first)) {
      if (starts == 1) trial.predictions[1] = trial.predictions[0];
      trial.residuals = {held_out_.residuals(trial.predictions[0].means),
                         held_out_.residuals(trial.predictions[1].means)};
    }
  }

  /// Adds one fit at a time, of the kind that helps the average most (Caruana et al. 2004).
  std::vector<MemberGroup> best_groups() {
    // A cluster costs every later row time, so it must gain this share of the error.
    constexpr double kPriceOfCluster = 2e-4;
    const Index size = std::ssize(trials_);
    Matrix residuals(size, held_out_.size());
    Vector variances(size);
    Vector clusters(size);
    for (Index t = 0; t < size; ++t) {
      residuals.row(t) = (trials_[t].residuals[0] + trials_[t].residuals[1]) / 2;
      variances[t] = trials_[t].variance();
      clusters[t] = static_cast<double>(trials_[t].choice.clusters);
    }
    Matrix products = held_out_.size() > 0 ? gram(residuals.transpose()) : Matrix::Zero(size, size);
    products.diagonal() -= variances / 2;
    // With n fits of each kind, the average's error is (n'Gn + n'v) / (sum n)^2.
    const auto error = [&](const Vector& counts) {
      return (counts.dot(multiply_vector(products, counts)) + counts.dot(variances)) *
             (1 + kPriceOfCluster * counts.dot(clusters) / counts.sum());
    };
    counts_ = Vector::Zero(size);
    const auto add_best = [&] {
      Vector errors(size);
      for (Index t = 0; t < size; ++t) errors[t] = error(counts_ + Vector::Unit(size, t));
      Index best = 0;
      errors.array().isNaN().select(HUGE_VAL, errors).minCoeff(&best);
      ++counts_[best];
    };
    for (Index fit = 0; fit < kEnsembleSize; ++fit) add_best();
    // The first were chosen for a small average, where steady kinds do best, so each is chosen again.
    for (Index t = 0; t < size; ++t) {
      for (auto fits = static_cast<Index>(counts_[t]); fits > 0; --fits) {
        --counts_[t];
        add_best();
      }
    }

    std::vector<MemberGroup> groups;
    for (Index t = 0; t < size; ++t) {
      const MemberChoice& choice = trials_[t].choice;
      if (counts_[t] > 0)
        groups.push_back(
            {choice, choice.is_random() ? static_cast<Index>(counts_[t]) : 1, counts_[t] / kEnsembleSize});
    }
    std::ranges::stable_sort(groups, std::greater(), &MemberGroup::weight);
    return groups;
  }

  const ImputerOptions* options_;
  const Execution* execution_;
  HeldOutCells held_out_;
  std::vector<CodingChoice> codings_;
  bool is_narrow_;
  /// Each fold in each coding.
  std::vector<std::unique_ptr<CodedTable>> tables_;
  std::vector<MemberTrial> trials_;
  /// How many fits of each trial's kind were chosen.
  Vector counts_;
};

}  // namespace

MemberSelection select_members(const Imputer::Parameters& table, const BoundedRows& rows,
                               const ImputerOptions& options, const Execution& execution) {
  const bool is_narrow = std::ssize(table.sources) <= kWidestFullCovariance;
  if (!is_narrow && options.clusters.value_or(1) > 1) {
    fail("the table has ", table.sources.size(),
         " columns, counting each category, and clusters need at most ", kWidestFullCovariance, ". Leave ",
         mention::option("n_clusters"), " out, or fit a mixture of PPCA");
  }
  return MemberSearch(table, rows, options, is_narrow, execution).run();
}

}  // namespace lingauss
