#include "runtime/graph/graph.h"

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <string_view>
#include <tuple>
#include <vector>

#include "gtest/gtest.h"
#include "runtime/graph/module.h"
#include "runtime/graph/order.h"
#include "schema/op_ids.h"

namespace graft {
namespace {

class GraphTest : public testing::Test {
 protected:
  const Kind& KindOf(OpId op) { return module_.kinds().Make(op, {{"T", Value::Of(DType::kFloat)}}); }

  void ExpectUsesMirrorInputs() {
    std::multiset<std::tuple<NodeId, int, NodeId, int>> inputs;
    std::multiset<std::tuple<NodeId, int, NodeId, int>> uses;
    for (const NodeId node : TopologicalOrder(graph_)) {
      int index = 0;
      for (const Tensor input : graph_.all_inputs(node)) inputs.emplace(input.node, input.port, node, index++);
      int data_uses = 0;
      for (const Use use : graph_.uses(node)) {
        uses.emplace(node, use.port, use.consumer, use.index);
        data_uses += use.port != kControlPort ? 1 : 0;
      }
      ASSERT_EQ(graph_.num_data_uses(node), data_uses);
    }
    ASSERT_EQ(inputs, uses);
    ASSERT_EQ(graph_.num_edges(), std::ssize(inputs));
  }

