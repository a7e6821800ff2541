#pragma once

#include "features/collections/collection.hpp"
#include "features/services.hpp"

namespace karsa {

const Collection& projects();
void declare_project_ops(Registry& registry);
void declare_member_ops(Registry& registry);

// Stores it, with the caller as its owner.
void found_project(Call& call, Document& project);
void require_owner(const Call& call, const Document& project);

// A folder that the person with this id has shared.
SharedFolder shared_by(Database& db, std::string_view person, std::string_view path, bool writable);
// Without a final slash; refuses a path that is not absolute.
std::string to_folder_path(std::string_view given);

}  // namespace karsa
