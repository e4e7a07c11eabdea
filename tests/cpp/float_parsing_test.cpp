#include "io/text/float_parsing.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <random>

#include "io/text/number_text.h"

namespace lingauss {
namespace {

TEST(FloatParsing, BothWaysTakeTheSameTexts) {
  for (const auto parse : {parse_double, parse_double_by_strtod}) {
    EXPECT_EQ(parse("-.5e1"), -5);
    EXPECT_EQ(parse("5."), 5);
    EXPECT_EQ(parse("5e-324"), std::numeric_limits<double>::denorm_min());
    EXPECT_EQ(parse("-Infinity"), -std::numeric_limits<double>::infinity());
    EXPECT_TRUE(std::isnan(parse("NaN").value_or(0)));
    EXPECT_EQ(parse(std::string_view("125", 2)), 12);
    for (const char* text : {"", "-", ".", "+1", "--1", " 1", "1 ", "1,5", "0x10", "-0X1p3", "1e", "1e999",
                             "1e-999", "in", "NA"}) {
      EXPECT_FALSE(parse(text)) << text;
    }
    EXPECT_FALSE(parse(std::string_view("1\0", 2)));
  }
}

TEST(FloatParsing, StrtodReadsBackEveryDouble) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 10000; ++i) {
    const auto value = std::bit_cast<double>(random());
    if (std::isnan(value)) continue;
    std::string text;
    append_number(text, value);
    ASSERT_EQ(parse_double_by_strtod(text), value) << text;
  }
}

}  // namespace
}  // namespace lingauss
