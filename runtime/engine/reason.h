// Why the current attempt at a rule failed. The words are composed only if someone will read them.
#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace graft {

// The reason when nothing else stands in the way of a rewrite.
inline constexpr std::string_view kNotAdmitted = "the run admits no more rewrites";

class Reason {
 public:
  explicit Reason(bool wanted) : wanted_(wanted) {}

  // Returns false, for `return reason.Because([&] { return "..."; });`. The first cause given is the one kept.
  template <typename Compose>
  bool Because(const Compose& compose) {
    if (wanted_ && text_.empty()) [[unlikely]] {
      text_ = compose();
    }
    return false;
  }

  bool wanted() const { return wanted_; }
  std::string Take() { return std::exchange(text_, {}); }

 private:
  bool wanted_;
  std::string text_;
};

}  // namespace graft
