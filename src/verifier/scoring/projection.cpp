#include "verifier/scoring/projection.h"

#include <cmath>
#include <optional>

#include "base/checks.h"
#include "base/simd.h"
#include "base/spare_rows.h"
#include "identity/sets/gap_patterns.h"
#include "identity/sets/gaps.h"
#include "linalg/panel_product.h"
#include "linalg/small_products.h"
#include "verifier/chain/independent_models.h"
#include "verifier/chain/kernel_features.h"
#include "verifier/chain/stages.h"
#include "verifier/scoring/row_screen.h"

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

  /// What a row is multiplied by. `squares`, unless null, stand for those of `u`.
  [[nodiscard]] double factor(const T* u, const T* squares) const {
    const double weighted_squares = squares
                                        ? weights.dot(decltype(weights)::Map(squares, weights.size()))
                                        : weighted_square_of_sum(weights.data(), u, u, weights.size()) / 4;
    return weighted_squares > 0 ? std::sqrt(target / weighted_squares) : 1;
  }
};

/// The directions that a rescaling looks at.
Index projected_width(const Verifier& verifier) {
  const Rescaling mode = verifier.chain().rescaling;
  const bool all = mode == Rescaling::kaldi || mode == Rescaling::simple;
  return all ? verifier.model().directions() : verifier.model().rank();
}

bool multiplies(const Stage& stage) {
  return std::holds_alternative<AffineMap>(stage) || std::holds_alternative<KernelFeatures>(stage);
}

/// Takes staged rows to the model's first `width` directions.
template <class T>
class CentredProjection {
 public:
  /// For so many rows in all.
  CentredProjection(const JointBayesian& model, Index width, Index rows)
      : mean_(model.parameters().mean),
        projection_(projection_of(model)),
        directions_(projection_.leftCols(width)) {
    if (rows >= kLeastPanelSide && width <= most_panel_columns(Index{sizeof(T)} * model.columns()))
      panels_.emplace().pack(directions_.transpose(), nullptr);
  }

  /// Whether a product of few rows runs at full speed.
  [[nodiscard]] bool is_packed() const { return panels_.has_value(); }

  MatrixOf<T> operator()(const Matrix& staged) const {
    MatrixOf<T> centred(staged.rows(), staged.cols());
    with_simd([&, columns = staged.cols(), mean = mean_.data()]<int Bytes>() {
      for (Index i = 0; i < staged.rows(); ++i) {
        const double* from = &staged(i, 0);
        T* to = &centred(i, 0);
        for (Index j = 0; j < columns; ++j) to[j] = static_cast<T>(from[j] - mean[j]);
      }
    });
    if (centred.rows() == 1 && !panels_) {
      // BLAS may copy the whole projection first.
      MatrixOf<T> whole = MatrixOf<T>::Zero(1, projection_.cols());
      add_weighted_rows(projection_, centred.data(), whole.data());
      return whole.leftCols(directions_.cols);
    }
    if (!panels_) return multiply(centred, directions_);
    MatrixOf<T> projected(staged.rows(), directions_.cols);
    panels_->multiply(centred, nullptr, projected);
    return projected;
  }

 private:
  static const MatrixOf<T>& projection_of(const JointBayesian& model) {
    if constexpr (std::is_same_v<T, float>) {
      return model.projection_float32();
    } else {
      return model.parameters().projection;
    }
  }

