// The readers' side of the tables that are held packed: genotypes, and tables with one cell to a line.

#include <nanobind/stl/filesystem.h>

#include "cells_caster.h"
#include "lingauss/plink.h"
#include "table/expansion.h"

namespace lingauss {
namespace {

/// A variant's two alleles are one text, with a space between them.
std::vector<Variant> variants_from(const std::vector<std::string>& names,
                                   const std::vector<std::string>& alleles) {
  if (names.size() != alleles.size()) throw std::invalid_argument("each variant needs its alleles");
  std::vector<Variant> variants;
  variants.reserve(names.size());
  for (std::size_t j = 0; j < names.size(); ++j) {
    const std::size_t space = alleles[j].find(' ');
    variants.push_back({names[j], alleles[j].substr(0, space), alleles[j].substr(space + 1)});
  }
  return variants;
}

void bind_plink(nb::module_& module) {
  using Strings = std::vector<std::string>;
  nb::enum_<VariantMatch>(module, "VariantMatch")
      .value("same", VariantMatch::same)
      .value("swapped", VariantMatch::swapped)
      .value("absent", VariantMatch::absent)
      .value("other_alleles", VariantMatch::other_alleles)
      .value("unknown_strand", VariantMatch::unknown_strand)
      .value("complemented", VariantMatch::complemented)
      .value("complemented_and_swapped", VariantMatch::complemented_and_swapped);
  nb::class_<PlinkReader>(module, "PlinkReader")
      .def(nb::init<std::filesystem::path>(), ReleaseGil())
      .def_prop_ro("families", &PlinkReader::families)
      .def_prop_ro("samples", &PlinkReader::samples)
      .def(
          "variants",
          [](const PlinkReader& self) {
            std::pair<Texts, Texts> lists;
            for (const Variant& variant : self.variants()) {
              lists.first.append(to_text(variant.name));
              lists.second.append(to_text(variant.counted + ' ' + variant.other));
            }
            return lists;
          },
          "(names, alleles)")
      .def("non_autosomal",
           [](const PlinkReader& self) {
             Texts names;
             for (const Variant& variant : self.variants()) {
               if (!variant.is_autosomal) names.append(to_text(variant.name));
             }
             return names;
           })
      .def(
          "match",
          [](const PlinkReader& self, const Strings& names, const Strings& alleles) {
            return self.match(variants_from(names, alleles));
          },
          "names"_a, "alleles"_a)
      .def(
          "read",
          [](const PlinkReader& self, const Strings& names, const Strings& alleles,
             const Execution& execution) { return self.read(variants_from(names, alleles), execution); },
          "names"_a, "alleles"_a, "execution"_a, ReleaseGil());
}

}  // namespace

void bind_packed_tables(nb::module_& module) {
  bind_plink(module);
  nb::class_<KeyIndex>(module, "KeyIndex")
      .def(nb::init<>())
      .def("insert_all", [](KeyIndex& self, const Keys& keys) { return to_array(self.insert_all(keys)); })
      .def_prop_ro("keys", &KeyIndex::keys);
  module.def("require_expandable", nb::overload_cast<Index, Index, Index>(&require_expandable), "rows"_a,
             "columns"_a, "values"_a);
  module.def(
      "expanded",
      [](const Cells& cells) {
        Matrix room;
        cells.validate();
        const Rows rows = cells.expanded(room).dense();
        return cells.is_dense() ? rows.to_matrix() : std::move(room);
      },
      "cells"_a, ReleaseGil());
}

}  // namespace lingauss
