#include "imputer/tuning/member_search.h"

#include <array>
#include <utility>

#include "base/checks.h"
#include "base/row_bits.h"
#include "imputer/filling/boosting.h"
#include "imputer/tuning/held_out_cells.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

/// Past this many columns, a step of EM with a full covariance costs too much for the rows that it would
/// need.
constexpr Index kWidestFullCovariance = 400;
/// The fits in an average. Twice as many gain under a percent.
constexpr Index kEnsembleSize = 8;
constexpr std::array<Index, 4> kClusterCounts{1, 5, 16, 48};
constexpr Index kLeastRowsInCluster = 10;
/// For a step of a mixture that is on trial: about a twentieth of a second.
constexpr double kMostTrialWork = 4e8;

/// A kind of member, and how it did.
struct MemberTrial {
  MemberChoice choice;
  /// The mean of its starts.
  HeldOutPredictions predictions;
  Vector residuals;
  double starts = 1;
  /// Of one fit. An average divides it by its size.
  double variance = 0;

  [[nodiscard]] double ensemble_error() const {
    return residuals.squaredNorm() + variance * (1.0 / kEnsembleSize - 1 / starts);
  }
};

std::vector<CodingChoice> coding_choices(const Imputer::Parameters& table, const BoundedRows& rows,
                                         const ImputerOptions& options, bool is_narrow) {
  constexpr Index kRowsForOwnScales = 100;
  std::vector<CodingChoice> choices;
  for (const Warp warp : {Warp::none, Warp::log, Warp::rank}) {
    if (options.warp && warp != *options.warp) continue;
    const ColumnCoding coding = fit_coding(table, rows, {warp});
    const bool warps = warp == Warp::log ? !coding.logarithms.array().isNaN().all()
                                         : warp == Warp::none || coding.knots.size() > 0;
    if (!warps && !options.warp) continue;
    choices.push_back({warp});
    if (!is_narrow && warp != Warp::rank && rows.values.rows() < kRowsForOwnScales)
      choices.push_back({warp, true});
  }
  return choices;
}

class MemberSearch {
 public:
  MemberSearch(const Imputer::Parameters& table, const BoundedRows& rows, const ImputerOptions& options,
               bool is_narrow, const Execution& execution)
      : table_(&table),
        options_(&options),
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
    // No held-out cell shows what a model makes up about columns that were never seen together. Where most
    // gaps lie in such columns, only the single Gaussians are tried, which claim nothing.
    const bool is_cautious = share_of_gaps(tables_[0]->unseen, tables_[0]->rows) > 0.5;
    std::vector<MemberChoice> choices;
    choices.reserve(codings_.size());
    for (const CodingChoice& coding : codings_) choices.push_back({coding});
    if (options_->clusters.value_or(1) == 1 && !is_cautious) try_choices(choices);
    if (is_narrow_) try_cluster_counts(is_cautious ? 1 : kClusterCounts.size());

