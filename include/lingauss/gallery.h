#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "lingauss/scoring.h"

namespace lingauss {

/// Enrolled identities, each kept as its statistics, so a new sample needs none of the earlier ones.
/// Any number of threads may read a gallery, but none while one changes it.
class Gallery {
 public:
  /// The first rows added set the precision.
  explicit Gallery(Verifier verifier);
  /// `labels` names each of the sets.
  Gallery(Sets sets, std::vector<std::string> labels);

  /// Adds samples of a new or known identity. If it throws, nothing was added.
  void add(const std::string& label, Rows rows, const Execution& execution = {},
           Warnings* warnings = nullptr);
  /// The same with a label for each row.
  void add(std::span<const std::string> labels, Rows rows, const Execution& execution = {},
           Warnings* warnings = nullptr);
  void remove(const std::string& label);

  /// The score of `rows`, as one set, against an identity.
  [[nodiscard]] double verify(const std::string& label, Rows rows, const Execution& execution = {},
                              Warnings* warnings = nullptr) const;
  /// For each row, the `k` best identities, as indices into `labels()`. A match whose score is under the
  /// threshold has the index -1: nobody we know.
  [[nodiscard]] Matches search(Rows probes, Index k = 10, std::optional<double> threshold = std::nullopt,
                               const Execution& execution = {}, Warnings* warnings = nullptr) const;

  [[nodiscard]] Index size() const { return sets_.size(); }
  [[nodiscard]] bool contains(const std::string& label) const { return numbers_.contains(label); }
  [[nodiscard]] const std::vector<std::string>& labels() const { return labels_; }
  [[nodiscard]] const Sets& sets() const { return sets_; }

 private:
  [[nodiscard]] Index number_of(const std::string& label) const;

  Sets sets_;
  std::vector<std::string> labels_;
  std::unordered_map<std::string, Index> numbers_;
};

}  // namespace lingauss
