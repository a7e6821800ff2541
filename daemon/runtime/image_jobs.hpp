#pragma once

#include "features/services.hpp"
#include "runtime/context.hpp"

namespace karsa {

// Blocks while ExifTool rewrites it in a sandbox.
CleanImage run_image_job(const Context& context, const std::string& bytes);

}  // namespace karsa
