#include "verifier/scoring/one_source.h"

#include <cmath>
#include <numeric>

#include "identity/sets/gap_patterns.h"
#include "verifier/scoring/sides.h"

namespace lingauss {
namespace {

/// Sums over pairs of rows.
struct PairSums {
  double pairs = 0;
  double scores = 0;
  double reciprocals = 0;

  static PairSums of(double score) { return score == 0 ? PairSums() : PairSums{1, score, std::exp(-score)}; }

  PairSums operator+(const PairSums& other) const {
    return {.pairs = pairs + other.pairs,
            .scores = scores + other.scores,
            .reciprocals = reciprocals + other.reciprocals};
  }
  [[nodiscard]] double mean_score() const { return pairs > 0 ? scores / pairs : 0; }
  [[nodiscard]] double p_value() const { return pairs > 0 ? std::min(pairs / reciprocals, 1.0) : NAN; }
};

}  // namespace

OneSourceTest::OneSourceTest(const Verifier& verifier, Rows rows, const Execution& execution)
    : rows_(rows.rows()) {
  std::vector<Index> taken(std::min(rows_, kMostRows));
  for (Index i = 0; i < std::ssize(taken); ++i) taken[i] = i * rows_ / std::ssize(taken);
  const Sets sets(verifier, gather_rows(rows, taken), {}, execution);
  // Soft tails would blind a small laboratory's model. With 12 sources of glass they found 1 mixed set in
  // 200, where this finds 125, and neither called any sound one mixed.
  scores_.resize(sets.size(), sets.size());
  Sides(sets, sets, /*has_tails=*/false).score_matrix<double>(0, scores_, execution);
  scores_.diagonal().setZero();
}

double OneSourceTest::p_value() const {
  PairSums all;
  for (Index a = 0; a < scores_.rows(); ++a) {
    for (Index b = 0; b < a; ++b) all = all + PairSums::of(scores_(a, b));
  }
  return all.p_value();
}

// Average linkage, for as long as two groups' pairs favour one source and their union passes the test.
std::vector<std::vector<Index>> OneSourceTest::groups(double level) const {
  std::vector<Index> live(rows_);
  std::iota(live.begin(), live.end(), 0);
  if (rows_ > kMostRows || !(p_value() < level)) return {live};

  std::vector<std::vector<Index>> members;
  // Between two groups, and on the diagonal within one.
  std::vector<std::vector<PairSums>> sums(rows_);
  for (const Index a : live) {
    members.push_back({a});
    for (const Index b : live) sums[a].push_back(PairSums::of(scores_(a, b)));
  }
  const auto of_union = [&](Index a, Index b) { return sums[a][a] + sums[a][b] + sums[b][b]; };
  while (true) {
    std::optional<std::pair<Index, Index>> best;
    for (double floor = 0; const Index a : live) {
      for (const Index b : live) {
        if (b <= a || sums[a][b].mean_score() < floor || of_union(a, b).p_value() < level) continue;
        floor = sums[a][b].mean_score();
        best = {a, b};
      }
    }
    if (!best) break;
    const auto [kept, absorbed] = *best;
    sums[kept][kept] = of_union(kept, absorbed);
    std::erase(live, absorbed);
    for (const Index other : live) {
      if (other != kept) sums[kept][other] = sums[other][kept] = sums[kept][other] + sums[absorbed][other];
    }
    members[kept].insert(members[kept].end(), members[absorbed].begin(), members[absorbed].end());
    std::ranges::sort(members[kept]);
    members[absorbed].clear();
  }
  std::erase(members, std::vector<Index>());
  return members;
}

}  // namespace lingauss
