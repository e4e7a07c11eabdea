#pragma once

#include <string>

#include "lingauss/files.h"

namespace lingauss {

/// Appends the shortest text that reads back as the same number.
void append_number(std::string& out, float value);
void append_number(std::string& out, double value);

}  // namespace lingauss
