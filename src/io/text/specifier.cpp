#include "io/text/specifier.h"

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
    location = source;
    list = has_extension(source, ".scp") || has_extension(source, ".scp.gz");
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
  if (location.empty()) location.push_back('-');
}

Input Specifier::open() const {
  if (is_command()) return Input::command(location.substr(0, location.size() - 1));
  if (std::error_code unseen; location.ends_with('|') && !std::filesystem::exists(location, unseen))
    fail("there is no file ", in_quotes(location), ". To run it as a command, put ark: before it");
  return Input::file(location);
}

Input open_list(const ListFile& file) {
  const Specifier specifier(file.source);
  if (specifier.list && !specifier.is_path) {
    fail(in_quotes(file.source),
         " names a list of locations, but the list itself is due. Give ark:FILE or FILE");
  }
  return specifier.open();
}

}  // namespace lingauss
