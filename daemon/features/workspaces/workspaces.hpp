// Named checkouts of a project's repository, each on its own branch.
#pragma once

#include "features/collections/collection.hpp"

namespace karsa {

const Collection& workspaces();
void declare_workspace_ops(Registry& registry);

// Finds it by slug or id, or creates it from the project's HEAD. Write `return with_workspace(...)`.
json::value with_workspace(Call& call, std::string_view name,
                           std::function<json::value(Call&, const Document& workspace)> then);
// The id of that workspace or, while there is none, one that no document has.
WorkspaceId workspace_to_be(const Call& call, std::string_view name);
// With the commit that it has checked out now.
json::value with_head_of(Call& call, const Document& workspace,
                         std::function<json::value(Call&, const std::string& commit)> then);

// For a step that follows an effect.
Document still_there(const Call& call, const Document& workspace);
// Says who wrote what the result shows of the workspace, so that the gate fences it and passes on the mark.
json::value with_authors(const Document& workspace, json::value result);

}  // namespace karsa
