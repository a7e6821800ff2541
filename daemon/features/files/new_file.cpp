#include "features/files/new_file.hpp"

#include <fcntl.h>

#include "base/error.hpp"
#include "base/ids.hpp"

namespace karsa {
namespace {

// The database needs room more than a file does.
constexpr uintmax_t kReservedBytes = uintmax_t{64} << 20U;

}  // namespace

NewFile::NewFile(fs::path folder)
    : folder_(std::move(folder)),
      id_(new_id("file")),
      file_(check(::open((folder_ / id_).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), "store the file")) {}

NewFile::~NewFile() {
  if (!is_kept_) ::unlink((folder_ / id_).c_str());
}

void NewFile::append(std::string_view piece) const {
  if (fs::space(folder_).available < kReservedBytes + piece.size())
    fail(Reason::unavailable, "the disk that holds Karsa's state is nearly full; free some space");
  write_all(file_.get(), piece, "store the file");
}

void NewFile::sync() const {
  check(::fsync(file_.get()) | ::fsync(Fd(::open(folder_.c_str(), O_RDONLY | O_CLOEXEC)).get()), "store the file");
}

}  // namespace karsa
