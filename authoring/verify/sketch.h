// One op of a sample while it is being made, as its recipe sees it. A recipe knows which inputs and attrs its op
// accepts, and suggests some. Where the pattern has its own, those win, so each call returns what came of it.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "authoring/verify/samples.h"
#include "runtime/graph/module.h"

namespace graft::verify {

class Sketch : public Chooser {
 public:
  explicit Sketch(Chooser choose) : Chooser(choose) {}
  virtual ~Sketch() = default;

  virtual Module& module() = 0;
  virtual const OpSchema& op() const = 0;
  // The shape that the consumer would like of the result.
  virtual const Dims& wish() const = 0;
  // A size for a dimension.
  virtual int64_t Size() = 0;
  // A number of elements for a dataset: `usual`, or one near a number of the rule.
  virtual int64_t Count(int64_t usual) = 0;
  // How much the pattern says about an input. The more, the less freely it can take a shape.
  virtual int Rigidity(int input) const = 0;
  virtual bool Has(int input) const = 0;

  // Inputs go by their OpDef position. This returns the input's shape.
  virtual Dims Input(int input, const Dims& shape) = 0;
  // An input that steers the op, such as axes. Returns its elements, or `values` if they are not known.
  virtual Dims Ints(int input, const Dims& values, const Dims& shape) = 0;
  // `shape` is given the shapes of the items so far.
  virtual std::vector<Dims> List(int input, int64_t length, absl::FunctionRef<Dims(std::span<const Dims>)> shape) = 0;
  // The shapes of the components of the elements of a dataset input, or of a list of datasets.
  virtual std::vector<Dims> Elements(int input) = 0;
  // Without a suggestion it is sampled. Unknown if the op has no such attr.
  virtual Value Attr(std::string_view name, Value suggestion = {}) = 0;

  Dims Vector(int input, const Dims& values) { return Ints(input, values, {std::ssize(values)}); }
  int64_t Scalar(int input, int64_t value) {
    const Dims values = Ints(input, {value}, {});
    return values.empty() ? value : values[0];
  }
  Dims IntsAttr(std::string_view name, const Dims& values) {
    return IntsOf(Attr(name, IntList(values, module().arena())));
  }
  int64_t IntAttr(std::string_view name, int64_t value) { return Attr(name, Value::Int(value)).integer(); }
  // The wish with its leading axes cut off, or with new ones in front.
  Dims Ranked(int64_t rank) {
    Dims dims(wish().end() - std::min(rank, std::ssize(wish())), wish().end());
    while (std::ssize(dims) < rank) dims.insert(dims.begin(), Size());
    return dims;
  }
  Dims AtLeast(int64_t rank) { return Ranked(std::max(rank, std::ssize(wish()))); }
};

// A recipe may give up at any point. The inputs and attrs that it leaves out are made up.
using Recipe = void (*)(Sketch& sketch);

// Each of these gives null for an op that is not of its kind.
Recipe ArrayRecipe(std::string_view op);
Recipe LayerRecipe(std::string_view op);
Recipe StageRecipe(const OpSchema& op);
// Makes up the inputs that are still missing, by their names and types.
void CompleteInputs(Sketch& sketch);

// A shape that broadcasts with `dims`.
Dims Broadcastable(Sketch& sketch, const Dims& dims);

}  // namespace graft::verify
