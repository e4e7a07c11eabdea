#include "lingauss/trial_lists.h"

#include <cmath>
#include <map>

#include "io/lists/label_list.h"
#include "io/scores/score_lines.h"
#include "io/scores/score_reader.h"
#include "io/scores/trials.h"

namespace lingauss {
namespace {

constexpr std::int32_t kUnlisted = KeyIndex::kAbsent;

/// A `key value` list, looked up for each key of some trials.
struct ListedValues {
  std::string name;
  KeyIndex values;
  /// The number of each key's value, or `kUnlisted`.
  std::vector<std::int32_t> of_key;

  ListedValues(const KeyIndex& keys, bool kaldi_keys, const ListFile& file, bool needs_keys = true)
      : of_key(keys.size(), kUnlisted) {
    LabelList list = LabelList::read(LineReader(file));
    if (needs_keys && list.keys.size() == 0)
      fail(list.name, " has one field a line, where 'key value' lines are due");
    std::string storage;
    for (Index i = 0; i < list.keys.size(); ++i) {
      const Index key = keys.find(kaldi_keys ? kaldi_key(list.keys[i], storage) : list.keys[i]);
      if (key != KeyIndex::kAbsent) of_key[key] = static_cast<std::int32_t>(list.label_numbers[i]);
    }
    name = std::move(list.name);
    values = std::move(list.labels);
  }

  ListedValues(const LabelledScores& trials, const ListFile& file)
      : ListedValues(trials.keys, trials.kaldi_keys, file) {}

  /// Refuses if a key in the columns of `sides` has no value.
  void require(const KeyIndex& keys, const auto& sides, std::string_view what) const {
    std::vector<bool> counted_before(keys.size());
    FaultyKeys unlisted;
    for (const std::int32_t key : sides.reshaped()) {
      if (of_key[key] != kUnlisted || counted_before[key]) continue;
      counted_before[key] = true;
      unlisted.add(keys.keys()[key]);
    }
    if (unlisted.count() > 0) fail(name, " has no ", what, " for ", unlisted.describe("key"));
  }

  /// A side that has no listed key takes the other's value.
  [[nodiscard]] TrialSides of_sides(const LabelledScores& trials, std::string_view what) const {
    const auto is_listed = [&](Index side) {
      const auto keys = trials.sides.col(side);
      return std::any_of(keys.begin(), keys.end(),
                         [&](std::int32_t key) { return of_key[key] != kUnlisted; });
    };
    TrialSides keys = trials.sides;
    if (!is_listed(0)) {
      keys.col(0) = keys.col(1);
    } else if (!is_listed(1)) {
      keys.col(1) = keys.col(0);
    }
    require(trials.keys, keys, what);
    return keys.unaryExpr([&](std::int32_t key) { return of_key[key]; });
  }
};

/// Of a number such as 1,234.
bool may_part_thousands(std::string_view number) {
  if (number.starts_with('-')) number.remove_prefix(1);
  return number.size() >= 5 && number.size() <= 7 && number[0] != '0' && number[number.size() - 4] == ',';
}

/// Each probe's lines, best first.
struct MatchLists {
  struct Entry {
    std::int32_t match;
    double score;
  };

  /// Of the probes and their matches.
  KeyIndex keys;
  std::vector<std::int32_t> probes;
  std::vector<std::vector<Entry>> entries;