    MemberSelection selection{best_groups(), is_narrow_};
    add_starts();
    HeldOutPredictions average = held_out_.blank();
    for (std::size_t t = 0; t < trials_.size(); ++t) {
      average.means += counts_[t] / kEnsembleSize * trials_[t].predictions.means;
      average.ranks += counts_[t] / kEnsembleSize * trials_[t].predictions.ranks;
    }
    try_boosting(average.means, selection);
    selection.widening = held_out_.widening(average.ranks);
    selection.validation = held_out_.validation(average.means);
    selection.reaches = held_out_.reaches(average.means);
    return selection;
  }

 private:
  [[nodiscard]] const CodedTable& coded_fold(Index fold, CodingChoice coding) const {
    return *tables_[fold * std::ssize(codings_) + (std::ranges::find(codings_, coding) - codings_.begin())];
  }

  /// Tries more and more clusters while that helps, each time with the warps and shrinkages that did best.
  void try_cluster_counts(std::size_t counts) {
    constexpr double kLightShrinkage = 0.125;
    constexpr double kLeastGain = 0.995;
    // One cluster says little about several, so all go on from there.
    constexpr std::array<std::size_t, kClusterCounts.size()> kKept{6, 2, 2, 1};
    const BoundedRows& coded = tables_[0]->rows;
    const auto size = static_cast<double>(coded.values.cols());
    std::vector<MemberChoice> choices;
    for (const CodingChoice& coding : codings_) {
      for (const double share : {1.0, kLightShrinkage})
        choices.push_back({coding, options_->clusters.value_or(1), share * size});
    }
    if (options_->clusters) return try_choices(choices);

    double best = HUGE_VAL;
    for (std::size_t round = 0; round < counts; ++round) {
      const Index clusters = kClusterCounts[round];
      if (round > 0 && (clusters * kLeastRowsInCluster > coded.values.rows() ||
                        static_cast<double>(clusters) * tables_[0]->step_work > kMostTrialWork))
        return;
      for (MemberChoice& choice : choices) choice.clusters = clusters;
      try_choices(choices);
      const auto latest = std::span(trials_).last(choices.size());
      std::ranges::stable_sort(latest, {}, &MemberTrial::ensemble_error);
      if (!(latest[0].ensemble_error() < kLeastGain * best)) return;
      best = latest[0].ensemble_error();
      choices.resize(std::min(choices.size(), kKept[round]));
      for (std::size_t k = 0; k < choices.size(); ++k) choices[k] = latest[k].choice;
    }
  }

  /// One fit of each to each fold.
  std::vector<HeldOutPredictions> predictions_of(const std::vector<MemberChoice>& choices) {
    const Index folds = std::ssize(held_out_.folds());
    const Index first = std::exchange(fits_, fits_ + std::ssize(choices) * folds);
    std::vector<HeldOutPredictions> predictions(choices.size(), held_out_.blank());
    run_long_tasks(*execution_, "Candidates", fits_ - first, [&](Index task, const Execution& own) {
      const MemberChoice& choice = choices[task / folds];
      const CodedTable& table = coded_fold(task % folds, choice.coding);
      held_out_.predict(task % folds, table.coding, table.rows,
                        fit_member(table, choice, RowBits(options_->seed, first + task)(), own), 1,
                        predictions[task / folds]);
    });
    return predictions;
  }

  void try_choices(const std::vector<MemberChoice>& choices) {
    std::vector<HeldOutPredictions> predictions = predictions_of(choices);
    for (std::size_t k = 0; k < choices.size(); ++k) {
      Vector residuals = held_out_.residuals(predictions[k].means);
      trials_.push_back({choices[k], std::move(predictions[k]), std::move(residuals)});
    }
    if (choices[0].is_random()) measure_variances(std::span(trials_).last(choices.size()));
  }

  /// Half the squared distance between two fits is one fit's variance. It depends on the shrinkage more than
  /// on the warp, so only the best of each shrinkage gets a second start.
  void measure_variances(std::span<MemberTrial> latest) {
    std::ranges::stable_sort(latest, {}, &MemberTrial::ensemble_error);
    const auto shrinkage_of = [](const MemberTrial& trial) { return trial.choice.shrinkage; };
    std::vector<MemberChoice> leaders;
    for (const MemberTrial& trial : latest) {
      if (&*std::ranges::find(latest, shrinkage_of(trial), shrinkage_of) == &trial)
        leaders.push_back(trial.choice);
    }
    const std::vector<HeldOutPredictions> second = predictions_of(leaders);
    for (std::size_t k = 0; k < leaders.size(); ++k) {
      MemberTrial& leader = *std::ranges::find(latest, leaders[k].shrinkage, shrinkage_of);
      const Vector residuals = held_out_.residuals(second[k].means);
      for (MemberTrial& trial : latest) {
        if (shrinkage_of(trial) == leaders[k].shrinkage)
          trial.variance = (leader.residuals - residuals).squaredNorm() / 2;
      }
      leader.predictions = {(leader.predictions.means + second[k].means) / 2,
                            (leader.predictions.ranks + second[k].ranks) / 2};
      leader.residuals = (leader.residuals + residuals) / 2;
      leader.starts = 2;
    }
  }

  /// The trees' weights and the intervals are set on the held-out average. Of one or two fits it would be
  /// noisier and surer than the real one, so each chosen kind gets half as many starts as it will have fits.
  void add_starts() {
    std::vector<MemberChoice> choices;
    std::vector<MemberTrial*> owners;
    for (Index t = 0; t < std::ssize(trials_); ++t) {
      for (auto starts = static_cast<Index>(trials_[t].starts); starts < fits_of(t) / 2; ++starts) {
        choices.push_back(trials_[t].choice);
        owners.push_back(&trials_[t]);
      }
    }
    if (choices.empty()) return;
    const std::vector<HeldOutPredictions> more = predictions_of(choices);
    for (std::size_t k = 0; k < more.size(); ++k) {
      HeldOutPredictions& mean = owners[k]->predictions;
      const double step = 1 / ++owners[k]->starts;
      mean.means += step * (more[k].means - mean.means);
      mean.ranks += step * (more[k].ranks - mean.ranks);
    }
  }

  /// In the final average.
  [[nodiscard]] Index fits_of(Index t) const {
    const MemberChoice& choice = trials_[t].choice;
    const Index fits = static_cast<Index>(counts_[t]) * (choice.has_many_clusters() ? 2 : 1);
    return choice.is_random() ? fits : std::min<Index>(fits, 1);
  }

  /// Moves the `means` toward those of the best single Gaussian with trees, if that helps.
  void try_boosting(Vector& means, MemberSelection& selection) const {
    constexpr Index kLeastRows = 100;
    constexpr double kLeastGain = 0.995;
    // Trees learn from observed cells alone, which in a censored column are the high ones.
    const BoundedRows& rows = tables_[0]->rows;
    if (!is_narrow_ || options_->clusters || rows.has_limits() || rows.values.rows() < kLeastRows) return;
    const MemberChoice guide = std::ranges::min_element(trials_, {}, [](const MemberTrial& trial) {
                                 return std::pair(trial.choice.clusters != 1, trial.ensemble_error());
                               })->choice;
    Vector wanted = Vector::Ones(rows.values.cols());
    for (Index k = 0; k < wanted.size(); ++k) {
      if (std::ranges::count(table_->class_densities, table_->sources[k], &ClassDensities::column) > 0)
        wanted[k] = 0;
    }
    Vector boosted = means;
    for (Index fold = 0; fold < std::ssize(held_out_.folds()); ++fold) {
      const CodedTable& coded = coded_fold(fold, guide.coding);
      const ImputerBoosting boosting =
          fit_boosting(*table_, coded.coding, coded.rows, fit_member(coded, guide, 0, *execution_), wanted,
                       options_->seed, *execution_);
      held_out_.take(fold, BoostingGuide(*table_, coded.coding, boosting.guide).predict(boosting, coded.rows),
                     boosted);
    }
    Vector weights = held_out_.blending_weights(means, boosted).cwiseProduct(wanted);
    Vector blended = held_out_.blended(means, boosted, weights);
    if (!(held_out_.residuals(blended).squaredNorm() < kLeastGain * held_out_.residuals(means).squaredNorm()))
      return;
    means = std::move(blended);
    selection.guide = guide;
    selection.boosting_weights = std::move(weights);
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
      residuals.row(t) = trials_[t].residuals;
      variances[t] = trials_[t].variance;
      clusters[t] = static_cast<double>(trials_[t].choice.clusters);
    }
    Matrix products = held_out_.size() > 0 ? gram(residuals.transpose()) : Matrix::Zero(size, size);
    for (Index t = 0; t < size; ++t) products(t, t) -= variances[t] / trials_[t].starts;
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
      if (counts_[t] > 0) groups.push_back({trials_[t].choice, fits_of(t), counts_[t] / kEnsembleSize});
    }
    std::ranges::stable_sort(groups, std::greater(), &MemberGroup::weight);
    return groups;
  }

  const Imputer::Parameters* table_;
  const ImputerOptions* options_;
  const Execution* execution_;
  HeldOutCells held_out_;
  std::vector<CodingChoice> codings_;
  bool is_narrow_;
  /// Each fold in each coding.
  std::vector<std::unique_ptr<CodedTable>> tables_;
  std::vector<MemberTrial> trials_;
  /// So far. Each has its own seed.
  Index fits_ = 0;
  /// How many fits of each trial's kind were chosen.
  Vector counts_;
};

}  // namespace

MemberSelection select_members(const Imputer::Parameters& table, const BoundedRows& rows,
                               const ImputerOptions& options, const Execution& execution) {
  // Only the base model takes a detection curve.
  const bool is_narrow = std::ssize(table.sources) <= kWidestFullCovariance && table.curve.empty();
  if (!is_narrow && options.clusters.value_or(1) > 1) {
    fail("the table has ", table.sources.size(),
         " columns, counting each category, and clusters need at most ", kWidestFullCovariance, ". Leave ",
         mention::option("n_clusters"), " out, or fit a mixture of PPCA");
  }
  return MemberSearch(table, rows, options, is_narrow, execution).run();
}

}  // namespace lingauss
