#include "authoring/explain/pattern.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/definitions.h"
#include "compiler/words.h"
#include "optimizer/rule_tests/rule_syntax.h"
#include "runtime/analysis/constants.h"
#include "runtime/analysis/shapes/shapes.h"
#include "schema/constant.h"
#include "schema/op_ids.h"

namespace graft::explain {
namespace {

using Type = Value::Type;

// These keep a pattern well within the size that the compiler takes.
constexpr size_t kMaxOps = 200;
constexpr int kMaxListed = 16;
constexpr size_t kLongestLiteral = 80;
constexpr size_t kLineWidth = 100;

// The checker takes a variable of one of these names for a mistaken dtype or padding.
constexpr std::array<std::string_view, 5> kMisleading = {"int", "float16", "float32", "float64", "same"};

// Text that may be broken between its parts.
struct Term {
  std::string open;
  std::vector<Term> parts;
  std::string close;

  std::string OneLine() const {
    return absl::StrCat(
        open, absl::StrJoin(parts, ", ", [](std::string* out, const Term& part) { *out += part.OneLine(); }), close);
  }

  void LayOut(size_t indent, std::string_view after, std::vector<std::string>& lines) const {
    const std::string margin(indent, ' ');
    std::string line = absl::StrCat(margin, OneLine(), after);
    if (line.size() <= kLineWidth || parts.empty()) return lines.push_back(std::move(line));
    lines.push_back(margin + open);
    for (const Term& part : parts) part.LayOut(indent + 2, &part == &parts.back() ? "" : ",", lines);
    lines.push_back(absl::StrCat(margin, close, after));
  }
};

bool IsLiteral(Value value) {
  if (value.is(Type::kList)) return std::ranges::all_of(value.items(), IsLiteral);
  if (value.is(Type::kDType))
    return DTypeNamed(ToString(value)) == value.dtype() && value.dtype() != DType::kInvalid && !IsRef(value.dtype());
  return value.is_number() || value.is(Type::kBool) || value.is(Type::kString) || value.is(Type::kShape);
}

std::optional<std::string> SpellLiteral(Value value) {
  std::string text = IsLiteral(value) ? ToString(value) : "";
  return !text.empty() && text.size() <= kLongestLiteral ? std::optional(std::move(text)) : std::nullopt;
}

// Recurses only as deep as the pattern.
class PatternWriter {
 public:
  explicit PatternWriter(const Place& root)
      : module_(*root.module), graph_(*root.graph), root_(root.node), shapes_(module_) {}

  std::vector<std::string> Write(int depth) {
    if (!HasSignature(root_)) {
      return {absl::StrCat("n @ _ where op(n) == ", ToString(Value::String(module_.ops().name(graph_.op(root_)))))};
    }
    ChooseOps(depth);
    const Term pattern = WriteOp({root_, 0});
    pattern.LayOut(0, "", lines_);
    return std::move(lines_);
  }

 private:
  struct Op {
    int depth = 0;
    int uses = 0;  // Within the pattern.
    std::string name;
    std::optional<int> written_port;
  };

  bool HasSignature(NodeId node) const {
    return graph_.well_formed(node) && !graph_.kind(node).Is(fact::kOpaque) &&
           graph_.kind(node).schema->name.find_first_of("`\n") == std::string_view::npos;
  }

  // The compiler knows nothing of a library function but its name.
  bool IsFunction(NodeId node) const { return module_.FindFunction(graph_.kind(node).schema->name) != nullptr; }

  bool MayLookInto(Tensor tensor) const {
    const Kind& kind = graph_.kind(tensor.node);
    return HasSignature(tensor.node) && (kind.num_outputs == 1 || !IsFunction(tensor.node)) &&
           tensor.port < kind.num_outputs && kind.op != op::kConst &&
           !graph_.Has(tensor.node, flag::kFed | flag::kArgument) &&
           !kind.Is(fact::kFeedable | fact::kVariable | fact::kControlFlow);
  }

