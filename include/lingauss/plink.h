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
  /// False on a sex chromosome or in the mitochondria, and at the negative position that marks a variant as
  /// excluded. PLINK leaves those out of a PCA.
  bool is_autosomal = true;
};

/// How a file's calls give those of a wanted variant.
enum class VariantMatch : std::uint8_t {
  same,
  /// The file counts the other allele, so 0 and 2 change places.
  swapped,
  /// With these three, every call is a gap.
  absent,
  other_alleles,
  /// Its alleles are A and T, or C and G, in a file that has variants on the other strand.
  unknown_strand,
  /// As the first two, on the other strand.
  complemented,
  complemented_and_swapped
};

/// PLINK 1's binary genotypes: a .bed file, with the .bim and .fam of the same name.
class PlinkReader {
 public:
  /// Throws `InvalidInput` if the three files disagree, or two variants have one name.
  explicit PlinkReader(std::filesystem::path bed);

  [[nodiscard]] const std::vector<Variant>& variants() const { return variants_; }
  [[nodiscard]] const Keys& families() const { return families_; }
  [[nodiscard]] const Keys& samples() const { return samples_; }

  /// Variants are found by name, or else by the place and the alleles that a name such as 1:500:A:G gives.
  [[nodiscard]] std::vector<VariantMatch> match(std::span<const Variant> wanted) const;

  /// A row for each wanted variant, as `Genotypes::codes` has them.
  [[nodiscard]] MatrixOf<std::uint8_t> read(std::span<const Variant> wanted,
                                            const Execution& execution = {}) const;

 private:
  struct Found {
    Index variant = KeyIndex::kAbsent;
    VariantMatch match = VariantMatch::absent;
  };

  [[nodiscard]] Found find(const Variant& wanted) const;
  [[nodiscard]] std::vector<Found> find_all(std::span<const Variant> wanted) const;
  void read_samples(const std::string& path);
  void read_variants(const std::string& path);
  void check_bed() const;

  std::filesystem::path bed_;
  Keys families_;
  Keys samples_;
  std::vector<Variant> variants_;
  KeyIndex names_;
  /// CHROMOSOME:POSITION in one spelling. Each has its last variant, and a variant the one before it there.
  KeyIndex places_;
  std::vector<Index> last_at_place_;
  std::vector<Index> earlier_at_place_;
};

}  // namespace lingauss
