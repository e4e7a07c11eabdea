#include "related/smoother.h"

#include <algorithm>
#include <random>
#include <utility>

#include "base/row_bits.h"
#include "linalg/decompositions.h"
#include "linalg/products.h"
#include "related/drift.h"

namespace lingauss {
namespace {

/// One row in a block's coordinates. Its gaps x_m hide the span of their rows of V: u = u0 + V_m' x_m.
class PartlySeenRow {
 public:
  explicit PartlySeenRow(const RelatedBlock& block)
      : block_(&block),
        seen_(block.mean.size()),
        hidden_(seen_.size(), seen_.size()),
        triangle_(seen_.size(), seen_.size()) {}

  /// V_m = T Q, by Gram and Schmidt, twice over. For a few gaps that costs less than a call of LAPACK.
  void load(const double* row) {
    gaps_.clear();
    seen_.setZero();
    for (Index k = 0; k < seen_.size(); ++k) {
      if (const double value = row[block_->columns[k]]; !std::isnan(value)) {
        seen_ += (value - block_->mean[k]) * block_->projection.row(k);
        continue;
      }
      const Index a = std::ssize(gaps_);
      gaps_.push_back(k);
      hidden_.row(a) = block_->projection.row(k);
      triangle_.row(a).head(a).setZero();
      for (Index step = 0; step < 2 * a; ++step) {
        const double overlap = hidden_.row(a).dot(hidden_.row(step % a));
        triangle_(a, step % a) += overlap;
        hidden_.row(a) -= overlap * hidden_.row(step % a);
      }
      hidden_.row(a) /= triangle_(a, a) = hidden_.row(a).norm();
    }
  }

  /// About the signal: the precision I - Q'Q, as a lower triangle, and that times u0.
  void add_evidence(Matrix& precision, Vector& pull) const {
    const Index count = std::ssize(gaps_);
    if (count == seen_.size()) return;
    precision.diagonal().array() += 1;
    pull += seen_;
    if (count > 0) add_gram(hidden_.topRows(count), precision, -1);
    for (Index a = 0; a < count; ++a) pull -= hidden_.row(a).dot(seen_) * hidden_.row(a);
  }

  /// G = T'^-1 Q, with which x_m = mean + G (u - u0). It takes Q's place.
  auto gains() {
    const Index count = std::ssize(gaps_);
    for (Index a = count - 1; a >= 0; --a) {
      for (Index b = a + 1; b < count; ++b) hidden_.row(a) -= triangle_(b, a) * hidden_.row(b);
      hidden_.row(a) /= triangle_(a, a);
    }
    return hidden_.topRows(count);
  }

  /// Among the block's columns.
  [[nodiscard]] const std::vector<Index>& gaps() const { return gaps_; }
  /// u0
  [[nodiscard]] const Vector& seen() const { return seen_; }

 private:
  const RelatedBlock* block_;
  std::vector<Index> gaps_;
  Vector seen_;
  Matrix hidden_;
  Matrix triangle_;
};

struct SmootherOutputs {
  Matrix* means = nullptr;
  Matrix* deviations = nullptr;
  Matrix* drawn = nullptr;
  std::uint64_t seed = 0;
};

/// The state has q values: the d signals, and if they drift, their oscillators' positions and velocities. A
/// draw is the smoothed mean with noise added to each step and each observation (Durbin and Koopman 2002).
class Smoother {
 public:
  Smoother(const RelatedBlock& block, const RowOrder& order, const Matrix& values, SmootherOutputs outputs)
      : block_(&block),
        order_(&order),
        values_(&values),
        outputs_(outputs),
        d_(block.mean.size()),
        q_(block.drifts() ? 3 * d_ : d_),
        row_(block),
        steps_(d_) {}

