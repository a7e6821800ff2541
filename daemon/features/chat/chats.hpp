#pragma once

#include "features/collections/collection.hpp"

namespace karsa {

const Collection& chats();
void declare_chat_ops(Registry& registry);

}  // namespace karsa
