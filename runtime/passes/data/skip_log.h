// Tells the user which stages a pass left alone, and why.
#pragma once

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "runtime/engine/pass_context.h"
#include "runtime/passes/data/stages.h"

namespace graft::data {

class SkipLog {
 public:
  SkipLog(PassContext& context, std::string_view pass, std::string_view rule)
      : context_(context), pass_(pass), rule_name_(rule), rule_(context.Rule(rule)) {}

  PassContext::RuleId rule() const { return rule_; }

  void Add(Place stage, std::string why) {
    if (++count_ <= kMaxNotes) {
      context_.Note(absl::StrCat(pass_, ": ", Describe(context_.module(), stage), ": ", why));
    } else {
      context_.Note(absl::StrCat(pass_, ": there are more; `graft explain --rule ", rule_name_, "` shows all"));
    }
    context_.Decline(rule_, *stage.graph, stage.node, std::move(why));
  }

 private:
  static constexpr int kMaxNotes = 10;

  PassContext& context_;
  std::string_view pass_;
  std::string_view rule_name_;
  PassContext::RuleId rule_;
  int count_ = 0;
};

}  // namespace graft::data
