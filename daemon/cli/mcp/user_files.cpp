#include "cli/mcp/user_files.hpp"

#include <glib.h>

#include "base/error.hpp"

namespace karsa::cli {

fs::path folder_from(const char* variable, std::string_view in_home) {
  const char* named = std::getenv(variable);
  return named != nullptr && *named != '\0' ? fs::absolute(named) : fs::path(g_get_home_dir()) / in_home;
}

fs::path state_file(std::string_view kind, std::string_view subject) {
  return folder_from("XDG_STATE_HOME", ".local/state") / "karsa" / kind / fingerprint(subject).substr(0, 32);
}

void prepare_state(const fs::path& file) {
  fs::create_directories(file.parent_path());
  fs::permissions(file.parent_path(), fs::perms::owner_all);
}

std::optional<std::string> read_if_present(const fs::path& path) {
  return fs::exists(path) ? std::optional(read_file(path)) : std::nullopt;
}

std::string fingerprint(std::string_view bytes) {
  const std::unique_ptr<gchar, void (*)(void*)> digest(
      g_compute_checksum_for_data(G_CHECKSUM_SHA256, reinterpret_cast<const guchar*>(bytes.data()), bytes.size()),
      g_free);
  return digest.get();
}

}  // namespace karsa::cli
