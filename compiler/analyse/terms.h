// What is known of the unknown tensors and values of a graph that is to satisfy some rules.
#pragma once

#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/checked.h"

namespace graft::compiler {

// The values that something may have.
struct Domain {
  struct Bound {
    double value;
    bool strict = false;
  };

  DTypeSet dtypes = kAllDTypes;
  std::optional<std::vector<Value>> one_of;
  std::vector<Value> none_of;
  Bound low{-std::numeric_limits<double>::infinity()};
  Bound high{std::numeric_limits<double>::infinity()};

  static Domain Of(std::span<const Value> values);
  // False if no value is left.
  bool Intersect(const Domain& other);
};

using TermId = int;

struct Term {
  Domain domain;

  Ops ops;  // None stands for any.
  std::string output;
  std::map<int, TermId> inputs;  // Or the items of a list.
  std::map<std::string, TermId> attrs;
  TermId dtype = checked::kNone;
  std::optional<size_t> length;  // Of a list.
  Value constant;                // The literal that it matches.
  bool splat = false;
};

// Where the truth cannot be told, a proof assumes that things fit together, and an example that they do not.
enum class Goal : uint8_t { kProof, kExample };

// Each function that returns a bool returns false on a contradiction.
class Terms {
 public:
  explicit Terms(Goal goal) : goal_(goal) {}

  TermId Add(Term term = {});
  TermId Find(TermId id) const;
  const Term& operator[](TermId id) const { return terms_[Find(id)]; }

  // These make the part if the term lacks it.
  TermId Input(TermId id, int index);
  TermId Attr(TermId id, const std::string& name);
  TermId DType(TermId id);

  bool Merge(TermId a, TermId b);
  bool Constrain(TermId id, Term by) { return Merge(id, Add(std::move(by))); }
  bool Restrict(TermId id, const Domain& domain) { return terms_[Find(id)].domain.Intersect(domain); }
  // Whether a node under `root` would be its own input, other than through a loop's ops.
  bool HasCycle(TermId root) const;

  // In rule syntax, with x, y, z and so on for what may be anything.
  std::string Print(TermId root) const;

 private:
  bool MergeNodes(Term& into, const Term& from) const;

  Goal goal_;
  std::deque<Term> terms_;
  std::vector<TermId> leaders_;
};

// As the == of rules, on literals.
bool EqualLiterals(Value a, Value b);

}  // namespace graft::compiler
