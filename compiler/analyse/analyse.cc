#include "compiler/analyse/analyse.h"

#include "compiler/analyse/order.h"

namespace graft::compiler {

std::vector<int> Analyse(const Unit& unit, bool /*warnings*/, Reporter& /*reporter*/) { return OrderRules(unit.rules); }

}  // namespace graft::compiler
