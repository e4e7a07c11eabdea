#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lingauss/scoring.h"

namespace lingauss {

/// Enrolled identities, each kept as its statistics, so a new sample needs none of the earlier ones.
/// Any number of threads may read a gallery, but none while one changes it.
class Gallery {
 public:
  /// A set for each recording session of each identity.
  struct Sessions {
    Sets sets;
    /// Of each set: the number of its identity, and its name among that identity's.
    std::vector<Index> owners = {};
    std::vector<std::string> names = {};
  };

  /// As `Sets::normalize_against` takes them.
  struct Cohort {
    Sets sets;
    Index nearest;
  };

  /// The first rows added set the precision.
  explicit Gallery(Verifier verifier);
  /// `labels` names each of the sets.
  Gallery(Sets sets, std::vector<std::string> labels);
  Gallery(Sessions sessions, std::vector<std::string> labels);

  /// Adds samples of a new or known identity. If it throws, nothing was added.
  void add(const std::string& label, Rows rows, const Execution& execution = {},
           Warnings* warnings = nullptr);
  /// The same with a label for each row.
  void add(std::span<const std::string> labels, Rows rows, const Execution& execution = {},
           Warnings* warnings = nullptr);
  /// The same with each row's recording session. An identity's rows without one share the session "".
  void add(std::span<const std::string> labels, std::span<const std::string> sessions, Rows rows,
           const Execution& execution = {}, Warnings* warnings = nullptr);
  void remove(const std::string& label);

  /// From now on, every score is normalised against these rows of other identities.
  void normalize_against(Rows cohort, Index nearest = 300, const Execution& execution = {},
                         Warnings* warnings = nullptr);
  void normalize_against(Cohort cohort, const Execution& execution = {});

  /// The score of `rows`, as one set, against an identity.
  [[nodiscard]] double verify(const std::string& label, Rows rows, const Execution& execution = {},
                              Warnings* warnings = nullptr) const;
  /// The same with each row's recording session, as any integers.
  [[nodiscard]] double verify(const std::string& label, Rows rows, std::span<const Index> sessions,
                              const Execution& execution, Warnings* warnings = nullptr) const;
  /// For each row, the `k` best identities, as indices into `labels()`. A match whose score is under the
  /// threshold has the index -1: nobody we know.
  [[nodiscard]] Matches search(Rows probes, Index k = 10, std::optional<double> threshold = std::nullopt,
                               const Execution& execution = {}, Warnings* warnings = nullptr) const;

  [[nodiscard]] Index size() const { return sets_.size(); }
  [[nodiscard]] bool contains(const std::string& label) const { return labels_.find(label) >= 0; }
  [[nodiscard]] const std::vector<std::string>& labels() const { return labels_.all(); }
  /// One for each identity.
  [[nodiscard]] const Sets& sets() const { return sets_; }
  /// Empty until some rows come with sessions.
  [[nodiscard]] const std::optional<Sessions>& sessions() const { return sessions_; }
  [[nodiscard]] const std::optional<Cohort>& cohort() const { return cohort_; }

 private:
  /// Distinct labels, numbered from 0. A node for each of millions would take longer than enrolling them.
  class Labels {
   public:
    Labels() = default;
    explicit Labels(std::vector<std::string> labels);

    [[nodiscard]] const std::vector<std::string>& all() const { return labels_; }
    [[nodiscard]] Index size() const { return std::ssize(labels_); }
    /// -1 if it is absent.
    [[nodiscard]] Index find(std::string_view label) const;
    /// The number of each. New ones come last.
    std::vector<Index> insert(std::span<const std::string> labels);
    /// The last takes the number of the one removed.
    void remove(Index number);

   private:
    struct Slot {
      std::uint32_t hash = 0;
      std::uint32_t number_plus_one = 0;
    };

    /// Of the label's slot, or of the free one that it would get.
    [[nodiscard]] std::size_t position(std::string_view label, std::uint32_t hash) const;
    void reserve(Index count);
    /// `is_stored` says that `labels` are `labels_` themselves.
    std::vector<Index> number(std::span<const std::string> labels, bool is_stored);

    std::vector<std::string> labels_;
    std::vector<Slot> slots_;
  };

  [[nodiscard]] Index number_of(const std::string& label) const;
  void require_label_for_each() const;
  void number_sessions(const Sessions& sessions);
  void begin_sessions();
  void start_anew(Precision precision);
  void add_by_copies(std::span<const Index> numbers, std::span<const std::string> sessions, Rows rows,
                     const Execution& execution, Warnings* warnings);
  void remove_sessions_of(Sessions& sessions, Index number);

  Sets sets_;
  Labels labels_;
  std::optional<Sessions> sessions_;
  /// With `sessions_`: for each identity, the numbers of its sessions' sets by their names.
  std::vector<std::map<std::string, Index>> sessions_of_;
  std::optional<Cohort> cohort_;
};

/// `search` of a gallery in which each raw row is a set. A large one is enrolled and searched block by block,
/// and never held.
Matches search_rows(Rows gallery, const Sets& probes, Index k, const Execution& execution = {},
                    Warnings* warnings = nullptr);

/// Throws unless what `enrolling` has enrolled can be scored by `scoring`. Their calibrations may differ.
void require_same_enrolment(const Verifier& enrolling, const Verifier& scoring);

}  // namespace lingauss
