#include "lingauss/gallery.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "base/checks.h"
#include "identity/scoring/best_matches.h"
#include "identity/scoring/scorer.h"
#include "verifier/scoring/sets.h"

namespace lingauss {
namespace {

/// Normalised scores are no products, so `search` cannot screen them.
Matches search_normalized(const Sets& gallery, const Sets& probes, Index k, const Execution& execution) {
  Matches matches = room_for_matches(probes.size(), k, gallery.size());
  if (gallery.size() == 0) return matches;
  const Index band = tile_count(kMatchesInMemory, gallery.size());
  for (Index first = 0; first < probes.size(); first += band) {
    Matrix scores(std::min(band, probes.size() - first), gallery.size());
    score_rows(probes, gallery, first, scores, execution);
    parallel_for(execution, scores.rows(), [&](Index i, int) {
      const bool is_empty = probes.samples(first + i) == 0;
      BestMatches best(matches.scores.cols(), std::numeric_limits<double>::lowest());
      for (Index set = 0; set < gallery.size() && !is_empty; ++set) {
        if (gallery.samples(set) > 0) best.offer(scores(i, set), set);
      }
      for (Index j = 0; const auto [score, index] : best.sorted()) {
        matches.scores(first + i, j) = is_empty ? 0 : score;
        matches.indices(first + i, j++) = index;
      }
    });
  }
  return matches;
}

}  // namespace

void require_same_enrolment(const Verifier& enrolling, const Verifier& scoring) {
  if (enrolling == scoring) return;
  Verifier::Chain recalibrated = enrolling.chain();
  recalibrated.calibration = scoring.calibration();
  if (Verifier(std::move(recalibrated)) == scoring) return;
  fail("another model made this gallery, so its scores would mean nothing. Enrol again with this model");
}

Gallery::Gallery(Verifier verifier) : sets_(std::move(verifier), Precision::float64) {}

Gallery::Gallery(Sets sets, std::vector<std::string> labels)
    : sets_(std::move(sets)), labels_(std::move(labels)) {
  if (sets_.state().is_joined) fail("a gallery takes sessions before they are joined");
  sets_.state().cohort_means.resize(0);
  require_label_for_each();
}

Gallery::Gallery(Sessions sessions, std::vector<std::string> labels)
    : sets_(sessions.sets.verifier(), sessions.sets.precision()), labels_(std::move(labels)) {
  number_sessions(sessions);
  sets_ = sessions.sets.join_sessions(sessions.owners);
  sessions_ = std::move(sessions);
  require_label_for_each();
}

void Gallery::require_label_for_each() const {
  if (labels_.size() != size()) fail("there are ", size(), " identities but ", labels_.size(), " labels");
}

void Gallery::number_sessions(const Sessions& sessions) {
  const Index count = sessions.sets.size();
  if (std::ssize(sessions.owners) != count || std::ssize(sessions.names) != count)
    fail("each of the ", count, " sessions needs an identity and a name");
  sessions_of_.assign(labels_.size(), {});
  for (Index set = 0; set < count; ++set) {
    const Index owner = sessions.owners[set];
    if (owner < 0 || owner >= labels_.size() || !sessions_of_[owner].emplace(sessions.names[set], set).second)
      fail("session ", set, " has no identity, or the name of another of its sessions");
  }
}

void Gallery::begin_sessions() {
  std::vector<Index> owners(size());
  std::iota(owners.begin(), owners.end(), 0);
  Sets joined = sets_.join_sessions(owners);
  joined.state().cohort_means = sets_.state().cohort_means;
  joined.state().cohort_deviations = sets_.state().cohort_deviations;
  std::vector<std::string> names(size());
  number_sessions(sessions_.emplace(Sessions{.sets = std::exchange(sets_, std::move(joined)),
                                             .owners = std::move(owners),
                                             .names = std::move(names)}));
}

void Gallery::start_anew(Precision precision) {
  sets_ = Sets(sets_.verifier(), precision);
  sessions_.reset();
}

void Gallery::add(const std::string& label, Rows rows, const Execution& execution, Warnings* warnings) {
  if (rows.rows() == 0) fail("no rows were given for '", label, "'");
  add(std::vector(rows.rows(), label), rows, execution, warnings);
}

void Gallery::add(std::span<const std::string> labels, Rows rows, const Execution& execution,
                  Warnings* warnings) {
  add(labels, {}, rows, execution, warnings);
}

void Gallery::add(std::span<const std::string> labels, std::span<const std::string> sessions, Rows rows,
                  const Execution& execution, Warnings* warnings) {
  if (std::ssize(labels) != rows.rows())
    fail("there are ", rows.rows(), " rows but ", labels.size(), " labels");
  if (!sessions.empty() && sessions.size() != labels.size())
    fail("there are ", rows.rows(), " rows but ", sessions.size(), " sessions");
  const Index before = size();
  if (before == 0 && !cohort_) start_anew(rows.precision());
  if (!sessions.empty() && sessions_matter(sets_.verifier(), warnings) && !sessions_) begin_sessions();
  try {
    const std::vector<Index> numbers = labels_.insert(labels);
    if (sessions_ || cohort_) {
      add_by_copies(numbers, sessions, rows, execution, warnings);
    } else {
      sets_.add(rows, numbers, {}, execution, warnings);
    }
  } catch (...) {
    while (labels_.size() > before) labels_.remove(labels_.size() - 1);
    throw;
  }
}

// All that may fail is done on copies of the identities that change. Without sessions, each has one part.
void Gallery::add_by_copies(std::span<const Index> numbers, std::span<const std::string> sessions, Rows rows,
                            const Execution& execution, Warnings* warnings) {
  std::vector<Index> changed(numbers.begin(), numbers.end());
  std::ranges::sort(changed);
  changed.erase(std::ranges::unique(changed).begin(), changed.end());
  const auto session_of = [&](Index row) { return sessions_ && !sessions.empty() ? sessions[row] : ""; };

  // By identity and session: the part's number among the copies.
  std::map<std::pair<Index, std::string>, Index> places;
  for (Index row = 0; row < rows.rows(); ++row) places[{numbers[row], session_of(row)}];
  for (const Index number : changed) {
    if (!sessions_ || number >= size()) continue;
    for (const auto& [name, set] : sessions_of_[number]) places[{number, name}];
  }
  const Sets& stored = sessions_ ? sessions_->sets : sets_;
  Sets parts(sets_.verifier(), sets_.precision());
  std::vector<Index> homes;
  std::vector<Index> owners;
  for (Index next = stored.size(); auto& [part, place] : places) {
    const auto& [number, name] = part;
    const bool is_new = number >= size() || (sessions_ && !sessions_of_[number].contains(name));
    homes.push_back(is_new ? next++ : sessions_ ? sessions_of_[number].at(name) : number);
    owners.push_back(std::ranges::lower_bound(changed, number) - changed.begin());
    place = parts.size();
    assign_set(parts, place, stored, homes.back());
  }
  std::vector<Index> of_rows(rows.rows());
  for (Index row = 0; row < rows.rows(); ++row) of_rows[row] = places.at({numbers[row], session_of(row)});
  parts.add(rows, of_rows, {}, execution, warnings);
  std::optional<Sets> joined =
      sessions_ ? std::optional(parts.join_sessions(owners, execution)) : std::nullopt;
  Sets& identities = joined ? *joined : parts;
  if (cohort_) identities.normalize_against(cohort_->sets, cohort_->nearest, execution);

  for (Index place = 0; const Index number : changed) assign_set(sets_, number, identities, place++);
  if (cohort_) {
    Sets::State& state = sets_.state();
    state.cohort_means.conservativeResize(size());
    state.cohort_deviations.conservativeResize(size());
    state.cohort_means(changed) = identities.state().cohort_means;
    state.cohort_deviations(changed) = identities.state().cohort_deviations;
  }
  if (!sessions_) return;
  sessions_of_.resize(size());
  for (const auto& [part, place] : places) {
    assign_set(sessions_->sets, homes[place], parts, place);
    if (!sessions_of_[part.first].try_emplace(part.second, homes[place]).second) continue;
    sessions_->owners.push_back(part.first);
    sessions_->names.push_back(part.second);
  }
}

Index Gallery::number_of(const std::string& label) const {
  const Index number = labels_.find(label);
  if (number < 0) fail("the gallery has no identity '", label, "'");
  return number;
}

// In each list, the last takes the place of the one removed.
void Gallery::remove_sessions_of(Sessions& sessions, Index number) {
  while (!sessions_of_[number].empty()) {
    const auto removed = sessions_of_[number].begin();
    const Index set = removed->second;
    sessions.sets.remove(set);
    sessions_of_[sessions.owners.back()].at(sessions.names.back()) = set;
    sessions_of_[number].erase(removed);
    sessions.owners[set] = sessions.owners.back();
    sessions.names[set] = sessions.names.back();
    sessions.owners.pop_back();
    sessions.names.pop_back();
  }
  for (const auto& [name, set] : sessions_of_.back()) sessions.owners[set] = number;
  std::swap(sessions_of_[number], sessions_of_.back());
  sessions_of_.pop_back();
}

void Gallery::remove(const std::string& label) {
  const Index number = number_of(label);
  Sets::State& state = sets_.state();
  Vector means = std::move(state.cohort_means);
  sets_.remove(number);
  if (cohort_) {
    means[number] = means[size()];
    state.cohort_means = means.head(size());
    state.cohort_deviations[number] = state.cohort_deviations[size()];
  }
  if (sessions_) remove_sessions_of(*sessions_, number);
  labels_.remove(number);
}

void Gallery::normalize_against(Rows cohort, Index nearest, const Execution& execution, Warnings* warnings) {
  Sets members(sets_.verifier(), size() == 0 ? cohort.precision() : sets_.precision());
  members.add(cohort, {}, {}, execution, warnings);
  normalize_against({.sets = std::move(members), .nearest = nearest}, execution);
}

void Gallery::normalize_against(Cohort cohort, const Execution& execution) {
  if (size() == 0) {
    Sets(sets_.verifier(), cohort.sets.precision()).normalize_against(cohort.sets, cohort.nearest, execution);
    start_anew(cohort.sets.precision());
  }
  sets_.normalize_against(cohort.sets, cohort.nearest, execution);
  cohort_ = std::move(cohort);
}

double Gallery::verify(const std::string& label, Rows rows, const Execution& execution,
                       Warnings* warnings) const {
  return verify(label, rows, {}, execution, warnings);
}

double Gallery::verify(const std::string& label, Rows rows, std::span<const Index> sessions,
                       const Execution& execution, Warnings* warnings) const {
  const Trial trial{number_of(label), 0};
  if (rows.rows() == 0) fail("no rows were given to verify");
  SetBuilder builder(sets_.verifier(), sets_.precision());
  builder.add(rows, std::vector<Index>(rows.rows(), 0), sessions, {}, execution, warnings);
  Sets probe = std::move(builder).finish(execution);
  // One set against a cohort takes less time than starting threads.
  if (cohort_) probe.normalize_against(cohort_->sets, cohort_->nearest, with_threads(execution, 1));
  return score_trials(sets_, probe, {&trial, 1}, execution)[0];
}

Matches Gallery::search(Rows probes, Index k, std::optional<double> threshold, const Execution& execution,
                        Warnings* warnings) const {
  if (threshold && std::isnan(*threshold)) fail("the threshold is ", mention::gap());
  Sets prepared(sets_.verifier(), sets_.precision());
  prepared.add(probes, {}, {}, execution, warnings);
  if (cohort_) prepared.normalize_against(cohort_->sets, cohort_->nearest, execution);
  Matches matches = (cohort_ ? search_normalized : lingauss::search)(sets_, prepared, k, execution);
  if (threshold) matches.indices = (matches.scores.array() < *threshold).select(-1, matches.indices);
  return matches;
}

}  // namespace lingauss
