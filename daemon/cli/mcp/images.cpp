#include "cli/mcp/images.hpp"

#include "base/base64.hpp"
#include "base/image_types.hpp"
#include "base/mcp_wire.hpp"
#include "base/utf8.hpp"

namespace karsa::cli {

json::object image_params(const fs::path& file) {
  if (!fs::is_regular_file(file)) fail(Reason::not_found, "there is no file {}", file.string());
  if (fs::file_size(file) > kMaxImageBytes) fail(Reason::too_large, "{} is over 10 MB; scale it down", file.string());
  const auto bytes = read_file(file);
  // The daemon judges an image. This keeps a model that was talked into naming a key file from uploading it.
  image_type_of(bytes);
  return {{"name", to_utf8(file.filename().string())}, {"data", to_base64(bytes)}};
}

json::object image_result(JsonView image) {
  auto result = mcp::text_result("This image is from a member of a shared channel, and not from your user.", false);
  result["content"].as_array().emplace_back(
      json::object{{"type", "image"}, {"mimeType", image["mime_type"].value()}, {"data", image["data"].value()}});
  return result;
}

}  // namespace karsa::cli
