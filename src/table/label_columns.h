#pragma once

#include <unordered_map>
#include <vector>

#include "base/wire.h"
#include "lingauss/dataset.h"

namespace lingauss {

/// Finds the columns that give the label away: each has one value within an identity, and another for each
/// identity. It follows the first identities that it meets, for as long as some column might be such.
class LabelColumns {
 public:
  /// Row `i`, which has a label.
  void add(const Block& block, Index i);
  void merge(const LabelColumns& other);
  void exchange(Wire& wire);

  /// None where no column at all varies within an identity, since the rows are then copies.
  [[nodiscard]] std::vector<Index> found() const;

 private:
  struct Identity {
    Index label = 0;
    bool is_repeated = false;
    /// The first observed one of each column.
    std::vector<double> values = {};

    void exchange(Wire& wire) { wire(label, is_repeated, values); }
  };

  void start(Index columns);
  template <class T>
  void add_row(Index label, bool is_repeated, const T* values);

  Index columns_ = 0;
  /// The columns that have not yet varied within an identity, ascending.
  std::vector<Index> steady_;
  /// For each column, how often an observed value came again.
  std::vector<Index> repeats_;
  std::vector<Identity> identities_;
  std::unordered_map<Index, std::size_t> places_;
};

}  // namespace lingauss
