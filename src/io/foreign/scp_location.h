#pragma once

#include <string_view>

#include "io/foreign/kaldi_objects.h"

namespace lingauss {

/// Where a line of an scp file finds its object: `file:offset`, a whole file or `command |`. Any of them may
/// end in a range.
struct ScpLocation {
  explicit ScpLocation(std::string_view location);

  /// The location without its range.
  std::string_view object;
  /// The file or the command.
  std::string_view source;
  std::size_t offset = 0;
  bool is_command = false;
  /// What stands between the brackets, or nothing.
  std::string_view range;
};

/// The part of a vector that `first:last` selects, or of a matrix `ROWS` or `ROWS,COLUMNS`. Both ends count,
/// and `:` is all. If the part has several rows, only its shape is of use.
KaldiObject select_range(KaldiObject object, std::string_view range);

}  // namespace lingauss
