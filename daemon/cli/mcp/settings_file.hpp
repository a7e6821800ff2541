// Changes another program's settings file, and remembers what it was so that the change can be taken back.
#pragma once

#include <functional>
#include <optional>

#include "base/files.hpp"

namespace karsa::cli {

// A file, and how Karsa gets into its text and out again. A missing file reads as empty.
struct SettingsFile {
  fs::path path;
  std::function<std::string(const std::string&)> with_karsa;
  std::function<std::string(const std::string&)> without_karsa;
};

// Is worked out in full before anything is written, so that one bad file leaves all of them as they were.
class SettingsChange {
 public:
  static SettingsChange to_install(const SettingsFile& file);
  static SettingsChange to_uninstall(const SettingsFile& file);

  bool is_needed() const { return wanted_ != current_; }
  void apply() const;

 private:
  using Content = std::optional<std::string>;  // nothing for a missing file

  explicit SettingsChange(const fs::path& path);
  void require_writable() const;
  void write() const;

  fs::path path_;
  fs::path record_;
  Content current_;
  Content wanted_;
  Content original_;
  bool is_install_ = false;
  bool has_record_ = false;
  bool is_as_installed_ = false;
  bool made_folder_ = false;
};

}  // namespace karsa::cli