  /// Of whole groups. The backward pass needs each moment's filter, which is kept for one segment at a time,
  /// and found again from the state at the segment's start.
  void run(Index first, Index end, const Execution& execution) {
    constexpr Index kSegmentValues = Index{1} << 21;  // 16 MB
    constexpr Index kLeastSegment = 64;
    const Index length = std::max(kSegmentValues / (d_ * (2 * q_ + d_ + 2)), kLeastSegment);
    std::vector<State> starts;
    State state{Matrix::Zero(1, q_), Matrix::Zero(q_, q_)};
    State adjoint = state;
    filtered_.resize(std::min(length, end - first));
    for (Index start = first; start < end; start += length) {
      starts.push_back(state);
      if (start + length >= end) break;
      // Only the group that goes on into the next segment matters to it.
      Index from = start + length;
      while (from > start && !order_->starts_group(from)) --from;
      for (Index moment = from; moment < start + length; ++moment) filter(moment, state, filtered_[0]);
      poll(execution);
    }
    for (; !starts.empty(); starts.pop_back()) {
      const Index start = first + (std::ssize(starts) - 1) * length;
      const Index count = std::min(length, end - start);
      for (Index k = 0; k < count; ++k) filter(start + k, starts.back(), filtered_[k]);
      for (Index k = count - 1; k >= 0; --k) {
        write_gaps(start + k, filtered_[k], adjoint);
        retreat(start + k, filtered_[k], adjoint);
      }
      poll(execution);
    }
  }

 private:
  /// Forward, the mean a and the covariance P. Backward, the gradient r and the curvature N of the later
  /// moments' log-likelihood in a.
  struct State {
    Matrix vector;
    Matrix matrix;
  };

  struct Filtered {
    /// [W U e], d x (q + d + 1): the state's gain, the signal's observation and the innovation, whitened.
    Matrix whitened;
    /// The signal's mean, and its covariance with the state, d x q.
    Vector signal;
    Matrix cross;
  };

  void set_step(Index moment) {
    if (order_->step(moment) == step_) return;
    step_ = order_->step(moment);
    for (Index k = 0; k < d_; ++k) steps_[k] = {Drift::of(block_->signals, k), step_};
  }

  /// Each row becomes A times itself, or A' times itself.
  void move_rows(Matrix& states, bool is_backward) const {
    for (Index i = 0; i < states.rows(); ++i) {
      double* signals = &states(i, 0);
      double* positions = signals + d_;
      double* velocities = positions + d_;
      for (Index k = 0; k < d_; ++k) {
        const DriftStep& step = steps_[k];
        const double signal = signals[k];
        const double position = positions[k];
        if (is_backward) {
          signals[k] = step.keep * signal;
          positions[k] = step.pp * (signal + position) - signals[k] - step.pv * velocities[k];
          velocities[k] = step.pv * (signal + position) + step.vv * velocities[k];
        } else {
          positions[k] = step.pp * position + step.pv * velocities[k];
          velocities[k] = step.vv * velocities[k] - step.pv * position;
          signals[k] = step.keep * (signal - position) + positions[k];
        }
      }
    }
  }

  void move(Index moment, State& state, bool is_backward, bool with_matrix) {
    if (order_->starts_group(moment)) {
      state.vector.setZero();
      state.matrix.setZero();
      return;
    }
    set_step(moment);
    move_rows(state.vector, is_backward);
    if (!with_matrix) return;
    move_rows(state.matrix, is_backward);
    state.matrix.transposeInPlace();
    move_rows(state.matrix, is_backward);
  }

  void add_step_noise(Index moment, State& state, RowBits& bits) {
    set_step(moment);
    std::normal_distribution<double> normal;
    for (Index k = 0; k < d_; ++k) {
      const DriftStep& step = steps_[k];
      state.matrix(k, k) += step.level_noise;
      if (outputs_.drawn) state.vector(0, k) += std::sqrt(step.level_noise) * normal(bits);
      if (q_ == d_) continue;
      const Index velocity = 2 * d_ + k;
      state.matrix(velocity, velocity) += step.vv_noise;
      const double push = outputs_.drawn && step.vv_noise > 0 ? std::sqrt(step.vv_noise) * normal(bits) : 0;
      const double slope = step.vv_noise > 0 ? step.pv_noise / step.vv_noise : 0;
      const double rest = std::max(step.pp_noise - slope * step.pv_noise, 0.0);
      const double shift = outputs_.drawn ? slope * push + std::sqrt(rest) * normal(bits) : 0;
      state.vector(0, velocity) += push;
      for (const Index a : {k, d_ + k}) {
        state.vector(0, a) += shift;
        state.matrix(a, k) += step.pp_noise;
        state.matrix(a, d_ + k) += step.pp_noise;
        state.matrix(a, velocity) += step.pv_noise;
        state.matrix(velocity, a) += step.pv_noise;
      }
    }
  }

