// What a snapshot knows about one name. Paths are bytes, relative to the top of the folder.
#pragma once

#include <sys/stat.h>

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/enums.hpp"

namespace karsa::snapshots {

using Instant = std::chrono::sys_time<std::chrono::nanoseconds>;

// Both are stored by number.
BOOST_DEFINE_ENUM_CLASS(Kind, file, link, folder)
// Why a snapshot has no copy of what it holds.
BOOST_DEFINE_ENUM_CLASS(Omission, none, repository, generated, too_large, unreadable, no_room)

// What changes whenever a file's content does.
struct Stamp {
  int64_t size = 0;
  int64_t inode = 0;
  Instant modified;
  bool operator==(const Stamp&) const = default;
};

struct Entry {
  Kind kind = Kind::file;
  Omission omission = Omission::none;
  mode_t mode = 0;
  Stamp stamp;
  Instant changed;  // its ctime
  // It was read so soon after it changed that a further change could leave its times as they are.
  bool is_racy = false;
  std::string content;  // a file's chunks in the archive, or a link's target

  bool is_kept() const { return omission == Omission::none; }
  bool is_folder() const { return kind == Kind::folder; }
};
using State = std::optional<Entry>;

// Nothing for a socket, a pipe or a device.
State entry_from(const struct stat& status);
bool same_content(const State& one, const State& other);
bool same(const State& one, const State& other);
std::string_view explain(Omission omission);

// The top folder's own entry, in its own listing.
inline constexpr std::string_view kTop = ".";
// Empty at the top.
std::string parent_of(std::string_view path);
std::string name_in(std::string_view path);
std::string path_of(std::string_view folder, std::string_view name);

class Tree {
 public:
  using Listing = std::map<std::string, Entry, std::less<>>;

  const Listing& listing(const std::string& folder) const;
  State find(std::string_view path) const;
  void set(std::string_view path, State state);

 private:
  std::unordered_map<std::string, Listing> folders_;
};

}  // namespace karsa::snapshots
