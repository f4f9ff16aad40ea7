// The recipe for the stages of tf.data pipelines. Each component of an element is an int64 tensor.
#include <algorithm>
#include <string>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "authoring/verify/sketch.h"
#include "schema/constant.h"
#include "schema/op_ids.h"

namespace graft::verify {
namespace {

constexpr Value kInt64 = Value::Of(DType::kInt64);

Value Types(size_t count, Arena& arena) { return Value::List(arena.CopyArray<Value>(std::vector(count, kInt64))); }

Value Shapes(const std::vector<Dims>& components, Arena& arena) {
  const std::span<Value> shapes = arena.Allocate<Value>(components.size());
  for (size_t i = 0; i < shapes.size(); ++i) shapes[i] = ShapeValue(components[i], arena);
  return Value::List(shapes);
}

// A function of an element's components and then of what its stage captures.
class StageFunction {
 public:
  StageFunction(Module& module, std::string_view name, size_t num_components, size_t num_captured)
      : module_(module), function_(module.NewFunction(name)) {
    for (size_t i = 0; i < num_components; ++i)
      components_.push_back(module.AddArgument(*function_, "i", DType::kInt64));
    first = components_[0];
    for (size_t i = 0; i < num_captured; ++i)
      first = Apply(op::kAddV2, {first, module.AddArgument(*function_, "c", DType::kInt64)});
  }

  Tensor Literal(Value value, DType type = DType::kInt64) {
    return Add(module_.kinds().MakeConst(*MakeConstant(value, type, module_.arena())), {});
  }
  Tensor Int(int64_t value) { return Literal(Value::Int(value)); }
  Tensor Apply(OpId op, Items<Tensor> inputs, Items<NamedValue> attrs = {{"T", kInt64}}) {
    return Add(module_.kinds().Make(op, attrs), inputs);
  }
  // The sum of `first`, whatever its shape.
  Tensor Total() {
    const Tensor flat = Apply(op::kReshape, {first, Literal(IntList({-1}, module_.arena()), DType::kInt32)});
    return Apply(op::kSum, {flat, Literal(Value::Int(0), DType::kInt32)});
  }
  // With `others`, the components after the first are returned too.
  Value Return(Tensor result, bool others = false) {
    module_.AddResult(*function_, "result", function_->body.kind(result.node).output_type(0), result);
    for (size_t i = 1; others && i < components_.size(); ++i)
      module_.AddResult(*function_, "result", DType::kInt64, components_[i]);
    return Value::Of(module_.arena().New(FuncRef{module_.AddFunction(std::move(function_)).name}));
  }

  Tensor first;  // The first component, plus all that is captured.

 private:
  Tensor Add(const Kind& kind, Items<Tensor> inputs) { return {function_->body.AddNamed("node", kind, inputs)}; }

