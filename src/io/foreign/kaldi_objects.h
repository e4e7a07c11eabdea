#pragma once

#include <vector>

#include "io/text/input.h"

// Kaldi's vectors, matrices and integers. Errors do not name the place: the caller knows it.

namespace lingauss {

/// A vector or matrix as it was stored.
struct KaldiObject {
  bool is_matrix = false;
  Index rows = 1;
  Index columns = 0;
  Precision precision = Precision::float64;
  /// The values by rows, perhaps unaligned. They last until the input or the reader is used again.
  std::string_view bytes;

  [[nodiscard]] Matrix to_matrix() const;
};

class KaldiParser {
 public:
  /// Takes the marker that starts a binary object, if it is there.
  static bool take_binary_marker(Input& input);
  /// A key or token, and the blank after it. Empty at the end of the input.
  static std::string_view take_word(Input& input);
  static Index take_integer(Input& input, bool binary);

  KaldiObject take_object(Input& input, bool binary);
  KaldiObject take_object(Input& input) { return take_object(input, take_binary_marker(input)); }

 private:
  KaldiObject take_text_object(Input& input);

  std::vector<double> values_;
};

/// Appends a binary object, without the marker.
void append_kaldi_vector(std::string& out, Rows rows, Index row);
void append_kaldi_matrix(std::string& out, const Matrix& matrix);
void append_kaldi_text_vector(std::string& out, Rows rows, Index row);

inline constexpr std::string_view kBinaryMarker{"\0B", 2};

}  // namespace lingauss
