// What the fuzz target has found, each cut down to its cause.
#include <string>

#include "gtest/gtest.h"
#include "runtime/io/wire.h"
#include "tests/models/reader_oracle.h"

namespace graft {
namespace {

std::string Field(uint32_t number, std::string_view bytes) {
  std::string field;
  wire::AppendField(field, wire::Bytes(number), bytes);
  return field;
}

std::string Node(std::string_view name, const std::string& rest = "") {
  return Field(1, name) + Field(2, "Custom") + rest;
}

std::string Library(const std::string& function) { return Field(2, Field(1, function)); }

TEST(ReaderFindings, InputThatIsNotUtf8) {
  const std::string input = Field(3, "\xed");
  EXPECT_EQ(FindDisagreement(Field(1, Node("a", input))), "");
  EXPECT_EQ(FindDisagreement(Field(1, Node("", input))), "");
  EXPECT_EQ(FindDisagreement(Field(1, Node("a")) + Field(1, Node("a", input))), "");
  EXPECT_EQ(FindDisagreement(Field(1, Node("a", Field(3, "^a") + input))), "");
}

TEST(ReaderFindings, KeyGivenTwice) {
  const auto attr = [](std::string_view text) { return Field(5, Field(1, "k") + Field(2, Field(2, text))); };
  EXPECT_EQ(FindDisagreement(Field(1, Node("a", attr("first") + attr("last")))), "");
  EXPECT_EQ(FindDisagreement("node { attr { key: 'k' value { i: 1 } } attr { key: 'k' value { i: 2 } } }"), "");
}

TEST(ReaderFindings, FunctionWithNoName) {
  EXPECT_EQ(FindDisagreement(Library("")), "");
  EXPECT_EQ(FindDisagreement(Library(Field(3, Node("\xed")))), "");
}

}  // namespace
}  // namespace graft
