#include "verifier/scoring/sides.h"

#include <array>
#include <numeric>

#include "base/checks.h"
#include "base/parallel.h"
#include "identity/scoring/best_matches.h"

namespace lingauss {
namespace {

/// How many rows of scores with this many columns take some tens of megabytes.
Index rows_at_once(Index columns) {
  return std::max<Index>(1, 8 * kMatchesInMemory / std::max<Index>(columns, 1));
}

}  // namespace

Sides::Sides(const Sets& first, const Sets& second, bool has_tails) : first_(first), second_(second) {
  if (first.verifier() != second.verifier()) fail("the two sides were prepared by different models");
  if (first.precision() != second.precision()) fail("one side is float32 and the other float64");
  const ScoreCalibration::Parameters& calibration = first.verifier().calibration().parameters();
  if (has_tails && !calibration.is_clipped) tails_ = calibration.tails;
}

Scorer Sides::scorer_of(const SetSums& first, const SetSums& second) const {
  const Verifier::Chain& chain = first_.verifier().chain();
  const ScoreCalibration::Parameters& calibration = chain.calibration.parameters();
  const bool has_many_lines =
      (calibration.information > 0 && (first.has_gaps() || second.has_gaps())) ||
      (calibration.set_damping > 0 && (first.has_pooled_sets() || second.has_pooled_sets()));
  return {.model = chain.model,
          .first = first,
          .second = second,
          .calibration = chain.calibration,
          .pair_information = has_many_lines ? complete_pair_information(chain.model) : 0,
          .tails = tails_};
}

template <class T>
void Sides::finish(View<T> scores, const Execution& execution) const {
  const ScoreCalibration& calibration = first_.verifier().calibration();
  if (calibration.is_line()) return;
  const Index rows_in_task = 1 + kScoresInTask / (1 + scores.cols());
  for_each_tile(execution, scores.rows(), rows_in_task, [&](Index first, Index count, int) {
    for (Index i = first; i < first + count; ++i) {
      for (T& score : scores.row(i)) score = static_cast<T>(calibration.from_tangent(score));
    }
  });
}

void Sides::score_trials(std::span<const Trial> trials, Vector& scores, const Execution& execution) const {
  const auto score = [&](const Sets& a, const Sets& b, std::span<const Trial> pairs, Vector& out) {
    scorer_of(a.state().sets, b.state().sets)
        .score_trials(reinterpret_cast<const Index*>(pairs.data()), {out.data(), pairs.size()}, execution);
  };
  score(first_, second_, trials, scores);
  if (has_far_cells()) {
    struct Group {
      const Sets* first = nullptr;
      const Sets* second = nullptr;
      std::vector<Trial> pairs;
      std::vector<Index> places;
    };
    // By whether the first side has far cells, the second, or both.
    std::array<Group, 3> groups;
    for (Index t = 0; t < std::ssize(trials); ++t) {
      const auto [first, a] = trimmed_place(first_, trials[t].enroll);
      const auto [second, b] = trimmed_place(second_, trials[t].test);
      const int kind = (first == &first_ ? 0 : 1) + (second == &second_ ? 0 : 2);
      if (kind == 0) continue;
      Group& group = groups[kind - 1];
      group.first = first;
      group.second = second;
      group.pairs.push_back({.enroll = a, .test = b});
      group.places.push_back(t);
    }
    for (const auto& [first, second, pairs, places] : groups) {
      if (pairs.empty()) continue;
      Vector without(pairs.size());
      score(*first, *second, pairs, without);
      for (Index k = 0; const Index t : places) scores[t] = std::min(scores[t], without[k++]);
    }
  }
  finish<double>(Eigen::Map<Matrix>(scores.data(), scores.size(), 1), execution);
}

template <class T>
void Sides::lower_rows(std::span<const Index> rows, View<T> out, double of_nothing,
                       const Execution& execution) const {
  const auto scores_of = [&](const SetSums& first, const SetSums& second) {
    MatrixOf<T> scores(first.size(), second.size());
    scorer_of(first, second).score_matrix<T>(0, scores, execution);
    for (Index i = 0; i < first.size(); ++i) {
      if (first.is_empty(i)) scores.row(i).setConstant(static_cast<T>(of_nothing));
    }
    for (Index j = 0; j < second.size(); ++j) {
      if (second.is_empty(j)) scores.col(j).setConstant(static_cast<T>(of_nothing));
    }
    return scores;
  };
  const Sets::State& columns = second_.state();
  if (columns.trimmed) {
    const MatrixOf<T> without = scores_of(gather_sets(first_, rows, true), columns.trimmed->state().sets);
    for (const auto& [set, place] : columns.trimmed_numbers)
      out.col(set) = out.col(set).cwiseMin(without.col(place));
  }
  std::vector<Index> far;
  std::vector<Index> places;
  for (Index i = 0; i < std::ssize(rows); ++i) {
    if (!first_.state().trimmed_numbers.contains(rows[i])) continue;
    far.push_back(rows[i]);
    places.push_back(i);
  }
  if (far.empty()) return;
  MatrixOf<T> without = scores_of(gather_sets(first_, far, true), columns.sets);
  // Those columns are done.
  for (const auto& [set, place] : columns.trimmed_numbers) without.col(set).setConstant(INFINITY);
  for (Index k = 0; const Index i : places) out.row(i) = out.row(i).cwiseMin(without.row(k++));
}

template <class T>
void Sides::score_matrix(Index first_row, View<T> out, const Execution& execution) const {
  scorer_of(first_.state().sets, second_.state().sets).template score_matrix<T>(first_row, out, execution);
  const Index band = rows_at_once(out.cols());
  for (Index first = 0; first < out.rows() && has_far_cells(); first += band) {
    std::vector<Index> rows(std::min(band, out.rows() - first));
    std::iota(rows.begin(), rows.end(), first_row + first);
    lower_rows<T>(rows, out.middleRows(first, std::ssize(rows)), 0, execution);
  }
  finish<T>(out, execution);
}

template void Sides::score_matrix<float>(Index, View<float>, const Execution&) const;
template void Sides::score_matrix<double>(Index, View<double>, const Execution&) const;

void Sides::best_matches(Index first_row, View<double> scores, View<Index> indices,
                         const Execution& execution) const {
  best_tangent_matches(first_row, {}, scores, indices, execution);
  finish<double>(scores, execution);
}

// Scores only fall, so a list of matches stands unless its probe or one of its matches has far cells.
void Sides::best_tangent_matches(Index first_row, std::span<const double> floors, View<double> scores,
                                 View<Index> indices, const Execution& execution) const {
  constexpr double kNobody = -std::numeric_limits<double>::infinity();
  const SetSums& enrolled = second_.state().sets;
  Scorer scorer = scorer_of(first_.state().sets, enrolled);
  scorer.floors = floors;
  scorer.best_matches(first_row, scores, indices, execution);
  std::vector<Index> again;
  for (Index i = 0; i < scores.rows() && scores.cols() > 0 && has_far_cells(); ++i) {
    const auto is_far = [&](Index set) { return second_.state().trimmed_numbers.contains(set); };
    if (first_.state().trimmed_numbers.contains(first_row + i) ||
        std::any_of(&indices(i, 0), &indices(i, 0) + indices.cols(), is_far))
      again.push_back(first_row + i);
  }
  const Index band = rows_at_once(enrolled.size());
  for (Index first = 0; first < std::ssize(again); first += band) {
    const auto rows = std::span(again).subspan(first, std::min(band, std::ssize(again) - first));
    Matrix all(std::ssize(rows), enrolled.size());
    scorer_of(gather_sets(first_, rows, false), enrolled).score_matrix<double>(0, all, execution);
    lower_rows<double>(rows, all, kNobody, execution);
    for_each_tile(execution, all.rows(), 1, [&](Index k, Index /*count*/, int) {
      BestMatches best(scores.cols(), std::numeric_limits<double>::lowest());
      for (Index set = 0; set < enrolled.size(); ++set) {
        if (!enrolled.is_empty(set)) best.offer(all(k, set), set);
      }
      for (Index j = 0; const auto [score, index] : best.sorted()) {
        scores(rows[k] - first_row, j) = score;
        indices(rows[k] - first_row, j++) = index;
      }
    });
  }
}

}  // namespace lingauss
