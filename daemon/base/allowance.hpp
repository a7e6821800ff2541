// Bounds the bytes that one caller's requests and replies hold in the daemon at once, over all its connections.
#pragma once

#include <atomic>
#include <memory>

namespace karsa {

using Allowance = std::shared_ptr<std::atomic<size_t>>;

// What one request holds. It is given back when this is dropped.
class Charge {
 public:
  explicit Charge(Allowance& allowance)
      : total_(allowance ? allowance : allowance = std::make_shared<Allowance::element_type>()) {}
  Charge(const Charge&) = delete;
  ~Charge() { *total_ -= held_; }

  // Small amounts are always granted; the limits on connections and batches bound those.
  [[nodiscard]] bool add(size_t bytes) {
    if (bytes > kSmall && *total_ + bytes > kMost) return false;
    held_ += bytes;
    *total_ += bytes;
    return true;
  }

  static constexpr const char* kRefusal =
      "your requests and unread replies hold over 128 MiB; finish or close some first";

 private:
  static constexpr size_t kSmall = 4096;
  static constexpr size_t kMost = size_t{128} << 20U;
  Allowance total_;
  size_t held_ = 0;
};

}  // namespace karsa
