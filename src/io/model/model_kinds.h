#pragma once

#include <array>
#include <functional>
#include <utility>

#include "io/model/tensor_file.h"
#include "lingauss/model_file.h"

// The registry of the kinds of model. A new kind is an alternative of `AnyModel` and a row in its family's
// list, beside the names of its tensors. Those names are the file format: none may change.

namespace lingauss {

/// The names of an enumeration's values in the file, in their order.
template <class Enum>
inline constexpr std::nullptr_t kValueNames = nullptr;
template <>
inline constexpr std::array kValueNames<bool>{"false", "true"};

template <class T>
concept StoredByName = requires { kValueNames<T>.size(); };

// A kind lists its fields once, as calls `field(name, value)`. That serves both a `FieldWriter` and a
// `FieldReader`, so the two directions cannot drift apart.

struct FieldWriter {
  TensorFile& file;

  template <class T>
  void operator()(const std::string& name, const T& value) const {
    if constexpr (StoredByName<T>) {
      file.put_text(name, std::string(kValueNames<T>[static_cast<std::size_t>(value)]));
    } else if constexpr (std::is_same_v<T, int>) {
      file.put(name, Index{value});
    } else {
      file.put(name, value);
    }
  }

  /// A matrix, vector or list that older files lack. It is stored only if it is not empty.
  void if_any(const std::string& name, const auto& values) const {
    if (values.size() > 0) file.put(name, values);
  }
};

struct FieldReader {
  const TensorFile& file;

  /// Of the text `name` among `choices`.
  [[nodiscard]] std::size_t position(const std::string& name, const auto& choices) const {
    const auto found = std::ranges::find(choices, file.text_of(name));
    if (found == std::ranges::end(choices)) refuse_text(name);
    return found - std::ranges::begin(choices);
  }

  template <class T>
  void operator()(const std::string& name, T& value) const {
    if constexpr (StoredByName<T>) {
      value = static_cast<T>(position(name, kValueNames<T>));
    } else if constexpr (std::is_same_v<T, int>) {
      value = static_cast<int>(file.matrix_of<Index>(name, 0)(0, 0));
    } else {
      file.get(name, value);
    }
  }

  void if_any(const std::string& name, auto& values) const {
    if (file.has(name)) file.get(name, values);
  }

  [[noreturn]] void refuse_text(const std::string& name) const;
};

void possible_value_fields(const auto& field, const std::string& name, auto& possible) {
  field.if_any(name + ".floors", possible.floors);
  field.if_any(name + ".ceilings", possible.ceilings);
  field.if_any(name + ".whole_columns", possible.whole_columns);
  field.if_any(name + ".codes", possible.codes);
  field.if_any(name + ".code_ends", possible.code_ends);
}

/// Of a `DistanceDistribution`.
void distribution_fields(const auto& field, const std::string& name, auto& distribution) {
  field(name + ".scale", distribution.scale);
  field(name + ".extra_variance", distribution.extra_variance);
  field(name + ".knots", distribution.knots);
  field(name + ".shares", distribution.shares);
  field(name + ".tail_scale", distribution.tail_scale);
}

struct ModelKind {
  /// In the file's metadata.
  std::string_view name;
  /// The estimator that fits it, by which hosts know it.
  std::string_view estimator;
  std::function<bool(const AnyModel&)> holds;
  /// The file refers to the model's own memory.
  std::function<void(const FieldWriter&, const AnyModel&)> put;
  std::function<AnyModel(const FieldReader&)> get;

  /// The kind of every `Model`.
  template <class Model, class Get>
  static ModelKind of(std::string_view name, std::string_view estimator,
                      void (*put)(const FieldWriter&, const Model&), Get get) {
    return {name, estimator, [](const AnyModel& model) { return std::holds_alternative<Model>(model); },
            [put](const FieldWriter& field, const AnyModel& model) { put(field, std::get<Model>(model)); },
            std::move(get)};
  }
};

ModelKind calibrator_kind();
std::vector<ModelKind> verification_kinds();
std::vector<ModelKind> table_kinds();
ModelKind imputer_kind();

const ModelKind& kind_of(const AnyModel& model);

void put_model(TensorFile& file, const ModelFile& saved);
ModelFile get_model(const TensorFile& file);

/// Needs the model, its columns and its options.
void get_schema(const TensorFile& file, ModelFile& saved);

/// The part of a file that only a tuned verifier has.
void put_selection(const FieldWriter& field, const std::optional<Selection>& selection);
std::optional<Selection> get_selection(const FieldReader& field);

}  // namespace lingauss
