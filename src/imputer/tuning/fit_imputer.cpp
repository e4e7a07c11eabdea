#include <numbers>
#include <numeric>
#include <utility>

#include "base/kept_threads.h"
#include "base/row_bits.h"
#include "imputer/filling/boosting.h"
#include "imputer/filling/class_densities.h"
#include "imputer/members/columns.h"
#include "imputer/members/curve.h"
#include "imputer/members/value_bands.h"
#include "imputer/tuning/member_search.h"
#include "imputer/tuning/related_search.h"
#include "imputer/tuning/table_pass.h"
#include "related/key_screen.h"
#include "table/screening.h"

namespace lingauss {
namespace {

constexpr RowSamplePass::Size kFittedSample{2000, 20'000, 2'000'000};
constexpr RowSamplePass::Size kTunedSample{1000, 4000, 150'000};

/// Rubin's rules estimate the variance between imputations from these. 20 is the usual number of imputations.
/// A table whose steps are slow gets fewer: with 6, twenty copies show 88% of the doubt about the model.
Index replicate_count(const CodedTable& coded) {
  constexpr double kWork = 1.2e8;
  return static_cast<Index>(std::clamp(kWork / coded.step_work, 6.0, 20.0));
}

/// The first rows of the sample, and beside them some for each column that is rare among those, or that they
/// do not show to vary.
BoundedRows tuning_rows(const Imputer::Parameters& table, const BoundedRows& rows) {
  const Index height = rows.values.rows();
  const Index count = std::min(height, kTunedSample.rows(std::ssize(table.sources)));
  std::vector<Index> chosen(count);
  std::iota(chosen.begin(), chosen.end(), 0);
  for (Index j = 0; j < rows.values.cols() && count < height; ++j) {
    for (Index i = 0, wanted = ImputerTablePass::rows_for_each(rows.values.cols()); i < height && wanted > 0;
         ++i) {
      if (std::isnan(rows.values(i, j))) continue;
      chosen.push_back(i);
      --wanted;
    }
  }
  for (std::size_t k = 0; k < table.sources.size() && count < height; ++k) {
    const auto column = rows.values.col(table.sources[k]);
    double first = std::nan("");
    for (Index i = 0; i < height; ++i) {
      const bool is_wanted = table.categories[k] < 0 ? !std::isnan(column[i]) && column[i] != first
                                                     : column[i] == static_cast<double>(table.categories[k]);
      if (!is_wanted) continue;
      chosen.push_back(i);
      if (!std::isnan(std::exchange(first, column[i]))) break;
    }
  }
  std::ranges::sort(chosen);
  chosen.erase(std::unique(chosen.begin(), chosen.end()), chosen.end());
  return rows.chosen_rows(chosen);
}

void fit_members(const BoundedRows& rows, const MemberSelection& selection, std::uint64_t seed,
                 const Execution& execution, Imputer::Parameters& table) {
  std::vector<CodingChoice> codings;
  std::vector<const MemberGroup*> groups;
  for (const MemberGroup& group : selection.groups) {
    if (std::ranges::find(codings, group.choice.coding) == codings.end())
      codings.push_back(group.choice.coding);
    groups.insert(groups.end(), group.fits, &group);
  }
  const bool is_boosted = selection.boosting_weights.size() > 0;
  const auto place_of = [&](CodingChoice coding) {
    return std::ranges::find(codings, coding) - codings.begin();
  };
  if (is_boosted && place_of(selection.guide.coding) == std::ssize(codings))
    codings.push_back(selection.guide.coding);
  std::vector<std::unique_ptr<CodedTable>> coded(codings.size());
  run_long_tasks(execution, "Warps", std::ssize(codings), [&](Index task, const Execution& own) {
    coded[task] = std::make_unique<CodedTable>(table, rows, codings[task], selection.is_narrow, seed, own);
  });
  for (const auto& own : coded) table.codings.push_back(own->coding);

  table.members.resize(groups.size());
  std::vector<ClusterLists> lists(groups.size());
  run_long_tasks(execution, "Fits to average", std::ssize(groups), [&](Index task, const Execution& own) {
    const MemberGroup& group = *groups[task];
    const Index coding = place_of(group.choice.coding);
    ImputerMember& member = table.members[task] =
        fit_member(*coded[coding], group.choice, RowBits(~seed, task)(), own, &lists[task]);
    member.coding = coding;
    member.weight = group.weight / static_cast<double>(group.fits);
  });

  if (is_boosted) {
    const Index coding = place_of(selection.guide.coding);
    const CodedTable& own = *coded[coding];
    const auto same = std::ranges::find(groups, selection.guide, &MemberGroup::choice);
    ImputerMember guide = same == groups.end() ? fit_member(own, selection.guide, 0, execution)
                                               : table.members[same - groups.begin()];
    guide.coding = coding;
    table.boosting = fit_boosting(table, own.coding, own.rows, std::move(guide), selection.boosting_weights,
                                  seed, execution);
  }
  if (!table.class_densities.empty()) {
    const ColumnCoding& ranks = table.codings.emplace_back(fit_coding(table, rows, {Warp::rank}));
    table.class_densities = fit_class_densities(table, rows.values, encode(table, ranks, rows).values);
    for (ClassDensities& classes : table.class_densities) classes.coding = std::ssize(table.codings) - 1;
  }

  // The base model allows for the doubt about its loadings by itself, so a wide table needs only its heaviest
  // member.
  table.replicates.resize(selection.is_narrow ? replicate_count(*coded[0]) : 1);
  run_long_tasks(
      execution, "Fits to draw from", std::ssize(table.replicates), [&](Index task, const Execution& own) {
        // Steps of the golden ratio spread any run of replicates over the members by their
        // weights.
        double left = std::fmod(static_cast<double>(task) * std::numbers::phi, 1.0);
        std::size_t m = 0;
        for (; m + 1 < table.members.size() && left >= table.members[m].weight; ++m)
          left -= table.members[m].weight;
        table.replicates[task] = fit_replicate(table, *coded[table.members[m].coding], table.members[m],
                                               lists[m], RowBits(~seed, -1 - task)(), own);
      });
}

/// The members that see one row at a time, for a table that has been described.
MemberSelection fit_single_rows(const RowSample& sample, const ImputerCurve& curve, ImputerOptions options,
                                const Execution& execution, Imputer::Parameters& table) {
  const double none = std::nan("");
  table.validation = {0, none, none, none, none, Matrix::Constant(2, table.defaults.size(), none)};
  if (table.sources.empty()) return {};
  BoundedRows rows = bounded_rows(table, sample.cells(), 0);
  hide_outliers(table, rows);
  allow_for_limits(rows, table);
  if (options.keep_support && curve.empty()) choose_levels(rows, table);
  if (!curve.empty()) options.warp = Warp::none;
  MemberSelection selection = select_members(table, tuning_rows(table, rows), options, execution);
  table.curve = curve;
  fit_members(rows, selection, options.seed, execution, table);
  if (!table.possible.empty())
    table.fill_ranges.row(2) = table.fill_ranges.row(2).cwiseMax(selection.reaches.transpose());
  table.widening = selection.widening;
  table.validation = selection.validation;
  return selection;
}

}  // namespace

ImputerFit fit_imputer(const Dataset& data, const ImputerOptions& options, const Execution& execution) {
  const KeptThreads threads;
  ImputerTablePass pass(kFittedSample, options.seed, {options.group_keys, options.time_keys});
  FitSummary summary;
  summary.warnings = run_checked(data, pass,
                                 {.trust_input = options.trust_input,
                                  .stops_at_counter = false,
                                  .warns_of_cycles = false,
                                  .categorical = options.categorical_columns},
                                 execution)
                         .suspicions;
  ColumnMoments moments = pass.moments.take();
  RowSample sample = pass.take_sample();
  summary.rows = moments.rows;
  if (moments.rows == 0) fail("the data has no rows");
  if (options.clusters && (*options.clusters < 1 || *options.clusters > sample.values.rows()))
    fail("the number of clusters is ", *options.clusters, "; it must be from 1 to ", sample.values.rows(),
         " for ", moments.rows, " sample(s)");
  for (Index j = 0; j < moments.counts.size(); ++j) {
    if (!std::isfinite(moments.squares[j]))
      fail("the values of ", data.describe_column(j),
           " are too large: their squares overflow. Change its unit");
  }

  std::vector<ColumnProfile> profiles = profile_columns(sample.values, execution, sample.values.rows());
  if (!options.trust_input) refuse_undetected_zeros(data, profiles);
  const ImputerCurve curve = find_imputer_curve(sample, moments, options);
  if (curve.takes_logarithms) profiles = profile_columns(sample.values, execution, sample.values.rows());
  Imputer::Parameters table = describe_table(profiles, moments, options);
  open_curve_columns(curve, table);
  for (Message& warning : column_warnings(data, table, sample, profiles, moments))
    summary.warnings.push_back(std::move(warning));
  MemberSelection selection = fit_single_rows(sample, curve, options, execution, table);

  pass.keyed.finish();
  KeyChoice keys = table.sources.empty() ? KeyChoice() : screen_keys(pass.keyed, table.categorical_columns);
  if (!keys.empty() && !curve.empty()) {
    summary.warnings.push_back(
        message("The rows are related by a group or a time, but with a detection curve each is filled by "
                "itself. With ",
                mention::flag("detection_curve", false),
                " they fill each other, and gaps are taken to fall by chance."));
    keys = {};
  }
  std::vector<Index> ratings = options.ordered_columns;
  std::erase_if(ratings, [&](Index j) { return moments.counts[j] == static_cast<double>(moments.rows); });
  const auto relate = [&] {
    return keys.empty()
               ? -1
               : add_related_members(table, selection, pass.keyed, keys, ratings, options, execution);
  };
  const Index j = relate();
  // As categories, the groups would leave their names and their means in the model. That is the price of
  // filling their own gaps, and too high where a mean is a group's very value, such as a patient's height.
  const bool has_gaps = j >= 0 && moments.counts[j] < static_cast<double>(moments.rows);
  if (j >= 0 && (!has_gaps || !table.related.constant_columns.empty()) &&
      std::ranges::count(options.ordered_columns, j) == 0) {
    if (has_gaps) {
      const Message none(Message::Part{.kind = Message::Kind::constant, .value = "none"});
      summary.warnings.push_back(message(data.describe_column(j),
                                         " names the rows' groups, so its own gaps stay. With ",
                                         mention::option("groups"), " set to ", none,
                                         " it is filled as categories, whose names a saved model holds."));
    }
    profiles[j] = {};
    table = describe_table(profiles, moments, options);
    selection = fit_single_rows(sample, curve, options, execution, table);
    if (!table.sources.empty()) relate();
  }
  return {Imputer(std::move(table)), std::move(summary)};
}

}  // namespace lingauss
