#include "gpu_layout/op_table.h"

#include "absl/strings/str_split.h"
#include "gtest/gtest.h"

namespace graft::layout {
namespace {

TEST(OpTableTest, AgreesWithTheCatalogue) {
  const OpTable catalogue;
  int num_listed = 0;
  for (OpId op = 0; op < catalogue.size(); ++op) {
    const OpLayout* row = FindOpLayout(op);
    if (row == nullptr) continue;
    ++num_listed;
    const OpSchema& schema = *catalogue.schema(op);
    SCOPED_TRACE(schema.name);
    EXPECT_EQ(row->inputs.size(), schema.inputs.size());
    EXPECT_EQ(row->has_format(), schema.FindAttr("data_format") >= 0);
    EXPECT_EQ(row->has_format(), !row->gpu_types.empty());
    EXPECT_EQ(schema.facts & (fact::kEffects | fact::kRefInput | fact::kRefOutput), 0);
    for (const std::string_view name : absl::StrSplit(row->ops, ' ')) {
      EXPECT_EQ(FindOpLayout(catalogue.Find(name).value_or(catalogue.size())), row) << name;
    }
  }
  EXPECT_GT(num_listed, 150);
}

}  // namespace
}  // namespace graft::layout
