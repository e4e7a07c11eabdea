#include "verifier/projection.h"

#include <cmath>

#include "compute/checks.h"
#include "compute/products.h"
#include "compute/simd.h"
#include "compute/spare_rows.h"
#include "identity/gap_patterns.h"
#include "identity/gaps.h"
#include "verifier/stages.h"

namespace lingauss {
namespace {

/// A rescaling makes the sum of `weights` u^2 equal to `target`.
template <class T>
struct LengthRule {
  Eigen::RowVector<T, Eigen::Dynamic> weights;
  double target = 0;

  LengthRule(const Verifier& verifier, Index width, Index samples) {
    const Rescaling mode = verifier.chain().rescaling;
    if (mode == Rescaling::none) return;
    const auto psi = verifier.model().parameters().between_variances.head(width).array();
    const Vector variances = psi + 1 / static_cast<double>(samples);
    Vector chosen = Vector::Ones(width);
    if (mode == Rescaling::weighted) chosen = psi / (1 + psi).square();
    if (mode == Rescaling::kaldi) chosen = variances.cwiseInverse();
    target = mode == Rescaling::simple ? static_cast<double>(width) : chosen.dot(variances);
    weights = chosen.transpose().cast<T>();
  }

  [[nodiscard]] double factor(double weighted_squares) const {
    return weighted_squares > 0 ? std::sqrt(target / weighted_squares) : 1;
  }
};

/// The directions that a rescaling looks at.
Index projected_width(const Verifier& verifier) {
  const Rescaling mode = verifier.chain().rescaling;
  const bool all = mode == Rescaling::kaldi || mode == Rescaling::simple;
  return all ? verifier.model().directions() : verifier.model().rank();
}

template <class T>
void project_centred(const JointBayesian& model, const Matrix& staged, View<T> out) {
  MatrixOf<T> centred(staged.rows(), staged.cols());
  with_simd([&]<int Bytes>() {
    const Index columns = staged.cols();
    const double* mean = model.parameters().mean.data();
    for (Index i = 0; i < staged.rows(); ++i) {
      const double* from = &staged(i, 0);
      T* to = &centred(i, 0);
      for (Index j = 0; j < columns; ++j) to[j] = static_cast<T>(from[j] - mean[j]);
    }
  });
  if constexpr (std::is_same_v<T, float>) {
    gemm(T{1}, centred, model.projection_float32().leftCols(out.cols()), T{0}, out);
  } else {
    gemm(T{1}, centred, model.parameters().projection.leftCols(out.cols()), T{0}, out);
  }
}

/// Fills in the sets that some rows make.
template <class T>
class RowProjector {
 public:
  RowProjector(const Verifier& verifier, Rows rows, std::span<const Index> counts)
      : verifier_(verifier),
        model_(verifier.model()),
        rows_(rows),
        counts_(counts),
        width_(projected_width(verifier)),
        single_(verifier, width_, 1),
        sums_(0, model_.rank()) {
    reserve_rows(sums_, rows.rows());
  }

  SetSums run(const Execution& execution, FarRows* far_rows) && {
    // A tile stays in the cache from the stages to the rescaling.
    constexpr Index kTile = 256;
    for_each_tile(execution, rows_.rows(), kTile, [&](Index first, Index count, int worker) {
      if (far_rows) far_rows->look(first, count);
      project_complete(first, count);
      if (worker == 0) poll(execution, {"Preparing rows", first + count, rows_.rows()});
    });
    if (with_gaps_.patterns() > 0) {
      informations_.resize(with_gaps_.patterns() + 1, {1});
      information_of_row_.assign(rows_.rows(), with_gaps_.patterns());
      with_gaps_.project(
          model_, [&](std::span<const Index> numbers) { return stage_again(numbers); },
          [&](const RowsByPattern::Batch& batch) { store_batch(batch); }, execution);
    }
    return {std::move(sums_), [&](Index row) {
              Information information =
                  informations_.empty() ? Information{1} : informations_[information_of_row_[row]];
              information *= static_cast<double>(samples(row));
              return information;
            }};
  }

