#include "authoring/lsp/signatures.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/definitions.h"
#include "compiler/op_list.h"
#include "compiler/words.h"

namespace graft::lsp {
namespace {

constexpr size_t kLongestLine = 80;

std::vector<OpMember> MembersOf(const OpSchema& op, std::span<const ArgDef> args) {
  std::vector<OpMember> members;
  for (const ArgDef& arg : args) {
    const int attr = std::max(arg.type_attr, arg.type_list_attr);
    std::string type = absl::StrCat(arg.is_ref ? "ref " : "", attr >= 0 ? op.attrs[attr].name : InfoOf(arg.type).name);
    if (arg.number_attr >= 0) type = absl::StrCat(op.attrs[arg.number_attr].name, " * ", type);
    members.push_back({arg.name, arg.is_list() ? absl::StrCat("[", type, "]") : type});
  }
  return members;
}

std::string Join(const std::vector<OpMember>& members, std::string_view separator) {
  return absl::StrJoin(members, separator, [](std::string* out, const OpMember& member) { *out += member.ToString(); });
}

}  // namespace

std::vector<OpMember> InputsOf(const OpSchema& op) { return MembersOf(op, op.inputs); }

std::vector<OpMember> OutputsOf(const OpSchema& op) { return MembersOf(op, op.outputs); }

std::vector<OpMember> AttrsOf(const OpSchema& op, bool inferred) {
  std::vector<OpMember> members;
  for (const AttrDef& attr : op.attrs) {
    if (attr.is_inferred != inferred) continue;
    std::string type = compiler::ToString(compiler::TypeOf(attr));
    if (!attr.allowed.empty()) absl::StrAppend(&type, " in ", ToString(Value::List(attr.allowed)));
    if (attr.minimum && !attr.is_list) absl::StrAppend(&type, " >= ", *attr.minimum);
    if (attr.default_value.known()) absl::StrAppend(&type, " = ", ToString(attr.default_value));
    members.push_back({attr.name, std::move(type)});
  }
  return members;
}

std::vector<OpMember> ParametersOf(const OpSchema& op) {
  std::vector<OpMember> parameters = InputsOf(op);
  for (OpMember& attr : AttrsOf(op, /*inferred=*/false)) parameters.push_back(std::move(attr));
  return parameters;
}

std::string SignatureLine(const OpSchema& op) {
  return absl::StrCat(compiler::SpellOp(op.name), "(", Join(ParametersOf(op), ", "), ") -> (",
                      Join(OutputsOf(op), ", "), ")");
}

std::string DescribeOp(const OpTable& table, const OpSchema& op) {
  std::string text = SignatureLine(op);
  if (text.size() > kLongestLine) {
    text = absl::StrCat(compiler::SpellOp(op.name), "(\n  ", Join(ParametersOf(op), ",\n  "), "\n) -> (",
                        Join(OutputsOf(op), ", "), ")");
  }
  for (const OpMember& attr : AttrsOf(op, /*inferred=*/true))
    absl::StrAppend(&text, "\n// Inferred: ", attr.ToString());
  if (const auto deprecation = compiler::DeprecationOf(table.definition(*table.Find(op.name)))) {
    absl::StrAppend(&text, "\n// Deprecated since producer version ", deprecation->version, ": ",
                    deprecation->explanation);
  }
  return text;
}

const std::vector<Builtin>& CallableBuiltins() {
  static const auto* const callable = [] {
    auto* builtins = new std::vector<Builtin>{
        {.name = "splat", .signature = "(any)", .description = "Matches a constant of any shape, filled with this."}};
    for (Builtin builtin : AllBuiltins()) {
      if (builtin.name == "$same") builtin.name = "same";
      if (compiler::IsNamedBuiltin(builtin.name)) builtins->push_back(builtin);
    }
    return builtins;
  }();
  return *callable;
}

}  // namespace graft::lsp
