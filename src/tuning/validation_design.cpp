#include "lingauss/validation_design.h"

#include <map>
#include <set>

#include "base/checks.h"
#include "base/parallel.h"
#include "base/random.h"
#include "verifier/scoring/row_order.h"
#include "verifier/scoring/row_split.h"

namespace lingauss {
namespace {

// The figures' noise comes from the sources, and past these, more trials only cost time. The first also keeps
// a source with many rows from supplying most of them.
constexpr Index kMostSetsOfASide = 8;
constexpr double kMostNontargets = 1e6;

void check_validation_input(Rows rows, std::span<const Index> labels, std::span<const Index> sessions,
                            const ValidationOptions& options) {
  if (std::ssize(labels) != rows.rows())
    fail("there are ", rows.rows(), " rows but ", labels.size(), " labels");
  if (!sessions.empty() && sessions.size() != labels.size())
    fail("there are ", rows.rows(), " rows but ", sessions.size(), " sessions");
  constexpr Index kLabelLimit = std::numeric_limits<std::int32_t>::max();
  if (std::ranges::any_of(labels, [](Index label) { return label < 0 || label > kLabelLimit; }))
    fail("the labels must number the sources from 0");
  if (options.folds < 2) fail(mention::option("n_folds"), " is ", options.folds, "; it must be at least 2");
  for (const auto& [name, size] :
       {std::pair("enroll_size", options.enroll_size), std::pair("test_size", options.test_size)}) {
    if (size.value_or(1) < 1) fail(mention::option(name), " must be at least 1");
  }
}

/// Takes out each row that repeats an earlier one of its source, and would be compared with itself. Where as
/// many rows repeat another source's, the values are only coarse, and all stay. Returns how many it took.
Index drop_repeated_rows(std::vector<std::vector<Index>>& members, std::span<const std::size_t> hashes) {
  std::vector<std::vector<Index>> distinct = members;
  std::set<std::size_t> of_all;
  Index within = 0;
  Index across = 0;
  for (std::vector<Index>& rows : distinct) {
    std::set<std::size_t> own;
    within +=
        static_cast<Index>(std::erase_if(rows, [&](Index row) { return !own.insert(hashes[row]).second; }));
    for (const std::size_t hash : own) across += of_all.insert(hash).second ? 0 : 1;
  }
  if (across >= within) return 0;
  members = std::move(distinct);
  return within;
}

}  // namespace

Index ValidationDesign::FoldSets::add_source(std::span<const Index> rows, std::optional<Index> size) {
  const Index each = size.value_or(std::ssize(rows));
  const Index room = std::ssize(rows) / each;
  const Index count = std::min(room, kMostSetsOfASide);
  for (Index set = 0; set < count; ++set) {
    for (const Index row : rows.subspan(set * room / count * each, each)) of_rows[row] = starts.back() + set;
  }
  starts.push_back(starts.back() + count);
  return count * each;
}

ValidationDesign::ValidationDesign(Rows rows, std::span<const Index> labels, std::span<const Index> sessions,
                                   const ValidationOptions& options)
    : fold_of_row_(labels.size(), -1), sessions_(sessions.begin(), sessions.end()) {
  check_validation_input(rows, labels, sessions, options);
  // The sources, in order of first appearance.
  std::vector<std::vector<Index>> members;
  std::map<Index, Index> numbers;
  for (Index row = 0; row < rows.rows(); ++row) {
    const auto [entry, is_new] = numbers.try_emplace(labels[row], std::ssize(members));
    if (is_new) members.emplace_back();
    members[entry->second].push_back(row);
  }
  counts_.sources = std::ssize(members);

  struct Source {
    std::array<std::vector<Index>, 2> sides;
    /// With those of its copies.
    std::vector<Index> held_out;
  };
  std::vector<Source> sources;
  const std::vector<std::size_t> hashes = row_hashes(rows, kSerial);
  std::map<std::vector<std::size_t>, Index> by_values;
  const std::vector<std::vector<Index>> with_repeats = members;
  repeated_rows_ = drop_repeated_rows(members, hashes);
  for (Index number = 0; const std::vector<Index>& own : members) {
    const std::vector<Index>& all = with_repeats[number++];
    auto sides = split_rows(own, sessions, options.enroll_size, options.test_size);
    if (!sides) continue;
    std::vector<std::size_t> values(own.size());
    std::ranges::transform(own, values.begin(), [&](Index row) { return hashes[row]; });
    std::ranges::sort(values);
    // Sources whose repeats are all equal, as among a few coarse values, may agree by chance.
    const bool varies = values.front() != values.back();
    const auto [entry, is_new] = by_values.try_emplace(std::move(values), std::ssize(sources));
    if (is_new || !varies) {
      sources.push_back({.sides = std::move(*sides), .held_out = all});
      continue;
    }
    std::vector<Index>& original = sources[entry->second].held_out;
    if (counts_.copies++ == 0) first_copy_ = {own.front(), original.front()};
    original.insert(original.end(), all.begin(), all.end());
  }
  counts_.tested = std::ssize(sources);
  if (counts_.tested < 2 * options.folds) {
    fail(counts_.tested, " of the ", counts_.sources, " sources have the ",
         options.enroll_size.value_or(1) + options.test_size.value_or(1), " rows that a trial needs",
         sessions.empty() ? "" : ", with no session on both sides", ", but each of ", options.folds,
         " folds needs two. Give more sources, smaller sets or a lower ", mention::option("n_folds"));
  }

  std::ranges::shuffle(sources, Random(options.seed));
  folds_.assign(options.folds, {.known = {fold_of_row_}, .questioned = {fold_of_row_}});
  for (Index place = 0; const auto& [sides, held_out] : sources) {
    const Index number = place++ % folds();
    Fold& fold = folds_[number];
    for (const Index row : held_out) fold_of_row_[row] = number;
    fold.sources.push_back(labels[held_out.front()]);
    counts_.known_rows += fold.known.add_source(sides[0], options.enroll_size);
    counts_.questioned_rows += fold.questioned.add_source(sides[1], options.test_size);
    if (!sessions.empty() && sessions[sides[0].front()] != sessions[sides[1].front()])
      ++counts_.across_sessions;
  }
  for (const Fold& fold : folds_) {
    counts_.known_sets += fold.known.starts.back();
    counts_.questioned_sets += fold.questioned.starts.back();
  }
}

std::vector<Index> ValidationDesign::training_rows(Index fold) const {
  if (fold < 0 || fold >= folds()) fail("there is no fold ", fold, " among ", folds());
  std::vector<Index> rows;
  for (Index row = 0; row < std::ssize(fold_of_row_); ++row) {
    if (fold_of_row_[row] != fold) rows.push_back(row);
  }
  return rows;
}

void ValidationDesign::warn(Warnings& warnings) const {
  if (repeated_rows_ > 0) {
    warnings.add(message("Rows that repeat another row of their source exactly, ", repeated_rows_,
                         " in all, are in no trial."));
  }
  if (counts_.copies > 0) {
    warnings.add(message("Sources that have the very rows of another, ", counts_.copies,
                         " in all, are held out with it and are in no trial. The first starts at ",
                         mention::row(first_copy_.first), ", and its original at ",
                         mention::row(first_copy_.second), "."));
  }
  if (!sessions_.empty() && counts_.across_sessions < counts_.tested) {
    warnings.add(message("Of the ", counts_.tested, " sources in the trials, ",
                         counts_.tested - counts_.across_sessions,
                         " had only one session, so it stands on both sides. That flatters the figures of "
                         "cases that compare different sessions."));
  }
}

ValidationTrials ValidationDesign::score(std::span<const Verifier> verifiers, Rows rows,
                                         const Execution& execution, Warnings* warnings) const {
  if (std::ssize(verifiers) != folds())
    fail("there are ", folds(), " folds but ", verifiers.size(), " models");
  if (warnings) warn(*warnings);
  std::vector<double> scores;
  std::vector<std::int32_t> sources;
  for (Index number = 0; const Fold& fold : folds_) {
    const Verifier& verifier = verifiers[number++];
    const auto sets_of = [&](const FoldSets& side) {
      SetBuilder sets(verifier, Precision::float64);
      const bool has_sessions = verifier.chain().session_correlation > 0;
      sets.add(rows, side.of_rows, has_sessions ? std::span(sessions_) : std::span<const Index>(), {},
               execution, warnings);
      return std::move(sets).finish(execution);
    };
    // Each source meets itself and the next ones in the fold, whose order is random.
    const Index count = std::ssize(fold.sources);
    const std::vector<Index>& known = fold.known.starts;
    const std::vector<Index>& questioned = fold.questioned.starts;
    const double all_pairs = static_cast<double>(folds()) * known.back() * questioned.back();
    const auto others = static_cast<Index>(std::clamp(kMostNontargets / all_pairs * count, 1.0, count - 1.0));
    std::vector<Trial> trials;
    for (Index a = 0; a < count; ++a) {
      for (Index step = 0; step <= others; ++step) {
        const Index b = (a + step) % count;
        for (Index first = known[a]; first < known[a + 1]; ++first) {
          for (Index second = questioned[b]; second < questioned[b + 1]; ++second) {
            trials.push_back({.enroll = first, .test = second});
            sources.push_back(static_cast<std::int32_t>(fold.sources[a]));
            sources.push_back(static_cast<std::int32_t>(fold.sources[b]));
          }
        }
      }
    }
    const Sets first = sets_of(fold.known);
    const Vector found = score_trials(first, sets_of(fold.questioned), trials, execution);
    scores.insert(scores.end(), found.begin(), found.end());
  }
  return {.scores = Eigen::Map<const Vector>(scores.data(), std::ssize(scores)),
          .sources = Eigen::Map<const TrialSides>(sources.data(), std::ssize(scores), 2)};
}

}  // namespace lingauss
