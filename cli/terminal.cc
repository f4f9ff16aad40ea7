#include "cli/terminal.h"

#include <unistd.h>

#include <array>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "fmt/format.h"

namespace graft::cli {
namespace {

std::string EscapeControls(std::string_view text, std::string_view spared) {
  std::string escaped;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const auto next = static_cast<unsigned char>(i + 1 < text.size() ? text[i + 1] : 0);
    if (byte == 0xc2 && next >= 0x80 && next < 0xa0) {
      // Terminals obey U+0080 to U+009F too.
      escaped += fmt::format("\\x{:02x}\\x{:02x}", byte, next);
      ++i;
    } else if (absl::ascii_iscntrl(byte) && spared.find(text[i]) == std::string_view::npos) {
      escaped += fmt::format("\\x{:02x}", byte);
    } else {
      escaped += text[i];
    }
  }
  return escaped;
}

}  // namespace

bool UseColor(std::FILE* stream) {
  const char* no_color = std::getenv("NO_COLOR");
  return isatty(fileno(stream)) != 0 && (no_color == nullptr || *no_color == '\0');
}

std::string Styled(std::FILE* stream, Style style, std::string_view text) {
  constexpr std::array<std::string_view, 5> kCodes = {"1", "2", "1;31", "1;32", "1;33"};  // In the order of Style.
  if (!UseColor(stream)) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes[static_cast<size_t>(style)], text);
}

std::string Printable(std::string_view name) { return EscapeControls(name, ""); }

std::string PrintableLines(std::string_view text) { return EscapeControls(text, "\n\t"); }

void PrintError(std::string_view message) {
  fmt::print(stderr, "{} {}\n", Styled(stderr, Style::kRed, "error:"), PrintableLines(message));
}

}  // namespace graft::cli
