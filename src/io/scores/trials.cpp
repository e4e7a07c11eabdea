#include "io/scores/trials.h"

namespace lingauss {
namespace {

/// Words that only a trial's label would be. The others, such as 1 and "yes", could be keys too.
std::optional<bool> parse_trial_word(std::string_view field) {
  const auto is = [&](std::string_view word) { return equal_but_for_case(field, word); };
  if (is("nontarget") || is("imp") || is("non-target")) return false;
  if (is("target") || is("tgt")) return true;
  return std::nullopt;
}

}  // namespace

std::optional<bool> parse_trial_label(std::string_view field) {
  if (field == "0" || field == "1") return field == "1";
  if (const std::optional<bool> is_target = parse_trial_word(field)) return is_target;
  const auto is = [&](std::string_view word) { return equal_but_for_case(field, word); };
  if (is("false") || is("0.0") || is("no") || is("impostor") || is("different")) return false;
  if (is("true") || is("1.0") || is("yes") || is("genuine") || is("same")) return true;
  return std::nullopt;
}

std::string_view kaldi_key(std::string_view key, std::string& storage) {
  const std::size_t slash = key.rfind('/');
  if (slash == std::string_view::npos) return key;
  const std::size_t dot = key.rfind('.');
  storage = dot != std::string_view::npos && dot > slash ? key.substr(0, dot) : key;
  std::ranges::replace(storage, '/', '-');
  return storage;
}

// The first line that fits only one format settles it. A line that fits neither is left to `for_each_trial`.
std::optional<TrialFormat> TrialReader::format_of(std::string_view chunk) const {
  std::string_view first_line;
  for (Fields fields; take_line(chunk, fields);) {
    if (fields.size() != 3 || !parse_trial_label(fields[0]) || parse_trial_word(fields[2]))
      return TrialFormat::kaldi;
    if (!parse_trial_label(fields[2]) || parse_trial_word(fields[0])) return TrialFormat::voxceleb;
    if (first_line.empty()) first_line = {fields[0].begin(), fields[2].end()};
  }
  if (first_line.empty()) return std::nullopt;
  fail(lines_.place(first_line), ": ", in_quotes(first_line),
       " and the lines after it can be read two ways. ", "Give ", mention::option("trial_format", "kaldi"),
       " for 'enroll test label', or ", mention::option("trial_format", "voxceleb"),
       " for 'label enroll "
       "test'");
}

std::string_view TrialReader::next_chunk() {
  const std::string_view chunk = lines_.next_chunk();
  if (!format_) format_ = format_of(chunk);
  return chunk;
}

bool TrialReader::is_target(const TrialLine& trial) const {
  if (!trial.is_target) fail(lines_.place(trial.enroll), " does not say whether the trial is a target");
  return *trial.is_target;
}

bool TrialReader::label_of(std::string_view field) const {
  if (const std::optional<bool> is_target = parse_trial_label(field)) return *is_target;
  fail(lines_.place(field), ": ", in_quotes(field), " is not a label such as target, nontarget, 1 or 0");
}

void TrialReader::refuse_width(std::string_view text) const {
  Fields fields;
  take_line(text, fields);
  fail(lines_.place(fields[0]), " has ", counted(std::ssize(fields), "field"),
       ". A trial is 'enroll test [target|nontarget]' or '1|0 enroll test', with spaces between");
}

}  // namespace lingauss
