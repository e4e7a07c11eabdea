#include "convert.h"

namespace lingauss::r {
namespace {

using ColumnMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic>;

/// Between the two orders of storage, in bands of rows that stay in the cache.
void copy_by_bands(const auto& from, auto& to) {
  constexpr Index kBandRows = 32;
  for (Index first = 0; first < from.rows(); first += kBandRows) {
    const Index end = std::min(first + kBandRows, from.rows());
    for (Index j = 0; j < from.cols(); ++j) {
      for (Index i = first; i < end; ++i) to(i, j) = from(i, j);
    }
  }
}

void mark_gaps(SEXP numbers) {
  std::ranges::replace_if(
      std::span(REAL(numbers), Rf_xlength(numbers)), [](double value) { return std::isnan(value); }, NA_REAL);
}

}  // namespace

Matrix matrix_from(SEXP matrix) {
  if (Rf_isNull(matrix)) return {};
  Matrix rows(Rf_nrows(matrix), Rf_ncols(matrix));
  copy_by_bands(Eigen::Map<const ColumnMajor>(cpp11::safe[REAL_RO](matrix), rows.rows(), rows.cols()), rows);
  return rows;
}

Table table_from(SEXP table) {
  const cpp11::list parts(table);
  return {matrix_from(parts["values"]), matrix_from(parts["below"]), matrix_from(parts["above"]),
          matrix_from(parts["keys"])};
}

std::vector<Index> indices_from(SEXP numbers) {
  std::vector<Index> indices;
  if (Rf_isNull(numbers)) return indices;
  for (const double number : cpp11::doubles(numbers)) indices.push_back(static_cast<Index>(number));
  return indices;
}

Execution execution_from(SEXP threads) {
  // An interrupt leaves as an exception, and R takes it up again once the library's threads have ended.
  return {cpp11::as_cpp<int>(threads), [](const Progress&) {
            cpp11::check_user_interrupt();
            return true;
          }};
}

cpp11::sexp to_r(const Matrix& matrix) {
  if (std::max(matrix.rows(), matrix.cols()) > std::numeric_limits<int>::max()) {
    throw std::length_error("the result has more rows than a matrix can have in R");
  }
  const cpp11::sexp result =
      cpp11::safe[Rf_allocMatrix](REALSXP, static_cast<int>(matrix.rows()), static_cast<int>(matrix.cols()));
  Eigen::Map<ColumnMajor> columns(REAL(result), matrix.rows(), matrix.cols());
  copy_by_bands(matrix, columns);
  mark_gaps(result);
  return result;
}

cpp11::sexp to_r(std::span<const double> values) {
  const cpp11::sexp result = cpp11::safe[Rf_allocVector](REALSXP, std::ssize(values));
  std::ranges::copy(values, REAL(result));
  mark_gaps(result);
  return result;
}

cpp11::sexp to_r(const Vector& vector) { return to_r(std::span<const double>(vector.data(), vector.size())); }

cpp11::sexp to_r(const std::vector<double>& values) { return to_r(std::span(values)); }

cpp11::sexp to_r(const std::vector<Index>& values) {
  return to_r(std::vector<double>(values.begin(), values.end()));
}

cpp11::sexp to_r(double value) { return to_r(std::span<const double>(&value, 1)); }

cpp11::sexp list_of(const std::vector<cpp11::sexp>& values) {
  const cpp11::sexp list = cpp11::safe[Rf_allocVector](VECSXP, std::ssize(values));
  for (Index i = 0; i < std::ssize(values); ++i) SET_VECTOR_ELT(list, i, values[i]);
  return list;
}

cpp11::sexp Fields::list() const {
  const cpp11::sexp list = list_of(values_);
  const cpp11::sexp names = cpp11::as_sexp(names_);
  cpp11::safe[Rf_setAttrib](list, R_NamesSymbol, names);
  return list;
}

std::string worded(const Message& message) {
  return message.text([](Message::Part part) -> std::optional<std::string> {
    switch (part.kind) {
      case Message::Kind::gap:
        return "NA";
      case Message::Kind::gap_code:
        return "replace " + part.value + " with NA";
      case Message::Kind::option:
        return "`" + part.name + (part.value.empty() ? "" : " = \"" + part.value + "\"") + "`";
      case Message::Kind::flag:
        return "`" + part.name + (part.number == 1 ? " = TRUE`" : " = FALSE`");
      case Message::Kind::constant:
        return part.value == "none" ? "NULL" : part.value == "true" ? "TRUE" : "FALSE";
      default:
        ++part.number;
        return part.text();
    }
  });
}

}  // namespace lingauss::r
