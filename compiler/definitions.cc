#include "compiler/definitions.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "compiler/words.h"
#include "schema/spelling/spelling.h"

namespace graft::compiler {

const OpSchema* Definitions::FindOp(std::string_view name) const {
  const std::optional<OpId> id = ops.Find(name);
  return id ? ops.schema(*id) : nullptr;
}

std::string Definitions::SuggestOp(std::string_view name) const {
  if (name.size() == 1) return "";
  std::vector<std::string_view> names;
  names.reserve(ops.size());
  for (const auto& [defined, set] : op_sets) names.push_back(defined);
  for (const auto& [defined, pattern] : patterns) names.push_back(defined);
  for (OpId op = 0; op < ops.size(); ++op) names.push_back(ops.name(op));
  return DidYouMean(name, names);
}

Ops Definitions::ResolveOps(std::span<const syntax::Name> names, Reporter& reporter) {
  Ops resolved;
  bool failed = false;
  const auto add = [&](const OpSchema* op) {
    if (std::ranges::find(resolved, op) == resolved.end()) resolved.push_back(op);
  };
  for (const syntax::Name& name : names) {
    if (const auto set = op_sets.find(name.text); set != op_sets.end() && !name.quoted) {
      std::ranges::for_each(set->second.ops, add);
    } else if (const OpSchema* op = FindOp(name.text);
               op != nullptr && (name.quoted || !patterns.contains(name.text))) {
      add(op);
    } else if (name.quoted) {
      auto& [stored_name, function] = *functions.try_emplace(name.text).first;
      function = {.name = stored_name, .facts = fact::kOpaque};
      add(&function);
    } else {
      failed = true;
      if (broken.contains(name.text) || reporter.full()) continue;
      if (patterns.contains(name.text)) {
        reporter.Error(name.span, absl::StrCat("'", name.text, "' is a pattern, and '|' joins only op names"));
        continue;
      }
      std::string& hint = hints[name.text];
      if (hint.empty()) hint = SuggestOp(name.text);
      if (hint.empty()) hint = R"(; a custom op needs its OpList, as in import "my_ops.pbtxt")";
      reporter.Error(name.span, absl::StrCat("unknown op '", name.text, "'", hint));
    }
  }
  return failed ? Ops() : resolved;
}

std::string SpellOp(std::string_view name) { return IsOpWord(name) ? std::string(name) : absl::StrCat("`", name, "`"); }

std::string Spell(const Ops& ops) {
  if (ops.empty()) return "_";
  std::string text;
  for (const OpSchema* op : ops) {
    absl::StrAppend(&text, text.empty() ? "" : " | ",
                    IsFunction(*op) ? absl::StrCat("`", op->name, "`") : SpellOp(op->name));
  }
  return ops.size() == 1 ? text : absl::StrCat("(", text, ")");
}

}  // namespace graft::compiler
