#include "bindings/c/graft.h"

#include <pthread.h>
#include <unistd.h>
#include <xmmintrin.h>

#include <array>
#include <cfenv>
#include <csignal>
#include <fstream>
#include <functional>
#include <latch>
#include <memory>
#include <sstream>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

// Protobuf builds its descriptors on first use, in TextContainer. It is prebuilt, so TSan cannot see its locks.
extern "C" const char* __tsan_default_suppressions() { return "race:google::protobuf::\nrace:graft::TextContainer\n"; }

namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using Optimizer = std::unique_ptr<GraftOptimizer, decltype(&graft_optimizer_free)>;

constexpr std::string_view kRules = R"(
rule SwapTanh { t@Tanh(x) where matches(name(t), "^sw") => Sigmoid(x) }
rule Multiply { Atan2(a, b) => MatMul(a, b) }
)";

std::string Node(const std::string& name, const std::string& op, const std::vector<std::string>& inputs) {
  std::string text = "node { name: '" + name + "' op: '" + op + "'";
  for (const std::string& input : inputs) text += " input: '" + input + "'";
  return text + " attr { key: '" + (inputs.empty() ? "dtype" : "T") + "' value { type: DT_FLOAT } } }\n";
}

std::string Const(const std::string& name, const std::string& value) {
  return "node { name: '" + name + "' op: 'Const' attr { key: 'dtype' value { type: DT_FLOAT } } " +
         "attr { key: 'value' value { tensor { dtype: DT_FLOAT tensor_shape {} float_val: " + value + " } } } }\n";
}

// Has work for a loaded rule, for folding and for CSE.
std::string Sample() {
  return Node("x", "Placeholder", {}) + Node("a", "Exp", {"x"}) + Node("b", "Exp", {"x"}) + Const("one", "1") +
         Const("three", "3") + Node("third", "RealDiv", {"one", "three"}) + Node("sum", "AddV2", {"a", "b"}) +
         Node("scaled", "Mul", {"sum", "third"}) + Node("swapped", "Tanh", {"scaled"});
}

std::string Describe(GraftError* error) {
  std::string text = "error " + std::to_string(graft_error_kind(error)) + ": " + graft_error_message(error);
  graft_error_free(error);
  return text;
}

Optimizer Load(std::string_view text = kRules, const char* passes = nullptr) {
  const GraftRules rules = {"mine.rules", text.data(), text.size()};
  const GraftSettings settings = {.rules = &rules, .num_rules = 1, .passes = passes};
  GraftError* error = nullptr;
  Optimizer optimizer(graft_optimizer_new(&settings, &error), graft_optimizer_free);
  EXPECT_NE(optimizer, nullptr) << Describe(error);
  return optimizer;
}

std::string Refusal(const GraftSettings& settings) {
  GraftError* error = nullptr;
  EXPECT_EQ(graft_optimizer_new(&settings, &error), nullptr);
  return Describe(error);
}

// The optimized bytes, or the error.
std::string Optimize(const GraftOptimizer* optimizer, const std::string& graph, const GraftRoots& roots = {}) {
  GraftError* error = nullptr;
  GraftResult* result = graft_optimize(optimizer, graph.data(), graph.size(), &roots, &error);
  if (result == nullptr) return Describe(error);
  std::string bytes(graft_result_size(result), '\0');
  graft_result_copy(result, bytes.data());
  EXPECT_THAT(graft_result_report(result), HasSubstr("\"nodes_after\""));
  graft_result_free(result);
  return bytes;
}

