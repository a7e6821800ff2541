// Which ops a guest may call. One that is not listed is closed to every guest.
#pragma once

#include "api/op.hpp"

namespace karsa {

BOOST_DEFINE_ENUM_CLASS(Scope, observe, dispatch, control, review)

void require_scope(const Call& call);

}  // namespace karsa
