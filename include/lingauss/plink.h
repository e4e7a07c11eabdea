#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "lingauss/execution.h"
#include "lingauss/keys.h"

namespace lingauss {

struct Variant {
  /// Its identifier. Where that is ".", it is CHROMOSOME:POSITION:ALLELE:ALLELE, with the alleles sorted.
  std::string name;
  /// A call is the number of copies of this allele, the .bim's first. "0" is an allele that is not known.
  std::string counted;
  std::string other;
};

/// How a file's calls give those of a wanted variant.
enum class VariantMatch : std::uint8_t {
  same,
  /// The file counts the other allele, so 0 and 2 change places.
  swapped,
  /// With these two, every call is a gap.
  absent,
  other_alleles
};

/// PLINK 1's binary genotypes: a .bed file, with the .bim and .fam of the same name.
class PlinkReader {
 public:
  /// Throws `InvalidInput` if the three files disagree, or two variants have one name.
  explicit PlinkReader(std::filesystem::path bed);

  [[nodiscard]] const std::vector<Variant>& variants() const { return variants_; }
  [[nodiscard]] const Keys& families() const { return families_; }
  [[nodiscard]] const Keys& samples() const { return samples_; }

  /// Variants are found by name.
  [[nodiscard]] std::vector<VariantMatch> match(std::span<const Variant> wanted) const;

  /// A row for each wanted variant, as `Genotypes::codes` has them.
  [[nodiscard]] MatrixOf<std::uint8_t> read(std::span<const Variant> wanted,
                                            const Execution& execution = {}) const;

 private:
  void read_samples(const std::string& path);
  void read_variants(const std::string& path);
  void check_bed() const;

  std::filesystem::path bed_;
  Keys families_;
  Keys samples_;
  std::vector<Variant> variants_;
  KeyIndex names_;
};

}  // namespace lingauss