  Module& module_;
  std::unique_ptr<Function> function_;
  std::vector<Tensor> components_;
};

Value MapFunction(Sketch& s, std::vector<Dims>& components, size_t captured) {
  constexpr std::string_view kNames[] = {"negate", "pass", "square", "increment", "fail_at_3", "count_up_to"};
  const std::string_view name = s.Among("function", kNames);
  StageFunction f(s.module(), name, components.size(), captured);
  if (name == "negate") return f.Return(f.Apply(op::kNeg, {f.first}), true);
  if (name == "pass") return f.Return(f.Apply(op::kIdentity, {f.first}), true);
  if (name == "square") return f.Return(f.Apply(op::kSquare, {f.first}), true);
  if (name == "increment") return f.Return(f.Apply(op::kAddV2, {f.first, f.Int(1)}), true);
  if (name == "fail_at_3")
    return f.Return(f.Apply(op::kFloorDiv, {f.Int(60), f.Apply(op::kSub, {f.first, f.Int(3)})}), true);
  components[0] = {-1};
  const Tensor limit = f.Apply(op::kFloorMod, {f.Total(), f.Int(3)});
  return f.Return(f.Apply(op::kRange, {f.Int(0), limit, f.Int(1)}, {{"Tidx", kInt64}}), true);
}

Value Predicate(Sketch& s, size_t components, size_t captured) {
  constexpr std::string_view kNames[] = {"is_positive", "is_odd", "is_small", "fails_at_0"};
  const std::string_view name = s.Among("predicate", kNames);
  StageFunction f(s.module(), name, components, captured);
  if (name == "is_small") return f.Return(f.Apply(op::kLess, {f.Total(), f.Int(5)}));
  Tensor number = f.Total();
  if (name == "is_odd") number = f.Apply(op::kFloorMod, {number, f.Int(2)});
  if (name == "fails_at_0") number = f.Apply(op::kFloorDiv, {f.Int(6), number});
  return f.Return(f.Apply(op::kGreater, {number, f.Int(0)}));
}

// For flat_map and interleave.
Value DatasetFunction(Sketch& s, std::vector<Dims>& components, size_t captured) {
  StageFunction f(s.module(), "two_from", components.size(), captured);
  components = {{}};
  Arena& arena = s.module().arena();
  const Tensor start = f.Total();
  return f.Return(f.Apply(op::kRangeDataset, {start, f.Apply(op::kAddV2, {start, f.Int(2)}), f.Int(1)},
                          {{"output_types", Types(1, arena)}, {"output_shapes", Shapes(components, arena)}}));
}

// Values for the inputs that steer a stage, by name and the plainest first.
const Dims& UsualValues(std::string_view input) {
  static const absl::NoDestructor<absl::flat_hash_map<std::string_view, Dims>> kValues({
      {"", {1, 2, 3}},
      {"batch_size", {2, 1, 3, 4}},
      {"buffer_size", {2, 1, 4, 0, -1}},
      {"count", {2, 1, 0, 3, -1, 5}},
      {"drop_remainder", {0, 1}},
      {"index", {0, 0, 1}},
      {"num_parallel_calls", {1, 2, 3, -1}},
      {"sloppy", {0}},
      {"start", {0}},
      {"step", {1}},
      {"stop", {4, 2, 7, 10, 12, 0}},
  });
  return kValues->at(kValues->contains(input) ? input : "");
}

void Stage(Sketch& s) {
  const OpSchema& op = s.op();
  const auto named = [&](std::string_view part) { return absl::StrContains(op.name, part); };
  std::vector<Dims> components;
  absl::flat_hash_map<std::string_view, int64_t> given;
  size_t captured = 0;
  // An order that is left open could not be compared, so a stage that must be sloppy makes one call at a time.
  const bool is_sloppy = s.Attr("sloppy", Value::Bool(false)).is_true();
  for (int input = 0; input < std::ssize(op.inputs); ++input) {
    const ArgDef& arg = op.inputs[input];
    if (arg.type == DType::kVariant) {
      const std::vector<Dims> more = s.Elements(input);
      if (components.empty() || named("Zip")) components = more;
    } else if (arg.name == "components") {
      components = s.List(input, 1, [&](std::span<const Dims> /*earlier*/) { return s.AtLeast(1); });
      for (Dims& dims : components) dims.erase(dims.begin(), dims.begin() + (named("Slice") && !dims.empty() ? 1 : 0));
    } else if (arg.is_list()) {
      captured = s.List(input, s.OneOf("captured", {0, 0, 1}), [](std::span<const Dims>) { return Dims{}; }).size();
    } else if (arg.type == DType::kString) {
      s.Ints(input, {}, {});
    } else if (arg.type == DType::kResource) {
      s.Input(input, {});
    } else {
      int64_t value = s.Among(arg.name, UsualValues(arg.name));
      if (arg.name == "stop") value = s.Count(value);
      if (arg.name == "num_parallel_calls" && is_sloppy) value = 1;
      given[arg.name] = s.Scalar(input, value);
    }
  }
  if (components.empty()) components = {{}};
  if (op.FindAttr("predicate") >= 0) s.Attr("predicate", Predicate(s, components.size(), captured));
  if (op.FindAttr("f") >= 0) {
    const bool nests = named("FlatMap") || named("Interleave");
    s.Attr("f", nests ? DatasetFunction(s, components, captured) : MapFunction(s, components, captured));
  }
  for (Dims& dims : components) {
    if (given.contains("batch_size"))
      dims.insert(dims.begin(), given["drop_remainder"] != 0 ? given["batch_size"] : -1);
    if (named("Unbatch") && !dims.empty()) dims.erase(dims.begin());
  }
  // As Python sets them.
  s.Attr("preserve_cardinality", Value::Bool(!s.OnceIn(4, "may end")));
  s.Attr("log_warning", Value::Bool(false));
  s.Attr("slack_period", Value::Int(0));
  s.Attr("output_types", Types(components.size(), s.module().arena()));
  s.Attr("output_shapes", Shapes(components, s.module().arena()));
}

}  // namespace

Recipe StageRecipe(const OpSchema& op) {
  const bool is_stage =
      op.outputs.size() == 1 && op.outputs[0].type == DType::kVariant && absl::StrContains(op.name, "Dataset");
  return is_stage ? Stage : nullptr;
}

}  // namespace graft::verify
