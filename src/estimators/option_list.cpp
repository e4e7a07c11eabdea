#include "estimators/option_list.h"

#include <cmath>
#include <iomanip>

#include "base/checks.h"

namespace lingauss {
namespace {

Message spelled(const OptionValue& value) {
  const auto constant = [](const char* word) {
    return Message(Message::Part{.kind = Message::Kind::constant, .value = word});
  };
  if (const auto* word = std::get_if<std::string>(&value)) return text("'", *word, "'");
  if (const auto* flag = std::get_if<bool>(&value)) return constant(*flag ? "true" : "false");
  if (const auto* whole = std::get_if<std::uint64_t>(&value)) return text(*whole);
  if (const auto* real = std::get_if<double>(&value)) return text(std::setprecision(15), *real);
  return std::holds_alternative<std::monostate>(value) ? constant("none") : "a list";
}

Message accepted_values(const Option& option) {
  Message listed;
  for (const OptionValue& word : option.words)
    listed = message(listed, listed.empty() ? "" : ", ", spelled(word));
  if (option.takes_columns) return message("a list of columns, or ", listed);
  if (option.names_a_column) return message("a column, or ", listed);
  if (option.takes_one_for_each_column)
    return message("a number, a list with one for each column, or ", listed);
  if (!option.numbers) return message("one of ", listed);
  return message(option.numbers->describe(), listed.empty() ? "" : ", or ", listed);
}

}  // namespace

std::string Option::Numbers::describe() const {
  return text(whole ? "a whole number" : "a number",
              std::isfinite(least) ? " from " + spelled(least).text() : "",
              std::isfinite(most) ? " to " + spelled(most).text() : "");
}

bool Option::accepts(const OptionValue& value) const {
  if (std::ranges::find(words, value) != words.end()) return true;
  if (takes_columns || names_a_column) return std::holds_alternative<std::vector<Index>>(value);
  if (std::holds_alternative<std::vector<double>>(value)) return takes_one_for_each_column;
  const auto* whole = std::get_if<std::uint64_t>(&value);
  const auto* real = std::get_if<double>(&value);
  if (!numbers || !(whole || real)) return false;
  // Some hosts have no type for whole numbers. A double holds each of them up to this one.
  constexpr double kLargestExact = 0x1p53;
  if (real && numbers->whole && !(std::trunc(*real) == *real && *real <= kLargestExact)) return false;
  const double number = real ? *real : static_cast<double>(*whole);
  return numbers->least <= number && number <= numbers->most;
}

void OptionList::columns(const char* name, std::vector<Index>& field, const char* help) {
  options_.push_back({name, help, "auto", {"auto"}, std::nullopt, true});
  const auto given = take_given(options_.back());
  if (const auto* listed = given ? std::get_if<std::vector<Index>>(&*given) : nullptr) field = *listed;
}

void OptionList::columns_of_host(const char* name, std::vector<Index>& field) {
  columns(name, field, "");
  options_.pop_back();
}

void OptionList::column(const char* name, std::vector<Index>& keys, const char* help) {
  options_.push_back({.name = name,
                      .help = help,
                      .default_value = "auto",
                      .words = {"auto", kNone},
                      .names_a_column = true});
  const auto given = take_given(options_.back());
  if (const auto* listed = given ? std::get_if<std::vector<Index>>(&*given) : nullptr) keys = *listed;
}

void OptionList::detection_limit(DetectionLimit& field) {
  options_.push_back(
      {"detection_limit",
       "Every gap lies below this limit, unless it has one of its own. `'min'` is each column's "
       "lowest value. The model keeps the limit for the rows that it is given later.",
       kNone,
       {"min", kNone},
       real_from(-std::numeric_limits<double>::infinity()),
       false,
       true});
  const OptionValue given = take_given(options_.back()).value_or(kNone);
  field.is_minimum = std::holds_alternative<std::string>(given);
  if (const auto* listed = std::get_if<std::vector<double>>(&given)) field.values = *listed;
  if (const auto* real = std::get_if<double>(&given)) field.values = {*real};
  if (const auto* whole = std::get_if<std::uint64_t>(&given)) field.values = {static_cast<double>(*whole)};
}

std::optional<OptionValue> OptionList::take_given(const Option& option) {
  const auto given = given_.extract(option.name);
  if (!given) return std::nullopt;
  if (!option.accepts(given.mapped())) {
    fail(option.name, " is ", spelled(given.mapped()), "; it must be ", accepted_values(option));
  }
  return given.mapped();
}

std::vector<Option> OptionList::finish(std::string_view estimator) && {
  if (!given_.empty()) fail(estimator, " has no option ", spelled(given_.begin()->first));
  return std::move(options_);
}

const std::vector<EstimatorKind>& estimator_kinds() {
  static const std::vector<EstimatorKind> kinds = [] {
    std::vector<EstimatorKind> joined = verification_estimators();
    std::ranges::move(table_estimators(), std::back_inserter(joined));
    return joined;
  }();
  return kinds;
}

}  // namespace lingauss
