#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "lingauss/model_file.h"

// Every estimator with its options by name, for a host such as Python or a command line. A C++ program is
// better served by `fit_ppca` and its like, whose option structures hold the defaults that are shown here.

namespace lingauss {

/// `std::monostate` is the host's None. Later releases add to the list, so a visitor should take any type.
using OptionValue = std::variant<std::monostate, bool, std::uint64_t, double, std::string, std::vector<Index>,
                                 std::vector<double>>;
using OptionValues = std::map<std::string, OptionValue>;

struct Option {
  struct Numbers {
    double least = 0;
    double most = 0;
    bool whole = false;

    /// As in "a number from 0 to 1".
    [[nodiscard]] std::string describe() const;
  };

  std::string name;
  /// Values are in backticks, so that a host can respell them: a 'word' in quotes, a number, or none.
  std::string help;
  OptionValue default_value;
  /// The values that it takes besides numbers, such as "auto" and true.
  std::vector<OptionValue> words;
  std::optional<Numbers> numbers;
  /// Whether it takes columns' positions. A host lets its users name them.
  bool takes_columns = false;
  /// Whether it also takes a number for each column, with NaN for none.
  bool takes_one_for_each_column = false;
  /// Whether a user names one column, and the library takes the places of the `Cells::keys` that it gives.
  bool names_a_column = false;

  [[nodiscard]] bool accepts(const OptionValue& value) const;
};

struct EstimatorKind {
  /// As `ModelFile::estimator` gives it.
  std::string name;
  /// A short name in lower case, for a command or a function.
  std::string short_name;
  std::string summary;
  bool needs_labels = false;
  /// Whether one pass over the data is always enough.
  bool reads_once = false;
  /// A host may take the first three by position, so their order never changes.
  std::vector<Option> options = {};
  /// Options that are not given keep their defaults. An unknown name or a bad value is refused. `sessions` is
  /// empty, or what `VerifierOptions` takes.
  std::function<ModelFile(const Dataset&, const OptionValues&, const Execution&,
                          std::span<const Index> sessions)>
      fit = {};
};

const std::vector<EstimatorKind>& estimator_kinds();

/// What tuning chose, as the options of "Verifier" that would fix it.
OptionValues chosen_options(const Choices& choices);

}  // namespace lingauss
