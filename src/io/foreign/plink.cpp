// The format is in PLINK 1.9's "File format reference": after three bytes of magic, each variant's calls fill
// whole bytes, four samples to a byte from the low bits up.

#include "lingauss/plink.h"

#include <algorithm>
#include <cstring>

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

VariantMatch match_of(const Variant& wanted, const Variant& found) {
  const int same = agreeing_alleles(wanted, found.counted, found.other);
  const int swapped = agreeing_alleles(wanted, found.other, found.counted);
  if (std::max(same, swapped) < 0) return VariantMatch::other_alleles;
  return same >= swapped ? VariantMatch::same : VariantMatch::swapped;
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
  for (Fields fields; lines.next_line(fields);) {
    require_plink_fields(lines, fields, "chromosome, name, centimorgans, position and two alleles");
    Variant variant{variant_name(fields), std::string(fields[4]), std::string(fields[5])};
    if (const Index number = names_.insert(variant.name); number < std::ssize(variants_)) {
      fail(lines.place(fields[0]), " repeats ", in_quotes(variant.name), ", the name of variant ", number + 1,
           ". Variants are matched by name; plink2's --rm-dup or --set-all-var-ids makes the names differ");
    }
    variants_.push_back(std::move(variant));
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

std::vector<VariantMatch> PlinkReader::match(std::span<const Variant> wanted) const {
  std::vector<VariantMatch> matches;
  matches.reserve(wanted.size());
  for (const Variant& variant : wanted) {
    const Index found = names_.find(variant.name);
    matches.push_back(found == KeyIndex::kAbsent ? VariantMatch::absent
                                                 : match_of(variant, variants_[found]));
  }
  return matches;
}

MatrixOf<std::uint8_t> PlinkReader::read(std::span<const Variant> wanted, const Execution& execution) const {
  const Index count = std::ssize(wanted);
  const Index variant_bytes = bytes_for_calls(samples_.size());
  require_memory(static_cast<double>(count) * static_cast<double>(variant_bytes), bed_.string(),
                 "Thin the variants first, as plink --indep-pairwise does");
  MatrixOf<std::uint8_t> codes(count, variant_bytes);
  const std::vector<VariantMatch> matches = match(wanted);
  Input input = Input::file(bed_);
  for (Index j = 0; j < count; ++j) {
    poll(execution, {"reading genotypes", j, count});
    const std::span row(&codes(j, 0), variant_bytes);
    if (matches[j] == VariantMatch::absent || matches[j] == VariantMatch::other_alleles) {
      std::ranges::fill(row, kFourGaps);
      continue;
    }
    input.seek(kBedHeaderBytes + names_.find(wanted[j].name) * variant_bytes);
    const std::string_view bytes = input.peek(variant_bytes);
    if (std::ssize(bytes) < variant_bytes) fail(bed_.string(), " was cut short while it was read");
    std::memcpy(row.data(), bytes.data(), row.size());
    input.skip(row.size());
    if (matches[j] == VariantMatch::swapped) std::ranges::transform(row, row.begin(), with_alleles_swapped);
  }
  return codes;
}

}  // namespace lingauss
