#include "lingauss/scoring.h"

#include <cmath>

#include "base/checks.h"
#include "base/parallel.h"
#include "verifier/scoring/row_screen.h"
#include "verifier/scoring/sides.h"

namespace lingauss {
namespace {

bool are_normalized(const Sets& first, const Sets& second) {
  if (first.size() == 0 || second.size() == 0) return false;
  const bool normalized = first.state().cohort_means.size() > 0;
  if (normalized != (second.state().cohort_means.size() > 0))
    fail("only one side is normalised against a cohort");
  return normalized;
}

double normalized_score(double score, const Sets::State& first, Index a, const Sets::State& second, Index b) {
  if (first.sets.is_empty(a) || second.sets.is_empty(b)) return 0;
  return ((score - first.cohort_means[a]) / first.cohort_deviations[a] +
          (score - second.cohort_means[b]) / second.cohort_deviations[b]) /
         2;
}

template <class T>
void fill_rows(const Sets& enroll, const Sets& test, Index first_row, View<T>& out,
               const Execution& execution) {
  if (first_row < 0 || first_row + out.rows() > enroll.size() || out.cols() != test.size()) {
    fail("the output is not a band of the ", enroll.size(), " x ", test.size(), " matrix of scores");
  }
  const bool normalize = are_normalized(enroll, test);
  Sides(enroll, test, !normalize).score_matrix<T>(first_row, out, execution);
  if (!normalize) return;
  constexpr Index kRowsInTask = 64;
  for_each_tile(execution, out.rows(), kRowsInTask, [&](Index first, Index count, int) {
    for (Index i = first; i < first + count; ++i) {
      for (Index j = 0; j < out.cols(); ++j) {
        out(i, j) =
            static_cast<T>(normalized_score(out(i, j), enroll.state(), first_row + i, test.state(), j));
      }
    }
  });
}

}  // namespace

Execution within_task(const Execution& execution, int worker, const Progress& progress) {
  if (worker != 0 || !execution.on_progress) return kSerial;
  return {.threads = 1,
          .on_progress = [&execution, progress](const Progress&) { return execution.on_progress(progress); }};
}

void Sets::normalize_against(const Sets& cohort, Index nearest, const Execution& execution) {
  if (verifier().calibration().parameters().is_clipped)
    fail("normalised scores are no likelihood ratios, so they cannot be ", mention::option("bounded"));
  Index members = 0;
  for (Index set = 0; set < cohort.size(); ++set) {
    const auto [source, place] = trimmed_place(cohort, set);
    members += source->state().sets.is_empty(place) ? 0 : 1;
  }
  const Index k = std::min(nearest, members);
  if (k < 2) fail("score normalisation needs at least 2 nearest members of a cohort, not ", k);
  const Sides sides(*this, cohort, false);
  const Index band = std::clamp<Index>(kMatchesInMemory / k, 1, std::max<Index>(size(), 1));
  Matrix scores(band, k);
  MatrixOf<Index> indices(band, k);
  Vector means(size());
  Vector deviations(size());
  for (Index first = 0; first < size(); first += band) {
    const Index count = std::min(band, size() - first);
    sides.best_matches(first, scores.topRows(count), indices.topRows(count), execution);
    for (Index i = 0; i < count; ++i) {
      // Nothing may be left of a set without its far cells, and it then has no matches.
      if (!scores.row(i).allFinite()) {
        means[first + i] = 0;
        deviations[first + i] = 1;
        continue;
      }
      means[first + i] = scores.row(i).mean();
      deviations[first + i] = std::sqrt((scores.row(i).array() - means[first + i]).square().mean());
      if (samples(first + i) > 0 && scores(i, 0) == scores(i, k - 1)) {
        fail("the ", k,
             " nearest members of the cohort all score alike, so they give no scale. Are they copies?");
      }
    }
  }
  state_->cohort_means = std::move(means);
  state_->cohort_deviations = std::move(deviations);
}

Vector score_pairs(const Verifier& verifier, Rows first, Rows second, const Execution& execution,
                   Warnings* warnings) {
  if (first.rows() != second.rows()) {
    fail("pairs need as many rows on each side, and there are ", first.rows(), " and ", second.rows());
  }
  require_columns(first, verifier.columns());
  require_columns(second, verifier.columns());
  const Precision precision = std::max(first.precision(), second.precision());
  Vector scores(first.rows());
  RowScreen first_screen(verifier);
  RowScreen second_screen(verifier);
  // So many rows repay the work on a pattern of gaps, and their sums stay in the cache.
  constexpr Index kPairsInTask = 256;
  for_each_tile(execution, first.rows(), kPairsInTask, [&](Index begin, Index count, int worker) {
    const Execution own = within_task(execution, worker, {"Scoring", begin, first.rows()});
    Sets firsts(verifier, precision);
    Sets seconds(verifier, precision);
    try {
      add_screened(firsts, first_screen, first.slice(begin, count), {}, {}, begin, own);
      add_screened(seconds, second_screen, second.slice(begin, count), {}, {}, begin, own);
    } catch (const InvalidRow& error) {
      throw error.at(begin + error.row());
    }
    std::vector<Trial> trials(count);
    for (Index i = 0; i < count; ++i) trials[i] = {i, i};
    scores.segment(begin, count) = score_trials(firsts, seconds, trials, own);
  });
  if (warnings) {
    first_screen.warn(*warnings);
    warnings->name_table("the first side");
    second_screen.warn(*warnings);
    warnings->name_table("the second side");
  }
  return scores;
}

Vector score_trials(const Sets& enroll, const Sets& test, std::span<const Trial> trials,
                    const Execution& execution) {
  const Index enrolled = enroll.size();
  const Index tested = test.size();
  for (Index t = 0; t < std::ssize(trials); ++t) {
    const auto [a, b] = trials[t];
    if (a < 0 || a >= enrolled || b < 0 || b >= tested) {
      fail("trial ", t, " is (", a, ", ", b, "), but the sides have ", enrolled, " and ", tested, " sets");
    }
  }
  Vector scores(trials.size());
  const bool normalize = are_normalized(enroll, test);
  Sides(enroll, test, !normalize).score_trials(trials, scores, execution);
  if (normalize) {
    for (Index t = 0; t < scores.size(); ++t) {
      scores[t] = normalized_score(scores[t], enroll.state(), trials[t].enroll, test.state(), trials[t].test);
    }
  }
  return scores;
}

void require_score_matrix(Index rows, Index columns, Index bytes_each) {
  require_memory(static_cast<double>(rows) * columns * bytes_each,
                 text("a matrix of ", rows, " x ", columns, " scores"),
                 "Use search for the best matches, or score_trials for the pairs that you need");
}

Matrix score_matrix(const Sets& enroll, const Sets& test, const Execution& execution) {
  require_score_matrix(enroll.size(), test.size(), sizeof(double));
  Matrix scores(enroll.size(), test.size());
  score_rows(enroll, test, 0, scores, execution);
  return scores;
}

void score_rows(const Sets& enroll, const Sets& test, Index first_row, View<float> out,
                const Execution& execution) {
  fill_rows(enroll, test, first_row, out, execution);
}

void score_rows(const Sets& enroll, const Sets& test, Index first_row, View<double> out,
                const Execution& execution) {
  fill_rows(enroll, test, first_row, out, execution);
}

Matches room_for_matches(Index probes, Index k, Index enrolled) {
  if (k < 1) fail("k is ", k, "; a search returns at least 1 match");
  k = std::min(k, enrolled);
  require_memory(16.0 * probes * k, text("listing ", k, " matches for ", probes, " probes"),
                 "Lower k, or search for fewer probes at a time");
  return {.scores = Matrix(probes, k), .indices = MatrixOf<Index>(probes, k)};
}

Matches search(const Sets& gallery, const Sets& probes, Index k, const Execution& execution) {
  if (are_normalized(gallery, probes)) fail("a search takes sets that are not normalised against a cohort");
  Matches matches = room_for_matches(probes.size(), k, gallery.size());
  Sides(probes, gallery, true).best_matches(0, matches.scores, matches.indices, execution);
  return matches;
}

}  // namespace lingauss
