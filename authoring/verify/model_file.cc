#include "authoring/verify/model_file.h"

#include <filesystem>
#include <utility>

#include "runtime/io/model.h"

namespace graft::verify {

absl::StatusOr<ModelFile> ReadModelFile(const std::string& path, std::span<const std::string> op_lists) {
  namespace fs = std::filesystem;
  const absl::StatusOr<Model> model = Model::Read(path, {.op_lists = {op_lists.begin(), op_lists.end()}});
  if (!model.ok()) return model.status();
  absl::StatusOr<std::string> serialized = model->Serialize(Encoding::kBinary);
  if (!serialized.ok()) return serialized.status();
  ModelFile file = {path, std::string(NameOf(model->container())), *std::move(serialized)};

  std::error_code ignored;
  fs::path prefix = fs::absolute(path, ignored);
  if (model->container() == Container::kSavedModel) {
    file.folder = fs::is_directory(prefix, ignored) ? prefix : prefix.parent_path();
    prefix = fs::path(file.folder) / "variables" / "variables";
  } else {
    prefix.replace_extension();
  }
  if (model->container() != Container::kGraphDef && fs::exists(prefix.string() + ".index", ignored))
    file.checkpoint = prefix;
  return file;
}

}  // namespace graft::verify
