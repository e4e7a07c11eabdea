// The loops over the cells of a text table. They take only what is plainly a number or a gap, and leave the
// rest, with its messages, to lingauss/_data/numbers.py.

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "bindings.h"
#include "io/text/input.h"

namespace lingauss {
namespace {

using Buffer = std::array<char, 64>;

/// `mark` is the table's decimal mark, or 0 while that is not known.
std::optional<double> plain_number(std::string_view cell, char mark) {
  if (cell.empty() || cell == "NA") return std::numeric_limits<double>::quiet_NaN();
  Buffer respelled;
  if (mark != '.') {
    if (cell.size() > respelled.size() || cell.find('.') != std::string_view::npos) return std::nullopt;
    std::ranges::replace_copy(cell, respelled.begin(), mark, '.');
    cell = {respelled.data(), cell.size()};
  }
  const std::optional<double> value = parse_number(cell);
  if (value && !std::isfinite(*value) && cell != "NaN" && cell != "nan") return std::nullopt;
  return value;
}

bool parse_plain_cells(const nb::list& rows, std::span<const Index> positions, std::string_view mark,
                       const nb::ndarray<double, nb::ndim<2>, nb::c_contig>& values) {
  if (values.shape(0) != rows.size() || values.shape(1) != positions.size()) {
    throw std::invalid_argument("the values need one row for each row and one column for each position");
  }
  double* next = values.data();
  for (const nb::handle row : rows) {
    for (const Index position : positions) {
      PyObject* cell = PyList_GetItem(row.ptr(), position);
      Py_ssize_t size = 0;
      const char* text = cell == nullptr ? nullptr : PyUnicode_AsUTF8AndSize(cell, &size);
      if (text == nullptr) throw nb::python_error();
      const auto value = plain_number({text, static_cast<std::size_t>(size)}, mark.empty() ? '\0' : mark[0]);
      if (!value) return false;
      *next++ = *value;
    }
  }
  return true;
}

/// The shortest text that reads back as each value, with an exponent only where Python would use one.
template <class Scalar>
Texts format_cells(std::span<const Scalar> values) {
  Texts cells;
  for (const Scalar value : values) {
    const bool is_moderate = value == 0 || (std::abs(value) >= 1e-4 && std::abs(value) < 1e16);
    const auto format = is_moderate ? std::chars_format::fixed : std::chars_format::scientific;
    Buffer text;
    const char* end = std::to_chars(text.data(), text.data() + text.size(), value, format).ptr;
    cells.append(std::isnan(value) ? nb::str("NaN")
                                   : nb::str(text.data(), static_cast<std::size_t>(end - text.data())));
  }
  return cells;
}

}  // namespace

void bind_cells(nb::module_& module) {
  module.def("parse_plain_cells", parse_plain_cells, "rows"_a, "positions"_a, "mark"_a,
             "values"_a.noconvert());
  module.def("format_cells", format_cells<double>);
  module.def("format_cells", format_cells<float>);
}

}  // namespace lingauss
