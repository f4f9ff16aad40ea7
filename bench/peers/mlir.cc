// Runs and times MLIR's greedy driver on one graph, and prints the best of several runs as JSON.
// bench/matchers/mlir.py writes its inputs.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"
#include "mlir/Dialect/PDL/IR/PDL.h"
#include "mlir/Dialect/PDLInterp/IR/PDLInterp.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Rewrite/FrozenRewritePatternSet.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace {

namespace cl = llvm::cl;

cl::opt<std::string> graph_path("graph", cl::Required, cl::desc("The ops to rewrite"));
cl::opt<std::string> rules_path("rules", cl::Required, cl::desc("PDL, or a .json table of rules for C++ patterns"));
cl::opt<int> runs("runs", cl::init(1), cl::desc("How often to load and rewrite"));

std::string DialectName(const llvm::json::Value& op) { return "bench." + op.getAsString()->str(); }

// `Root(Inner0(x0), Inner1(x1), ...) => Result(x0, x1, ...)`. Like a pattern made by TableGen, it tests each op by
// comparing one pointer.
class CollapsePattern : public mlir::RewritePattern {
 public:
  CollapsePattern(const llvm::json::Object& rule, mlir::MLIRContext* context)
      : RewritePattern(DialectName(*rule.get("root")), /*benefit=*/1, context),
        result_(DialectName(*rule.get("result")), context),
        alpha_(mlir::StringAttr::get(context, "alpha")),
        alpha_below_(rule.getNumber("alpha_below")) {
    for (const llvm::json::Value& op : *rule.getArray("inner")) inner_.emplace_back(DialectName(op), context);
  }

  mlir::LogicalResult matchAndRewrite(mlir::Operation* root, mlir::PatternRewriter& rewriter) const override {
    llvm::SmallVector<mlir::Operation*, 2> matched;
    for (const auto [position, name] : llvm::enumerate(inner_)) {
      mlir::Operation* inner = root->getOperand(position).getDefiningOp();
      if (inner == nullptr || inner->getName() != name || !inner->hasOneUse()) return mlir::failure();
      matched.push_back(inner);
    }
    if (alpha_below_ && matched[0]->getAttrOfType<mlir::FloatAttr>(alpha_).getValueAsDouble() >= *alpha_below_) {
      return mlir::failure();
    }

    mlir::OperationState state(root->getLoc(), result_);
    for (mlir::Operation* inner : matched) state.addOperands(inner->getOperand(0));
    state.addTypes(root->getResultTypes());
    rewriter.replaceOp(root, rewriter.create(state));
    for (mlir::Operation* inner : matched) rewriter.eraseOp(inner);
    return mlir::success();
  }

 private:
  llvm::SmallVector<mlir::OperationName, 2> inner_;
  mlir::OperationName result_;
  mlir::StringAttr alpha_;
  std::optional<double> alpha_below_;
};

mlir::OwningOpRef<mlir::ModuleOp> Parse(const std::string& path, mlir::MLIRContext& context) {
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(path, &context);
  if (!module) llvm::reportFatalUsageError("cannot parse " + llvm::Twine(path));
  return module;
}

mlir::RewritePatternSet LoadTable(mlir::MLIRContext& context) {
  const llvm::ExitOnError check(rules_path + ": ");
  const auto file = check(llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(rules_path)));
  const llvm::json::Value table = check(llvm::json::parse(file->getBuffer()));
  mlir::RewritePatternSet patterns(&context);
  for (const llvm::json::Value& rule : *table.getAsArray())
    patterns.add<CollapsePattern>(*rule.getAsObject(), &context);
  return patterns;
}

mlir::RewritePatternSet LoadPdl(mlir::MLIRContext& context) {
  mlir::PDLPatternModule patterns(Parse(rules_path, context));
  patterns.registerConstraintFunction(
      "has_one_use", [](mlir::PatternRewriter&, mlir::Operation* op) { return mlir::success(op->hasOneUse()); });
  patterns.registerConstraintFunction("is_below", [](mlir::PatternRewriter&, mlir::Attribute a, mlir::Attribute b) {
    return mlir::success(llvm::cast<mlir::FloatAttr>(a).getValueAsDouble() <
                         llvm::cast<mlir::FloatAttr>(b).getValueAsDouble());
  });
  return mlir::RewritePatternSet(std::move(patterns));
}

struct RewriteCounter : mlir::RewriterBase::Listener {
  void notifyOperationInserted(mlir::Operation*, mlir::OpBuilder::InsertPoint) override { ++count; }

  int64_t count = 0;
};

struct Measurement {
  int64_t nodes_after = 0;
  double load_ms = std::numeric_limits<double>::infinity();
  double rewrite_ms = std::numeric_limits<double>::infinity();
};

using Clock = std::chrono::steady_clock;

double MillisecondsSince(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

void RunOnce(mlir::RewriterBase::Listener* listener, Measurement& best) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.allowUnregisteredDialects();
  context.loadDialect<mlir::pdl::PDLDialect, mlir::pdl_interp::PDLInterpDialect>();

  Clock::time_point start = Clock::now();
  const mlir::FrozenRewritePatternSet patterns(llvm::StringRef(rules_path).ends_with(".json") ? LoadTable(context)
                                                                                              : LoadPdl(context));
  best.load_ms = std::min(best.load_ms, MillisecondsSince(start));

  // Producers come first, as in Graft. What the driver would do besides applying patterns is turned off.
  mlir::GreedyRewriteConfig config;
  config.setUseTopDownTraversal().enableFolding(false).enableConstantCSE(false).setListener(listener);
  config.setRegionSimplificationLevel(mlir::GreedySimplifyRegionLevel::Disabled);
  auto graph = Parse(graph_path, context);
  start = Clock::now();
  if (mlir::failed(mlir::applyPatternsGreedily(*graph, patterns, config))) {
    llvm::reportFatalUsageError("the rules did not settle");
  }
  best.rewrite_ms = std::min(best.rewrite_ms, MillisecondsSince(start));
  best.nodes_after = static_cast<int64_t>(graph->getBody()->getOperations().size());
}

}  // namespace

int main(int argc, char** argv) {
  cl::ParseCommandLineOptions(argc, argv);
  // Counting costs time, so it has a run of its own.
  RewriteCounter rewrites;
  Measurement counted;
  RunOnce(&rewrites, counted);
  Measurement best;
  for (int run = 0; run < runs; ++run) RunOnce(nullptr, best);
  llvm::outs() << llvm::json::Object{{"rewrites", rewrites.count},
                                     {"nodes_after", best.nodes_after},
                                     {"load_ms", best.load_ms},
                                     {"rewrite_ms", best.rewrite_ms}}
               << '\n';
  return 0;
}
