// The format is in PLINK 1.9's "File format reference": after three bytes of magic, each variant's calls fill
// whole bytes, four samples to a byte from the low bits up.

#include "lingauss/plink.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/parallel.h"
#include "io/text/lines.h"

namespace lingauss {
namespace {

constexpr std::string_view kBedMagic = "\x6C\x1B";
constexpr Index kBedHeaderBytes = 3;
constexpr Index kCallsInByte = 4;
constexpr std::uint8_t kFourGaps = 0x55;
constexpr std::size_t kPlinkFields = 6;

Index bytes_for_calls(Index calls) { return tile_count(calls, kCallsInByte); }

bool is_unknown_allele(std::string_view allele) { return allele == "0" || allele == "."; }

/// How many of the alleles are known to be the same, or -1 if one is known to differ. A file in which a
/// variant never varies lacks its second allele.
int agreeing_alleles(const Variant& wanted, std::string_view counted, std::string_view other) {
  int count = 0;
  for (const auto& [first, second] : {std::pair(std::string_view(wanted.counted), counted),
                                      std::pair(std::string_view(wanted.other), other)}) {
    if (is_unknown_allele(first) || is_unknown_allele(second)) continue;
    if (!equal_but_for_case(first, second)) return -1;
    ++count;
  }
  return count;
}

/// An allele as the other strand has it. Anything but a single base stays as it is.
std::string complement_of(std::string_view allele) {
  constexpr std::string_view kBases = "ACGTacgt";
  constexpr std::string_view kComplements = "TGCAtgca";
  const std::size_t base = allele.size() == 1 ? kBases.find(allele[0]) : std::string_view::npos;
  return std::string(base == std::string_view::npos ? allele : kComplements.substr(base, 1));
}

/// Whether both strands have the same two alleles.
bool hides_strand(const Variant& variant) {
  return !is_unknown_allele(variant.counted) &&
         equal_but_for_case(complement_of(variant.counted), variant.other);
}

/// The match, and how good it is: the file's own strand comes first, and then the more alleles the better.
std::pair<VariantMatch, int> match_of(const Variant& wanted, const Variant& found) {
  constexpr int kOwnStrand = 3;
  for (const bool complemented : {false, true}) {
    const std::string counted = complemented ? complement_of(found.counted) : found.counted;
    const std::string other = complemented ? complement_of(found.other) : found.other;
    const int same = agreeing_alleles(wanted, counted, other);
    const int swapped = agreeing_alleles(wanted, other, counted);
    const int best = std::max(same, swapped);
    if (best < 0) continue;
    if (!complemented) return {same == best ? VariantMatch::same : VariantMatch::swapped, kOwnStrand + best};
    return {same == best ? VariantMatch::complemented : VariantMatch::complemented_and_swapped, best};
  }
  return {VariantMatch::other_alleles, -1};
}

bool is_complemented(VariantMatch match) {
  return match == VariantMatch::complemented || match == VariantMatch::complemented_and_swapped;
}

/// In capitals, without "chr" or leading zeros, and with MT for M.
std::string bare_chromosome(std::string_view code) {
  if (code.size() > 3 && equal_but_for_case(code.substr(0, 3), "chr")) code.remove_prefix(3);
  while (code.size() > 1 && code[0] == '0') code.remove_prefix(1);
  std::string bare(code);
  for (char& letter : bare)
    letter = letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
  return bare == "M" ? "MT" : bare;
}

/// A bare code, with the letters that PLINK's numbers for people stand for. XY is the part that X and Y
/// share.
std::string lettered_chromosome(const std::string& bare) {
  if (bare == "25" || bare == "PAR1" || bare == "PAR2") return "XY";
  return bare == "23" ? "X" : bare == "24" ? "Y" : bare == "26" ? "MT" : bare;
}

bool is_sex_or_mitochondrial(const std::string& code) {
  return code == "X" || code == "Y" || code == "MT" || code == "Z" || code == "W";
}

/// Whether 23 to 26 are autosomes, as in cattle. The file then has higher numbers, or letters as well.
bool has_many_autosomes(const KeyIndex& chromosomes) {
  const auto has = [&](const char* code) { return chromosomes.find(code) != KeyIndex::kAbsent; };
  return has("27") || (has("23") && has("X"));
}

std::string place_of(std::string_view chromosome, std::string_view position) {
  return lettered_chromosome(bare_chromosome(chromosome)).append(":").append(position);
}

/// From a name such as chr1:500:A:G, and otherwise empty.
std::string place_in(std::string_view name) {
  if (std::ranges::count(name, ':') != 3) return {};
  const std::size_t first = name.find(':');
  return place_of(name.substr(0, first), name.substr(first + 1, name.find(':', first + 1) - first - 1));
}

/// 00 and 11 change places, and the calls whose two bits differ stay.
std::uint8_t with_alleles_swapped(std::uint8_t calls) {
  const unsigned homozygous = ~(calls ^ (calls >> 1U)) & 0x55U;
  return static_cast<std::uint8_t>(calls ^ (3 * homozygous));
}

void require_plink_fields(const LineReader& lines, const Fields& fields, std::string_view expected) {
  if (fields.size() != kPlinkFields) {
    fail(lines.place(fields[0]), " has ", counted(std::ssize(fields), "field"),
         " where it needs six: ", expected);
  }
}

std::string variant_name(const Fields& fields) {
  if (fields[1] != ".") return std::string(fields[1]);
  const auto [first, second] = std::minmax(fields[4], fields[5]);
  return text(fields[0], ":", fields[3], ":", first, ":", second);
}

}  // namespace

PlinkReader::PlinkReader(std::filesystem::path bed) : bed_(std::move(bed)) {
  Input input = Input::file(bed_);
  const std::string_view start = input.peek(kBedHeaderBytes);
  if (std::ssize(start) < kBedHeaderBytes || !start.starts_with(kBedMagic)) {
    fail(bed_.string(), " is not a PLINK file of genotypes: it does not start with the bytes 6C 1B");
  }
  if (start[2] != 1) {
    fail(bed_.string(),
         " is not in PLINK 1's order, one variant after another; plink --make-bed converts it");
  }
  read_samples(std::filesystem::path(bed_).replace_extension(".fam"));
  read_variants(std::filesystem::path(bed_).replace_extension(".bim"));
  check_bed();
}

void PlinkReader::read_samples(const std::string& path) {
  LineReader lines(Input::file(path));
  for (Fields fields; lines.next_line(fields);) {
    // GEMMA and others add further phenotypes.
    fields.resize(std::min(fields.size(), kPlinkFields));
    require_plink_fields(lines, fields, "family, sample, father, mother, sex and phenotype");
    lines.check_key(fields[1]);
    families_.push_back(fields[0]);
    samples_.push_back(fields[1]);
  }
  if (samples_.size() == 0) fail(path, " has no samples");
}

void PlinkReader::read_variants(const std::string& path) {
  LineReader lines(Input::file(path));
  KeyIndex chromosomes;
  std::vector<Index> chromosome_of;
  for (Fields fields; lines.next_line(fields);) {
    require_plink_fields(lines, fields, "chromosome, name, centimorgans, position and two alleles");
    Variant variant{variant_name(fields), std::string(fields[4]), std::string(fields[5]),
                    !fields[3].starts_with('-')};
    if (const Index number = names_.insert(variant.name); number < std::ssize(variants_)) {
      fail(lines.place(fields[0]), " repeats ", in_quotes(variant.name), ", the name of variant ", number + 1,
           ". Variants are matched by name; plink2's --rm-dup or --set-all-var-ids makes the names differ");
    }
    chromosome_of.push_back(chromosomes.insert(bare_chromosome(fields[0])));
    const Index place = places_.insert(place_of(fields[0], fields[3]));
    if (place == std::ssize(last_at_place_)) last_at_place_.push_back(KeyIndex::kAbsent);
    earlier_at_place_.push_back(std::exchange(last_at_place_[place], std::ssize(variants_)));
    variants_.push_back(std::move(variant));
  }
  const bool numbers_are_autosomes = has_many_autosomes(chromosomes);
  for (std::size_t j = 0; j < variants_.size(); ++j) {
    const std::string code(chromosomes.keys()[chromosome_of[j]]);
    if (is_sex_or_mitochondrial(numbers_are_autosomes ? code : lettered_chromosome(code)))
      variants_[j].is_autosomal = false;
  }
  if (variants_.empty()) fail(path, " has no variants");
}

void PlinkReader::check_bed() const {
  const Index expected = kBedHeaderBytes + std::ssize(variants_) * bytes_for_calls(samples_.size());
  if (const auto size = static_cast<Index>(std::filesystem::file_size(bed_)); size != expected) {
    fail(bed_.string(), " has ", counted(size, "byte"), ", but the ", counted(samples_.size(), "sample"),
         " of its .fam and the ", counted(std::ssize(variants_), "variant"), " of its .bim take ", expected,
         ". It is cut short, or the three files do not belong together");
  }
}

PlinkReader::Found PlinkReader::find(const Variant& wanted) const {
  if (const Index named = names_.find(wanted.name); named != KeyIndex::kAbsent)
    return {.variant = named, .match = match_of(wanted, variants_[named]).first};
  const Index place = places_.find(place_in(wanted.name));
  if (place == KeyIndex::kAbsent) return {};
  // A site with more than two alleles has several variants, so a place alone says nothing of the strand
  // unless it has one.
  const bool is_alone = earlier_at_place_[last_at_place_[place]] == KeyIndex::kAbsent;
  Found found{.match = VariantMatch::other_alleles};
  int best = -1;
  for (Index j = last_at_place_[place]; j != KeyIndex::kAbsent; j = earlier_at_place_[j]) {
    const auto [match, quality] = match_of(wanted, variants_[j]);
    if (quality <= best || (is_complemented(match) && !is_alone)) continue;
    best = quality;
    found = {.variant = j, .match = match};
  }
  return found;
}

std::vector<PlinkReader::Found> PlinkReader::find_all(std::span<const Variant> wanted) const {
  std::vector<Found> found;
  found.reserve(wanted.size());
  bool has_other_strand = false;
  for (const Variant& variant : wanted) {
    const Found& own = found.emplace_back(find(variant));
    // With one allele unknown, a third allele would look the same.
    has_other_strand |= is_complemented(own.match) && match_of(variant, variants_[own.variant]).second == 2;
  }
  for (std::size_t j = 0; j < found.size(); ++j) {
    VariantMatch& match = found[j].match;
    if (!has_other_strand && is_complemented(match)) match = VariantMatch::other_alleles;
    if (has_other_strand && (match == VariantMatch::same || match == VariantMatch::swapped) &&
        (hides_strand(wanted[j]) || hides_strand(variants_[found[j].variant])))
      match = VariantMatch::unknown_strand;
  }
  return found;
}

std::vector<VariantMatch> PlinkReader::match(std::span<const Variant> wanted) const {
  std::vector<VariantMatch> matches;
  matches.reserve(wanted.size());
  for (const Found& found : find_all(wanted)) matches.push_back(found.match);
  return matches;
}

MatrixOf<std::uint8_t> PlinkReader::read(std::span<const Variant> wanted, const Execution& execution) const {
  const Index count = std::ssize(wanted);
  const Index variant_bytes = bytes_for_calls(samples_.size());
  require_memory(static_cast<double>(count) * static_cast<double>(variant_bytes), bed_.string(),
                 "Thin the variants first, as plink --indep-pairwise does");
  MatrixOf<std::uint8_t> codes(count, variant_bytes);
  const std::vector<Found> found = find_all(wanted);
  Input input = Input::file(bed_);
  for (Index j = 0; j < count; ++j) {
    poll(execution, {"reading genotypes", j, count});
    const std::span row(&codes(j, 0), variant_bytes);
    const VariantMatch match = found[j].match;
    if (match == VariantMatch::absent || match == VariantMatch::other_alleles ||
        match == VariantMatch::unknown_strand) {
      std::ranges::fill(row, kFourGaps);
      continue;
    }
    input.seek(kBedHeaderBytes + found[j].variant * variant_bytes);
    const std::string_view bytes = input.peek(variant_bytes);
    if (std::ssize(bytes) < variant_bytes) fail(bed_.string(), " was cut short while it was read");
    std::memcpy(row.data(), bytes.data(), row.size());
    input.skip(row.size());
    if (match == VariantMatch::swapped || match == VariantMatch::complemented_and_swapped)
      std::ranges::transform(row, row.begin(), with_alleles_swapped);
  }
  return codes;
}

}  // namespace lingauss
