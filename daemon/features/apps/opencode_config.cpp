#include "features/apps/opencode_config.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace karsa {

json::object read_opencode_config(std::string_view text) {
  constexpr size_t kMaxBytes = size_t{256} * 1024;
  if (text.size() > kMaxBytes) fail(Reason::too_large, "`config` has at most 256 KiB");
  if (trim(without_bom(text)).empty()) return {};
  json::parse_options lenient;
  lenient.allow_comments = lenient.allow_trailing_commas = true;
  json::error_code error;
  auto config = json::parse(std::string(without_bom(text)) + "\n", error, {}, lenient);
  if (error || !config.is_object())
    fail(Reason::invalid,
         "`config` must be the text of an opencode.json ({}), as in --set \"config=$(cat opencode.json)\"",
         error ? error.message() : "no object");
  for (const auto& [name, provider] : JsonView(config)["provider"].object()) {
    const auto key = JsonView(provider)["options"]["apiKey"].text();
    if (!key.empty() && !key.starts_with("{env:") && !key.starts_with("{file:")) {
      fail(Reason::invalid,
           "`config` holds the key of {}, and agents can read settings. Take `apiKey` out, and pick the key with "
           "`karsa app set-key`",
           excerpt(name, 60));
    }
  }
  return std::move(config.get_object());
}

}  // namespace karsa
