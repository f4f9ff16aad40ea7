// Reads a model of any container and encoding into the form that TensorFlow is given.
#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "authoring/verify/tensorflow.h"

namespace graft::verify {

absl::StatusOr<ModelFile> ReadModelFile(const std::string& path, std::span<const std::string> op_lists);

}  // namespace graft::verify
