// The system calls that a sandbox may make.
#pragma once

#include <linux/filter.h>

#include <cstdint>
#include <vector>

namespace karsa::helper {

// Below a setgid folder every new folder inherits the bit, and refusing it would break chmod, cp and tar.
enum class SetgidBit : uint8_t { refused, allowed };

// Compiled once. Two filters are stacked, as libseccomp cannot say "allow, except with this argument".
class SyscallFilter {
 public:
  SyscallFilter();
  // The slow part, done ahead of a launch. It still lets root finish the sandbox.
  void allow_listed_calls_only() const;
  // Takes back what only the set-up needed, and the dangerous uses of listed calls.
  void refuse_dangerous_uses(SetgidBit setgid) const;

 private:
  std::vector<sock_filter> allow_list_;
  std::vector<sock_filter> refusals_;
  std::vector<sock_filter> refusals_but_setgid_;
};

}  // namespace karsa::helper