  /// The moment's rows are worth one observation `pull_` = L' signal + standard noise, with L in `root_`.
  void gather_evidence(Index moment) {
    constexpr double kRounding =
        1e-13;  // Of each row's precision, which is 0 where its gaps hide the signal.
    precision_.setZero(d_, d_);
    pull_.setZero(d_);
    for (const Index i : order_->rows_at(moment)) {
      row_.load(&(*values_)(i, 0));
      row_.add_evidence(precision_, pull_);
    }
    const auto rows = static_cast<double>(order_->rows_at(moment).size());
    root_ = precision_;
    root_.diagonal().array() += kRounding * rows * std::sqrt(rows);
    root_ = cholesky(std::move(root_));
    for (Index k = 0; k < d_; ++k)
      pull_[k] = (pull_[k] - root_.row(k).head(k).dot(pull_.head(k))) / root_(k, k);
  }

  void filter(Index moment, State& state, Filtered& out) {
    RowBits bits(outputs_.seed, order_->rows_at(moment)[0]);
    move(moment, state, false, true);
    add_step_noise(moment, state, bits);
    gather_evidence(moment);
    std::normal_distribution<double> normal;
    // With K K' = I + L' P_ss L:  [W U e] = K^-1 [L' P_s,  L',  y - L' a_s]
    out.whitened.resize(d_, q_ + d_ + 1);
    auto gain = out.whitened.leftCols(q_);
    gemm(1.0, root_.transpose(), state.matrix.topRows(d_), 0.0, gain);
    out.whitened.middleCols(q_, d_) = root_.transpose();
    for (Index k = 0; k < d_; ++k) {
      out.whitened(k, q_ + d_) = pull_[k] + (outputs_.drawn ? normal(bits) : 0) -
                                 out.whitened.row(k).segment(q_, d_).dot(state.vector.row(0).head(d_));
    }
    square_.setIdentity(d_, d_);
    gemm(1.0, gain.leftCols(d_), root_, 1.0, square_);
    square_ = cholesky(std::move(square_));
    solve_lower(square_, out.whitened);
    // a += W'e      P -= W'W
    for (Index k = 0; k < d_; ++k) state.vector += out.whitened(k, q_ + d_) * gain.row(k);
    gemm(-1.0, gain.transpose(), gain, 1.0, state.matrix);
    mirror_lower(state.matrix);
    out.signal = state.vector.row(0).head(d_);
    out.cross = state.matrix.topRows(d_);
  }

  void retreat(Index moment, const Filtered& own, State& adjoint) {
    if (!order_->starts_group(moment)) {
      const auto gain = own.whitened.leftCols(q_);
      const auto observation = own.whitened.middleCols(q_, d_);
      // r_s += U'(e - W r)
      for (Index k = 0; k < d_; ++k)
        pull_[k] = own.whitened(k, q_ + d_) - gain.row(k).dot(adjoint.vector.row(0));
      for (Index k = 0; k < d_; ++k) adjoint.vector.leftCols(d_) += pull_[k] * observation.row(k);
      if (outputs_.deviations) {
        // N = H'H + (I - W'H)' N (I - W'H), with H = [U 0]. That is N + H'X + X'H, where
        // X = (I + W N W') H / 2 - W N.
        wide_.resize(d_, q_);
        gemm(-1.0, gain, adjoint.matrix, 0.0, wide_);
        square_.setIdentity(d_, d_);
        gemm(-1.0, wide_, gain.transpose(), 1.0, square_);
        gemm(0.5, square_, observation, 1.0, wide_.leftCols(d_));
        const Matrix change = multiply(observation.transpose(), wide_);
        adjoint.matrix.topRows(d_) += change;
        adjoint.matrix.leftCols(d_) += change.transpose();
        mirror_lower(adjoint.matrix);
      }
    }
    move(moment, adjoint, true, outputs_.deviations != nullptr);
  }

