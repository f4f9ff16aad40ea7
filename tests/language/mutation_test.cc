// Gives the front end's fuzz target seeded mutations of the rules in this folder.
#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "compiler/resolve.h"
#include "gtest/gtest.h"
#include "re2/re2.h"
#include "tests/language/front_end_oracle.h"

namespace graft {
namespace {

using Tokens = std::vector<std::string>;

constexpr std::string_view kPrelude = "ops AnyAdd = Add | AddV2 pattern Swish(x) = Mul(x, Sigmoid(x))\n";

// Each rule and test, as its tokens.
std::vector<Tokens> Samples() {
  std::vector<std::string> paths = {"tests/language/errors.cases", "tests/language/warnings.cases"};
  for (const auto& entry : std::filesystem::directory_iterator("tests/language/rules")) paths.push_back(entry.path());
  std::ranges::sort(paths);
  const RE2 declaration(R"((?m)^((?:\w+ )?(?:rule|test) [^{]*\{[^}]*\}))");
  const RE2 token(R"(("[^"]*"|`[^`]*`|\d+\.\d+|\w+|\.\.\.|[=!<>]=|=>|&&|\|\||\S))");
  std::vector<Tokens> samples;
  for (const std::string& path : paths) {
    const std::string text = compiler::ReadSourceFile(path).value();
    std::string_view found;
    for (std::string_view rest = text; RE2::FindAndConsume(&rest, declaration, &found);) {
      Tokens& tokens = samples.emplace_back();
      for (std::string next; RE2::FindAndConsume(&found, token, &next);) tokens.push_back(next);
    }
  }
  return samples;
}

// The end of the word, call or list that starts at `begin`.
size_t EndOfTerm(const Tokens& tokens, size_t begin) {
  size_t end = begin + (begin + 1 < tokens.size() && tokens[begin + 1] == "(" ? 1 : 0);
  int depth = 0;
  do {
    depth += static_cast<int>(tokens[end] == "(" || tokens[end] == "[");
    depth -= static_cast<int>(tokens[end] == ")" || tokens[end] == "]");
  } while (++end < tokens.size() && depth > 0);
  return end;
}

// Mostly swaps one whole term for another, since that gets past the parser.
void Mutate(Tokens& tokens, const Tokens& donor, std::mt19937& random) {
  const auto pick_term = [&](const Tokens& from) {
    size_t at = random() % from.size();
    for (int tries = 0; tries < 4 && (at < 3 || !(absl::ascii_isalnum(from[at][0]) || from[at] == "[")); ++tries) {
      at = random() % from.size();
    }
    return at;
  };
  const size_t at = pick_term(tokens);
  const size_t from = pick_term(donor);
  const Tokens term(donor.data() + from, donor.data() + EndOfTerm(donor, from));
  const Tokens extras = {"n @", "shared", "?", "...", "each",
                         "x ,", "!",      "-", "_",   std::string(1, static_cast<char>(random()))};
  const auto place = tokens.begin() + static_cast<ptrdiff_t>(at);
  switch (random() % 6) {
    case 0:
      tokens.insert(place, extras[random() % extras.size()]);
      break;
    case 1:
      *place = donor[from];
      break;
    default:
      tokens.insert(tokens.erase(place, tokens.begin() + static_cast<ptrdiff_t>(EndOfTerm(tokens, at))), term.begin(),
                    term.end());
  }
}

TEST(FrontEnd, BehavesOnMutatedRules) {
  const std::vector<Tokens> samples = Samples();
  ASSERT_GT(samples.size(), 200);
  const char* wanted = std::getenv("GRAFT_MUTATIONS");  // NOLINT(concurrency-mt-unsafe)
  const int rounds = wanted == nullptr ? 20000 : std::stoi(wanted);
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp,cert-msc32-c): the test must repeat.
  int compiled = 0;
  int problems = 0;
  for (int round = 0; round < rounds && problems < 10; ++round) {
    const Tokens& original = samples[random() % samples.size()];
    Tokens tokens = original;
    for (size_t count = 1 + random() % 3; count > 0; --count) {
      Mutate(tokens, random() % 2 == 0 ? original : samples[random() % samples.size()], random);
    }
    std::string text = std::string(kPrelude) + absl::StrJoin(tokens, " ");
    // A near twin gives the analyses of rival rules something to do.
    if (Tokens twin = original; round % 4 == 0 && twin[0] == "rule") {
      twin[1] = "Twin";
      text += "\n" + absl::StrJoin(twin, " ");
    }
    const Verdict verdict = JudgeFrontEnd(text);
    compiled += static_cast<int>(verdict.compiled);
    problems += static_cast<int>(!verdict.problem.empty());
    EXPECT_TRUE(verdict.problem.empty()) << text << "\n" << verdict.problem;
  }
  EXPECT_GT(compiled, rounds / 25) << "too few mutations reach the later stages";
}

}  // namespace
}  // namespace graft
