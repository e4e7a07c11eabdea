#include "imputer/tuning/related_search.h"

#include <numeric>

#include "base/row_bits.h"
#include "imputer/filling/related_gaps.h"
#include "imputer/members/modelled_rows.h"
#include "imputer/tuning/held_out_cells.h"
#include "related/blend.h"
#include "related/fit_blocks.h"
#include "related/held_out_runs.h"
#include "related/key_screen.h"

namespace lingauss {
namespace {

constexpr RowSamplePass::Size kRowsOfSeries{1000, 5000, 60'000};
constexpr RowSamplePass::Size kRowsOfGroups{1000, 10'000, 150'000};
constexpr int kRunFolds = 3;
/// The share of the error that a member must take away. Each costs every later row time.
constexpr double kLeastRelatedGain = 0.005;

struct RelatedTrial {
  ColumnCoding coding;
  bool drifts = false;
  /// Of the first fold.
  std::vector<RelatedBlock> blocks = {};
};

class RelatedSearch {
 public:
  RelatedSearch(Imputer::Parameters& table, const SampledRowsAndKeys& sample, const KeyChoice& keys,
                const ImputerOptions& options, const Execution& execution)
      : table_(&table),
        keys_(keys),
        seed_(options.seed),
        execution_(&execution),
        groups_(sample.keys, keys.for_member(false)),
        series_(sample.keys, keys),
        rows_(bounded_rows(table, sample.rows.cells(), 0)),
        gaps_(rows_.values.array().isNaN().cast<double>().colwise().sum()) {
    if (keys.group >= 0) constant_ = constant_within_groups(rows_.values, groups_);
    for (const Index j : table.categorical_columns) {
      if (keys.group >= 0 && names_groups(rows_.values.col(j), groups_)) group_column_ = j;
    }
    std::erase_if(constant_, [&](Index j) { return j == group_column_ || rows_.has_limits_in(j); });
    hide_outliers(table, rows_);
    MatrixOf<int> dealt = deal_runs(rows_.values, kRunFolds, seed_);
    if (group_column_ >= 0) dealt.col(group_column_).setConstant(-1);
    held_out_ = std::make_unique<HeldOutCells>(table, rows_, seed_, dealt);
    list_trials(options);
  }

  [[nodiscard]] Index group_column() const { return group_column_; }

  bool run(const MemberSelection& selection) {
    predict_folds(selection);
    const ColumnBlend blend = blend_of_predictions();
    std::vector<Index> members(trials_.size() + 1);
    std::iota(members.begin(), members.end(), 0);
    members = worth_keeping(blend, members);
    const bool copies = std::ranges::any_of(constant_, [&](Index j) { return gaps_[j] > 0; });
    if (members.size() == 1 && !copies) return false;
    if (members.size() == 1) members.push_back(1);
    const bool drifts = trials_[members.back() - 1].drifts;
    // A few categories were tried only as series.
    if (!drifts && group_column_ >= 0 && 4 * groups_.moments() * groups_.moments() < rows_.values.rows())
      return false;

    const Matrix weights = weights_of(blend, members);
    const HeldOutPredictions average = average_of(members, weights);
    RelatedRows& related = table_->related = {.keys = keys_, .constant_columns = constant_};
    std::vector<Index> timeless{0};
    for (Index m = 1; m <= std::ssize(trials_); ++m) {
      if (!trials_[m - 1].drifts) timeless.push_back(m);
    }
    const double before_time = error_of(drifts ? average_of(timeless, weights_of(blend, timeless)) : average);
    related.keys = keys_.for_member(drifts);
    related.group_gain = keys_.group >= 0 ? 1 - before_time / error_of(unrelated_) : 0;
    related.time_gain = drifts ? 1 - error_of(average) / before_time : 0;
    table_->widening = held_out_->widening(average.ranks);
    table_->validation = held_out_->validation(average.means);
    if (table_->fill_ranges.size() > 0)
      table_->fill_ranges.row(2) =
          table_->fill_ranges.row(2).cwiseMax(held_out_->reaches(average.means).transpose());
    // The trees see one row at a time too.
    if (table_->boosting.weights.size() > 0)
      table_->boosting.weights.array() *= weights(table_->sources, 0).array();
    fit_chosen(members, weights);
    return true;
  }

 private:
  /// The plain coding, in which a smooth series stays smooth, and the ordinary members' first warp. Those
  /// with time come last.
  void list_trials(const ImputerOptions& options) {
    std::vector<ColumnCoding> codings;
    if (options.warp.value_or(Warp::none) == Warp::none) codings.push_back(fit_coding(*table_, rows_, {}));
    for (const ImputerMember& member : table_->members) {
      if (const Warp warp = table_->codings[member.coding].warp; warp != Warp::none) {
        codings.push_back(fit_coding(*table_, rows_, {warp}));
        break;
      }
    }
    for (const bool drifts : {false, true}) {
      if (keys_.for_member(drifts).empty() || (drifts && keys_.time.empty())) continue;
      for (const ColumnCoding& coding : codings) trials_.push_back({coding, drifts});
    }
  }

  [[nodiscard]] const RowOrder& order_for(bool drifts) const { return drifts ? series_ : groups_; }

  [[nodiscard]] BoundedRows with_constants(BoundedRows rows) const {
    copy_within_groups(rows.values, groups_, constant_);
    return rows;
  }

  /// The first predictions are the ordinary members', which are fitted again without the hidden cells.
  void predict_folds(const MemberSelection& selection) {
    const Index count = std::ssize(trials_) + 1;
    predictions_.assign(count, held_out_->blank());
    unrelated_ = held_out_->blank();
    run_long_tasks(*execution_, "Related rows", std::ssize(held_out_->folds()) * count,
                   [&](Index task, const Execution& own) {
                     const Index fold = task / count;
                     const Index m = task % count;
                     if (held_out_->entries_of(fold).empty()) return;
                     const BoundedRows rows = with_constants(held_out_->folds()[fold]);
                     if (m == 0) {
                       predict_ordinary(selection, fold, rows, own);
                     } else {
                       predict_related(trials_[m - 1], fold, rows, predictions_[m], own);
                     }
                     // A copied cell is right, and says nothing of the intervals.
                     for (const HeldOutCells::Entry& entry : held_out_->entries_of(fold)) {
                       if (std::isnan(rows.values(entry.row, table_->sources[entry.column]))) continue;
                       const Index place = held_out_->place_of(entry);
                       predictions_[m].means[place] = entry.truth;
                       predictions_[m].ranks[place] = static_cast<double>(RowBits(0, place)()) * 0x1p-64;
                     }
                   });
    if (constant_.empty()) unrelated_ = predictions_[0];
  }

  void predict_ordinary(const MemberSelection& selection, Index fold, const BoundedRows& rows,
                        const Execution& execution) {
    constexpr Index kMostFits = 2;
    std::vector<std::pair<CodingChoice, std::unique_ptr<CodedTable>>> tables;
    RowBits seeds(seed_, fold);
    for (const MemberGroup& group : selection.groups) {
      auto found = std::ranges::find(tables, group.choice.coding, [](const auto& own) { return own.first; });
      if (found == tables.end()) {
        found = tables.emplace(found, group.choice.coding,
                               std::make_unique<CodedTable>(*table_, rows, group.choice.coding,
                                                            selection.is_narrow, seed_, execution));
      }
      const CodedTable& coded = *found->second;
      const Index fits = std::min(group.fits, kMostFits);
      const double weight = group.weight / static_cast<double>(fits);
      for (Index fit = 0; fit < fits; ++fit) {
        const ImputerMember member = fit_member(coded, group.choice, seeds(), execution);
        held_out_->predict(fold, coded.coding, coded.rows, member, weight, predictions_[0]);
        if (constant_.empty()) continue;
        held_out_->predict(fold, coded.coding, encode(*table_, coded.coding, held_out_->folds()[fold]),
                           member, weight, unrelated_);
      }
    }
  }

  void add_component(const HeldOutCells::Entry& entry, const GapComponent& one,
                     HeldOutPredictions& predictions) const {
    predictions.means[held_out_->place_of(entry)] = one.moments().mean;
    predictions.ranks[held_out_->place_of(entry)] = one.cdf(entry.truth);
  }

  void predict_related(RelatedTrial& trial, Index fold, const BoundedRows& rows,
                       HeldOutPredictions& predictions, const Execution& execution) {
    const Matrix coded = related_values(*table_, trial.coding, rows);
    const RowOrder& order = order_for(trial.drifts);
    RelatedMember member{.blocks = fit_related_blocks(coded, order, trial.drifts, seed_, execution)};
    const Imputation<double> gaps = condition_member(member, order, coded, execution);
    const std::vector<ColumnMap> maps = column_maps(*table_, trial.coding);
    for (const HeldOutCells::Entry& entry : held_out_->entries_of(fold)) {
      const TruncatedNormal normal{gaps.values(entry.row, entry.column),
                                   gaps.deviations(entry.row, entry.column)};
      if (!std::isnan(normal.deviation))
        add_component(entry, component_of(entry.row, entry.column, 1, maps[entry.column], normal),
                      predictions);
    }
    if (fold == 0) trial.blocks = std::move(member.blocks);
  }

  [[nodiscard]] bool is_constant(Index j) const { return std::ranges::binary_search(constant_, j); }

  /// A column counts by its real gaps, and a little without any.
  [[nodiscard]] double importance(Index j) const { return gaps_[j] + (gaps_.mean() + 1) / 20; }

  [[nodiscard]] ColumnBlend blend_of_predictions() const {
    constexpr Index kStretches = 16;  // The halves take turns, and cut few runs and groups.
    Matrix residuals(held_out_->size(), std::ssize(predictions_));
    for (Index m = 0; m < residuals.cols(); ++m)
      residuals.col(m) = held_out_->residuals(predictions_[m].means);
    std::vector<Index> columns;
    std::vector<int> halves;
    for (const HeldOutCells::Entry& entry : held_out_->entries()) {
      columns.push_back(table_->sources[entry.column]);
      halves.push_back(static_cast<int>(entry.row * kStretches / rows_.values.rows() % 2));
    }
    Vector importances(gaps_.size());
    for (Index j = 0; j < gaps_.size(); ++j) importances[j] = is_constant(j) ? 0 : importance(j);
    return {residuals, columns, halves, importances};
  }

  /// Drops the member that is missed least, until each that is left gains enough.
  [[nodiscard]] static std::vector<Index> worth_keeping(const ColumnBlend& blend,
                                                        std::vector<Index> members) {
    while (members.size() > 1) {
      std::vector<Index> best;
      double least = blend.log_error(members) + kLeastRelatedGain;
      for (Index k = 1; k < std::ssize(members); ++k) {
        std::vector<Index> rest = members;
        rest.erase(rest.begin() + k);
        if (const double error = blend.log_error(rest); error < least) {
          least = error;
          best = std::move(rest);
        }
      }
      if (best.empty()) break;
      members = std::move(best);
    }
    return members;
  }

  /// The place among `weights` of the related member with the most.
  [[nodiscard]] Index heaviest(const Matrix& weights) const {
    Vector totals = Vector::Zero(weights.cols());
    for (Index j = 0; j < gaps_.size(); ++j) totals += (is_constant(j) ? 0 : importance(j)) * weights.row(j);
    Index place = 0;
    totals.tail(weights.cols() - 1).maxCoeff(&place);
    return place + 1;
  }

  /// A constant column goes to one related member, which gives all the rows of a group the same fill.
  [[nodiscard]] Matrix weights_of(const ColumnBlend& blend, const std::vector<Index>& members) const {
    Matrix weights = blend.weights(members);
    for (const Index j : constant_) {
      if (weights.cols() > 1) weights.row(j) = Vector::Unit(weights.cols(), heaviest(weights));
    }
    return weights;
  }

  [[nodiscard]] HeldOutPredictions average_of(const std::vector<Index>& members,
                                              const Matrix& weights) const {
    HeldOutPredictions average = held_out_->blank();
    for (const HeldOutCells::Entry& entry : held_out_->entries()) {
      const Index place = held_out_->place_of(entry);
      for (Index k = 0; k < weights.cols(); ++k) {
        const double weight = weights(table_->sources[entry.column], k);
        average.means[place] += weight * predictions_[members[k]].means[place];
        average.ranks[place] += weight * predictions_[members[k]].ranks[place];
      }
    }
    return average;
  }

  [[nodiscard]] double error_of(const HeldOutPredictions& predictions) const {
    constexpr double kLeastError = 1e-12;  // A gain is a ratio of two.
    return held_out_->residuals(predictions.means).norm() + kLeastError;
  }

  void fit_chosen(const std::vector<Index>& members, const Matrix& weights) {
    constexpr Index kReplicatesOfGroups = 20;
    constexpr Index kReplicatesOfSeries = 10;
    const BoundedRows rows = with_constants(rows_);
    RelatedRows& related = table_->related;
    for (Index k = 1; k < weights.cols(); ++k) {
      RelatedTrial& trial = trials_[members[k] - 1];
      related.members.push_back(
          {std::ssize(table_->codings), std::move(trial.blocks), weights(table_->sources, k)});
      table_->codings.push_back(std::move(trial.coding));
    }
    const Index drawn_from = heaviest(weights) - 1;
    run_long_tasks(
        *execution_, "Related rows", std::ssize(related.members), [&](Index task, const Execution& own) {
          RelatedMember& member = related.members[task];
          const Matrix coded = related_values(*table_, table_->codings[member.coding], rows);
          const RowOrder& order = order_for(member.drifts());
          for (RelatedBlock& block : member.blocks) refine_related_block(block, coded, order, ~seed_, own);
          if (task != drawn_from) return;
          RelatedMember replicate{member.coding, member.blocks};
          for (Index draw = 0; draw < (member.drifts() ? kReplicatesOfSeries : kReplicatesOfGroups); ++draw) {
            for (RelatedBlock& block : replicate.blocks)
              redraw_related_block(block, coded, order, RowBits(seed_, draw)(), own);
            related.replicates.push_back(replicate);
          }
        });
  }

  Imputer::Parameters* table_;
  KeyChoice keys_;
  std::uint64_t seed_;
  const Execution* execution_;
  RowOrder groups_;
  RowOrder series_;
  BoundedRows rows_;
  /// In each of the table's columns.
  Vector gaps_;
  std::vector<Index> constant_;
  Index group_column_ = -1;
  std::unique_ptr<HeldOutCells> held_out_;
  std::vector<RelatedTrial> trials_;
  /// Of the ordinary members together, and then of each trial.
  std::vector<HeldOutPredictions> predictions_;
  /// Of the ordinary members, where nothing is copied within groups.
  HeldOutPredictions unrelated_;
};

}  // namespace

Index add_related_members(Imputer::Parameters& table, const MemberSelection& selection,
                          const KeyedSample& sample, const KeyChoice& keys,
                          std::span<const Index> measurements, const ImputerOptions& options,
                          const Execution& execution) {
  const Index rows = (keys.time.empty() ? kRowsOfGroups : kRowsOfSeries).rows(std::ssize(table.sources));
  RelatedSearch search(table, sample.rows_for(keys, rows), keys, options, execution);
  if (std::ranges::count(measurements, search.group_column()) > 0) return -1;
  return search.run(selection) ? search.group_column() : -1;
}

}  // namespace lingauss
