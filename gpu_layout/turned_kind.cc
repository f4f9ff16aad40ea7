#include "gpu_layout/turned_kind.h"

#include <algorithm>
#include <forward_list>
#include <vector>

#include "gpu_layout/slice_spec.h"
#include "schema/op_ids.h"

namespace graft::layout {
namespace {

class AttrChanges {
 public:
  AttrChanges(const Kind& kind, Layout to) : kind_(kind), to_(to) {}

  void Set(std::string_view name, Value value) {
    if (!Identical(kind_.attr(name), value)) changes_.push_back({name, value});
  }

  // A list or a shape, with one item or one pair for each axis. Any other value is returned as it is.
  Value Permuted(Value list, int rank) {
    const std::span<const Value> items = list.items();
    const int64_t width = std::ssize(items) / rank;
    if (width == 0 || std::ssize(items) % rank != 0) return list;
    std::vector<Value>& turned = NewList();
    for (const int64_t axis : TurnOrder(to_, rank)) {
      turned.insert(turned.end(), items.begin() + (axis * width), items.begin() + ((axis + 1) * width));
    }
    return list.is(Value::Type::kShape) ? Value::Shape(turned) : Value::List(turned);
  }

  void TurnSqueezedAxes(int rank) {
    std::vector<Value>& axes = NewList();
    for (const Value axis : kind_.attr("squeeze_dims").items()) {
      axes.push_back(Value::Int(NewAxes(to_, rank)[(axis.integer() + rank) % rank]));
    }
    if (!axes.empty()) Set("squeeze_dims", Value::List(axes));
  }

  void TurnHints(std::span<const Role* const> roles) {
    const std::span<const Value> hints = kind_.attr("_output_shapes").items();
    if (hints.empty()) return;
    std::vector<Value>& shapes = NewList();
    shapes.assign(hints.begin(), hints.end());
    for (const Role* role : roles) {
      for (int port = role->first_port; port < std::ssize(shapes) && role->OutputRank(port) != 0; ++port) {
        const int rank = role->OutputRank(port);
        if (!shapes[port].is(Value::Type::kShape)) continue;
        shapes[port] = std::ssize(shapes[port].items()) == rank ? Permuted(shapes[port], rank) : Value::UnrankedShape();
      }
    }
    Set("_output_shapes", Value::List(shapes));
  }

  const Kind& Apply(KindTable& kinds) const { return changes_.empty() ? kind_ : kinds.With(kind_, changes_); }

 private:
  std::vector<Value>& NewList() { return lists_.emplace_front(); }

  const Kind& kind_;
  Layout to_;
  std::vector<NamedValue> changes_;
  std::forward_list<std::vector<Value>> lists_;
};

}  // namespace

const Kind& TurnedKind(KindTable& kinds, const Kind& kind, std::span<const Role* const> roles, Layout to) {
  const Role& role = *roles.front();
  const bool has_own_attrs = role.op->form != Form::kGeneric || kind.op == op::kEnsureShape;
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): it is interned.
  if (!has_own_attrs && kind.extras.empty()) return kind;
  AttrChanges changes(kind, to);
  if (role.op->has_format()) {
    changes.Set("data_format", Value::String(FindFormat(kind.attr("data_format").text(), Opposite(to))->in(to)));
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
  for (int index = 0; index < std::ssize(kind.schema->attrs); ++index) {
    const std::string_view name = kind.schema->attrs[index].name;
    if (std::ranges::count(kPerAxisAttrs, name) != 0)
      changes.Set(name, changes.Permuted(kind.attr_at(index), role.rank));
  }
  if (!kind.extras.empty()) changes.TurnHints(roles);
  return changes.Apply(kinds);
}

}  // namespace graft::layout
