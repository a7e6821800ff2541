// Addresses that people give Karsa to send secrets to.
#pragma once

#include <string>

namespace karsa {

// Refuses what is no http(s) URL, and plain http across the internet. `name` is what the error calls it.
std::string checked_url(std::string_view name, std::string_view given);
// The same, without a login, a query or a final slash.
std::string checked_base_url(std::string_view given);

}  // namespace karsa
