#pragma once

#include <optional>

#include "lingauss/verifier.h"

namespace lingauss {

enum class Standardization : std::uint8_t {
  none,
  scale,   ///< Each column to unit variance.
  soften,  ///< The same, and then long tails are drawn in.
};

/// What the between-identity covariance is shrunk toward, scaled to its own trace.
enum class BetweenTarget : std::uint8_t { identity, total };

/// A fit holds the square of four times as many landmarks, and costs their cube.
inline constexpr Index kMostKernelFeatures = 2048;

enum class Compatibility : std::uint8_t { none, kaldi, pyannote };

/// Each option left empty is chosen on held-out identities of the training set.
struct VerifierOptions {
  /// How many principal axes to keep. More than the data has means all of them.
  std::optional<Index> components = std::nullopt;
  std::optional<Standardization> standardization = std::nullopt;
  std::optional<bool> length_norm = std::nullopt;
  /// Weights from 0 to 1.
  std::optional<double> within_shrinkage = std::nullopt;
  std::optional<double> between_shrinkage = std::nullopt;
  std::optional<BetweenTarget> between_target = std::nullopt;
  std::optional<Rescaling> rescaling = std::nullopt;
  bool calibrate = true;
  /// Choose only among what that format can express.
  Compatibility compatible_with = Compatibility::none;
  /// Deals the identities into folds.
  std::uint64_t seed = 0;
  /// Of the final fit's EM, and of the EM over gaps.
  double tolerance = 1e-6;
  int max_iterations = 200;
  /// The recording session of each row of the data set, as any integers, or empty. They count within an
  /// identity. With them, choices and calibration are judged on pairs from different sessions.
  std::span<const Index> sessions = {};
  /// Left empty, it is estimated from `sessions`, and is 0 without them.
  std::optional<double> session_correlation = std::nullopt;
  /// Whether the calibration may be a curve. Such a verifier cannot `embed`.
  bool fits_curve = false;
  /// Left empty, these two are chosen only where they win clearly, and never if `compatible_with` is set.
  std::optional<bool> rank_warp = std::nullopt;
  /// The most to append, or 0 for none.
  std::optional<Index> kernel_features = std::nullopt;
};

struct Choices {
  Index components = 0;
  Standardization standardization = Standardization::none;
  bool length_norm = false;
  double within_shrinkage = 0;
  double between_shrinkage = 0;
  BetweenTarget between_target = BetweenTarget::identity;
  Rescaling rescaling = Rescaling::none;
  bool rank_warp = false;
  Index kernel_features = 0;

  auto operator<=>(const Choices&) const = default;
};

/// How these choices did is on record in the verifier's chain.
struct Selection {
  Choices choices;
  /// Rows so far from the rest that they were left out of the fit.
  Index outliers = 0;
};

struct VerifierFit {
  Verifier model;
  FitSummary summary;
  Selection selection;
};

/// Tunes, fits and calibrates a verifier. It reads the data at most four times, and holds a bounded sample.
VerifierFit fit_verifier(const Dataset& data, const VerifierOptions& options = {},
                         const Execution& execution = {});

}  // namespace lingauss
