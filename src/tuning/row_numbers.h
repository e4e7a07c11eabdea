#pragma once

#include <span>

#include "lingauss/message.h"

namespace lingauss {

/// For a message about a part of a table, whose rows have these `numbers` in the whole.
inline Message in_whole(Message message, std::span<const Index> numbers) {
  for (Message::Part& part : message.parts) {
    if (part.kind == Message::Kind::row && part.number < std::ssize(numbers))
      part.number = numbers[part.number];
  }
  return message;
}

}  // namespace lingauss