// This is first, so that the threads race for all that is made on first use.
TEST(CApi, ThreadsAgreeWhetherTheyShareAnOptimizerOrLoadTheirOwn) {
  constexpr int kThreads = 8;
  std::array<std::string, kThreads> first;
  Optimizer shared(nullptr, graft_optimizer_free);
  std::latch started(kThreads);
  std::latch loaded(kThreads);
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, i] {
      started.arrive_and_wait();
      first[i] = Optimize(Load().get(), Sample());
      if (i == 0) shared = Load();
      loaded.arrive_and_wait();
      for (int round = 0; round < 20; ++round) {
        EXPECT_EQ(Optimize(shared.get(), Sample()), first[0]);
        EXPECT_THAT(Optimize(shared.get(), "node { name: 'a' op: 'Neg' input: 'gone' }"), HasSubstr("error 3"));
        EXPECT_THAT(Optimize(Load(kRules, "default,layout:target=nchw,hoist_random,fuse_kernels").get(), Sample()),
                    HasSubstr("Sigmoid"));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_THAT(first[0], HasSubstr("Sigmoid"));
  EXPECT_THAT(first, ::testing::Each(first[0]));
}

// A fold this large starts threads of its own.
TEST(CApi, ThreadsAgreeOnALargeFold) {
  constexpr int kCount = 1 << 20;
  std::string weights;
  std::string doubled;
  for (int i = 0; i < kCount; ++i) {
    const std::string low(1, static_cast<char>('a' + i % 23));
    weights += low + "bc@";
    // Doubling adds one to the exponent, whose lowest bit is the highest of a float's third byte.
    doubled += low + R"(b\343@)";
  }
  const std::string graph =
      "node { name: 'w' op: 'Const' attr { key: 'dtype' value { type: DT_FLOAT } } attr { key: 'value' value { tensor "
      "{ dtype: DT_FLOAT tensor_shape { dim { size: " +
      std::to_string(kCount) + " } } tensor_content: '" + weights + "' } } } }\n" + Const("two", "2") +
      Node("doubled", "Mul", {"w", "two"});
  const Optimizer optimizer = Load();
  std::string theirs;
  std::thread other([&] { theirs = Optimize(optimizer.get(), graph); });
  const std::string ours = Optimize(optimizer.get(), graph);
  other.join();
  EXPECT_NE(ours.find(doubled), std::string::npos);
  EXPECT_TRUE(ours == theirs);
}

TEST(CApi, AResultOutlivesItsOptimizer) {
  const std::string graph = Sample();
  GraftResult* result = graft_optimize(Load().get(), graph.data(), graph.size(), nullptr, nullptr);
  EXPECT_THAT(graft_result_report(result), HasSubstr("\"SwapTanh\": 1"));
  EXPECT_THAT(graft_result_summary(result), HasSubstr("9 nodes before, 6 after"));
  graft_result_free(result);
}

TEST(CApi, FilesAndBytesGiveTheSameBinary) {
  const std::string folder = ::testing::TempDir();
  const auto convert = [&](const char* passes, const std::string& output) {
    const Optimizer optimizer = Load(kRules, passes);
    graft_result_free(graft_optimize_file(optimizer.get(), (folder + "in.pbtxt").c_str(), (folder + output).c_str(),
                                          nullptr, nullptr));
    return (std::ostringstream() << std::ifstream(folder + output).rdbuf()).str();
  };
  std::ofstream(folder + "in.pbtxt") << Sample();
  const std::string expected = convert("default", "optimized.pb");
  EXPECT_THAT(expected, HasSubstr("Sigmoid"));
  EXPECT_EQ(Optimize(Load().get(), convert("none", "plain.pb")), expected);
}

TEST(CApi, FetchesAndFeedsCutTheGraph) {
  const std::array<const char*, 2> fetch = {"scaled"};
  const std::array<const char*, 2> feed = {"sum"};
  const std::string cut = Optimize(Load().get(), Sample(), {.fetch = fetch.data(), .feed = feed.data()});
  EXPECT_THAT(cut, HasSubstr("scaled"));
  EXPECT_THAT(cut, Not(HasSubstr("swapped")));
  EXPECT_THAT(cut, Not(HasSubstr("Exp")));
}

TEST(CApi, PreservedNodesCanStillBeFed) {
  const std::array<const char*, 4> preserve = {"three", "b", "absent"};
  const std::string kept = Optimize(Load().get(), Sample(), {.preserve = preserve.data()});
  EXPECT_THAT(kept, HasSubstr("RealDiv"));
  EXPECT_THAT(kept, HasSubstr("input: \"b\""));
  EXPECT_THAT(kept, HasSubstr("Sigmoid"));
}

TEST(CApi, OnlyAHostGetsDefaultAttrsAndKeepsUncalledFunctions) {
  const std::string graph = Node("x", "Placeholder", {}) + Node("y", "Atan2", {"x", "x"}) +
                            "library { function { signature { name: 'uncalled' } } }";
  const std::array<const char*, 1> nothing = {};
  for (const std::string word : {"transpose_a", "uncalled"}) {
    EXPECT_THAT(Optimize(Load().get(), graph, {.preserve = nothing.data()}), HasSubstr(word));
    EXPECT_THAT(Optimize(Load().get(), graph), Not(HasSubstr(word)));
  }
  EXPECT_THAT(Optimize(Load(kRules, "rebatch:num_workers=2").get(), graph, {.preserve = nothing.data()}),
              HasSubstr("more than once"));
}

TEST(CApi, ErrorsHaveAKindAndNameTheCause) {
  const std::string_view text = "rule A { Tanhh(x) => x }";
  const std::array<GraftRules, 2> rules = {{{"a.rules", text.data(), text.size()}, {"absent.rules"}}};
  EXPECT_THAT(Refusal({.rules = rules.data(), .num_rules = 2}),
              AllOf(HasSubstr("error 1: a.rules:1:10"), HasSubstr("'Tanh'"), HasSubstr("absent.rules")));
  EXPECT_THAT(Refusal({.passes = "cze"}), HasSubstr("error 2: unknown pass 'cze'"));
  const std::array<const char*, 2> absent = {"Absent"};
  EXPECT_THAT(Refusal({.disable = absent.data()}), HasSubstr("error 2: unknown rule 'Absent'"));
  EXPECT_THAT(Refusal({.ops = absent.data()}), HasSubstr("error 3: Absent"));
  EXPECT_THAT(Optimize(Load().get(), Sample(), {.fetch = absent.data()}), HasSubstr("error 3: <graph>: cannot fetch"));
  EXPECT_THAT(Optimize(Load().get(), "\x01\x02"), HasSubstr("not a TensorFlow graph"));
}

TEST(CApi, TextWithoutASizeIsRefused) {
  const GraftRules rules = {.path = "a.rules", .text = "garbage"};
  EXPECT_THAT(Refusal({.rules = &rules, .num_rules = 1}), AllOf(HasSubstr("error 2"), HasSubstr("`text_size` is 0")));
}

TEST(CApi, AClosedPipeIsAnErrorAndNoSignal) {
  const std::string input = ::testing::TempDir() + "piped.pbtxt";
  std::ofstream(input) << Sample();
  std::signal(SIGPIPE, SIG_DFL);
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  close(ends[0]);
  const std::string output = "/dev/fd/" + std::to_string(ends[1]);
  GraftError* error = nullptr;
  EXPECT_EQ(graft_optimize_file(Load().get(), input.c_str(), output.c_str(), nullptr, &error), nullptr);
  EXPECT_THAT(Describe(error), HasSubstr("Broken pipe"));
  close(ends[1]);
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  EXPECT_EQ(sigismember(&blocked, SIGPIPE), 0);
}

TEST(CApi, NullIsRefusedOrIgnored) {
  const GraftRules nameless = {};
  EXPECT_THAT(Refusal({.num_rules = 1}), HasSubstr("error 2"));
  EXPECT_THAT(Refusal({.rules = &nameless, .num_rules = 1}), HasSubstr("error 2"));
  EXPECT_THAT(Optimize(nullptr, Sample()), HasSubstr("error 2"));
  const Optimizer standard(graft_optimizer_new(nullptr, nullptr), graft_optimizer_free);
  ASSERT_NE(standard, nullptr);
  EXPECT_EQ(graft_optimize(standard.get(), nullptr, 1, nullptr, nullptr), nullptr);
  EXPECT_EQ(graft_optimize_file(standard.get(), nullptr, nullptr, nullptr, nullptr), nullptr);
  EXPECT_EQ(graft_result_size(nullptr), 0);
  graft_result_free(nullptr);
  graft_error_free(nullptr);
  graft_optimizer_free(nullptr);
}

TEST(CApi, TheDeepestRuleLoadsAndRunsOnASmallStack) {
  constexpr int kDepth = 190;
  std::string pattern = "x";
  std::string graph = Node("n0", "Placeholder", {});
  for (int i = 0; i < kDepth; ++i) {
    pattern.insert(0, "Sin(").append(")");
    graph += Node("n" + std::to_string(i + 1), "Sin", {"n" + std::to_string(i)});
  }
  std::string optimized;
  std::function<void()> job = [&] {
    optimized = Optimize(Load("rule Deep { " + pattern + " => Cos(x) }").get(), graph);
  };

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size_t{64} << 10U);
  pthread_t thread{};
  const auto run = [](void* argument) -> void* {
    (*static_cast<std::function<void()>*>(argument))();
    return nullptr;
  };
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &job), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  EXPECT_THAT(optimized, HasSubstr("Cos"));
}

TEST(CApi, TheCallersFloatModesChangeNothingAndAreKept) {
  const Optimizer optimizer = Load();
  const std::string graph = Sample() + Const("tiny", "1e-40") + Node("more", "Mul", {"tiny", "x"});
  const std::string expected = Optimize(optimizer.get(), graph);
  std::fesetround(FE_DOWNWARD);
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
  const std::string actual = Optimize(optimizer.get(), graph);
  const int rounding = std::fegetround();
  std::fesetenv(FE_DFL_ENV);
  EXPECT_EQ(actual, expected);
  EXPECT_EQ(rounding, FE_DOWNWARD);
}

}  // namespace
