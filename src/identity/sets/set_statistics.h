#pragma once

#include <compare>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "base/parallel.h"
#include "linalg/small_products.h"

// In the model's coordinates an identity h is N(0, diag(psi)), and a sample's u is N(h, I). Gaps take some
// directions from what a sample says about h: its precision is I - Q'Q, with a row of Q for each gap. Let a
// set's precisions sum to P = n I - Q'Q, and its u to s. Integrating h out gives the set's evidence
//
//   L(s) = (s' C s - log|I + diag(psi) P|) / 2,    C = (1 / psi + P)^-1,
//
// the log-ratio of its density to that with no identity at all. The posterior of h is N(C s, C), and the
// log-likelihood ratio of two sets is L of their union less the L of each.

namespace lingauss {

/// An immutable Q: the information that gaps take from a sample is Q'Q. Copies share its memory, and two
/// compare by their values.
class MissingInformation {
 public:
  explicit MissingInformation(Matrix rows);

  [[nodiscard]] const Matrix& rows() const { return *rows_; }
  /// Where each row is one of the model's own axes, the diagonal of Q'Q. Otherwise null.
  [[nodiscard]] const Vector* axes() const { return axes_.get(); }

  std::strong_ordering operator<=>(const MissingInformation& other) const;
  bool operator==(const MissingInformation& other) const { return std::is_eq(*this <=> other); }

 private:
  std::shared_ptr<const Matrix> rows_;
  std::shared_ptr<const Vector> axes_;
  std::size_t hash_;
};

/// P, the Fisher information of some samples about their identity. Their values play no part in it.
struct Information {
  /// n. It need not be whole, and is 0 where nothing was observed.
  double count = 0;
  /// The parts of Q, each with its weight in Q'Q: the number of samples with that pattern of gaps.
  std::map<MissingInformation, double> missing = {};

  /// Of one sample, whose Q may have no rows.
  static Information of_sample(Matrix missing);

  Information& operator+=(const Information& other);
  /// As if each sample were `weight` samples.
  Information& operator*=(double weight);
  bool operator==(const Information&) const = default;
  /// The maps of libc++ 16 have no `<=>`.
  bool operator<(const Information& other) const {
    return count != other.count ? count < other.count : missing < other.missing;
  }

  [[nodiscard]] Index missing_rows() const;
  /// Q as one matrix.
  [[nodiscard]] Matrix stacked_missing(Index width) const;

  /// Whether Q has more rows than columns, so that `compacted` would save memory and time.
  [[nodiscard]] bool is_oversized() const;
  /// The same P, with a Q in one part that is at most square.
  [[nodiscard]] Information compacted(const Execution& execution = kSerial) const;
};

/// All that the model needs of a set of samples. The statistics of a union are the sum of its parts'.
struct SetStatistics {
  Information information;
  /// s
  Vector sum;

  SetStatistics& operator+=(const SetStatistics& other);
  /// As if each sample were `weight` samples.
  SetStatistics& operator*=(double weight);
  /// L(s)
  [[nodiscard]] double evidence(const Vector& psi) const;
};

/// Computes L and C, for one set after another. With c = psi / (1 + n psi) and A = Q sqrt(c), the gaps are a
/// low-rank correction:
///
///   C = sqrt(c) (I - A'A)^-1 sqrt(c),    log|I + diag(psi) P| = sum log(1 + n psi) + log|I - A A'|.
///
/// A part of Q that is made of axes only lowers n in those directions, which costs no correction.
class EvidenceSolver {
 public:
  explicit EvidenceSolver(Vector psi) : psi_(std::move(psi)) {}

  /// L(`sum`) for the union of two sets, of which `other` may be empty.
  double solve(const Information& information, const Information& other, const Vector& sum);
  /// The same for one set whose Q is `missing`.
  double solve(double count, const Matrix& missing, const Vector& sum);

  [[nodiscard]] Index width() const { return psi_.size(); }

  // Of the set last solved, C = diag(c) + (S c)'(S c).

  /// L(0)
  [[nodiscard]] double at_zero() const { return -(log_growth_ + downdate_.log_volume()) / 2; }
  /// c
  [[nodiscard]] const Vector& variances() const { return variances_; }
  /// S = R^-1 Q, where R R' = I - A A'. The set's Q must still exist.
  [[nodiscard]] Matrix whitened_missing() const;

 private:
  struct Part {
    const Matrix* rows;
    double weight;
  };

  double solve_parts(double count, const Vector& missing_counts, const Vector& sum);

  Vector psi_;
  std::vector<Part> parts_;
  UnitDowndate downdate_;
  /// The n to which the three below belong, and what parts made of axes take from it, if there are any.
  double count_ = -1;
  Vector missing_counts_;
  Vector variances_;
  Vector deviations_;
  double log_growth_ = 0;
};

}  // namespace lingauss
