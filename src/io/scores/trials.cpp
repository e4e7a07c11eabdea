#include "io/scores/trials.h"

namespace lingauss {
namespace {

struct LabelPair {
  std::string_view target;
  std::string_view nontarget;
};

/// Words that only a trial's label would be. The others, such as 1 and "yes", could be keys too.
constexpr LabelPair kLabelWords[] = {{"target", "nontarget"}, {"tgt", "imp"}, {"tar", "nontgt"}};
/// H1 is not here, since it is the same source beside H2 and may be either beside H0.
constexpr LabelPair kOtherLabels[] = {{"true", "false"},
                                      {"t", "f"},
                                      {"yes", "no"},
                                      {"y", "n"},
                                      {"1.0", "0.0"},
                                      {"+1", "nontar"},
                                      {"genuine", "impostor"},
                                      {"client", "imposter"},
                                      {"same", "different"},
                                      {"match", "nonmatch"},
                                      {"matched", "mismatch"},
                                      {"matching", "nomatch"},
                                      {"mated", "nonmated"},
                                      {"positive", "negative"},
                                      {"pos", "neg"},
                                      {"ss", "ds"},
                                      {"samesource", "differentsource"},
                                      {"samespeaker", "differentspeaker"},
                                      {"hp", "hd"},
                                      {"same", "diff"}};

/// Whether `field` is `word` in any case, perhaps with a hyphen, an underscore or a space after a letter.
bool spells(std::string_view field, std::string_view word) {
  if (field.size() != word.size() + 1) return equal_but_for_case(field, word);
  const std::size_t mark = field.find_first_of("-_ ", 2);
  return mark < word.size() && equal_but_for_case(field.substr(0, mark), word.substr(0, mark)) &&
         equal_but_for_case(field.substr(mark + 1), word.substr(mark));
}

std::optional<bool> find_label(std::string_view field, std::span<const LabelPair> labels) {
  for (const auto& [target, nontarget] : labels) {
    if (spells(field, nontarget)) return false;
    if (spells(field, target)) return true;
  }
  return std::nullopt;
}

std::optional<bool> parse_trial_word(std::string_view field) { return find_label(field, kLabelWords); }
bool is_minus_one(std::string_view field) { return field == "-1" || field == "-1.0"; }

}  // namespace

std::optional<bool> parse_trial_label(std::string_view field) {
  if (field == "1" || field == "target") return true;
  if (field == "0" || field == "nontarget" || is_minus_one(field)) return false;
  const std::optional<bool> is_target = parse_trial_word(field);
  return is_target ? is_target : find_label(field, kOtherLabels);
}

bool TrialLabels::is_target(std::string_view field, const LineReader& lines, std::string_view line) const {
  const std::optional<bool> is_target = parse_trial_label(field);
  if (!is_target)
    fail(lines.place(line), ": ", in_quotes(field), " is not a label such as target, nontarget, 1 or 0");
  if (*is_target) return true;
  const bool is_signed = is_minus_one(field);
  std::atomic<bool>& seen = is_signed ? has_minus_one_ : has_other_nontarget_;
  if (!seen) seen = true;
  if (has_minus_one_ && has_other_nontarget_)
    fail(lines.name(),
         " labels non-targets both -1 and otherwise, so -1 may mean that a label is unknown. Use one "
         "spelling");
  return false;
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
  for (Fields fields; take_line(chunk, fields, blank_);) {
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

void TrialReader::refuse_width(std::string_view text) const {
  Fields fields;
  take_line(text, fields, blank_);
  fail(lines_.place(fields[0]), " has ", counted(std::ssize(fields), "field"),
       ". A trial is 'enroll test [target|nontarget]' or '1|0 enroll test', with spaces between");
}

}  // namespace lingauss
