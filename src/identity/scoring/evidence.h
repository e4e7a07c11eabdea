#pragma once

#include <array>
#include <map>
#include <vector>

#include "identity/scoring/set_sums.h"

namespace lingauss {

// A task should last long enough to repay its start, and end soon enough to be cancelled. With gaps of its
// own, a score can take a factorisation.
inline constexpr Index kScoresInTask = 8192;
inline constexpr Index kGappyScoresInTask = 256;

/// The raw log-likelihood ratio of two sets.
struct Ratio {
  double value;
  /// L(0) of their union.
  double joint_at_zero;
};

/// L as a function of the sum alone, for all the sets of one `Information`. With C = diag(c) + F'F,
///
///   L(s) = (sum c s^2 + |F s|^2) / 2 + L(0).
///
/// One serves one thread.
template <class T>
class EvidenceForm {
 public:
  using Values = Eigen::Vector<T, Eigen::Dynamic>;

  EvidenceForm(EvidenceSolver& solver, const Information& information);

  [[nodiscard]] double at_zero() const { return at_zero_; }
  /// L(s) - L(0), which is s'C s / 2
  double quadratic(const T* sum);
  /// The same at s = a + b.
  double quadratic(const T* a, const T* b);
  /// Returns `quadratic(sum)`, and writes the posterior mean C s, times `scale`.
  double quadratic_and_mean(const T* sum, T* mean, T scale = 1);

  /// Of two sets whose union has this form.
  Ratio ratio(const SetSums& first, Index a, const SetSums& second, Index b) {
    return {
        quadratic(first.sum<T>(a), second.sum<T>(b)) + (at_zero_ - (first.evidence(a) + second.evidence(b))),
        at_zero_};
  }

  /// c
  [[nodiscard]] const Values& variances() const { return variances_; }
  [[nodiscard]] Index bytes() const { return Index{sizeof(T)} * (spread_.size() + 2 * variances_.size()); }

 private:
  double at_zero_;
  Values variances_;
  /// F
  MatrixOf<T> spread_;
  /// Scratch for a + b, and for F s.
  Values joined_;
  Values moved_;
};

/// Computes the evidence of stored sets, and keeps the forms that will serve again. One serves one thread,
/// while the sets stay as they are.
template <class T>
class Evidence {
 public:
  explicit Evidence(const JointBayesian& model) : solver_(scoring_variances(model)) {}
  Evidence(Evidence&&) noexcept = default;

  static std::vector<Evidence> for_workers(const JointBayesian& model, int workers);

  /// Of the union of two sets. It lasts until the next call.
  EvidenceForm<T>& form(const Information& information, const Information& other) {
    limit_memory();
    return kept_form(information, other);
  }

  SetEvidence of_set(const SetSums& sets, Index set);

  Ratio ratio(const SetSums& first, Index a, const SetSums& second, Index b) {
    if (recurs(first, a) && recurs(second, b))
      return form(first.information(a), second.information(b)).ratio(first, a, second, b);
    return solve_union(first, a, second, b);
  }

  /// The ratio of each pair of indices in `pairs`, where no set has gaps.
  void complete_ratios(const SetSums& first, const SetSums& second, const Index* pairs,
                       std::span<double> ratios);

 private:
  struct Slot {
    const Information* information = nullptr;
    const Information* other = nullptr;
    EvidenceForm<T>* form = nullptr;
  };

  static constexpr int kSlotBits = 8;

  static std::size_t slot_of(const Information& information, const Information& other) {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;  // Knuth's multiplicative hashing.
    const auto address = [](const Information& value) { return reinterpret_cast<std::uintptr_t>(&value); };
    return (address(information) * kGoldenRatio + address(other)) * kGoldenRatio >> (64 - kSlotBits);
  }

  /// Whether a form for this set is likely to serve others. One with gaps costs about three direct solutions.
  static bool recurs(const SetSums& sets, Index set) {
    constexpr Index kLeastSharers = 8;
    constexpr Index kFewInformations = 64;  // Such as sets of many sizes with one pattern of gaps.
    return sets.information(set).missing.empty() || sets.sharers(set) >= kLeastSharers ||
           sets.distinct_informations() <= kFewInformations;
  }

  /// Forgets every form once they take too much.
  void limit_memory();
  EvidenceForm<T>& kept_form(const Information& information, const Information& other) {
    Slot& slot = recent_[slot_of(information, other)];
    if (slot.information != &information || slot.other != &other)
      slot = {&information, &other, &find_form(information, other)};
    return *slot.form;
  }
  EvidenceForm<T>& find_form(const Information& information, const Information& other);
  Ratio solve_union(const SetSums& first, Index a, const SetSums& second, Index b);

  EvidenceSolver solver_;
  Vector sum_;
  /// By the information of the union.
  std::map<Information, EvidenceForm<T>> forms_;
  Index bytes_ = 0;
  std::array<Slot, 1 << kSlotBits> recent_ = {};
};

}  // namespace lingauss
