#include "optimizer/rule_tests/same_structure.h"

#include <algorithm>
#include <set>
#include <tuple>
#include <vector>

#include "schema/op_facts.h"

namespace graft {
namespace {

// Sorted by name.
std::vector<NamedValue> MeaningfulAttrs(const Kind& kind) {
  std::vector<NamedValue> attrs = kind.ListAttrs();
  std::erase_if(attrs, [&](const NamedValue& attr) {
    if (attr.name.starts_with('_')) return ClassifyInternalAttr(attr.name) == InternalAttr::kHint;
    const int index = kind.schema == nullptr ? -1 : kind.schema->FindAttr(attr.name);
    return index >= 0 && Identical(attr.value, kind.schema->attrs[index].default_value);
  });
  std::ranges::sort(attrs, {}, &NamedValue::name);
  return attrs;
}

class Comparison {
 public:
  Comparison(const Module& left, const Module& right) : left_(left), right_(right) {}

  bool Run(std::span<const Tensor> left, std::span<const Tensor> right) {
    if (!Schedule(left_.graph(), left, right_.graph(), right)) return false;
    while (!pending_.empty()) {
      const auto [left_graph, left_node, right_graph, right_node] = pending_.back();
      pending_.pop_back();
      if (!SameNode(*left_graph, left_node, *right_graph, right_node)) return false;
    }
    return true;
  }

 private:
  using Pair = std::tuple<const Graph*, NodeId, const Graph*, NodeId>;

  void Schedule(const Pair& pair) {
    if (seen_.insert(pair).second) pending_.push_back(pair);
  }

  bool Schedule(const Graph& left, std::span<const Tensor> from_left, const Graph& right,
                std::span<const Tensor> from_right) {
    return std::ranges::equal(from_left, from_right, [&](Tensor a, Tensor b) {
      Schedule({&left, a.node, &right, b.node});
      return a.port == b.port;
    });
  }

  bool SameFunction(std::string_view left_name, std::string_view right_name) {
    const Function* left = left_.FindFunction(left_name);
    const Function* right = right_.FindFunction(right_name);
    if (left == nullptr || right == nullptr) return left == right && left_name == right_name;
    const auto pair_up = [&](NodeId a, NodeId b) {
      Schedule({&left->body, a, &right->body, b});
      return true;
    };
    return std::ranges::equal(left->arguments, right->arguments, pair_up) &&
           std::ranges::equal(left->results, right->results, pair_up);
  }

  // What a func value fills in. Its other attrs only say how to run the function, and a test cannot spell them.
  static std::vector<NamedValue> Bindings(Value func) {
    std::vector<NamedValue> attrs(func.func().attrs.begin(), func.func().attrs.end());
    std::erase_if(attrs, [](const NamedValue& attr) { return attr.name.starts_with('_'); });
    return attrs;
  }

  bool SameValue(Value left, Value right) {
    if (left.type() != right.type()) return false;
    if (left.is(Value::Type::kFunc)) {
      return SameFunction(left.func().name, right.func().name) && SameAttrs(Bindings(left), Bindings(right));
    }
    if (!left.is(Value::Type::kList)) return Identical(left, right);
    return std::ranges::equal(left.items(), right.items(), [&](Value a, Value b) { return SameValue(a, b); });
  }

  bool SameAttrs(std::span<const NamedValue> left, std::span<const NamedValue> right) {
    return std::ranges::equal(left, right, [&](const NamedValue& a, const NamedValue& b) {
      return a.name == b.name && SameValue(a.value, b.value);
    });
  }

  static ptrdiff_t ArgumentIndex(const Module& module, const Graph& body, NodeId node) {
    const std::vector<NodeId>& arguments = module.FunctionOf(body)->arguments;
    return std::ranges::find(arguments, node) - arguments.begin();
  }

  bool SameNode(const Graph& left, NodeId a, const Graph& right, NodeId b) {
    if (!SameFunction(left_.ops().name(left.op(a)), right_.ops().name(right.op(b))) ||
        !SameAttrs(MeaningfulAttrs(left.kind(a)), MeaningfulAttrs(right.kind(b))) ||
        !Identical(left_.values()[left.device(a)], right_.values()[right.device(b)])) {
      return false;
    }
    if (left.Has(a, flag::kArgument) && right.Has(b, flag::kArgument)) {
      return ArgumentIndex(left_, left, a) == ArgumentIndex(right_, right, b);
    }
    if (left.kind(a).Is(fact::kFeedable) && left.Has(a, flag::kKept) && left.name(a) != right.name(b)) return false;
    return Schedule(left, left.inputs(a), right, right.inputs(b));
  }

  const Module& left_;
  const Module& right_;
  std::set<Pair> seen_;
  std::vector<Pair> pending_;
};

}  // namespace

bool SameStructure(const Module& left, std::span<const Tensor> left_results, const Module& right,
                   std::span<const Tensor> right_results) {
  return Comparison(left, right).Run(left_results, right_results);
}

}  // namespace graft
