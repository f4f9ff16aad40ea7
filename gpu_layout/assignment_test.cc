#include "gpu_layout/assignment.h"

#include <algorithm>
#include <random>

#include "gtest/gtest.h"

namespace graft::layout {
namespace {

// A random problem, which also checks a plan against its own record of the constraints.
struct Problem {
  Problem(uint32_t seed, int num_open) : size(Assignment::kFirstOpen + num_open), assignment(num_open) {
    std::mt19937 random(seed);
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    const auto open = [&] { return Assignment::kFirstOpen + below(num_open); };
    for (int count = below(3 * num_open); count > 0; --count) {
      std::vector<int> choices(2 + below(4));
      std::ranges::generate(choices, [&] { return below(size); });
      assignment.Link(std::span<const int>(choices), 1 + below(20));
    }
    for (int count = below(2 * num_open); count > 0; --count) assignment.Reward(open(), below(61) - 25);
    for (int count = below(3); count > 0; --count) {
      ties.emplace_back(open(), open());
      assignment.Tie(ties.back().first, ties.back().second);
    }
    for (int count = below(3); count > 0; --count) assignment.Force(forced.emplace_back(open()));
  }

  bool Allows(const std::vector<bool>& turns) const {
    return !turns[Assignment::kStays] && turns[Assignment::kTurns] &&
           std::ranges::all_of(forced, [&](int choice) { return turns[choice]; }) &&
           std::ranges::all_of(ties, [&](auto tie) { return turns[tie.first] == turns[tie.second]; });
  }

  // The least cost, and the fewest choices that turn at that cost.
  std::pair<Cost, int64_t> BruteForce() const {
    std::pair<Cost, int64_t> best = {INT64_MAX, 0};
    std::vector<bool> turns(size);
    for (uint32_t bits = 0; bits < (1U << static_cast<uint32_t>(size)); ++bits) {
      for (uint32_t choice = 0; choice < turns.size(); ++choice) turns[choice] = ((bits >> choice) & 1U) != 0;
      if (Allows(turns)) best = std::min(best, {assignment.CostOf(turns), std::ranges::count(turns, true)});
    }
    return best;
  }

  int size;
  Assignment assignment;
  std::vector<std::pair<int, int>> ties;
  std::vector<int> forced;
};

TEST(AssignmentTest, EqualsBruteForce) {
  for (uint32_t seed = 0; seed < 1000; ++seed) {
    const Problem problem(seed, 1 + static_cast<int>(seed % 10));
    const std::vector<bool> turns = problem.assignment.Solve();
    ASSERT_TRUE(problem.Allows(turns)) << "seed " << seed;
    const std::pair<Cost, int64_t> found = {problem.assignment.CostOf(turns), std::ranges::count(turns, true)};
    ASSERT_EQ(found, problem.BruteForce()) << "seed " << seed;
  }
}

TEST(AssignmentTest, ALinkIsPaidOnce) {
  Assignment assignment(3);
  assignment.Link({2, 3, 4}, 7);
  EXPECT_EQ(assignment.CostOf({false, true, false, true, true}), 7);
  EXPECT_EQ(assignment.CostOf({false, true, true, true, true}), 0);
}

TEST(AssignmentTest, ATieToWhatStaysOutweighsForce) {
  Assignment assignment(2);
  assignment.Force(2);
  assignment.Tie(2, 3);
  assignment.Tie(3, Assignment::kStays);
  EXPECT_EQ(assignment.Solve(), (std::vector{false, true, false, false}));
}

TEST(AssignmentTest, RegionsFollowLinksAndTies) {
  Assignment assignment(5);
  assignment.Link({2, 3, 6}, 1);
  assignment.Tie(4, 5);
  const std::vector<std::vector<int>> expected = {{2, 6}, {4, 5}};
  EXPECT_EQ(assignment.Regions({false, true, true, false, true, true, true}), expected);
}

TEST(AssignmentTest, CutsALongChainAtItsCheapestLink) {
  constexpr int kLength = 200'000;
  constexpr int kCheapest = 123'456;
  Assignment assignment(kLength);
  assignment.Tie(Assignment::kFirstOpen, Assignment::kStays);
  assignment.Force(kLength + 1);
  for (int i = Assignment::kFirstOpen; i <= kLength; ++i)
    assignment.Link({i, i + 1}, i == kCheapest ? 1 : 2 + (i % 97));
  const std::vector<bool> turns = assignment.Solve();
  EXPECT_EQ(assignment.CostOf(turns), 1);
  EXPECT_NE(turns[kCheapest], turns[kCheapest + 1]);
}

}  // namespace
}  // namespace graft::layout
