#include "runtime/io/text/scanner.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "google/protobuf/io/tokenizer.h"
#include "runtime/io/fault.h"

namespace graft {
namespace {

bool IsOctal(char c) { return c >= '0' && c <= '7'; }
bool IsLineBreak(char c) { return c == '\n' || c == '\r'; }
bool IsInWord(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.'; }

}  // namespace

Scanner::Scanner(std::string_view text)
    : start_(absl::StripPrefix(text, "\xef\xbb\xbf").begin()), next_(start_), end_(text.end()) {
  SkipSpace();
}

void Scanner::SkipSpace() {
  const char* next = next_;
  while (next != end_) {
    if (*next == ' ' || (*next >= '\t' && *next <= '\r')) {
      ++next;
    } else if (*next == '#') {
      next = std::find_if(next, end_, IsLineBreak);
    } else {
      break;
    }
  }
  next_ = next;
}

std::string_view Scanner::Word() {
  const char* const first = next_;
  const char* last = std::find_if_not(first, end_, IsInWord);
  const bool is_number = last != first && (absl::ascii_isdigit(*first) || *first == '.');
  if (is_number && last != end_ && (*last == '-' || *last == '+') && absl::ascii_tolower(last[-1]) == 'e') {
    last = std::find_if_not(last + 1, end_, IsInWord);
  }
  next_ = last;
  SkipSpace();
  return {first, last};
}

std::string_view Scanner::AppendStrings(std::string& out) {
  for (; at_string(); SkipSpace()) {
    if (const std::string_view problem = AppendString(out); !problem.empty()) return problem;
  }
  return {};
}

std::string_view Scanner::AppendString(std::string& out) {
  const char* const opening = next_;
  const char quote = *opening;
  const char* next = opening + 1;
  std::array<char, 512> block;  // NOLINT(*-member-init): too costly for the many short strings.
  for (;;) {
    // Weights are long runs of plain bytes and octal escapes.
    size_t size = 0;
    while (size < block.size() && next != end_ && *next != quote && *next != '\n') {
      if (*next != '\\') {
        block[size++] = *next++;
      } else if (end_ - next > 3 && IsOctal(next[1]) && IsOctal(next[2]) && IsOctal(next[3])) {
        block[size++] = static_cast<char>(((next[1] - '0') * 64) + ((next[2] - '0') * 8) + (next[3] - '0'));
        next += 4;
      } else {
        break;
      }
    }
    out.append(block.data(), size);
    next_ = next;
    if (at_end() || *next == '\n') {
      next_ = opening;
      return "this string has no closing quote on its line";
    }
    if (*next == quote) {
      ++next_;
      return {};
    }
    if (*next == '\\' && !AppendEscape(out)) return R"(this is not a valid escape; a backslash is written \\)";
    next = next_;
  }
}

bool Scanner::AppendEscape(std::string& out) {
  constexpr std::string_view kLetters = R"(nrt"'\abfv?)";
  constexpr std::string_view kMeanings = "\n\r\t\"'\\\a\b\f\v?";
  const std::string_view rest(next_ + 1, end_);
  if (rest.empty()) return false;
  if (const size_t index = kLetters.find(rest[0]); index != std::string_view::npos) {
    out += kMeanings[index];
    next_ += 2;
    return true;
  }

  const auto digits = [&](size_t from, size_t most, bool (*is_digit)(char)) {
    const std::string_view part = rest.substr(from, most);
    return static_cast<size_t>(std::ranges::find_if_not(part, is_digit) - part.begin());
  };
  const auto is_hex = [](char c) { return absl::ascii_isxdigit(c); };
  size_t size = digits(0, 3, IsOctal);
  if (absl::ascii_tolower(rest[0]) == 'x' && digits(1, 2, is_hex) > 0) size = 1 + digits(1, 2, is_hex);
  if (rest[0] == 'U' && digits(1, 8, is_hex) == 8) size = 9;
  if (rest[0] == 'u' && digits(1, 4, is_hex) == 4) size = 5;
  if (size == 0) return false;
  // The halves of a surrogate pair go together.
  while (size >= 5 && rest.substr(size).starts_with("\\u") && digits(size + 2, 4, is_hex) == 4) size += 6;
  std::string decoded;
  google::protobuf::io::Tokenizer::ParseString(absl::StrCat("\"\\", rest.substr(0, size), "\""), &decoded);
  out += decoded;
  next_ += 1 + size;
  return true;
}

std::string Scanner::Locate(const char* position) const {
  int64_t line = 1;
  int64_t column = 1;
  for (const char* c = start_; c != position; ++c) {
    if (*c == '\n' || (*c == '\r' && (c + 1 == end_ || c[1] != '\n'))) {
      ++line;
      column = 1;
    } else if ((static_cast<uint8_t>(*c) & 0xC0U) != 0x80) {
      ++column;
    }
  }
  return absl::StrCat(line, ":", column);
}

std::string Scanner::Describe(const char* position) const {
  const std::string_view rest(position, end_);
  if (rest.empty()) return "the end of the file";
  if (rest.starts_with("//") || rest.starts_with("/*"))
    return Quote(rest.substr(0, 2)) + " (a comment starts with '#')";
  if (rest[0] == '"' || rest[0] == '\'') return "a string";
  if (!absl::ascii_isascii(rest[0])) return "a character that is not ASCII, such as a curly quote or a no-break space";
  return Quote({position, std::max(position + 1, std::find_if_not(position, end_, IsInWord))});
}

std::optional<uint64_t> ParseUnsigned(std::string_view word) {
  int base = word.starts_with('0') ? 8 : 10;
  if (absl::ConsumePrefix(&word, "0x") || absl::ConsumePrefix(&word, "0X")) base = 16;
  uint64_t value = 0;
  const auto [stop, error] = std::from_chars(word.begin(), word.end(), value, base);
  return error == std::errc() && stop == word.end() ? std::optional(value) : std::nullopt;
}

std::optional<double> ParseReal(std::string_view word) {
  // Protobuf takes no octal or hexadecimal number here.
  if (word.size() > 1 && word[0] == '0' && (absl::ascii_isdigit(word[1]) || absl::ascii_tolower(word[1]) == 'x')) {
    return std::nullopt;
  }
  if (absl::EndsWithIgnoreCase(word, "f") && !absl::ascii_isalpha(word[0])) word.remove_suffix(1);
  double value = 0;
  return absl::SimpleAtod(word, &value) ? std::optional(value) : std::nullopt;
}

}  // namespace graft