  Module module_;
  Graph& graph_ = module_.graph();
};

TEST_F(GraphTest, UseListsFollowRandomEdits) {
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): the test must repeat.
  const Kind& kind = KindOf(op::kAddN);
  std::vector<NodeId> live = {graph_.AddNamed("first", kind, {})};
  for (int step = 0; step < 500; ++step) {
    live.push_back(graph_.Add(live[0], kind, {Tensor{live[random() % live.size()], 0}}));
    const size_t index = 1 + (random() % (live.size() - 1));
    const NodeId node = live[index];
    const NodeId earlier = live[random() % index];
    switch (random() % 5) {
      case 0:
        graph_.SetInputs(node, std::vector<Tensor>(1 + (random() % 4), {earlier, 1}));
        break;
      case 1:
        graph_.SetControls(node, std::vector<NodeId>(random() % 3, earlier));
        break;
      case 2:
        graph_.AddControl(node, earlier);
        break;
      case 3:
        graph_.SetInput(node, 0, {earlier, 0});
        break;
      default:
        graph_.ReplaceAllUses(node, earlier);
        graph_.Erase(node);
        std::erase(live, node);
    }
    if (step % 10 == 0) ExpectUsesMirrorInputs();
  }
  std::set<std::string_view> names;
  for (const NodeId node : live) {
    names.insert(graph_.name(node));
    EXPECT_EQ(graph_.Find(graph_.name(node)), node);
  }
  EXPECT_EQ(names.size(), live.size());
  EXPECT_EQ(graph_.num_nodes(), std::ssize(live));
}

TEST_F(GraphTest, NodesThatTakeOverTheRoomOfErasedOnesKeepTheirOwnInputs) {
  std::mt19937 random(2);  // NOLINT(cert-msc51-cpp): the test must repeat.
  const Kind& kind = KindOf(op::kAddN);
  const NodeId source = graph_.AddNamed("source", kind, {});
  int32_t port = 0;
  const auto new_inputs = [&] {
    std::vector<Tensor> inputs(random() % (random() % 3 == 0 ? 100 : 7));
    for (Tensor& input : inputs) input = {source, port++};
    return inputs;
  };
  std::map<NodeId, std::vector<Tensor>> expected;
  for (int step = 0; step < 3000; ++step) {
    const std::vector<Tensor> inputs = new_inputs();
    expected[graph_.Add(source, kind, inputs)] = inputs;
    const auto chosen =
        std::prev(expected.end(), 1 + static_cast<int>(random() % std::min<size_t>(expected.size(), 5)));
    if (random() % 2 == 0) {
      graph_.Erase(chosen->first);
      expected.erase(chosen);
    } else {
      graph_.SetInputs(chosen->first, chosen->second = new_inputs());
      graph_.AddControl(chosen->first, source);
    }
  }
  for (const auto& [node, inputs] : expected) EXPECT_TRUE(std::ranges::equal(graph_.inputs(node), inputs)) << node;
  ExpectUsesMirrorInputs();
}

TEST_F(GraphTest, AnEdgeFromANewNodeChangesTheOrder) {
  const NodeId first = graph_.AddNamed("first", KindOf(op::kNeg), {});
  const NodeId last = graph_.AddNamed("last", KindOf(op::kNeg), {Tensor{first, 0}});
  const NodeId between = graph_.Add(first, KindOf(op::kNeg), {Tensor{first, 0}});
  EXPECT_EQ(TopologicalOrder(graph_), (std::vector{first, last, between}));
  graph_.SetInput(last, 0, {between, 0});
  EXPECT_EQ(TopologicalOrder(graph_), (std::vector{first, between, last}));
}

TEST_F(GraphTest, EqualKindsAreOneWhetherTheirValuesWereNewOrNot) {
  std::mt19937 random(3);  // NOLINT(cert-msc51-cpp): the test must repeat.
  std::map<std::pair<int, int>, const Kind*> first_made;
  for (int step = 0; step < 2000; ++step) {
    const std::pair<int, int> seeds(random() % (1 + (step / 20)), random() % 4);
    const Kind& kind = module_.kinds().Make(op::kRandomUniform,
                                            {{"seed", Value::Int(seeds.first)}, {"seed2", Value::Int(seeds.second)}});
    ASSERT_EQ(first_made.try_emplace(seeds, &kind).first->second, &kind);
  }
  EXPECT_EQ(module_.kinds().size(), first_made.size());
}

TEST_F(GraphTest, AFunctionIsFoundOnlyWhileItIsInTheLibrary) {
  auto drafted = module_.NewFunction("f");
  EXPECT_EQ(module_.FindFunction("f"), nullptr);
  Function& added = module_.AddFunction(std::move(drafted));
  EXPECT_EQ(module_.FindFunction("f"), &added);
  module_.RemoveFunctions({&added});
  EXPECT_EQ(module_.FindFunction("f"), nullptr);
  EXPECT_NE(module_.NewFunction("f")->name, "f");
}

TEST_F(GraphTest, AnErasedNameIsNotGivenAgain) {
  graph_.Erase(graph_.AddNamed("a", KindOf(op::kNeg), {}));
  EXPECT_NE(graph_.name(graph_.AddNamed("a", KindOf(op::kNeg), {})), "a");
  EXPECT_EQ(graph_.Find("a"), kNoNode);
}

TEST_F(GraphTest, OnlyACycleThroughNextIterationIsALoop) {
  const NodeId merge = graph_.AddNamed("merge", KindOf(op::kMerge), {});
  const NodeId next = graph_.AddNamed("next", KindOf(op::kNextIteration), {Tensor{merge, 0}});
  graph_.SetInputs(merge, {Tensor{next, 0}});
  NodeId on_cycle = kNoNode;
  EXPECT_EQ(TopologicalOrder(graph_, &on_cycle), (std::vector{merge, next}));
  EXPECT_EQ(on_cycle, kNoNode);
  graph_.SetKind(next, KindOf(op::kNeg));
  TopologicalOrder(graph_, &on_cycle);
  EXPECT_NE(on_cycle, kNoNode);
}

TEST_F(GraphTest, KindsThatMeanTheSameHaveOneCanonicalForm) {
  KindTable& kinds = module_.kinds();
  const Kind& plain = KindOf(op::kMatMul);
  const Kind& spelled = kinds.With(plain, {{"transpose_a", Value::Bool(false)}});
  const Kind& transposed = kinds.With(plain, {{"transpose_a", Value::Bool(true)}});
  EXPECT_EQ(&plain, &KindOf(op::kMatMul));
  EXPECT_NE(&plain, &spelled);
  EXPECT_EQ(&kinds.Canonical(plain), &kinds.Canonical(spelled));
  EXPECT_NE(&kinds.Canonical(plain), &kinds.Canonical(transposed));
  EXPECT_FALSE(spelled.has_significant_attrs);
  EXPECT_TRUE(transposed.has_significant_attrs);
}

TEST_F(GraphTest, ManyResultsGetNamesOfTheirOwn) {
  const auto function = module_.NewFunction("f");
  const Tensor argument = module_.AddArgument(*function, "r_40", DType::kFloat);
  std::set<std::string_view> names = {"r_40"};
  for (int i = 0; i < 100; ++i) {
    module_.AddResult(*function, i % 2 == 0 ? "r" : "r_50", DType::kFloat, argument);
    EXPECT_TRUE(names.insert(function->body.name(function->results.back())).second) << i;
  }
}

}  // namespace
}  // namespace graft
