#include "cli/fence.hpp"

#include <cstdlib>

#include "base/outside_text.hpp"
#include "cli/terminal.hpp"

namespace karsa::cli {
namespace {

// Like the streams that it brackets, there is one for the process.
std::optional<Fence> open_one;

}  // namespace

void open_fence(std::string_view source) {
  const char* reader = std::getenv("KARSA_READER");
  if (open_one || reader == nullptr || std::string_view(reader) != "model") return;
  open_one = fence_for(source);
  warn(open_one->opening);
}

void close_fence() {
  std::fflush(stdout);
  if (open_one) warn(open_one->closing);
  open_one.reset();
}

}  // namespace karsa::cli
