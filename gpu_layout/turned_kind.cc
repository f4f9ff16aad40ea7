#include "gpu_layout/turned_kind.h"

#include <algorithm>
#include <vector>

#include "gpu_layout/slice_spec.h"

namespace graft::layout {
namespace {

// A list or a shape, with one item or one pair for each axis. Any other value is returned as it is.
Value Permuted(Value list, int rank, Layout to, Arena& arena) {
  const std::span<const Value> items = list.items();
  const int64_t width = std::ssize(items) / rank;
  if (width == 0 || std::ssize(items) % rank != 0) return list;
  const std::span<Value> turned = arena.CopyArray(items);
  auto next = turned.begin();
  for (const int64_t axis : TurnOrder(to, rank)) next = std::copy_n(items.begin() + (axis * width), width, next);
  return list.is(Value::Type::kShape) ? Value::Shape(turned) : Value::List(turned);
}

class AttrChanges {
 public:
  AttrChanges(const Kind& kind, Layout to, Arena& arena) : kind_(kind), to_(to), arena_(arena) {}

  void Set(std::string_view name, Value value) {
    if (!Identical(kind_.attr(name), value)) changes_.push_back({name, value});
  }

  void TurnPerAxis(std::string_view name, Value list, int rank) { Set(name, Permuted(list, rank, to_, arena_)); }

  void TurnSqueezedAxes(int rank) {
    const std::span<Value> axes = arena_.CopyArray(kind_.attr("squeeze_dims").items());
    for (Value& axis : axes) axis = Value::Int(NewAxes(to_, rank)[(axis.integer() + rank) % rank]);
    if (!axes.empty()) Set("squeeze_dims", Value::List(axes));
  }

  // For an attr with a shape for each output.
  void TurnShapes(std::string_view name, std::span<const Role* const> roles) {
    const Value shapes = kind_.attr(name);
    if (shapes.items().empty()) return;
    std::vector<int> ranks(shapes.items().size());
    for (const Role* role : roles) {
      for (int port = role->first_port; port < std::ssize(ranks) && role->OutputRank(port) != 0; ++port) {
        ranks[port] = role->OutputRank(port);
      }
    }
    Set(name, TurnedShapes(shapes, ranks, to_, arena_));
  }

  const Kind& Apply(KindTable& kinds) const { return changes_.empty() ? kind_ : kinds.With(kind_, changes_); }

 private:
  const Kind& kind_;
  Layout to_;
  std::vector<NamedValue> changes_;
  Arena& arena_;
};

}  // namespace

Value TurnedShapes(Value shapes, std::span<const int> ranks, Layout to, Arena& arena) {
  if (!shapes.is(Value::Type::kList)) return shapes;
  const std::span<Value> turned = arena.CopyArray(shapes.items());
  for (size_t i = 0; i < std::min(turned.size(), ranks.size()); ++i) {
    if (ranks[i] == 0 || !turned[i].is(Value::Type::kShape)) continue;
    const bool fits = std::ssize(turned[i].items()) == ranks[i];
    turned[i] = fits ? Permuted(turned[i], ranks[i], to, arena) : Value::UnrankedShape();
  }
  return Value::List(turned);
}

const Kind& TurnedKind(KindTable& kinds, const Kind& kind, std::span<const Role* const> roles, Layout to,
                       Arena& scratch) {
  const Role& role = *roles.front();
  const bool has_own_attrs = role.op->form != Form::kGeneric;
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): it is interned.
  if (!has_own_attrs && kind.extras.empty()) return kind;
  AttrChanges changes(kind, to, scratch);
  if (role.op->has_format()) {
    changes.Set("data_format", Value::String(FindFormat(kind.attr("data_format").text(), Opposite(to))->in(to)));
  } else if (role.op->form == Form::kBoundary) {
    changes.TurnShapes("output_shapes", roles);
  } else if (role.op->form == Form::kSqueeze) {
    changes.TurnSqueezedAxes(role.rank);
  } else if (role.op->form == Form::kReduction && role.undoes_broadcast) {
    changes.Set("keep_dims", Value::Bool(true));
  } else if (role.op->form == Form::kStridedSlice) {
    const Axes entries = TurnedSliceEntries(kind, role.slice_length, role.rank, to);
    for (const std::string_view mask : kSliceMasks) {
      changes.Set(mask, Value::Int(TurnedMask(kind, mask, entries)));
    }
  }
  for (int index = 0; role.op->form != Form::kBoundary && index < std::ssize(kind.schema->attrs); ++index) {
    const std::string_view name = kind.schema->attrs[index].name;
    if (std::ranges::count(kPerAxisAttrs, name) != 0) changes.TurnPerAxis(name, kind.attr_at(index), role.rank);
  }
  if (!kind.extras.empty()) changes.TurnShapes("_output_shapes", roles);
  return changes.Apply(kinds);
}

}  // namespace graft::layout
