#include "gpu_layout/variants.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "gpu_layout/convert.h"
#include "gpu_layout/function_header.h"
#include "schema/functional_ops.h"

namespace graft::layout {
namespace {

// Equal for two instances only if their variants would be the same.
using VariantKey = std::vector<int64_t>;

// Nodes keep their ids, so that what is known of the original holds for the copy.
void CopyBody(const Function& original, Function& copy) {
  constexpr NodeFlags kCopied[] = {flag::kColocated, flag::kControlOutput, flag::kArgument, flag::kResult,
                                   flag::kRedefined};
  const Graph& from = original.body;
  Graph& to = copy.body;
  to.Reserve(from.id_limit(), from.num_edges());
  for (NodeId node = 0; node < from.id_limit(); ++node) {
    NodeFlags flags = 0;
    for (const NodeFlags one : kCopied) flags |= from.Has(node, one) ? one : NodeFlags{0};
    to.AddParsed(from.name(node), from.kind(node), from.device(node), from.source(node), from.num_inputs(node),
                 from.num_controls(node), flags);
  }
  for (NodeId node = 0; node < from.id_limit(); ++node) {
    int index = 0;
    for (const Tensor input : from.all_inputs(node)) to.Connect(node, index++, input);
    if (!from.alive(node)) to.Erase(node);
  }
  copy.arguments = original.arguments;
  copy.results = original.results;
}

// The kind of a call that runs these functions, which are in the order of Call::callees.
const Kind& Calling(Module& module, const Kind& kind, std::span<const Function* const> callees) {
  Arena scratch;
  std::vector<Value> funcs;
  const auto next = [&](Value func) {
    return funcs.emplace_back(Value::Of(scratch.New(FuncRef{callees[funcs.size()]->name, func.func().attrs})));
  };
  // TensorFlow registers such a gradient for the original, and only in the process that traced it.
  std::vector<NamedValue> attrs = kind.ListAttrs();
  attrs.push_back({kGradientAttr, Value()});
  const FunctionalOp* op = FindFunctionalOp(kind.op);
  if (op == nullptr) return module.kinds().Make(module.ops().Intern(callees[0]->name), attrs);
  for (const std::string_view name : op->callee_attrs()) {
    const Value old = kind.attr(name);
    std::ranges::for_each(old.items(), next);
    attrs.push_back({name, old.is(Value::Type::kList) ? Value::List(funcs) : next(old)});
  }
  return module.kinds().Make(kind.op, attrs);
}

// Symbols are numbered in the order in which they are met: only which of them are equal matters.
void AppendArguments(const Instance& instance, const Function& function, VariantKey& key) {
  absl::flat_hash_map<Dim, Dim> symbols = {{kUnknownDim, kUnknownDim}};
  const auto append = [&](std::span<const Dim> dims) {
    for (const Dim dim : dims) {
      key.push_back(IsKnown(dim) ? dim : symbols.try_emplace(dim, kUnknownDim + std::ssize(symbols)).first->second);
    }
  };
  for (const NodeId argument : function.arguments) {
    for (const TensorInfo* info = &instance.classifier.InfoOf({argument, 0}); info != nullptr; info = info->variable) {
      key.insert(key.end(), {info->rank, info->num_values, info->variable == nullptr ? 0 : 1});
      append(info->dims());
      append(info->values());
    }
  }
}

class TreeConverter {
 public:
  explicit TreeConverter(PassContext& context) : context_(context), module_(context.module()) {}

  Converted Run(const std::deque<Plan>& plans) {
    // Variants are copied from the originals, and planned on them, so those change last.
    std::vector<std::vector<const Function*>> variants;
    for (const Plan& plan : plans) {
      std::vector<const Function*>& of_tree = variants.emplace_back(plan.tree().size());
      for (size_t i = plan.tree().size() - 1; i > 0; --i) {
        if (plan.IsUsed(plan.tree()[i])) of_tree[i] = VariantFor(plan, plan.tree()[i], of_tree);
      }
    }
    for (size_t i = 0; i < plans.size(); ++i) {
      const Instance& root = plans[i].tree().front();
      Function* function = module_.FunctionOf(root.graph());
      ConvertInstance(plans[i], root, function == nullptr ? module_.graph() : function->body, variants[i]);
    }
    return converted_;
  }

 private:
  // `variants` has those of the instance's callees, by their index in the tree.
  const Function* VariantFor(const Plan& plan, const Instance& instance, std::span<const Function* const> variants) {
    const Function& original = *module_.FunctionOf(instance.graph());
    VariantKey key = {original.body.id()};
    AppendArguments(instance, original, key);
    for (int index = 0; index < std::ssize(instance.candidates.roles()); ++index) {
      const Role& role = instance.candidates.roles()[index];
      if (plan.Turns(instance, index)) key.insert(key.end(), {role.node, role.first_port, role.num_outputs});
    }
    for (const Site& site : instance.sites) {
      if (!plan.Crosses(site)) continue;
      for (const Instance* callee : site.callees) key.push_back(-variants[callee->index]->body.id());
    }
    const auto [entry, is_new] = made_.try_emplace(std::move(key));
    if (!is_new) return entry->second;

    const Layout to = instance.classifier.to();
    std::unique_ptr<Function> copy = module_.NewFunction(absl::StrCat(original.name, SuffixOf(to)));
    std::vector<int> turned_ranks;
    for (const NodeId argument : original.arguments) {
      const bool turns = plan.Turns(instance, instance.candidates.AtOutput({argument, 0}));
      turned_ranks.push_back(turns ? instance.candidates.OutputRank({argument, 0}) : 0);
    }
    CopyHeader(module_, original, *copy, turned_ranks, to);
    CopyBody(original, *copy);
    Function& variant = module_.AddFunction(std::move(copy));
    ConvertInstance(plan, instance, variant.body, variants);
    return entry->second = &variant;
  }

  void ConvertInstance(const Plan& plan, const Instance& instance, Graph& graph,
                       std::span<const Function* const> variants) {
    for (const Site& site : instance.sites) {
      if (!plan.Crosses(site)) continue;
      std::vector<const Function*> callees;
      for (const Instance* callee : site.callees) callees.push_back(variants[callee->index]);
      graph.SetKind(site.node, Calling(module_, graph.kind(site.node), callees));
    }
    bool any_turns = false;
    for (int index = 0; index < std::ssize(instance.candidates.roles()); ++index) {
      if (!plan.Turns(instance, index)) continue;
      const Form form = instance.candidates.roles()[index].op->form;
      any_turns = true;
      converted_.ops += form == Form::kBoundary ? 0 : 1;
      converted_.convolutions += form <= Form::kDepthwise ? 1 : 0;
    }
    if (any_turns) Convert(context_, graph, plan, instance);
  }

  PassContext& context_;
  Module& module_;
  absl::flat_hash_map<VariantKey, const Function*> made_;
  Converted converted_;
};

}  // namespace

Converted ConvertAll(PassContext& context, const std::deque<Plan>& plans) { return TreeConverter(context).Run(plans); }

}  // namespace graft::layout
