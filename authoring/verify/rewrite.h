// One rewrite that the engine made on a small graph: what TensorFlow is asked to judge.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "authoring/verify/ignored_attrs.h"
#include "authoring/verify/samples.h"
#include "compiler/compile.h"
#include "optimizer/rule_tests/test_graph.h"

namespace graft::verify {

struct Rewrite {
  TestGraph before;
  TestGraph after;
  // The shapes to feed, by input. Where one is missing, several are tried.
  std::map<std::string, Dims> shapes;
  std::set<IgnoredAttr> unusual;  // Those that `before` sets.
};

struct TestRewrite {
  std::string test;
  std::string rule;
  Rewrite rewrite;
};

// Each rewrite that the file's pass makes on the graphs of its tests. An input that is a dataset is given elements.
std::vector<TestRewrite> RewritesOfTests(const compiler::Compilation& compilation,
                                         std::span<const std::string> op_lists);

}  // namespace graft::verify
