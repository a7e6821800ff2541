// The locked system users that agents run as.
#pragma once

#include "privhelper/instance.hpp"

namespace karsa::helper {

// Makes the user if it is missing. Refuses an account that this instance did not make.
uid_t ensure_user(const Instance& instance, const std::string& name);
void remove_user(const Instance& instance, const std::string& name);

}  // namespace karsa::helper
