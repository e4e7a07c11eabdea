#pragma once

#include <algorithm>
#include <limits>
#include <utility>

#include "base/checks.h"
#include "lingauss/estimators.h"

// An estimator lists its options once, as calls on an `OptionList` that name the fields of its own structure.
// That one list describes them, checks a host's values and fills the structure in.

namespace lingauss {

inline constexpr std::monostate kNone;

/// Most counts end up in an `int`.
inline constexpr int kLargestCount = std::numeric_limits<int>::max();

constexpr Option::Numbers whole_from(double least) { return {least, kLargestCount, true}; }
constexpr Option::Numbers real_from(double least, double most = std::numeric_limits<double>::infinity()) {
  return {least, most, false};
}

/// What a host's value means for a field.
template <class Field>
struct OptionWord {
  OptionValue word;
  Field meaning;
};

class OptionList {
 public:
  template <class Field>
  using Words = std::initializer_list<OptionWord<std::type_identity_t<Field>>>;

  explicit OptionList(OptionValues given) : given_(std::move(given)) {}

  template <class Field>
  void choice(const char* name, Field& field, Words<Field> words, const char* help) {
    if (const auto word = add(name, field, words, std::nullopt, help))
      field = meaning_of(words, *word)->meaning;
  }

  void flag(const char* name, bool& field, const char* help) {
    choice(name, field, {{true, true}, {false, false}}, help);
  }

  /// `Field` is a number or an optional one.
  template <class Field>
  void number(const char* name, Field& field, Option::Numbers numbers, Words<Field> words, const char* help) {
    using Number = decltype(std::optional(field))::value_type;
    if (const auto value = add(name, field, words, numbers, help)) {
      const auto* whole = std::get_if<std::uint64_t>(&*value);
      if (const auto* word = meaning_of(words, *value)) {
        field = word->meaning;
      } else {
        field = whole ? static_cast<Number>(*whole) : static_cast<Number>(std::get<double>(*value));
      }
    }
  }

  /// With "auto" a host may choose columns by their types, and the library takes none.
  void columns(const char* name, std::vector<Index>& field, const char* help);

  /// Columns that a host knows by their type. They are no option of the user's.
  void columns_of_host(const char* name, std::vector<Index>& field);

  /// A host lets its users name a column, and gives the library the places of its `Cells::keys`.
  void column(const char* name, std::vector<Index>& keys, const char* help);

  void detection_limit(DetectionLimit& field);

  void seed(std::uint64_t& field, const char* help) {
    number("random_state", field, {0, std::numeric_limits<double>::infinity(), true}, {}, help);
  }

  /// Refuses a given name that was not listed.
  std::vector<Option> finish(std::string_view estimator) &&;

 private:
  template <class Field>
  static const OptionWord<Field>* meaning_of(std::initializer_list<OptionWord<Field>> words,
                                             const OptionValue& value) {
    const auto* found = std::ranges::find(words, value, &OptionWord<Field>::word);
    return found == words.end() ? nullptr : found;
  }

  template <class Field>
  static OptionValue value_of(const Field& field, Words<Field> words) {
    const auto* found = std::ranges::find_if(words, [&](const auto& word) { return word.meaning == field; });
    if (found != words.end()) return found->word;
    const auto number = std::optional(field).value();  // NOLINT(bugprone-unchecked-optional-access)
    using Number = decltype(number);
    return static_cast<std::conditional_t<std::is_floating_point_v<Number>, double, std::uint64_t>>(number);
  }

  /// Returns the value that was given, once it is checked.
  template <class Field>
  std::optional<OptionValue> add(const char* name, const Field& field, Words<Field> words,
                                 std::optional<Option::Numbers> numbers, const char* help) {
    Option option{name, help, value_of(field, words), {}, numbers};
    for (const auto& word : words) option.words.push_back(word.word);
    return take_given(options_.emplace_back(std::move(option)));
  }

  std::optional<OptionValue> take_given(const Option& option);

  OptionValues given_;
  std::vector<Option> options_;
};

/// Completes `kind` from the list of its options and from `fit(data, options, execution)`.
template <class Options, class Fit>
EstimatorKind with_options(EstimatorKind kind, void (*list)(OptionList&, Options&), Fit fit) {
  const auto fill_in = [list, name = kind.name](Options& options, const OptionValues& given) {
    OptionList option(given);
    list(option, options);
    return std::move(option).finish(name);
  };
  Options defaults;
  kind.options = fill_in(defaults, {});
  kind.fit = [fill_in, fit](const Dataset& data, const OptionValues& given, const Execution& execution,
                            std::span<const Index> sessions) {
    Options options;
    fill_in(options, given);
    if constexpr (requires { options.sessions; }) {
      options.sessions = sessions;
    } else if (!sessions.empty()) {
      fail("only a verifier takes ", mention::option("sessions"));
    }
    auto fitted = fit(data, options, execution);
    ModelFile file{std::move(fitted.model), std::move(fitted.summary)};
    if constexpr (requires { fitted.selection; }) file.selection = std::move(fitted.selection);
    return file;
  };
  return kind;
}

std::vector<EstimatorKind> verification_estimators();
std::vector<EstimatorKind> table_estimators();

}  // namespace lingauss
