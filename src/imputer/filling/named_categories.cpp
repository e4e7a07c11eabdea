#include <algorithm>
#include <cmath>
#include <span>

#include "lingauss/imputer.h"

namespace lingauss {

Imputer keep_filled_categories(const Imputer& imputer, TableSchema& schema) {
  const KeyChoice& used = imputer.parameters().related.keys;
  if (used.empty()) schema.keys.clear();
  for (Index k = 0; k < std::ssize(schema.keys); ++k) {
    if (k != used.group && std::ranges::count(used.time, k) == 0)
      schema.keys[k].kind = KeyColumn::Kind::unused;
  }
  if (schema.categories.empty()) return imputer;
  Imputer::Parameters table = imputer.parameters();
  const std::vector<std::string> names = schema.modelled();
  for (const Index j : schema.categorical_columns()) {
    // An ordered column's levels come from its type, and tell of no row.
    if (std::ranges::count(schema.ordered, names[j]) > 0) continue;
    const auto [first, end] = std::ranges::equal_range(table.sources, j);
    const std::span indicated(table.categories.begin() + (first - table.sources.begin()), end - first);
    std::vector<Index> kept(indicated.begin(), indicated.end());
    const auto classes = std::ranges::find(table.class_densities, j, &ClassDensities::column);
    const std::span<Index> rarer =
        classes == table.class_densities.end() ? std::span<Index>() : classes->categories;
    kept.insert(kept.end(), rarer.begin(), rarer.end());
    const bool has_default = !std::isnan(table.defaults[j]);
    if (has_default) kept.push_back(static_cast<Index>(table.defaults[j]));
    const std::vector<Index> renumbered = schema.categories.at(names[j]).keep(kept);
    for (Index& category : indicated) category = renumbered[category];
    for (Index& category : rarer) category = renumbered[category];
    if (has_default) table.defaults[j] = static_cast<double>(renumbered[kept.back()]);
  }
  return Imputer(std::move(table));
}

}  // namespace lingauss
