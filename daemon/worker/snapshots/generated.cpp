#include "worker/snapshots/generated.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.hpp"

namespace karsa::snapshots {

bool is_generated(int parent, const std::string& name) {
  if (is_one_of(name, {"__pycache__", ".tox", ".nox", ".next", ".nuxt", ".svelte-kit", ".turbo", ".parcel-cache",
                       ".pnpm-store", ".gradle", ".dart_tool", ".stack-work", ".zig-cache"}))
    return true;
  const auto beside = [&](const std::string& path) {
    struct stat status{};
    return ::fstatat(parent, path.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
  };
  const auto inside = [&](const char* file) { return beside(name + "/" + file); };
  if (name == "node_modules") return beside("package.json") || inside(".package-lock.json") || inside(".bin");
  if (name == "target" && (beside("Cargo.toml") || beside("pom.xml"))) return true;
  if (name == "build" && (beside("build.gradle") || beside("build.gradle.kts"))) return true;
  if (is_one_of(name, {"_build", "deps"}) && beside("mix.exs")) return true;
  if (name == "vendor" && inside("autoload.php")) return true;
  return inside("CACHEDIR.TAG") || inside("pyvenv.cfg") || inside("meson-private") ||
         (inside("CMakeCache.txt") && !inside("CMakeLists.txt"));
}

}  // namespace karsa::snapshots
