// The one error type that reaches callers. Its message names the cause and, where there is one, the fix.
#pragma once

#include <fmt/core.h>
#include <boost/describe/enum.hpp>

#include <map>
#include <stdexcept>
#include <string>

namespace karsa {

BOOST_DEFINE_ENUM_CLASS(Reason, invalid, not_found, forbidden, conflict, too_large, unavailable, keyring_locked,
                        approval_pending, uncertain, fn_failed, unauthorized, secret_detected, link_invalid,
                        channel_required, not_a_member, archived, claim_held, mode_locked, internal)

class Error : public std::runtime_error {
 public:
  using Data = std::map<std::string, std::string>;

  Error(Reason reason, const std::string& message, Data data = {})
      : std::runtime_error(message), reason_(reason), data_(std::move(data)) {}
  Reason reason() const { return reason_; }
  const Data& data() const { return data_; }

 private:
  Reason reason_;
  Data data_;
};

template <class... Args>
[[noreturn]] void fail(Reason reason, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(reason, fmt::format(format, std::forward<Args>(args)...));
}

inline Error to_error(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& error) {
    return {Reason::internal, error.what()};
  }
}

}  // namespace karsa
