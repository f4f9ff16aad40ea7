// Applies the op table to a node: whether it can turn, and what each of its ports then carries.
#pragma once

#include <string_view>

#include "absl/container/inlined_vector.h"
#include "gpu_layout/gradients.h"
#include "gpu_layout/op_table.h"
#include "gpu_layout/placement.h"
#include "gpu_layout/turn.h"
#include "runtime/engine/pass_context.h"

namespace graft::layout {

// Something that stays or turns as one: a node, or one input and output of an IdentityN.
struct Role {
  // By the node's flat index. Never kImages; a kOperand has a lower rank than the image.
  Port input(int index) const { return inputs[index - first_port]; }
  // The rank of the image that an input or output carries. 0 if it carries none.
  int InputRank(int index) const { return RankOf(input(index)); }
  int OutputRank(int port) const { return port >= first_port && port < first_port + num_outputs ? RankOf(output) : 0; }
  int RankOf(Port port) const { return port == Port::kImage ? rank : (port == Port::kSmallImage ? small_rank : 0); }

  const OpLayout* op = nullptr;
  NodeId node = kNoNode;
  int rank = 0;        // 0 for an input of an IdentityN that cannot turn.
  int small_rank = 0;  // Of a kSmallImage. 0 if that does not turn.
  int first_port = 0;
  absl::InlinedVector<Port, 8> inputs;
  Port output = Port::kPlain;
  int num_outputs = 0;   // How many are like `output`.
  int slice_length = 0;  // Of a StridedSlice: the number of entries in its spec.
  // It is the Sum or the Reshape of an Unbroadcast. The two turn together, and the Sum then keeps its dims.
  bool undoes_broadcast = false;
};

// What a node that is not turned makes of an input that is.
enum class Tolerance : uint8_t {
  kNone,   // It needs the original.
  kFull,   // It gives the same result.
  kShape,  // It gives the turned shape.
};

// What the graphs of a module share while they are turned one way.
struct Scope {
  PassContext& context;
  Layout to;
  const Placement* placement;  // Null if the device does not matter.
  const GradientNames& saved_gradients;
};

class Classifier {
 public:
  Classifier(const Scope& scope, const Graph& graph) : scope_(scope), graph_(graph) {}

  const Graph& graph() const { return graph_; }
  Layout to() const { return scope_.to; }
  const TensorInfo& InfoOf(Tensor tensor) const { return scope_.context.shapes().InfoOf(graph_, tensor); }

  // Whether the node's kernel is told its layout, and that is not the one wanted.
  bool HasOtherFormat(NodeId node) const;
  // How many roles it has: 0 if its op cannot turn.
  int NumRoles(NodeId node) const;
  // Fills in role number `index` of the node. Returns why it cannot turn, or nothing.
  std::string_view Classify(NodeId node, int index, Role& role) const;
  Tolerance ToleranceOf(NodeId node, int index) const;

 private:
  std::string_view FindObstacle(NodeId node) const;
  std::string_view ClassifyKernel(Role& role) const;
  std::string_view ClassifyIdentityN(int lane, Role& role) const;
  std::string_view ClassifyReshape(Role& role) const;
  std::string_view DropAxes(Role& role) const;
  std::string_view CheckPorts(Role& role) const;
  Unbroadcast TurnableUnbroadcast(NodeId sum) const;
  bool PoolsOnlySpace(const Role& role) const;

  const Scope& scope_;
  const Graph& graph_;
};

}  // namespace graft::layout
