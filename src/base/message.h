#pragma once

#include <iomanip>
#include <sstream>
#include <string>
#include <type_traits>

#include "lingauss/error.h"

namespace lingauss {

/// Plain words, from anything that a stream takes.
template <class... Pieces>
std::string text(const Pieces&... pieces) {
  static_assert(!(std::is_same_v<Pieces, Message> || ...), "message() keeps the parts of a Message");
  std::ostringstream stream;
  (stream << ... << pieces);
  return stream.str();
}

class MessageBuilder {
 public:
  void add(const auto& words) { words_ << words; }
  void add(const Message& piece) { append(piece); }
  Message finish();

 private:
  void append(const Message& piece);

  Message message_;
  std::ostringstream words_;
};

/// From words, other messages and what `mention` gives.
template <class... Pieces>
Message message(const Pieces&... pieces) {
  MessageBuilder builder;
  (builder.add(pieces), ...);
  return builder.finish();
}

/// What a host names in its own way. `Message::Kind` describes each.
namespace mention {

Message row(Index number);
Message column(Index number, std::string name = {});
Message position(Index number);
Message gap();
Message option(std::string name, std::string word = {});
Message flag(std::string name, bool is_on);
/// Reads "drop column 3", for what `column` gave.
Message dropping(Message column);
/// Reads "replace -999 with NaN".
Message gap_code(double code);
/// `effect` continues the option's name, in a sentence after the last.
Message offer(std::string option, std::string effect);

/// Words that quote a row's cell or number. The sentence must stand without them, as it does in a file.
template <class... Pieces>
Message example(const Pieces&... pieces) {
  Message quoted = message(pieces...);
  for (Message::Part& part : quoted.parts) part.is_example = true;
  return quoted;
}

}  // namespace mention
}  // namespace lingauss
