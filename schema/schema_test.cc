#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "gtest/gtest.h"
#include "schema/attr_codec.h"
#include "schema/constant.h"
#include "schema/op_ids.h"
#include "schema/op_table.h"

namespace graft {
namespace {

TEST(ValueTest, FloatsAreIdenticalByTheirBits) {
  EXPECT_TRUE(Identical(Value::Float(0.5), Value::Float(0.5)));
  EXPECT_FALSE(Identical(Value::Float(0.0), Value::Float(-0.0)));
}

TEST(ConstantTest, HowElementsAreStoredDoesNotMatter) {
  const std::array<int64_t, 1> dims = {3};
  const auto int8s = [&](std::string_view bytes) { return Constant{DType::kInt8, dims, bytes}; };
  const Constant whole = int8s("\1\2\2");
  const Constant repeating = int8s("\1\2");
  const Constant other = int8s("\1");
  EXPECT_TRUE(Identical(Value::Of(&whole), Value::Of(&repeating)));
  EXPECT_EQ(HashValue(Value::Of(&whole)), HashValue(Value::Of(&repeating)));
  EXPECT_FALSE(Identical(Value::Of(&whole), Value::Of(&other)));
  EXPECT_EQ(ElementAt(repeating, 2).integer(), 2);
  EXPECT_EQ(ElementAt(int8s(""), 2).integer(), 0);
}

TEST(ConstantTest, ANumberThatDoesNotFitIsRefused) {
  Arena arena;
  EXPECT_NE(MakeConstant(Value::Int(127), DType::kInt8, arena), nullptr);
  EXPECT_EQ(MakeConstant(Value::Int(128), DType::kInt8, arena), nullptr);
  EXPECT_EQ(MakeConstant(Value::Float(0.5), DType::kInt32, arena), nullptr);
}

TEST(AttrCodecTest, ValuesSurviveEncoding) {
  Arena arena;
  const std::array ints = {Value::Int(-1), Value::Int(INT64_MAX)};
  const std::array dims = {Value(), Value::Int(3)};
  const FuncRef func = {.name = "f"};
  for (const Value value : {Value::Bool(false), Value::Int(0), Value::Float(-0.0, DType::kFloat), Value::String(""),
                            Value::Of(DType::kHalf), Value::List({}), Value::List(ints), Value::Shape(dims),
                            Value::Shape({}), Value::UnrankedShape(), Value::Placeholder("T"), Value::Of(&func),
                            Value::Of(MakeConstant(Value::List(ints), DType::kInt64, arena))}) {
    const EncodedAttrValue encoded = EncodeAttrValue(value);
    const std::string bytes = encoded.head + std::string(encoded.payload);
    EXPECT_TRUE(Identical(DecodeAttrValue(bytes, arena).value_or(Value()), value)) << ToString(value);
  }
  EXPECT_FALSE(DecodeAttrValue("\x12\x05!", arena).has_value());
}

TEST(OpTableTest, EachOpOfTheCatalogueIsFoundByItsName) {
  const OpTable ops;
  for (OpId op = 0; op < op::kCatalogueSize; ++op) {
    ASSERT_NE(ops.schema(op), nullptr) << ops.name(op);
    EXPECT_EQ(ops.Find(ops.schema(op)->name), op);
  }
  EXPECT_EQ(ops.name(op::kConv2D), "Conv2D");
}

TEST(OpTableTest, FactsCorrectTheStatefulFlag) {
  const OpTable ops;
  EXPECT_NE(ops.schema(op::kFractionalMaxPool)->facts & fact::kEffects, 0U);
  EXPECT_EQ(ops.schema(op::kRangeDataset)->facts & fact::kEffects, 0U);
}

}  // namespace
}  // namespace graft
