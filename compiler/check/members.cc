#include "compiler/check/members.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/definitions.h"
#include "compiler/reporter.h"
#include "schema/spelling/spelling.h"

namespace graft::compiler {
namespace {

template <typename Def>
std::optional<Member> Find(const Ops& ops, std::span<const Def> OpSchema::* members, std::string_view name) {
  std::optional<Member> member;
  bool everywhere = true;
  for (const OpSchema* op : ops) {
    const std::span<const Def> defs = op->*members;
    const auto found = std::ranges::find(defs, name, &Def::name);
    if (found == defs.end()) {
      everywhere = false;
      continue;
    }
    const Member here{TypeOf(*found), static_cast<int>(found - defs.begin())};
    if (!member) member = here;
    if (member->type != here.type) member->type = {Type::kAny};
    if (member->index != here.index) member->index = checked::kNone;
  }
  if (member) {
    member->everywhere = everywhere;
    if (!everywhere) member->index = checked::kNone;
  }
  return member;
}

template <typename Def>
std::vector<std::string_view> Names(const Ops& ops, std::span<const Def> OpSchema::* members) {
  std::vector<std::string_view> names;
  for (const OpSchema* op : ops) {
    for (const Def& def : op->*members) {
      if (std::ranges::find(names, def.name) == names.end()) names.push_back(def.name);
    }
  }
  return names;
}

std::string List(std::string_view kind, const std::vector<std::string_view>& names) {
  if (names.empty()) return absl::StrCat("it has no ", kind, "s");
  return absl::StrCat("its ", kind, names.size() == 1 ? " is " : "s are ", absl::StrJoin(names, ", "));
}

}  // namespace

std::optional<Member> FindInput(const Ops& ops, std::string_view name) { return Find(ops, &OpSchema::inputs, name); }

std::optional<Member> FindOutput(const Ops& ops, std::string_view name) { return Find(ops, &OpSchema::outputs, name); }

std::optional<Member> FindAttr(const Ops& ops, std::string_view name) {
  if (const std::optional<Member> declared = Find(ops, &OpSchema::attrs, name)) return declared;
  const bool open = ops.empty() || std::ranges::any_of(ops, [](const OpSchema* op) { return IsFunction(*op); });
  if (open || name.starts_with('_')) return Member{{Type::kAny}, checked::kNone, false};
  return std::nullopt;
}

UnknownMember DescribeUnknownMember(const Ops& ops, std::string_view name, MemberKinds kinds) {
  UnknownMember unknown;
  std::vector<std::string_view> sought;
  std::vector<std::string_view> candidates;
  const auto add = [&](std::string_view kind, const std::vector<std::string_view>& names) {
    sought.push_back(kind);
    unknown.notes.push_back(List(kind, names));
    candidates.insert(candidates.end(), names.begin(), names.end());
  };
  if (kinds.inputs) add("input", Names(ops, &OpSchema::inputs));
  if (kinds.attrs) add("attr", Names(ops, &OpSchema::attrs));
  if (kinds.outputs) add("output", Names(ops, &OpSchema::outputs));
  const std::string what = sought.size() == 3 ? "input, attr or output" : absl::StrJoin(sought, " or ");
  unknown.message =
      absl::StrCat(Spell(ops), " has no ", what, " '", name, "'", name.size() > 1 ? DidYouMean(name, candidates) : "");
  return unknown;
}

UnknownMember DescribeExtraInput(const OpSchema& op) {
  if (op.name == "Const") return {"Const has no inputs", {"a literal stands for a constant, as in Mul(x, 2)"}};
  UnknownMember extra{absl::StrCat(op.name, " has no inputs")};
  if (!op.inputs.empty()) {
    const bool has_list = std::ranges::any_of(op.inputs, &ArgDef::is_list);
    extra = {absl::StrCat(op.name, " has only ", Count(op.inputs.size(), "input")),
             {List("input", Names({&op}, &OpSchema::inputs)) +
              (has_list ? "; a list input is one argument, as in [a, b]" : "")}};
  }
  const auto attr = std::ranges::find(op.attrs, false, &AttrDef::is_inferred);
  if (attr != op.attrs.end()) extra.notes.push_back(absl::StrCat("attrs go by name, as in ", attr->name, " = ..."));
  return extra;
}

}  // namespace graft::compiler