  void write_gaps(Index moment, const Filtered& own, const State& adjoint) {
    bool has_signal = false;
    for (const Index i : order_->rows_at(moment)) {
      const double* cells = &(*values_)(i, 0);
      if (std::ranges::none_of(block_->columns, [&](Index j) { return std::isnan(cells[j]); })) continue;
      if (!std::exchange(has_signal, true)) smooth_signal(moment, own, adjoint);
      row_.load(cells);
      const auto gains = row_.gains();
      if (outputs_.deviations) wide_ = multiply(gains, square_);
      RowBits bits(~outputs_.seed, i);
      std::normal_distribution<double> normal;
      for (Index k = 0; outputs_.drawn && k < d_; ++k) pull_[k] = normal(bits);
      for (Index a = 0; a < gains.rows(); ++a) {
        const Index k = row_.gaps()[a];
        const Index j = block_->columns[k];
        const double mean = block_->mean[k] + gains.row(a).dot(signal_ - row_.seen());
        if (outputs_.means) (*outputs_.means)(i, j) = mean;
        if (outputs_.drawn) (*outputs_.drawn)(i, j) = mean + gains.row(a).dot(pull_);
        if (outputs_.deviations) {
          (*outputs_.deviations)(i, j) =
              std::sqrt(gains.row(a).squaredNorm() + std::max(wide_.row(a).dot(gains.row(a)), 0.0));
        }
      }
    }
  }

  /// The signal's mean a_s + P_s r, and in `square_` its covariance P_ss - P_s N P_s'.
  void smooth_signal(Index moment, const Filtered& own, const State& adjoint) {
    signal_ = own.signal;
    if (outputs_.deviations) square_ = own.cross.leftCols(d_);
    if (moment + 1 == order_->moments() || order_->starts_group(moment + 1)) return;
    for (Index k = 0; k < d_; ++k) signal_[k] += own.cross.row(k).dot(adjoint.vector.row(0));
    if (outputs_.deviations)
      gemm(-1.0, multiply(own.cross, adjoint.matrix), own.cross.transpose(), 1.0, square_);
  }

  const RelatedBlock* block_;
  const RowOrder* order_;
  const Matrix* values_;
  SmootherOutputs outputs_;
  Index d_;
  Index q_;
  PartlySeenRow row_;
  double step_ = -1;
  std::vector<DriftStep> steps_;
  std::vector<Filtered> filtered_;
  // Room.
  Matrix precision_;
  Matrix root_;
  Matrix square_;
  Matrix wide_;
  Vector pull_;
  Vector signal_;
};

void smooth_groups(const RelatedBlock& block, const RowOrder& order, const Matrix& values,
                   SmootherOutputs outputs, const Execution& execution) {
  constexpr std::size_t kTaskRows = 1024;
  std::vector<Index> starts{0};
  order.for_each_group([&](Index /*first*/, Index end) {
    if (end == order.moments() || order.rows_between(starts.back(), end).size() >= kTaskRows)
      starts.push_back(end);
  });
  parallel_for(execution, std::ssize(starts) - 1, [&](Index task, int worker) {
    Smoother(block, order, values, outputs)
        .run(starts[task], starts[task + 1], worker == 0 ? execution : kSerial);
  });
}

}  // namespace

void condition_related(const RelatedBlock& block, const RowOrder& order, const Matrix& values, Matrix& means,
                       Matrix* deviations, const Execution& execution) {
  smooth_groups(block, order, values, {.means = &means, .deviations = deviations}, execution);
}

void draw_related(const RelatedBlock& block, const RowOrder& order, const Matrix& values, std::uint64_t seed,
                  Matrix& drawn, Matrix* centres, const Execution& execution) {
  smooth_groups(block, order, values, {.means = centres, .drawn = &drawn, .seed = seed}, execution);
}

}  // namespace lingauss
