// What root sets up for an instance: accounts, folders, and the lists that the helper reads.
#pragma once

#include <vector>

#include "base/layout.hpp"
#include "cli/client.hpp"

namespace karsa::cli {

// Holds bin/ and share/.
fs::path programs_folder();
void require_root();

// The instance that a socket belongs to.
Layout layout_of(const Endpoint& endpoint);
// Makes whatever is missing; safe to repeat.
void prepare_instance(const Layout& layout);
// No file is an agent's on disk, so the next start can make them again.
void remove_agents_users(const Layout& layout);
fs::path keyring_password_file(const Layout& layout);

// `allowed_roots`: members may share their own folders below these. `root_folders`: root's that may be shared.
enum class FolderList : uint8_t { allowed_roots, root_folders };
// Each returns whether the list changed.
bool add_to_list(const Layout& layout, FolderList list, const std::string& folder);
bool remove_from_list(const Layout& layout, FolderList list, const std::string& folder);

}  // namespace karsa::cli
