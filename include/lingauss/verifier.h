#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "lingauss/calibration.h"
#include "lingauss/joint_bayesian.h"
#include "lingauss/stages.h"

namespace lingauss {

/// How u, the average of n samples in the model's coordinates, is scaled before it is scored.
enum class Rescaling : std::uint8_t {
  none,
  weighted,  ///< To its expected length under the weights psi / (1 + psi)^2.
  kaldi,     ///< So that the sum of u^2 / (psi + 1/n) is the number of directions.
  simple,    ///< So that the sum of u^2 is the number of directions.
};

/// Whether a set's samples are averaged before the stages, as in Kaldi, or pass them one by one.
enum class Pooling : std::uint8_t { after_stages, before_stages };

/// Weights of the variance that a new domain shows beyond the model's, as in Kaldi. If only one is given, the
/// other is Kaldi's default of 0.3 or 0.7. With neither, the rows show what has changed.
struct AdaptationOptions {
  std::optional<double> within_share = std::nullopt;
  std::optional<double> between_share = std::nullopt;
};

/// How well a verifier ranked the trials of identities that its fit held out. No calibration changes that.
struct HeldOutFigures {
  Index identities = 0;
  double eer = 0;
  double min_cllr = 0;
  /// Of the cosine of centred vectors, on the same trials.
  double cosine_eer = 0;
};

/// How `cluster` scores the merging of two sets. The calibration turns that into log odds.
struct Linkage {
  /// The average score of their rows' pairs, or else their likelihood ratio and a prior.
  bool is_average = true;
  /// For a likelihood ratio: the share of the within-identity variance that a set's rows have in common.
  double correlation = 0;
  /// The log odds that a merge needs, after the prior odds of a match are allowed for.
  double threshold = 0;
};

/// The library's own.
struct Population;

/// Everything between raw vectors and a log-likelihood ratio. Tuned, imported and plain models are all
/// values of this type. It is immutable, cheap to copy and safe to share between threads.
class Verifier {
 public:
  struct Chain {
    std::vector<Stage> stages;
    JointBayesian model;
    Pooling pooling = Pooling::after_stages;
    Rescaling rescaling = Rescaling::none;
    ScoreCalibration calibration = {};
    /// The share of the within-identity variance that the samples of one recording session have in common.
    double session_correlation = 0;
    /// Empty where the fit held out no identities, or the model was adapted since.
    std::optional<HeldOutFigures> held_out = std::nullopt;
    /// What ordinary rows are like. Null for a plain or an imported model.
    std::shared_ptr<const Population> population = nullptr;
    /// What clustered held-out identities best. With none, a default serves.
    std::optional<Linkage> linkage = std::nullopt;
  };

  explicit Verifier(Chain chain);
  /// The model alone, so that every function which scores takes a `JointBayesian` too.
  Verifier(JointBayesian model);

  [[nodiscard]] const Chain& chain() const { return *chain_; }
  [[nodiscard]] const JointBayesian& model() const { return chain_->model; }
  [[nodiscard]] const ScoreCalibration& calibration() const { return chain_->calibration; }
  /// Of a raw vector.
  [[nodiscard]] Index columns() const { return columns_; }

  /// Raw rows after the stages, in the model's coordinates.
  [[nodiscard]] Matrix transform(Rows rows, const Execution& execution = {}) const;

  /// With this line alone, and no bounds. `with_calibration({})` gives raw scores.
  [[nodiscard]] Verifier with_calibration(const Calibration& calibration) const;
  /// The same verifier, with its scores clipped to its bounds. Throws if it has none.
  [[nodiscard]] Verifier bounded() const;
  /// On scores that this verifier gave. See `ScoreCalibration::recalibrated`.
  [[nodiscard]] Verifier recalibrate(std::span<const double> scores, std::span<const bool> is_target) const;
  /// Moves the mean toward that of unlabelled rows from a new domain, and widens W where they show a new
  /// channel. The result keeps no figure of the old domain.
  [[nodiscard]] Verifier adapt(const Dataset& data, const AdaptationOptions& options = {},
                               const Execution& execution = {}) const;

  /// Whether every parameter that a score depends on is the same.
  bool operator==(const Verifier& other) const;

 private:
  [[nodiscard]] Verifier calibrated_by(ScoreCalibration calibration) const;

  std::shared_ptr<const Chain> chain_;
  Index columns_ = 0;
};

}  // namespace lingauss
