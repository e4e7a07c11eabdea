#include "io/specifier.h"

#include <cctype>
#include <filesystem>
#include <set>

namespace lingauss {

Specifier::Specifier(const std::string& source) {
  const std::size_t colon = source.find(':');
  std::set<std::string> options;
  if (colon != std::string::npos) {
    std::istringstream prefix(source.substr(0, colon));
    for (std::string option; std::getline(prefix, option, ',');) options.insert(option);
  }
  archive = options.erase("ark") > 0;
  list = options.erase("scp") > 0;
  if (!archive && !list) {
    std::string extension = std::filesystem::path(source).extension();
    for (char& letter : extension)
      letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    location = source;
    list = extension == ".scp";
    archive = !list;
    is_path = true;
    return;
  }
  location = source.substr(colon + 1);
  location.erase(location.find_last_not_of(' ') + 1);
  as_text = options.erase("t") > 0;
  permissive = options.erase("p") > 0;
  for (const char* ignored : {"s", "cs", "o", "ns", "ncs", "no", "np", "bg", "b", "f", "nf"})
    options.erase(ignored);
  if (!options.empty()) fail(in_quotes(source), " has the unknown option ", in_quotes(*options.begin()));
  if (location.empty()) location = "-";
}

Input Specifier::open() const {
  if (!is_path && location.ends_with('|')) return Input::command(location.substr(0, location.size() - 1));
  return Input::file(location);
}

}  // namespace lingauss
