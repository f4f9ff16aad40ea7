#include "runtime/io/text/text_format.h"

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace graft {
namespace {

using ::testing::HasSubstr;

// The text as Graft writes it, or the error.
std::string Reprint(std::string_view text, std::string_view type = "AttrValue") {
  absl::StatusOr<std::string> result = TextToBinary(text, type);
  if (result.ok()) result = BinaryToText(*result, type);
  return result.ok() ? *result : std::string(result.status().message());
}

TEST(TextFormat, ReadsEverySpellingOfAMessage) {
  const std::string clean = "list {\n  i: 1\n  i: -16\n  i: 8\n}\n";
  for (const std::string_view text :
       {"list { i: 1 i: -16 i: 8 }", "list: < i: [1, -0x10], i: 010; i: [] >", "\xef\xbb\xbflist{i:1\r\ni:- 16\r\ni:8}",
        "# one\rlist { # two\r i: [1, -16, 8] } # three"}) {
    EXPECT_EQ(Reprint(text), clean) << text;
  }
}

TEST(TextFormat, KeepsTheBitsOfFloats) {
  EXPECT_EQ(Reprint("list { f: [-0, 1e-45, 3.4028235e38, 1e39, -Infinity, .5f, 0.1] }"),
            "list {\n  f: -0\n  f: 1e-45\n  f: 3.4028235e+38\n  f: inf\n  f: -inf\n  f: 0.5\n  f: 0.1\n}\n");
  const std::string rounded_twice = "\x25\xfd\x43\xae\x15";
  EXPECT_EQ(*TextToBinary(*BinaryToText(rounded_twice, "AttrValue"), "AttrValue"), rounded_twice);
}

TEST(TextFormat, ReadsEveryEscape) {
  EXPECT_EQ(Reprint(R"(s: "\0\12a\101\x4\x41\?\'" 'b"' "\u00e9\ud83d\ude00")"),
            R"(s: "\000\naA\004A?\'b\"\303\251\360\237\230\200")"
            "\n");
}

TEST(TextFormat, EscapesAByteAnywhereInALongString) {
  for (const std::string escape : {R"(\")", R"(\')", R"(\\)", R"(\037)", R"(\177)", R"(\200)"}) {
    for (size_t place = 0; place <= 40; ++place) {
      const std::string text = "s: \"" + std::string(40, '~').insert(place, escape) + "\"\n";
      EXPECT_EQ(Reprint(text), text);
    }
  }
}

TEST(TextFormat, ReadsThePayloadOfAnAny) {
  EXPECT_THAT(Reprint("any_list { value { [type.googleapis.com/tensorflow.AssetFileDef] { filename: 'f' } } }",
                      "CollectionDef"),
              HasSubstr("type_url: \"type.googleapis.com/tensorflow.AssetFileDef\"\n    value: \"\\022\\001f\""));
}

TEST(TextFormat, SortsFieldsAndKeys) {
  EXPECT_EQ(Reprint("attr { key: 'b' value {} } attr { key: 'a' } name: 'n' attr { key: 'b' }", "NodeDef"),
            "name: \"n\"\nattr {\n  key: \"a\"\n}\nattr {\n  key: \"b\"\n}\n");
}

TEST(TextFormat, IndentsEachRepeatOfAnAttrForItsPlace) {
  const std::string attr = "attr { key: 'k' value { i: 1 } }";
  EXPECT_EQ(Reprint("node_def { " + attr + " } " + attr, "FunctionDef"),
            "node_def {\n  attr {\n    key: \"k\"\n    value {\n      i: 1\n    }\n  }\n}\n"
            "attr {\n  key: \"k\"\n  value {\n    i: 1\n  }\n}\n");
}

TEST(TextFormat, PrintsALongTextWhole) {
  std::string text;
  for (int i = 0; i < 10'000; ++i) {
    const std::string key = std::to_string(i % 3 == 0 ? 0 : i) + std::string(i % 1000 == 1 ? 70'000 : 0, 'x');
    text += "node {\n  attr {\n    key: \"" + key + "\"\n    value {\n      s: \"\\377\"\n    }\n  }\n}\n";
  }
  EXPECT_TRUE(Reprint(text, "GraphDef") == text);
}

TEST(TextFormat, MergesWhatTheWireRepeats) {
  const std::string joined = *TextToBinary("versions { producer: 1 min_consumer: 2 }", "GraphDef") +
                             *TextToBinary("versions { producer: 3 }", "GraphDef");
  EXPECT_EQ(*BinaryToText(joined, "GraphDef"), "versions {\n  producer: 3\n  min_consumer: 2\n}\n");
}

TEST(TextFormat, RefusesToLoseAnUnknownField) {
  EXPECT_THAT(BinaryToText("\x78\x01", "GraphDef").status().message(), HasSubstr("a GraphDef has field 15"));
}

TEST(TextFormat, NamesEachMistakeAndItsPlace) {
  EXPECT_EQ(Reprint("list {\r\n  shap {}"), "2:3: ListValue has no field 'shap'; did you mean 'shape'?");
  EXPECT_EQ(Reprint("type: DT_FLAOT"), "1:7: expected a DataType, but found 'DT_FLAOT'; did you mean 'DT_FLOAT'?");
  EXPECT_EQ(Reprint("i: 1.5"), "1:4: expected a whole number that fits in int64, but found '1.5'");
  EXPECT_THAT(Reprint("i: 9223372036854775808"), HasSubstr("fits in int64"));
  EXPECT_EQ(Reprint("b: yes"), "1:4: expected true or false, but found 'yes'");
  EXPECT_EQ(Reprint("i 1"), "1:3: expected ':', but found '1'");
  EXPECT_EQ(Reprint("i: 1 f: 2"), "1:6: this AttrValue already has a value, so it cannot have 'f'");
  EXPECT_EQ(Reprint("name: 'a' name: 'b'", "NodeDef"), "1:11: 'name' is given twice in this NodeDef");
  EXPECT_EQ(Reprint("s: 'é' 'a\n'"), "1:8: this string has no closing quote on its line");
  EXPECT_THAT(Reprint(R"(s: "C:\models")"), HasSubstr("1:7: this is not a valid escape"));
  EXPECT_EQ(Reprint("list {\n"), "2:1: the file ends before the '{' at 1:6 is closed; it may be truncated");
  EXPECT_THAT(Reprint("// note"), HasSubstr("a comment starts with '#'"));
}

TEST(TextFormat, RefusesDeepNesting) {
  std::string text;
  for (int i = 0; i < 100'000; ++i) text += "args {";
  EXPECT_EQ(Reprint(text, "FullTypeDef"), "1:606: this is nested more than 100 deep, which is Protobuf's limit");
}

}  // namespace
}  // namespace graft
