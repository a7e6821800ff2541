#include "features/agents/beneath.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/file_content.hpp"
#include "base/ids.hpp"
#include "base/utf8.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxListed = 10'000;
constexpr int kMaxListedDepth = 32;
constexpr int kNoSurprises = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;

enum class Missing : uint8_t { refuse, make };

int require(int result, const fs::path& path) {
  if (result >= 0) return result;
  switch (errno) {
    case ENOENT: fail(Reason::not_found, "there is no {}", path.native());
    case ELOOP:
    case ENOTDIR:
      fail(Reason::invalid, "{} is no folder or leads through a link, and Karsa follows none", path.native());
    case EISDIR:
    case ENXIO: fail(Reason::invalid, "{} is not a file", path.native());
    case ENOTEMPTY: fail(Reason::conflict, "{} is not empty; remove what is in it first", path.native());
    case EACCES: fail(Reason::forbidden, "{} is closed; `karsa agent exec` can chmod it", path.native());
    default: return check(result, path.native());
  }
}

// A name at a time, because the service's RestrictSUIDSGID turns openat2 off.
Fd open_folder(const fs::path& top, const fs::path& path, Missing missing = Missing::refuse) {
  if (missing == Missing::make) fs::create_directories(top);
  Fd folder(require(::open(top.c_str(), O_DIRECTORY | kNoSurprises), path));
  for (const auto& name : path) {
    if (missing == Missing::make && ::mkdirat(folder.get(), name.c_str(), 0700) < 0 && errno != EEXIST)
      require(-1, path);
    folder = Fd(require(::openat(folder.get(), name.c_str(), O_DIRECTORY | kNoSurprises), path));
  }
  return folder;
}

void list_into(std::map<std::string, json::object>& found, Fd folder, const std::string& path, int depth) {
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(::fdopendir(folder.get()), ::closedir);
  check(entries ? 0 : -1, "list " + to_utf8(path));
  const int at = folder.release();
  while (const auto* entry = ::readdir(entries.get())) {
    const std::string name = entry->d_name;
    struct stat status{};
    if (name == "." || name == ".." || ::fstatat(at, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) continue;
    if (found.size() == kMaxListed) fail(Reason::too_large, "there are over 10,000 files; name a folder among them");
    const auto inner = fmt::format("{}/{}", path, name);
    const bool is_file = S_ISREG(status.st_mode);
    const auto* kind = is_file                   ? "file"
                       : S_ISDIR(status.st_mode) ? "folder"
                       : S_ISLNK(status.st_mode) ? "link"
                                                 : "other";
    found[inner] = json::object{{"path", to_utf8(inner)}, {"kind", kind}, {"size", is_file ? status.st_size : 0}};
    if (!S_ISDIR(status.st_mode) || depth == kMaxListedDepth) continue;
    if (Fd below(::openat(at, name.c_str(), O_DIRECTORY | kNoSurprises)); below)
      list_into(found, std::move(below), inner, depth + 1);
  }
}

}  // namespace

std::string read_beneath(const fs::path& top, const fs::path& path) {
  const auto folder = open_folder(top, path.parent_path());
  const Fd file(require(::openat(folder.get(), path.filename().c_str(), O_RDONLY | kNoSurprises), path));
  struct stat status{};
  require(::fstat(file.get(), &status), path);
  if (!S_ISREG(status.st_mode)) fail(Reason::invalid, "{} is not a file", path.native());
  if (std::cmp_greater(status.st_size, kMaxPackedBytes))
    fail(Reason::too_large, "{} is over 6 MB; read it with `karsa agent exec`", path.native());
  // No more than it had then, however it grows.
  std::string bytes(static_cast<size_t>(status.st_size), '\0');
  bytes.resize(static_cast<size_t>(check(::read(file.get(), bytes.data(), bytes.size()), "read " + path.string())));
  return bytes;
}

void write_beneath(const fs::path& top, const fs::path& path, std::string_view bytes, bool is_executable) {
  const auto folder = open_folder(top, path.parent_path(), Missing::make);
  const auto draft = ".karsa-" + random_text(12);
  const Fd file(require(
      ::openat(folder.get(), draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | kNoSurprises, is_executable ? 0700 : 0600),
      path));
  try {
    write_all(file.get(), bytes, "write " + path.string());
    require(::fsync(file.get()), path);
    require(::renameat(folder.get(), draft.c_str(), folder.get(), path.filename().c_str()), path);
  } catch (const std::exception&) {
    ::unlinkat(folder.get(), draft.c_str(), 0);
    throw;
  }
  require(::fsync(folder.get()), path);
}

void remove_beneath(const fs::path& top, const fs::path& path) {
  const auto folder = open_folder(top, path.parent_path());
  const auto name = path.filename();
  const int result = ::unlinkat(folder.get(), name.c_str(), 0);
  require(result < 0 && errno == EISDIR ? ::unlinkat(folder.get(), name.c_str(), AT_REMOVEDIR) : result, path);
}

json::array list_beneath(const fs::path& top, const fs::path& path) {
  std::map<std::string, json::object> found;
  list_into(found, open_folder(top, path), path, 0);
  json::array entries;
  for (auto& [name, entry] : found) entries.emplace_back(std::move(entry));
  return entries;
}

}  // namespace karsa
