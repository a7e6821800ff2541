// From an address such as @reviewer.login to one recipient.
#pragma once

#include "features/teams/mail.hpp"

namespace karsa {

// Takes a handle, a role or an app, each with or without `.workspace`; `@idle`; or an id. Refuses one that fits
// several, and names them.
Recipients resolve_address(const Call& call, std::string_view address);

}  // namespace karsa
