#include <nanobind/stl/function.h>
#include <nanobind/stl/variant.h>

#include "bindings.h"
#include "lingauss/table_schema.h"

namespace lingauss {

void bind_schema(nb::module_& module) {
  using Type = ColumnCells::Type;
  using Values = std::vector<CellValue>;
  nb::enum_<Type>(module, "ColumnType")
      .value("cells", Type::cells)
      .value("factor", Type::factor)
      .value("asked", Type::asked)
      .value("other", Type::other)
      .value("ordered", Type::ordered);
  nb::class_<ColumnCells>(module, "ColumnCells")
      .def(nb::init<Index, Type, Values, std::vector<Index>, Index>());

  using KeyKind = KeyColumn::Kind;
  nb::enum_<KeyKind>(module, "KeyKind")
      .value("group", KeyKind::group)
      .value("time", KeyKind::time)
      .value("month_first_time", KeyKind::month_first_time)
      .value("unused", KeyKind::unused);
  nb::class_<KeyColumn>(module, "KeyColumn")
      .def_ro("name", &KeyColumn::name)
      .def_ro("kind", &KeyColumn::kind)
      .def("encode", &KeyColumn::encode);

  nb::class_<TableSchema>(module, "TableSchema")
      .def(nb::init<>())
      .def(nb::init<const TableSchema&>())
      .def_rw("inputs", &TableSchema::inputs)
      .def_ro("passed", &TableSchema::passed)
      .def_rw("gap_words", &TableSchema::gap_words)
      .def_rw("gap_codes", &TableSchema::gap_codes)
      .def_prop_ro("modelled", &TableSchema::modelled)
      .def_prop_ro("categorical_columns", &TableSchema::categorical_columns)
      .def_prop_ro("ordered_columns", &TableSchema::ordered_columns)
      .def_prop_ro(
          "keys", [](const TableSchema& self) { return self.keys; }, nb::rv_policy::move)
      .def("keys_of_kind", &TableSchema::keys_of_kind, "are_groups"_a)
      .def(
          "decide_kinds_and_keys",
          [](TableSchema& self, std::vector<ColumnCells> columns, std::optional<Index> groups,
             std::optional<Index> time, std::vector<std::string> index) {
            return self.decide_kinds_and_keys(std::move(columns), {groups, time, std::move(index)});
          },
          "columns"_a, "groups"_a.none(), "time"_a.none(), "index"_a)
      .def("spelling_warnings", &TableSchema::spelling_warnings)
      .def("categories",
           [](const TableSchema& self, const std::string& name) { return self.categories.at(name).values(); })
      .def("learn",
           [](TableSchema& self, const std::string& name, const Values& cells) {
             Categories& known = self.categories.at(name);
             std::vector<double> numbers;
             for (const CellValue& cell : cells) numbers.push_back(known.learn(cell));
             return numbers;
           })
      .def("encode",
           [](const TableSchema& self, const std::string& name, const Values& cells) {
             std::vector<Message> warnings;
             std::vector<double> numbers = self.encode(name, cells, warnings);
             return std::pair(std::move(numbers), std::move(warnings));
           })
      .def("__getstate__", &TableSchema::to_json)
      .def("__setstate__", [](TableSchema* self, std::string_view json) {
        new (self) TableSchema(TableSchema::from_json(json));
      });
}

}  // namespace lingauss