  // No rule fires on ops that name different devices.
  bool JoinsDevice(NodeId node) {
    if (device_ == kEmptyString) device_ = graph_.device(node);
    return graph_.device(node) == kEmptyString || graph_.device(node) == device_;
  }

  std::span<const Tensor> InputAt(NodeId node, size_t position) const {
    const std::span<const int> starts = graph_.kind(node).input_starts;
    return graph_.inputs(node).first(starts[position + 1]).subspan(starts[position]);
  }

  // Breadth first, so that the ops left out are the furthest.
  void ChooseOps(int max_depth) {
    std::vector<NodeId> queue = {root_};
    ops_[root_].depth = 1;
    for (size_t next = 0; next < queue.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows.
      const NodeId node = queue[next];
      const int depth = ops_[node].depth;
      for (size_t position = 0; position < graph_.kind(node).schema->inputs.size(); ++position) {
        if (InputAt(node, position).size() > kMaxListed) continue;
        for (const Tensor input : InputAt(node, position)) {
          if (!ops_.contains(input.node) && depth < max_depth && queue.size() < kMaxOps && MayLookInto(input) &&
              JoinsDevice(input.node)) {
            ops_[input.node].depth = depth + 1;
            queue.push_back(input.node);
          }
          if (const auto op = ops_.find(input.node); op != ops_.end()) ++op->second.uses;
        }
      }
    }
    for (const NodeId node : queue) {
      if (Op& op = ops_[node]; op.uses > 1) op.name = NewName(graph_.kind(node).schema->name);
    }
    if (queue.size() <= kMaxPatternDepth) return;
    // Were each op written out where it first occurs, so many might nest too deep. It goes where it is nearest the
    // root.
    for (const NodeId node : queue) {
      for (size_t position = 0; position < graph_.kind(node).schema->inputs.size(); ++position) {
        if (InputAt(node, position).size() > kMaxListed) continue;
        for (const Tensor& input : InputAt(node, position)) {
          const auto op = ops_.find(input.node);
          if (op == ops_.end() || op->second.written_port || input.node == root_) continue;
          op->second.written_port = input.port;
          written_at_.insert(&input);
        }
      }
    }
  }

  std::string NewName(std::string_view hint) {
    std::string stem = absl::AsciiStrToLower(hint.substr(std::min(hint.find_first_not_of('_'), hint.size())));
    const auto is_word = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
    if (stem.empty() || !absl::ascii_isalpha(stem[0]) || !std::ranges::all_of(stem, is_word)) stem = "x";
    std::string name = stem;
    for (int suffix = 2;
         !compiler::IsFreeWord(name) || absl::c_linear_search(kMisleading, name) || !names_.insert(name).second;
         ++suffix) {
      name = absl::StrCat(stem, absl::ascii_isdigit(stem.back()) ? "_" : "", suffix);
    }
    return name;
  }

  // For a node that has been named with another of its outputs.
  std::string ReadOutput(Tensor tensor) const {
    const std::string selection = SpellOutput(module_, graph_, tensor);
    return selection.empty() ? absl::StrCat(".", graph_.kind(tensor.node).schema->outputs[0].name) : selection;
  }

  Term WriteOp(Tensor tensor) {
    const NodeId node = tensor.node;
    const Kind& kind = graph_.kind(node);
    const Op op = ops_[node];
    const bool shared = node != root_ && (graph_.num_data_uses(node) > op.uses || graph_.Has(node, flag::kKept));
    Term term = {
        .open = absl::StrCat(
            op.name, op.name.empty() ? "" : " @ ", shared ? "shared " : "",
            IsFunction(node) ? absl::StrCat("`", kind.schema->name, "`") : compiler::SpellOp(kind.schema->name), "("),
        .close = absl::StrCat(")", node == root_ ? "" : SpellOutput(module_, graph_, tensor))};
    for (size_t position = 0; position < kind.schema->inputs.size(); ++position) {
      const ArgDef& input = kind.schema->inputs[position];
      term.parts.push_back(input.is_list() ? WriteList(InputAt(node, position), input.name)
                                           : WriteTensor(InputAt(node, position).front(), input.name, true));
    }
    for (int index = 0; index < std::ssize(kind.attrs); ++index) {
      if (!kind.IsSignificant(index) || IsFunction(node)) continue;
      const AttrDef& attr = kind.schema->attrs[index];
      const Value value = kind.attr_at(index);
      std::optional<std::string> text = attr.Allows(value) ? SpellLiteral(value) : std::nullopt;
      if (!text) Comment(text.emplace(NewName(attr.name)), Abridged(ToString(value)));
      term.parts.push_back({absl::StrCat(attr.name, " = ", *text)});
    }
    return term;
  }

