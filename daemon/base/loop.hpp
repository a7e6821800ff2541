// The daemon's event loop, as much of it as the runtime needs. Asio stays behind this header.
#pragma once

#include <functional>
#include <memory>

#include "base/time.hpp"

namespace karsa {

// Something under way. Dropping the last copy ends it, and its callback is not called after that.
using Watch = std::shared_ptr<void>;

class Loop {
 public:
  using Callback = std::function<void()>;
  virtual ~Loop() = default;

  // The only member that other threads may call.
  virtual void post(Callback callback) = 0;
  [[nodiscard]] virtual Watch after(Duration delay, Callback callback) = 0;
  // These call back for as long as the condition holds. Drop the watch before closing the descriptor.
  [[nodiscard]] virtual Watch while_readable(int fd, Callback callback) = 0;
  [[nodiscard]] virtual Watch while_writable(int fd, Callback callback) = 0;
  // For a file of the kernel's that has changed since it was last read.
  [[nodiscard]] virtual Watch while_changed(int fd, Callback callback) = 0;
};

}  // namespace karsa
