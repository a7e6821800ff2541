// A sandbox's first process: it builds the walls, gives up root, runs the command and reports its end.
#pragma once

#include "privhelper/cgroup.hpp"
#include "privhelper/instance.hpp"
#include "privhelper/syscall_filter.hpp"

namespace karsa::helper {

// A sandbox that belongs to nobody yet. What all sandboxes have in common is built while it waits,
// which takes that work out of the launch. Each is used once.
class BlankSandbox {
 public:
  BlankSandbox(const Instance& instance, const SyscallFilter& filter);

  // The sandbox answers on `connection` itself. `fields` are the launch message's, and `copies` its folders.
  void start(std::vector<std::string> fields, uid_t uid, const Fd& connection, const std::vector<Fd>& copies) const;
  Fd& process() { return process_; }
  const Cgroup& cgroup() const { return cgroup_; }

 private:
  Cgroup cgroup_ = make_cgroup();
  Fd process_;
  Fd orders_;
};

}  // namespace karsa::helper
