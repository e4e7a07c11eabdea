#include "clustering/vbx.h"

#include <cmath>

#include "base/checks.h"
#include "clustering/forward_backward.h"
#include "clustering/partition.h"
#include "linalg/products.h"

namespace lingauss {
namespace {

/// q(y) = N(means, diag(variances)), with a row for each speaker.
struct SpeakerPosteriors {
  Matrix means;
  Matrix variances;

  /// Their Kullback-Leibler divergence from the prior.
  [[nodiscard]] double divergence() const {
    return (variances.array() + means.array().square() - variances.array().log() - 1).sum() / 2;
  }
};

Matrix starting_responsibilities(std::span<const Index> start) {
  // The other speakers get e^-7 of a row's own, as in pyannote and in VBx's recipes for AMI and CALLHOME.
  constexpr double kSharpness = 7;
  const Index rows = std::ssize(start);
  const Index speakers = std::ranges::max(start) + 1;
  constexpr double kBytesInCell = 3 * sizeof(double);
  require_memory(kBytesInCell * static_cast<double>(rows * speakers),
                 text("diarizing ", rows, " rows from ", speakers, " speakers"), "Start from fewer");
  const double other = 1 / (std::exp(kSharpness) + static_cast<double>(speakers - 1));
  // Where only some rows have a speaker, they stand for all.
  const double weight =
      static_cast<double>(rows) / static_cast<double>(rows - std::ranges::count(start, kNoCluster));
  Matrix gamma = Matrix::Zero(rows, speakers);
  for (Index t = 0; t < rows; ++t) {
    if (start[t] == kNoCluster) continue;
    gamma.row(t).setConstant(weight * other);
    gamma(t, start[t]) *= std::exp(kSharpness);
  }
  return gamma;
}

/// v_s = 1 / (1 + w psi sum_t gamma_ts),  a_s = w v_s sqrt(psi) sum_t gamma_ts u_t,  with w = Fa / Fb.
SpeakerPosteriors update_speakers(const Windows& windows, const Matrix& gamma, double weight,
                                  const Execution& execution) {
  const Vector counts = weight * multiply_vector(gamma.transpose(), windows.counts);
  Matrix variances = (1 + counts.lazyProduct(windows.psi.transpose()).array()).inverse();
  Matrix means = multiply(gamma.transpose(), windows.u, execution) * windows.psi.cwiseSqrt().asDiagonal();
  means.array() *= weight * variances.array();
  return {std::move(means), std::move(variances)};
}

/// log p_ts = Fa (u_t . sqrt(psi) a_s - psi . (v_s + a_s^2) / 2), less what all speakers share.
Matrix expected_log_likelihoods(const Windows& windows, const SpeakerPosteriors& speakers, double scale,
                                const Execution& execution) {
  const Matrix centres = speakers.means * windows.psi.cwiseSqrt().asDiagonal();
  const Matrix squares = speakers.variances + speakers.means.cwiseAbs2();
  const Vector terms = -scale / 2 * multiply_vector(squares, windows.psi);
  Matrix result = windows.counts.lazyProduct(terms.transpose());
  gemm(scale, windows.u, centres.transpose(), 1.0, result, execution);
  return result;
}

std::vector<Index> likeliest_speakers(const Matrix& gamma) {
  std::vector<Index> labels(gamma.rows());
  for (Index t = 0; t < gamma.rows(); ++t) gamma.row(t).maxCoeff(&labels[t]);
  return labels;
}

Index distinct_speakers(std::span<const Index> labels, Index speakers) {
  std::vector<bool> speaks(speakers);
  for (const Index label : labels) speaks[label] = true;
  return std::ranges::count(speaks, true);
}

}  // namespace

VbxResult vbx(const Windows& windows, std::span<const Index> start, const VbxSettings& settings,
              Index least_speakers, const Execution& execution) {
  constexpr Index kMostSteps = 40;  // VBx's own.
  // In nats for each row. Labels have stopped changing well before.
  constexpr double kLeastGain = 1e-6;
  // A speaker who is expected to take the floor this seldom does not come back, and only costs time.
  constexpr double kLeastEntries = 1e-6;
  Matrix gamma = starting_responsibilities(start);
  Vector prior = Vector::Constant(gamma.cols(), 1 / static_cast<double>(gamma.cols()));
  VbxResult result;
  for (Index step = 0; step < kMostSteps; ++step) {
    poll(execution, {"VBx steps", step});
    const SpeakerPosteriors speakers = update_speakers(windows, gamma, settings.row_weight(), execution);
    StatePosteriors states =
        forward_backward(expected_log_likelihoods(windows, speakers, settings.acoustic_scale, execution),
                         prior, settings.loop_probability);
    const double bound = states.log_likelihood - settings.speaker_regularization * speakers.divergence();
    if (!std::isfinite(bound))
      fail(mention::option("acoustic_scale"), " or ", mention::option("speaker_regularization"),
           " makes VBx overflow");
    std::vector<Index> labels = likeliest_speakers(states.responsibilities);
    if (distinct_speakers(labels, prior.size()) < least_speakers) break;
    result.labels = std::move(labels);
    result.bounds.push_back(bound);
    if (step > 0 && bound - result.bounds[step - 1] < kLeastGain * static_cast<double>(gamma.rows())) break;

    std::vector<Index> kept;
    for (Index speaker = 0; speaker < prior.size(); ++speaker) {
      if (states.entries[speaker] >= std::min(kLeastEntries, states.entries.maxCoeff()))
        kept.push_back(speaker);
    }
    gamma = std::ssize(kept) == prior.size() ? std::move(states.responsibilities)
                                             : Matrix(states.responsibilities(Eigen::all, kept));
    prior = states.entries(kept);
    prior /= prior.sum();
  }
  result.labels = numbered_by_appearance(result.labels);
  return result;
}

}  // namespace lingauss
