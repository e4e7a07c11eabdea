#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <random>

#include "io/text/input.h"
#include "io/text/number_text.h"

namespace lingauss {
namespace {

TEST(FloatParsing, TakesWholeDecimalNumbersAlone) {
  EXPECT_EQ(parse_number("+1"), 1);
  EXPECT_EQ(parse_number("-.5e1"), -5);
  EXPECT_EQ(parse_number("5."), 5);
  EXPECT_EQ(parse_number("5e-324"), std::numeric_limits<double>::denorm_min());
  EXPECT_EQ(parse_number("-Infinity"), -std::numeric_limits<double>::infinity());
  EXPECT_TRUE(std::isnan(parse_number("NaN").value_or(0)));
  EXPECT_EQ(parse_number(std::string_view("125", 2)), 12);
  for (const char* text : {"", "-", ".", "++1", "+-1", "--1", " 1", "1 ", "1,5", "0x10", "-0X1p3", "1e",
                           "1e999", "1e-999", "in", "NA"}) {
    EXPECT_FALSE(parse_number(text)) << text;
  }
  EXPECT_FALSE(parse_number(std::string_view("1\0", 2)));
}

TEST(FloatParsing, ReadsBackEveryDouble) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 10000; ++i) {
    const auto value = std::bit_cast<double>(random());
    if (std::isnan(value)) continue;
    std::string text;
    append_number(text, value);
    ASSERT_EQ(parse_number(text), value) << text;
  }
}

}  // namespace
}  // namespace lingauss
