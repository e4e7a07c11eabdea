#pragma once

#include <algorithm>
#include <cmath>
#include <cpp11.hpp>
#include <span>
#include <string>
#include <vector>

#include "lingauss/cells.h"
#include "lingauss/model_file.h"

// Between R's values and the library's. The R code has already checked each argument's type, and has turned
// indices into numbers from 0.

namespace lingauss::r {

using namespace cpp11::literals;

/// From `list(values, below, above)`, of which the last two may be NULL.
struct Table {
  Matrix values;
  Matrix below;
  Matrix above;
  Matrix keys;

  [[nodiscard]] Cells cells() const { return {values, {below, above}, keys}; }
};

/// NULL has no rows and no columns.
Matrix matrix_from(SEXP matrix);
Table table_from(SEXP table);
/// From a vector of doubles. NULL is empty.
std::vector<Index> indices_from(SEXP numbers);
/// Runs on that many threads, and ends at an interrupt.
Execution execution_from(SEXP threads);

// NaN becomes NA in each of these.
cpp11::sexp to_r(const Matrix& matrix);
cpp11::sexp to_r(const Vector& vector);
cpp11::sexp to_r(std::span<const double> values);
cpp11::sexp to_r(const std::vector<double>& values);
cpp11::sexp to_r(const std::vector<Index>& values);
cpp11::sexp to_r(double value);

/// A named list, which may grow.
class Fields {
 public:
  Fields(std::initializer_list<cpp11::named_arg> fields = {}) { add(fields); }

  void add(std::initializer_list<cpp11::named_arg> fields) {
    for (const cpp11::named_arg& field : fields) add(field.name(), field.value());
  }
  void add(std::string name, cpp11::sexp value) {
    names_.push_back(std::move(name));
    values_.push_back(value);
  }

  [[nodiscard]] cpp11::sexp list() const;

 private:
  std::vector<std::string> names_;
  std::vector<cpp11::sexp> values_;
};

cpp11::sexp list_of(const std::vector<cpp11::sexp>& values);

/// As R counts and spells.
std::string worded(const Message& message);

void warn_of(const auto& messages) {
  for (const auto& message : messages) cpp11::warning("%s", worded(message).c_str());
}

}  // namespace lingauss::r
