#pragma once

#include <optional>

#include "lingauss/verifier.h"

namespace lingauss {

enum class Standardization : std::uint8_t {
  none,
  scale,   ///< Each column to unit variance.
  soften,  ///< The same, and then long tails are drawn in.
};

enum class ColumnWarp : std::uint8_t {
  none,
  log,   ///< Logarithms of the positive columns, before they are scaled.
  rank,  ///< Each column through its training distribution to a normal one.
};

/// What the between-identity covariance is shrunk toward, scaled to its own trace.
enum class BetweenTarget : std::uint8_t { identity, total };

/// A fit holds their square for each fold, and costs their cube.
inline constexpr Index kMostKernelFeatures = 2048;

enum class CalibrationShape : std::uint8_t {
  soft_tails,  ///< A line within the empirical bounds, and cautious where few identities were held out.
  line,
  curve,  ///< It bends where that clearly helps. Such a verifier cannot `embed`.
};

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
  /// Left empty, it is estimated from `sessions`, and is a cautious share without them, or 0 if
  /// `compatible_with` is set.
  std::optional<double> session_correlation = std::nullopt;
  CalibrationShape calibration = CalibrationShape::soft_tails;
  /// Left empty, these two are chosen only where they win clearly, and never if `compatible_with` is set.
  std::optional<ColumnWarp> warp = std::nullopt;
  /// The most to append, or 0 for none.
  std::optional<Index> kernel_features = std::nullopt;
  /// Takes a gap code, a row counter, a column that gives the label away and a row of zeros for measurements,
  /// and believes every label.
  bool trust_input = false;
};

struct Choices {
  Index components = 0;
  Standardization standardization = Standardization::none;
  bool length_norm = false;
  double within_shrinkage = 0;
  double between_shrinkage = 0;
  BetweenTarget between_target = BetweenTarget::identity;
  Rescaling rescaling = Rescaling::none;
  ColumnWarp warp = ColumnWarp::none;
  Index kernel_features = 0;

  auto operator<=>(const Choices&) const = default;
};

/// A training row whose label the fit disbelieved.
struct SuspectRow {
  /// In the whole data set.
  Index row = 0;
  Index label = 0;
  /// The label of the identity that it fits, if there is one.
  std::optional<Index> likeliest = std::nullopt;
};

/// How these choices did is on record in the verifier's chain.
struct Selection {
  Choices choices;
  /// Rows so far from the rest that they were left out of the fit.
  Index outliers = 0;
  /// Rows that were left out for their labels. A model's file keeps their number, and not the list.
  Index suspect_count = 0;
  std::vector<SuspectRow> suspects = {};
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