  const Vector& mean_;
  const MatrixOf<T>& projection_;
  Operand<T> directions_;
  std::optional<PanelProduct<T>> panels_;
};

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
        projection_(model_, width_, rows.rows()),
        sums_(0, model_.rank()) {
    reserve_rows(sums_, rows.rows());
  }

  SetSums run(const Execution& execution) && {
    // A tile stays in the cache from the stages to the rescaling. BLAS needs longer ones for its packing.
    constexpr Index kTileForBlas = 256;
    constexpr Index kTileForPanels = 32;
    const bool needs_blas =
        !projection_.is_packed() || std::ranges::any_of(verifier_.chain().stages, multiplies);
    const Index tile = needs_blas ? kTileForBlas : kTileForPanels;
    // Threads that write to the same fresh huge page wait for each other.
    constexpr Index kMostRowsInTask = 4096;
    constexpr Index kTasksForEachWorker = 8;
    const Index tiles = tile_count(rows_.rows(), kTileForBlas);
    const Index rows_in_task = std::min(
        kMostRowsInTask, kTileForBlas * (1 + tiles / (kTasksForEachWorker * worker_count(execution, tiles))));
    for_each_tile(execution, rows_.rows(), needs_blas ? tile : rows_in_task,
                  [&](Index first, Index count, int worker) {
                    for (Index done = 0; done < count; done += tile)
                      project_complete(first + done, std::min(tile, count - done));
                    if (worker == 0) poll(execution, {"Preparing rows", first + count, rows_.rows()});
                  });
    if (const Index patterns = with_gaps_.patterns() + without_features_.patterns(); patterns > 0) {
      informations_.resize(patterns + 1, {1});
      information_of_row_.assign(rows_.rows(), patterns);
      with_gaps_.project(
          model_,
          [&](std::span<const Index> numbers) { return stage_again(numbers, verifier_.chain().stages); },
          [&](const RowsByPattern::Batch& batch) { store_batch(batch); }, execution);
      if (without_features_.patterns() > 0) project_without_features(execution);
    }
    return {std::move(sums_), [&](Index row) {
              if (samples(row) == 0) return Information();
              Information information =
                  informations_.empty() ? Information{1} : informations_[information_of_row_[row]];
              information *= static_cast<double>(samples(row));
              return information;
            }};
  }

 private:
  [[nodiscard]] Index samples(Index row) const { return counts_.empty() ? 1 : counts_[row]; }
  [[nodiscard]] bool rescales() const { return verifier_.chain().rescaling != Rescaling::none; }

  /// `squares` are the expected ones of a row with gaps. Null takes those of `u`.
  void store(Index row, const T* u, const T* squares) {
    // Far enough under the largest number that no product of two sums overflows.
    constexpr double kLargestSquare = std::is_same_v<T, float> ? 1e26 : 1e280;
    if (!(squared_length(u, width_) < kLargestSquare))
      fail_at_row(row, "lies so far from the training data that its score overflows");
    auto factor = static_cast<double>(samples(row));
    if (rescales()) {
      factor *= samples(row) <= 1 ? single_.factor(u, squares)
                                  : LengthRule<T>(verifier_, width_, samples(row)).factor(u, squares);
    }
    with_simd([u, size = sums_.cols(), sum = sums_.data() + row * sums_.cols(),
               scale = static_cast<T>(factor)]<int Bytes>() {
      for (Index j = 0; j < size; ++j) sum[j] = scale * u[j];
    });
  }

  /// Rows with gaps are put aside.
  void project_complete(Index first, Index count) {
    const Matrix staged = staged_rows(verifier_.chain().stages, rows_.slice(first, count), first);
    const std::vector<bool> has_gaps = put_aside(staged, first);
    if (std::ranges::count(has_gaps, true) == count) return;
    const MatrixOf<T> tile = projection_(staged);
    for (Index i = 0; i < count; ++i) {
      if (has_gaps.empty() || !has_gaps[i]) store(first + i, tile.data() + i * width_, nullptr);
    }
  }

  /// Says which rows have gaps, unless none has.
  std::vector<bool> put_aside(const Matrix& staged, Index first) {
    const auto lack_features = staged.rightCols(1).array().isNaN().replicate(1, staged.cols());
    if (!last_kernel_features(verifier_.chain().stages) || !lack_features.col(0).any())
      return with_gaps_.add(staged, first);
    std::vector<bool> has_gaps = without_features_.add(lack_features.select(staged, 0.0), first);
    const std::vector<bool> others = with_gaps_.add(lack_features.select(0.0, staged), first);
    for (std::size_t i = 0; i < others.size(); ++i) has_gaps[i] = has_gaps[i] || others[i];
    return has_gaps;
  }

  [[nodiscard]] Matrix stage_again(std::span<const Index> numbers, std::span<const Stage> stages) const {
    Matrix raw = gather_rows(rows_, numbers);
    // These rows have passed the stages once, so no error needs their numbers.
    return stages.empty() ? std::move(raw) : staged_rows(stages, raw, 0);
  }

  /// A row's length is taken as its expectation given the observed cells.
  static Matrix expected_squares(const RowsByPattern::Batch& batch, const JointBayesian& model) {
    const auto [means, spread] =
        complete(batch.seen, batch.pattern.missing(), model.parameters().between_variances);
    return means.cwiseAbs2().rowwise() + spread.colwise().squaredNorm();
  }

  /// `seen` and `squares` are in all the model's directions. The latter is empty unless there is a rescaling.
  void store_rows(std::span<const Index> rows, Index pattern, const Eigen::Ref<const Matrix>& seen,
                  const Matrix& squares) {
    Eigen::RowVectorX<T> u, expected;
    for (Index i = 0; const Index row : rows) {
      information_of_row_[row] = pattern;
      u = seen.row(i).head(width_).template cast<T>();
      if (rescales()) expected = squares.row(i).head(width_).template cast<T>();
      store(row, u.data(), expected.data());
      ++i;
    }
  }

  void store_batch(const RowsByPattern::Batch& batch) {
    if (batch.is_first) {
      informations_[batch.number] =
          batch.pattern.is_empty() ? Information()
                                   : Information::of_sample(batch.pattern.missing().leftCols(model_.rank()));
    }
    store_rows(batch.rows, batch.number, batch.seen, rescales() ? expected_squares(batch, model_) : Matrix());
  }

  /// Hundreds of kernel features would be as many gaps. But their directions are simply unseen, and all such
  /// rows share that part of Q.
  void project_without_features(const Execution& execution) {
    const std::span<const Stage> all_stages = verifier_.chain().stages;
    const LeadingModel leading = leading_model(model_, last_kernel_features(all_stages)->centre.size());
    const auto stages =
        all_stages.first(all_stages.size() - (leading.model.columns() < model_.columns() ? 1 : 0));
    const auto widened = [&](const Eigen::Ref<const Matrix>& own, const Vector& others) {
      Matrix whole = others.transpose().replicate(own.rows(), 1);
      whole(Eigen::all, leading.directions) = own;
      return whole;
    };
    std::vector<Index> unseen;
    for (Index k = 0; k < model_.rank(); ++k) {
      if (!std::ranges::binary_search(leading.directions, k)) unseen.push_back(k);
    }
    Matrix axes = Matrix::Zero(std::ssize(unseen), model_.rank());
    for (Index i = 0; i < axes.rows(); ++i) axes(i, unseen[i]) = 1;
    const Information without_features = Information::of_sample(std::move(axes));
    const Vector zeros = Vector::Zero(model_.directions());
    const Vector variances = model_.parameters().between_variances.array() + 1;

    const auto store_widened = [&](const RowsByPattern::Batch& batch) {
      const Index number = with_gaps_.patterns() + batch.number;
      if (batch.is_first && batch.pattern.is_empty()) {
        informations_[number] = {};
      } else if (batch.is_first) {
        informations_[number] =
            Information::of_sample(widened(batch.pattern.missing(), zeros).leftCols(model_.rank()));
        informations_[number].missing.insert(without_features.missing.begin(),
                                             without_features.missing.end());
      }
      store_rows(batch.rows, number, widened(batch.seen, zeros),
                 rescales() ? widened(expected_squares(batch, leading.model), variances) : Matrix());
    };
    without_features_.project(
        leading.model, [&](std::span<const Index> numbers) { return stage_again(numbers, stages); },
        store_widened, execution);
  }

  const Verifier& verifier_;
  const JointBayesian& model_;
  Rows rows_;
  std::span<const Index> counts_;
  Index width_;
  LengthRule<T> single_;
  CentredProjection<T> projection_;
  MatrixOf<T> sums_;
  RowsByPattern with_gaps_;
  /// The rows whose gaps leave them without kernel features. They are not among the others.
  RowsByPattern without_features_;
  /// Of one sample with each pattern of gaps, and last of a complete one. Both are empty if all rows are
  /// complete.
  std::vector<Information> informations_;
  std::vector<Index> information_of_row_;
};

}  // namespace

SetSums project_rows(const Verifier& verifier, Rows rows, std::span<const Index> counts, Precision precision,
                     const Execution& execution) {
  if (precision == Precision::float32) return RowProjector<float>(verifier, rows, counts).run(execution);
  return RowProjector<double>(verifier, rows, counts).run(execution);
}

SetSums sets_of_transformed(const Verifier& verifier, const Matrix& transformed, Precision precision) {
  const LengthRule<double> rule(verifier, transformed.cols(), 1);
  Matrix sums = transformed.leftCols(verifier.model().rank());
  for (Index i = 0; rule.weights.size() > 0 && i < sums.rows(); ++i)
    sums.row(i) *= rule.factor(&transformed(i, 0), nullptr);
  const bool is_single = precision == Precision::float32 && is_precise_enough(verifier, precision);
  SetSums sets(is_single ? AnyMatrix(MatrixOf<float>(sums.cast<float>())) : AnyMatrix(std::move(sums)),
               [](Index /*set*/) { return Information{1}; });
  sets.compute_evidence(verifier.model(), kSerial);
  return sets;
}

}  // namespace lingauss