  Term WriteList(std::span<const Tensor> items, std::string_view hint) {
    if (items.size() > kMaxListed) {
      Term list = {NewName(hint)};
      Comment(list.open, absl::StrCat(items.size(), " tensors"));
      return list;
    }
    // A list of nothing but literals is one literal, whose items must be alike.
    const bool has_other = std::ranges::any_of(items, [&](Tensor item) { return !SpellConstant(item); });
    Term list = {.open = "[", .close = "]"};
    for (const Tensor& item : items) list.parts.push_back(WriteTensor(item, hint, has_other));
    return list;
  }

  Term WriteTensor(const Tensor& edge, std::string_view hint, bool may_be_literal) {
    if (written_at_.contains(&edge)) return WriteOp(edge);
    if (const auto op = ops_.find(edge.node); op != ops_.end() && edge.node != root_) {
      if (!op->second.written_port) {
        op->second.written_port = edge.port;
        return WriteOp(edge);
      }
      return {op->second.name + (edge.port == op->second.written_port ? "" : ReadOutput(edge))};
    }
    if (std::optional<std::string> literal = may_be_literal ? SpellConstant(edge) : std::nullopt) return {*literal};
    std::string& name = variables_[std::pair(edge.node, edge.port)];
    if (name.empty()) Comment(name = NewName(hint), DescribeTensor(edge));
    return {name};
  }

  std::optional<std::string> SpellConstant(Tensor tensor) {
    const Constant* constant = graph_.op(tensor.node) == op::kConst ? FindConstant(graph_, tensor) : nullptr;
    if (constant == nullptr || constant->num_elements() > kMaxListed || constant->num_elements() == 0 ||
        constant->dims.size() > 4)
      return std::nullopt;
    return SpellLiteral(ToNestedLists(*constant, arena_));
  }

  std::string DescribeTensor(Tensor tensor) {
    const DType type = DTypeOf(graph_, tensor);
    const Value shape = shapes_.ShapeOf(graph_, tensor);
    return absl::StrCat(
        type == DType::kInvalid ? "a tensor" : InfoOf(type).name,
        shape.has_items() ? ToString(shape) : " of unknown shape", " from ",
        graph_.Has(tensor.node, flag::kArgument) ? "the argument" : module_.ops().name(graph_.op(tensor.node)), " ",
        ToString(Value::String(graph_.name(tensor.node))));
  }

  static std::string Abridged(const std::string& text) {
    return text.size() <= kLongestLiteral ? text : text.substr(0, kLongestLiteral) + "...";
  }

  void Comment(std::string_view name, std::string_view text) {
    lines_.push_back(absl::StrCat("// ", name, ": ", text));
  }

  const Module& module_;
  const Graph& graph_;
  NodeId root_;
  ValueId device_ = graph_.device(root_);
  Shapes shapes_;
  Arena arena_;
  absl::flat_hash_map<NodeId, Op> ops_;
  absl::flat_hash_set<const Tensor*> written_at_;  // Edges of the graph.
  absl::flat_hash_map<std::pair<NodeId, int>, std::string> variables_;
  absl::flat_hash_set<std::string> names_;
  std::vector<std::string> lines_;
};

}  // namespace

std::vector<std::string> PatternAt(const Place& root, int depth) { return PatternWriter(root).Write(depth); }

}  // namespace graft::explain