 private:
  [[nodiscard]] Index samples(Index row) const { return counts_.empty() ? 1 : counts_[row]; }
  [[nodiscard]] bool rescales() const { return verifier_.chain().rescaling != Rescaling::none; }

  /// What the rescaling multiplies a row by, given the squares of its u.
  [[nodiscard]] double rescaling(Index row, const auto& squares) const {
    const auto factor_by = [&](const LengthRule<T>& rule) { return rule.factor(squares.dot(rule.weights)); };
    return samples(row) <= 1 ? factor_by(single_) : factor_by(LengthRule<T>(verifier_, width_, samples(row)));
  }

  void store(Index row, const auto& u, double factor) {
    // Far enough under the largest number that no product of two sums overflows.
    constexpr double kLargestSquare = std::is_same_v<T, float> ? 1e26 : 1e280;
    if (!(u.squaredNorm() < kLargestSquare))
      fail_at_row(row, "lies so far from the training data that its score overflows");
    sums_.row(row) = static_cast<T>(factor * static_cast<double>(samples(row))) * u.head(sums_.cols());
  }

  /// Rows with gaps are put aside.
  void project_complete(Index first, Index count) {
    const Matrix staged = staged_rows(verifier_.chain().stages, rows_.slice(first, count), first);
    const std::vector<bool> has_gaps = with_gaps_.add(staged, first);
    if (std::ranges::count(has_gaps, true) == count) return;
    MatrixOf<T> tile(count, width_);
    project_centred<T>(model_, staged, tile);
    for (Index i = 0; i < count; ++i) {
      if (!has_gaps.empty() && has_gaps[i]) continue;
      store(first + i, tile.row(i), rescales() ? rescaling(first + i, tile.row(i).cwiseAbs2()) : 1);
    }
  }

  [[nodiscard]] Matrix stage_again(std::span<const Index> numbers) const {
    Matrix raw = gather_rows(rows_, numbers);
    // These rows have passed the stages once, so no error needs their numbers.
    return verifier_.chain().stages.empty() ? std::move(raw) : staged_rows(verifier_.chain().stages, raw, 0);
  }

  void store_batch(const RowsByPattern::Batch& batch) {
    const Matrix& lost = batch.pattern.lost();
    if (batch.is_first) {
      informations_[batch.number] =
          batch.pattern.is_empty() ? Information() : Information::of_sample(lost.leftCols(model_.rank()));
    }
    // A row's length is taken as its expectation given the observed cells.
    MatrixOf<T> squares;
    if (rescales()) {
      const auto [means, spread] = complete(batch.seen, lost, model_.parameters().between_variances);
      const Eigen::RowVectorXd variances = spread.leftCols(width_).colwise().squaredNorm();
      squares = (means.leftCols(width_).cwiseAbs2().rowwise() + variances).template cast<T>();
    }
    for (Index i = 0; const Index row : batch.rows) {
      information_of_row_[row] = batch.number;
      store(row, batch.seen.row(i).head(width_).template cast<T>(),
            rescales() ? rescaling(row, squares.row(i)) : 1);
      ++i;
    }
  }

  const Verifier& verifier_;
  const JointBayesian& model_;
  Rows rows_;
  std::span<const Index> counts_;
  Index width_;
  LengthRule<T> single_;
  MatrixOf<T> sums_;
  RowsByPattern with_gaps_;
  /// Of one sample with each pattern of gaps, and last of a complete one. Both are empty if all rows are
  /// complete.
  std::vector<Information> informations_;
  std::vector<Index> information_of_row_;
};

}  // namespace

SetSums project_rows(const Verifier& verifier, Rows rows, std::span<const Index> counts, Precision precision,
                     const Execution& execution, FarRows* far_rows) {
  if (precision == Precision::float32)
    return RowProjector<float>(verifier, rows, counts).run(execution, far_rows);
  return RowProjector<double>(verifier, rows, counts).run(execution, far_rows);
}

}  // namespace lingauss