  MatchLists(const ScoreFile& file, const Execution& execution) {
    ScoreReader reader(file, WantedCells::matches, execution);
    KeyIndex seen;
    for (ScoreRow row; reader.next(row);) {
      const Index probe = seen.insert(row.enroll);
      if (probe == std::ssize(probes)) {
        probes.push_back(static_cast<std::int32_t>(keys.insert(row.enroll)));
        entries.emplace_back();
      }
      if (!row.test.empty() && row.test != kUnknownMatch)
        entries[probe].push_back({static_cast<std::int32_t>(keys.insert(row.test)), row.score});
    }
    for (std::vector<Entry>& list : entries) std::ranges::stable_sort(list, std::greater(), &Entry::score);
  }
};

/// The source of each key as a match, where a name that no list has is a source of its own. Marks the
/// enrolled.
std::vector<Index> sources_of_matches(const MatchLists& lists, ListedValues& sources,
                                      const std::optional<ListFile>& gallery,
                                      std::vector<bool>& is_enrolled) {
  std::optional<ListedValues> labels;
  if (gallery) labels.emplace(lists.keys, /*kaldi_keys=*/false, *gallery, /*needs_keys=*/false);
  std::vector<Index> of_key(lists.keys.size());
  for (Index key = 0; key < lists.keys.size(); ++key) {
    const std::string_view name = lists.keys.keys()[key];
    // A table's row numbers can spell both a probe's key and a source's name, and `search` writes labels.
    of_key[key] = sources.values.find(name);
    if (of_key[key] != KeyIndex::kAbsent) continue;
    if (labels && labels->of_key[key] != kUnlisted) {
      of_key[key] = sources.values.insert(labels->values.keys()[labels->of_key[key]]);
    } else {
      of_key[key] = sources.of_key[key] != kUnlisted ? sources.of_key[key] : sources.values.insert(name);
    }
  }
  is_enrolled.assign(sources.values.size(), false);
  for (Index label = 0; labels && label < labels->values.size(); ++label) {
    const Index source = sources.values.find(labels->values.keys()[label]);
    if (source != KeyIndex::kAbsent) is_enrolled[source] = true;
  }
  for (const auto& list : lists.entries) {
    for (const auto& [match, score] : list) {
      if (labels && !is_enrolled[of_key[match]])
        fail(labels->name, " lacks ", in_quotes(lists.keys.keys()[match]), ", which is a match of a probe");
      is_enrolled[of_key[match]] = true;
    }
  }
  return of_key;
}

}  // namespace

TrialSides read_sources(const LabelledScores& trials, const ListFile& list) {
  ListedValues sources(trials, list);
  for (Index key = 0; key < trials.keys.size(); ++key) {
    if (sources.of_key[key] == kUnlisted)
      sources.of_key[key] = static_cast<std::int32_t>(sources.values.find(trials.keys.keys()[key]));
  }
  sources.require(trials.keys, trials.sides, "source");
  return trials.sides.unaryExpr([&](std::int32_t key) { return sources.of_key[key]; });
}

TrialConditions read_conditions(const LabelledScores& trials, const ListFile& list) {
  // More is a list of something else, such as speakers, and no table that anyone would read.
  constexpr std::size_t kMostConditions = 400;
  const ListedValues listed(trials, list);
  const TrialSides values = listed.of_sides(trials, "condition");
  std::map<std::pair<std::int32_t, std::int32_t>, std::int32_t> numbers;
  for (Index i = 0; i < values.rows(); ++i) {
    numbers.try_emplace({values(i, 0), values(i, 1)});
    if (numbers.size() > kMostConditions)
      fail(listed.name, " gives the trials more than ", kMostConditions, " conditions, which is the limit");
  }
  std::multimap<std::string, std::int32_t*> by_name;
  for (auto& [pair, number] : numbers) {
    const Keys& names = listed.values.keys();
    by_name.emplace(pair.first == pair.second ? text(names[pair.first])
                                              : text(names[pair.first], " vs ", names[pair.second]),
                    &number);
  }
  TrialConditions conditions{{}, Eigen::VectorX<std::int32_t>(values.rows())};
  for (const auto& [name, number] : by_name) {
    *number = static_cast<std::int32_t>(conditions.names.size());
    conditions.names.push_back(name);
  }
  for (Index i = 0; i < values.rows(); ++i) conditions.numbers[i] = numbers.at({values(i, 0), values(i, 1)});
  return conditions;
}

Matrix read_quality(const LabelledScores& trials, const ListFile& list) {
  const ListedValues listed(trials, list);
  const TrialSides values = listed.of_sides(trials, "value");
  std::vector<double> numbers;
  bool has_decimal_comma = false;
  for (const std::string_view value : listed.values.keys().views()) {
    std::string pointed(value);
    std::ranges::replace(pointed, ',', '.');
    numbers.push_back(parse_number(pointed).value_or(std::nan("")));
    has_decimal_comma |= pointed != value && std::isfinite(numbers.back()) && !may_part_thousands(value);
  }
  const auto number_of = [&](std::int32_t value) {
    const bool is_number = std::isfinite(numbers[value]);
    if (is_number && (has_decimal_comma || !may_part_thousands(listed.values.keys()[value])))
      return numbers[value];
    const Index key = std::ranges::find(listed.of_key, value) - listed.of_key.begin();
    fail(listed.name, ", key ", in_quotes(trials.keys.keys()[key]), ": ",
         in_quotes(listed.values.keys()[value]),
         is_number ? " can be read two ways. Write it with a decimal point, or with no mark"
                   : " is not a finite number");
  };
  Matrix quality(values.rows(), 2);
  for (Index i = 0; i < values.rows(); ++i) {
    const double first = number_of(values(i, 0));
    const double second = number_of(values(i, 1));
    quality(i, 0) = std::min(first, second);
    quality(i, 1) = std::max(first, second);
  }
  return quality;
}

LabelledMatches read_matches(const ScoreFile& matches, const ListFile& sources,
                             const std::optional<ListFile>& gallery, const Execution& execution) {
  const MatchLists lists(matches, execution);
  const Index probes = std::ssize(lists.probes);
  ListedValues listed(lists.keys, /*kaldi_keys=*/false, sources);
  listed.require(lists.keys, Eigen::Map<const Eigen::VectorX<std::int32_t>>(lists.probes.data(), probes),
                 "source");
  std::vector<bool> is_enrolled;
  const std::vector<Index> source_of_match = sources_of_matches(lists, listed, gallery, is_enrolled);

  Index depth = 1;
  for (const auto& list : lists.entries) depth = std::max(depth, std::ssize(list));
  require_memory(9.0 * static_cast<double>(probes * depth), "the table of matches",
                 "Search for fewer matches");
  LabelledMatches result{Matrix::Constant(probes, depth, -std::numeric_limits<double>::infinity()),
                         MatrixOf<bool>::Zero(probes, depth), Eigen::ArrayX<bool>(probes)};
  for (Index i = 0; i < probes; ++i) {
    const std::int32_t source = listed.of_key[lists.probes[i]];
    result.enrolled[i] = is_enrolled[source];
    for (Index j = 0; j < std::ssize(lists.entries[i]); ++j) {
      result.scores(i, j) = lists.entries[i][j].score;
      result.is_match(i, j) = source_of_match[lists.entries[i][j].match] == source;
    }
  }
  return result;
}

}  // namespace lingauss
