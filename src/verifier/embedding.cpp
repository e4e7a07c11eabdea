#include "compute/checks.h"
#include "verifier/sets.h"

namespace lingauss {
namespace {

void require_embeddable(const Sets& sets, Side side, const EmbeddingOptions& options) {
  if (options.other_count < 1) fail("other_count is ", options.other_count, "; a set has at least 1 sample");
  if (sets.state().cohort_means.size() > 0) fail("normalised scores cannot be embedded");
  for (Index i = 0; i < sets.size(); ++i) {
    if (sets.samples(i) == 0 || sets.state().sets.lost_of(i)) {
      fail("set ", i, " has missing values (NaN), and only complete rows can be embedded");
    }
    if (options.compact && sets.samples(i) != sets.samples(0)) {
      fail("the ", side == Side::enroll ? "enrolment" : "test", " sets have different sizes (",
           sets.samples(0), " and ", sets.samples(i), "), which a compact embedding cannot hold");
    }
  }
}

// With c for the size of the union, a ratio is
//   (c a).b + (c a.a / 2 - L(a) - log-growth / 2) + (c b.b / 2 - L(b)).
// The compact form has a place for each term. The other spreads c b.b / 2 over the squares of b, so that the
// test side need not know c.
template <class T>
MatrixOf<T> embed_sums(const Sets& sets, const MatrixOf<T>& sums, Side side,
                       const EmbeddingOptions& options) {
  const Index rank = sums.cols();
  const Index width = (options.compact ? rank : 2 * rank) + 2;
  require_memory(static_cast<double>(sets.size()) * width * sizeof(T), "this embedding",
                 "Embed the rows in parts");
  const auto [slope, offset] = sets.verifier().chain().calibration;
  const std::vector<double>& own = sets.state().sets.evidence;
  Evidence<T> evidence(sets.verifier().model());
  MatrixOf<T> vectors(sets.size(), width);
  for (Index i = 0; i < sets.size(); ++i) {
    const auto& joint = evidence.weights(sets.samples(i) + options.other_count);
    const double quadratic = evidence.quadratic(joint, sums.row(i).data());
    auto vector = vectors.row(i);
    if (side == Side::enroll) {
      vector.head(rank) = static_cast<T>(slope) * sums.row(i).cwiseProduct(joint.c.transpose());
      if (!options.compact) vector.segment(rank, rank) = static_cast<T>(slope / 2) * joint.c;
      vector.tail(2) << static_cast<T>(slope * (quadratic - own[i] - joint.log_growth / 2) + offset), 1;
    } else {
      vector.head(rank) = sums.row(i);
      if (!options.compact) vector.segment(rank, rank) = sums.row(i).cwiseAbs2();
      vector.tail(2) << 1, static_cast<T>(slope * ((options.compact ? quadratic : 0) - own[i]));
    }
  }
  return vectors;
}

}  // namespace

AnyMatrix embed(const Sets& sets, Side side, const EmbeddingOptions& options) {
  require_embeddable(sets, side, options);
  return std::visit([&](const auto& sums) { return AnyMatrix(embed_sums(sets, sums, side, options)); },
                    sets.state().sets.sums);
}

}  // namespace lingauss
