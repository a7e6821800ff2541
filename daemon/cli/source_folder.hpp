// What a person names as the source of an app or a skill. It is read here, with their rights and their git logins.
#pragma once

#include "base/files.hpp"

namespace karsa::cli {

class SourceFolder {
 public:
  // A folder, a git URL with an optional #branch, or owner/repo on GitHub. A repository is cloned for as long as this
  // lives.
  explicit SourceFolder(const std::string& given);
  SourceFolder(const SourceFolder&) = delete;
  ~SourceFolder();

  const fs::path& path() const { return path_; }
  // In a form that works from anywhere, and without a password.
  const std::string& origin() const { return origin_; }
  // Refuses one that a link takes out of the folder, or that is no file of at most 1 MiB.
  std::string read(const fs::path& relative) const;

 private:
  void clone(const std::string& url);

  fs::path path_;
  fs::path scratch_;
  std::string origin_;
};

}  // namespace karsa::cli
