#pragma once

#include "base/fd.hpp"
#include "base/files.hpp"

namespace karsa {

// The bytes of a file that has no record yet. They are removed with this object, unless they are kept.
class NewFile {
 public:
  explicit NewFile(fs::path folder);
  NewFile(const NewFile&) = delete;
  ~NewFile();

  const std::string& id() const { return id_; }
  // These two wait for the disk.
  void append(std::string_view piece) const;
  void sync() const;
  void keep() { is_kept_ = true; }

 private:
  fs::path folder_;
  std::string id_;
  Fd file_;
  bool is_kept_ = false;
};

}  // namespace karsa
