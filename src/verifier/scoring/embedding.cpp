#include "base/checks.h"
#include "identity/scoring/mutual_information.h"
#include "identity/scoring/score_factors.h"
#include "verifier/scoring/sets.h"

namespace lingauss {
namespace {

void require_embeddable(const Sets& sets, Side side, const EmbeddingOptions& options) {
  if (options.other_count < 1)
    fail(mention::option("other_count"), " is ", options.other_count, "; a set has at least 1 sample");
  if (sets.state().cohort_means.size() > 0) fail("normalised scores cannot be embedded");
  const ScoreCalibration::Parameters& calibration = sets.verifier().calibration().parameters();
  if (calibration.is_clipped) fail("bounded scores cannot be embedded");
  if (!calibration.curve.straight())
    fail("no inner product gives a curve's scores. To embed, fit with ",
         mention::option("calibration", "line"));
  if (const std::map<Index, Index>& far = sets.state().trimmed_numbers; !far.empty()) {
    fail("set ", mention::position(far.begin()->first),
         " has a value far outside anything in training, and no inner product gives its scores. "
         "Leave it out, or use a gallery");
  }
  Index first = -1;
  for (Index i = 0; i < sets.size(); ++i) {
    if (sets.samples(i) == 0) continue;
    if (first < 0) first = i;
    if (!sets.state().sets.information(i).missing.empty()) {
      fail("set ", mention::position(i), " has missing values (", mention::gap(),
           "), and only complete rows can be embedded");
    }
    if (options.compact &&
        sets.state().sets.information(i).count != sets.state().sets.information(first).count) {
      fail("the ", side == Side::enroll ? "enrolment" : "test", " sets have different sizes (",
           sets.samples(first), " and ", sets.samples(i), "), which a compact embedding cannot hold");
    }
  }
}

// An inner product holds the factors and the two terms of score_factors.h, where C = diag(c). The compact
// form has a place for each term. The other spreads b'C b / 2 over the squares of b, so that the test side
// need not know c.
template <class T>
MatrixOf<T> embed_sums(const Sets& sets, const MatrixOf<T>& sums, Side side,
                       const EmbeddingOptions& options) {
  const Index rank = sums.cols();
  const Index width = (options.compact ? rank : 2 * rank) + 2;
  require_memory(static_cast<double>(sets.size()) * width * sizeof(T), "this embedding",
                 "Embed the rows in parts");
  const ScoreCalibration& lines = sets.verifier().calibration();
  const double pair_information = complete_pair_information(sets.verifier().model());
  const SetSums& stored = sets.state().sets;
  const auto other_count = static_cast<double>(options.other_count);
  const Information other{other_count *
                          session_weight(other_count, sets.verifier().chain().session_correlation)};
  Evidence<T> evidence(sets.verifier().model());
  const Information nothing;
  const double other_at_zero = evidence.form(other, nothing).at_zero();
  MatrixOf<T> vectors(sets.size(), width);
  for (Index i = 0; i < sets.size(); ++i) {
    if (stored.is_empty(i)) {
      vectors.row(i).setZero();
      continue;
    }
    EvidenceForm<T>& joint = evidence.form(stored.information(i), other);
    const double mutual = joint.at_zero() - stored.at_zero(i) - other_at_zero;
    const Calibration calibration =
        lines.tangent(pair_information > 0 ? mutual / pair_information : 1, false);
    const ScoreFactors<T> factors(joint, calibration);
    auto vector = vectors.row(i);
    if (side == Side::enroll) {
      vector.tail(2) << factors.left(stored, i, vector.data()),
          static_cast<T>(options.compact ? 1 : calibration.slope / lines.tangent().slope);
      if (!options.compact)
        vector.segment(rank, rank) = static_cast<T>(calibration.slope / 2) * joint.variances();
    } else {
      vector.head(rank) = sums.row(i);
      if (!options.compact) vector.segment(rank, rank) = sums.row(i).cwiseAbs2();
      vector.tail(2) << 1, options.compact ? factors.right_term(stored, i)
                                           : static_cast<T>(-lines.tangent().slope * stored.evidence(i));
    }
  }
  return vectors;
}

}  // namespace

AnyMatrix embed(const Sets& sets, Side side, const EmbeddingOptions& options) {
  require_embeddable(sets, side, options);
  return std::visit([&](const auto& sums) { return AnyMatrix(embed_sums(sets, sums, side, options)); },
                    sets.state().sets.sums());
}

}  // namespace lingauss
