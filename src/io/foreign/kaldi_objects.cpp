#include "io/foreign/kaldi_objects.h"

#include <bit>
#include <charconv>
#include <cstring>

#include "io/text/lines.h"
#include "io/text/number_text.h"
#include "lingauss/limits.h"

namespace lingauss {
namespace {

static_assert(std::endian::native == std::endian::little, "Kaldi's files and ours are little-endian");

constexpr Index kMaxMatrixValues = Index{1} << 28;

bool is_space(char byte) { return is_blank(byte) || is_line_end(byte); }

/// Passes over white space and byte-order marks, and returns whether there was a line end in it.
bool skip_space(Input& input) {
  bool line_ended = false;
  for (std::string_view bytes; !(bytes = input.peek(1)).empty();) {
    if (is_space(bytes[0])) {
      line_ended |= is_line_end(bytes[0]);
      input.skip(1);
    } else if (bytes[0] == kByteOrderMark[0] && input.peek(3).starts_with(kByteOrderMark)) {
      input.skip(3);
    } else {
      break;
    }
  }
  return line_ended;
}

/// The bytes before the next white space, left unread.
std::string_view peek_word(Input& input) {
  for (std::size_t length = 0;;) {
    const std::string_view bytes = input.peek(length + 1).substr(0, kMaxKeyBytes + 1);
    if (bytes.size() == length) return bytes;
    const char* const end = std::to_address(bytes.end());
    const char* after = find_separator(&bytes[length], end);
    while (after < end && !is_space(*after)) after = find_separator(after + 1, end);
    length = after - std::to_address(bytes.begin());
    if (length < bytes.size()) return bytes.substr(0, length);
    if (length > kMaxKeyBytes) {
      fail("a key or word that starts ", in_quotes(bytes.substr(0, 20)), " is longer than the limit of ",
           kMaxKeyBytes, " bytes. Is this a Kaldi file?");
    }
  }
}

std::string_view take_bytes(Input& input, std::size_t count) {
  const std::string_view bytes = input.peek(count);
  if (bytes.size() < count)
    fail("the file is cut off: ", count, " more bytes are due, and ", bytes.size(), " are left");
  input.skip(count);
  return bytes.substr(0, count);
}

Index take_size(Input& input) {
  const Index size = KaldiParser::take_integer(input, true);
  if (size < 0 || size > kMaxColumns) fail("it declares ", size, " values; the limit is ", kMaxColumns);
  return size;
}

void append_size(std::string& out, Index size) {
  const auto value = static_cast<std::int32_t>(size);
  out += '\4';
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

Matrix KaldiObject::to_matrix() const {
  if (bytes.empty()) return Matrix::Zero(rows, columns);
  const auto copy = [&](auto matrix) {
    std::memcpy(matrix.data(), bytes.data(), bytes.size());
    return Matrix(matrix.template cast<double>());
  };
  return precision == Precision::float32 ? copy(MatrixOf<float>(rows, columns)) : copy(Matrix(rows, columns));
}

bool KaldiParser::take_binary_marker(Input& input) {
  const bool binary = input.peek(2).starts_with(kBinaryMarker);
  if (binary) input.skip(2);
  return binary;
}

std::string_view KaldiParser::take_word(Input& input) {
  skip_space(input);
  const std::string_view word = peek_word(input);
  input.skip(word.size());
  if (!input.peek(0).empty()) input.skip(1);
  return word;
}

Index KaldiParser::take_integer(Input& input, bool binary) {
  if (!binary) {
    const std::string_view word = take_word(input);
    const double value = parse_number(word).value_or(0.5);
    if (!(std::abs(value) < 1e15) || value != std::floor(value))
      fail(in_quotes(word), " is not a whole number");
    return static_cast<Index>(value);
  }
  const std::string_view bytes = take_bytes(input, 5);
  if (bytes[0] != 4) fail("a 32-bit integer is due, but the file is damaged here");
  std::int32_t value = 0;
  std::memcpy(&value, &bytes[1], sizeof value);
  return value;
}

KaldiObject KaldiParser::take_object(Input& input, bool binary) {
  if (!binary) return take_text_object(input);
  const std::string_view type = take_bytes(input, 3);
  if (type.starts_with("CM")) {
    fail(
        "it is a compressed matrix (CM), which holds the features of frames and not one vector for a sample");
  }
  if (type != "FV " && type != "DV " && type != "FM " && type != "DM ") {
    fail("a vector or matrix is due (FV, DV, FM or DM), not ", in_quotes(type));
  }
  KaldiObject object{.is_matrix = type[1] == 'M',
                     .precision = type[0] == 'F' ? Precision::float32 : Precision::float64};
  if (object.is_matrix) object.rows = take_size(input);
  object.columns = take_size(input);
  const Index values = object.rows * object.columns;
  if (values > kMaxMatrixValues) fail("it declares ", values, " values; the limit is ", kMaxMatrixValues);
  object.bytes = take_bytes(input, values * (object.precision == Precision::float32 ? 4 : 8));
  return object;
}

KaldiObject KaldiParser::take_text_object(Input& input) {
  skip_space(input);
  if (!input.peek(1).starts_with('[')) {
    if (input.peek(1).size() <= 1) fail("the file is cut off");
    fail("a vector that starts with '[' is due, not ", in_quotes(input.peek(20).substr(0, 20)));
  }
  input.skip(1);
  values_.clear();
  KaldiObject object{.is_matrix = skip_space(input), .rows = 0};
  for (bool closed = false; !closed;) {
    std::string_view word = peek_word(input);
    if (word.empty()) fail("the file is cut off before the closing ']'");
    input.skip(word.size());
    closed = word.ends_with(']');
    if (closed) word.remove_suffix(1);
    if (!word.empty()) {
      const std::optional<double> value = parse_number(word);
      if (!value) fail(in_quotes(word), " is not a number");
      values_.push_back(*value);
    }
    const Index in_row = std::ssize(values_) - object.rows * object.columns;
    if (in_row > kMaxColumns || std::ssize(values_) > kMaxMatrixValues)
      fail("it has more values than the limit of ", kMaxColumns);
    if ((closed || skip_space(input)) && in_row > 0) {
      if (object.rows > 0 && in_row != object.columns)
        fail("its rows have ", object.columns, " and ", in_row, " values");
      object.columns = in_row;
      ++object.rows;
    }
  }
  object.bytes = {reinterpret_cast<const char*>(values_.data()), values_.size() * sizeof(double)};
  return object;
}

void append_kaldi_vector(std::string& out, Rows rows, Index row) {
  out += rows.precision() == Precision::float32 ? "FV " : "DV ";
  append_size(out, rows.cols());
  rows.visit_row(row, [&](const auto* values) {
    out.append(reinterpret_cast<const char*>(values), rows.cols() * sizeof *values);
  });
}

void append_kaldi_matrix(std::string& out, const Matrix& matrix) {
  out += "DM ";
  append_size(out, matrix.rows());
  append_size(out, matrix.cols());
  out.append(reinterpret_cast<const char*>(matrix.data()), matrix.size() * sizeof(double));
}

void append_kaldi_text_vector(std::string& out, Rows rows, Index row) {
  out += " [ ";
  rows.visit_row(row, [&](const auto* values) {
    for (Index j = 0; j < rows.cols(); ++j) {
      append_number(out, values[j]);
      out += ' ';
    }
  });
  out += "]\n";
}

}  // namespace lingauss
