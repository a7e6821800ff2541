// A sandbox's first process: it builds the walls, gives up root, runs the command and reports its end.
#pragma once

#include "privhelper/instance.hpp"
#include "privhelper/protocol.hpp"
#include "privhelper/syscall_filter.hpp"

namespace karsa::helper {

// A sandbox that belongs to nobody yet. What all sandboxes have in common is built while it waits,
// which takes that work out of the launch. Each is used once.
class BlankSandbox {
 public:
  BlankSandbox(const Instance& instance, const SyscallFilter& filter);

  // The sandbox answers on `connection` itself. `copies` are the mounts for launch.folders.
  void start(const Launch& launch, uid_t uid, const Fd& connection, const std::vector<Fd>& copies) const;
  Fd& process() { return process_; }

 private:
  Fd process_;
  Fd orders_;
};

}  // namespace karsa::helper
