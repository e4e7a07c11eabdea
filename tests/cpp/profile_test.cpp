#include "table/profile.h"

#include <numeric>

#include "base/row_bits.h"
#include "lingauss/model_file.h"
#include "support.h"

namespace lingauss {
namespace {

ColumnProfile profile_of(std::vector<double> cells) {
  return profile_columns(Rows(cells.data(), std::ssize(cells), 1, 1), {})[0];
}

TEST(ColumnProfile, SaysWhatTheCellsShow) {
  std::vector<double> cells(101);
  std::iota(cells.begin(), cells.end(), -50);
  cells.insert(cells.end(), {std::nan(""), -999, -999, -999, 7});
  const ColumnProfile found = profile_of(cells);
  EXPECT_EQ(found.count, 105);
  EXPECT_TRUE(found.is_whole);
  EXPECT_EQ(found.range().width(), 1049);
  EXPECT_EQ(found.centre(), -1);
  EXPECT_EQ(found.spread(), 40 + 43);
  ASSERT_EQ(found.repeated().size(), 2U);
  EXPECT_EQ(found.repeated()[1].value, 7);
  ASSERT_EQ(found.isolated(false).size(), 1U);
  EXPECT_EQ(found.isolated(false)[0].count, 3);
  EXPECT_TRUE(found.isolated(true).empty());
  EXPECT_TRUE(found.limits()[2].excludes(-999));
  EXPECT_FALSE(found.limits()[0].excludes(-50));
  EXPECT_FALSE(profile_of({1, 2.5}).is_whole);
}

TEST(ColumnProfile, DoesNotDependOnHowTheCellsAreSplit) {
  constexpr Index kKept = 50;
  Matrix cells(700, 1);
  std::vector<ColumnSketch> parts(3, ColumnSketch(kKept));
  for (Index i = cells.rows() - 1; i >= 0; --i) {
    cells(i, 0) = i % 7 == 0 ? std::nan("") : std::round(30 * std::sin(static_cast<double>(i)));
    parts[i % 3].add(cells(i, 0), RowBits(0, i)());
  }
  ColumnSketch sum;
  for (ColumnSketch& part : parts) {
    Wire out;
    out(part);
    const std::string bytes = out.take();
    Wire in(bytes);
    ColumnSketch sent;
    in(sent);
    sum.merge(sent);
  }
  const ColumnProfile merged = sum.profile();
  EXPECT_EQ(std::ssize(merged.sorted), kKept);
  EXPECT_EQ(merged.sorted, profile_columns(cells, {}, kKept)[0].sorted);
  EXPECT_EQ(merged.count, 600);
  for (const auto [value, count] : merged.ends) EXPECT_EQ(count, (cells.array() == value).count());
}

TEST(TableSchema, AModelsCodesAndCategoriesComeBackFromItsFile) {
  const LowRankGaussian model(
      {.mean = Vector::Zero(2), .loadings = Matrix::Ones(2, 1), .noise_variance = Vector::Ones(2)});
  const TableSchema schema{.inputs = {"dose", "name", "site"},
                           .passed = {"name"},
                           .categories = {{"site", Categories({std::string("4.0"), true}, false)}},
                           .gap_words = {"n.d.", "1"},
                           .gap_codes = {1, -HUGE_VAL}};
  const TableSchema loaded =
      ModelFile::deserialize(ModelFile{.model = model, .schema = schema}.serialize()).schema;
  const Matrix rows = loaded.without_gap_codes(Matrix{{1, 1}, {-HUGE_VAL, 0}, {2, 0}});
  EXPECT_TRUE(std::isnan(rows(0, 0)) && std::isnan(rows(1, 0)));
  EXPECT_EQ(rows.array().isNaN().count(), 2);
  std::vector<Message> warnings;
  const std::vector<double> numbers = loaded.encode(
      "site", {4.0, std::string("TRUE"), std::string("x"), std::string("n.d."), std::string(" ")}, warnings);
  EXPECT_EQ(std::vector(numbers.begin(), numbers.begin() + 3), (std::vector<double>{0, 1, -1}));
  EXPECT_TRUE(std::isnan(numbers[3]) && std::isnan(numbers[4]));
  EXPECT_EQ(warnings.size(), 1U);
}

}  // namespace
}  // namespace lingauss
