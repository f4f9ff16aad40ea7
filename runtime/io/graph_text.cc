#include "runtime/io/graph_text.h"

#include "absl/strings/str_cat.h"
#include "runtime/io/graph_reader.h"
#include "runtime/io/graph_writer.h"
#include "runtime/io/text/text_format.h"

namespace graft {
namespace {

constexpr std::string_view kType = NameOf(Container::kGraphDef);

}  // namespace

absl::StatusOr<std::unique_ptr<Module>> ModuleFromText(std::string_view text) {
  const absl::StatusOr<std::string> binary = TextToBinary(text, kType);
  if (!binary.ok()) return binary.status();
  auto module = std::make_unique<Module>();
  Faults faults;
  ReadGraph(module->arena().Copy(*binary), *module, faults);
  if (faults.list().empty()) return module;
  const Fault& fault = faults.list().front();
  return absl::InvalidArgumentError(
      absl::StrCat(LocateInText(text, kType, module->source, fault.place), ": ", fault.message));
}

std::string ModuleToText(const Module& module) {
  Rope binary;
  WriteGraph(module, binary);
  const absl::StatusOr<std::string> text = BinaryToText(binary.Flatten(), kType);
  return text.ok() ? *text : absl::StrCat("error: ", text.status().message());
}

}  // namespace graft
