#include "compiler/dtype_set.h"

#include <algorithm>
#include <vector>

#include "schema/constant.h"

namespace graft::compiler {
namespace {

template <typename Predicate>
DTypeSet Select(const Predicate& predicate) {
  DTypeSet set = 0;
  for (size_t i = 1; i < AllDTypes().size(); ++i) {
    if (predicate(static_cast<DType>(i))) set |= Only(static_cast<DType>(i));
  }
  return set;
}

}  // namespace

DTypeSet DTypesWhere(bool (*predicate)(DType)) { return Select(predicate); }

DTypeSet Allowed(const AttrDef& attr) {
  if (attr.allowed.empty()) return kAllDTypes;
  DTypeSet set = 0;
  for (const Value value : attr.allowed) set |= Only(value.dtype());
  return set;
}

DTypeSet Allowed(const OpSchema& op, const ArgDef& arg) {
  const int attr = std::max(arg.type_attr, arg.type_list_attr);
  return attr < 0 ? Only(arg.type) : Allowed(op.attrs[attr]);
}

DTypeSet Widened(DTypeSet set) {
  static const std::vector<std::pair<DTypeSet, DTypeSet>> kWidenings = [] {
    std::vector<std::pair<DTypeSet, DTypeSet>> widenings;
    for (size_t i = 1; i < AllDTypes().size(); ++i) {
      const auto from = static_cast<DType>(i);
      if (IsInteger(from)) widenings.emplace_back(Only(from), Select([&](DType to) { return Widens(from, to); }));
    }
    return widenings;
  }();
  for (const auto& [from, to] : kWidenings) {
    if ((set & from) != 0) set |= to;
  }
  return set;
}

DTypeSet Holding(Value literal) {
  Arena scratch;
  return Select([&](DType type) {
    scratch.Reset();
    return MakeConstant(literal, type, scratch) != nullptr;
  });
}

std::string DescribeDTypes(DTypeSet set) {
  constexpr size_t kMostNamed = 4;
  std::vector<std::string_view> names;
  for (size_t i = 1; i < AllDTypes().size(); ++i) {
    if ((set & Only(static_cast<DType>(i))) != 0) names.push_back(AllDTypes()[i].name);
  }
  const bool many = names.size() > kMostNamed;
  if (many) {
    names.resize(kMostNamed);
    names.back() = "the like";
  }
  std::string text;
  for (size_t i = 0; i < names.size(); ++i) {
    if (i > 0) text += i + 1 == names.size() ? " or " : ", ";
    text += names[i];
  }
  return text;
}

}  // namespace graft::compiler
