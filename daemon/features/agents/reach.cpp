#include "features/agents/reach.hpp"

#include "base/enums.hpp"
#include "features/agents/people.hpp"
#include "features/projects/projects.hpp"

namespace karsa {
namespace {

constexpr int kMaxKnownHosts = 500;

// The entry that decides what can be done at this path, if any does.
const SharedFolder* innermost(const std::vector<SharedFolder>& folders, const std::string& path) {
  const SharedFolder* found = nullptr;
  for (const auto& one : folders) {
    if ((path + "/").starts_with(one.path + "/") && (found == nullptr || one.path.size() > found->path.size()))
      found = &one;
  }
  return found;
}

void narrow_folders(std::vector<SharedFolder>& folders, const std::vector<SharedFolder>& other) {
  std::vector<SharedFolder> both;
  for (const auto* side : {&std::as_const(folders), &other}) {
    for (auto one : *side) {
      const auto* own = innermost(folders, one.path);
      const auto* its = innermost(other, one.path);
      if (own == nullptr || its == nullptr || std::ranges::contains(both, one.path, &SharedFolder::path)) continue;
      one.writable = own->writable && its->writable;
      both.push_back(std::move(one));
    }
  }
  folders = std::move(both);
}

void close_for_mark(Database& db, const ProjectId& project, NetworkPolicy& network) {
  if (network.mode != NetworkMode::open) return;
  network.mode = NetworkMode::ask;
  for (const auto& host : db.strings("SELECT host FROM known_host WHERE project = ? ORDER BY host", {project}))
    network.familiar.push_back(parse_destination(host));
}

// Other people in the project could have an agent read them out.
std::vector<SharedFolder> personal_folders(Database& db, const ProjectId& project) {
  const auto people = people_in(db, project);
  if (people.size() != 1) return {};
  const auto owner = get_document(db, people.front().str());
  std::vector<SharedFolder> folders;
  for (auto& path : owner["_personal_folders"].strings()) folders.push_back({std::move(path), account_of(owner).uid});
  return folders;
}

void add_loans(Database& db, const Document& agent, std::string_view thread, Reach& reach) {
  for (const auto& stored : db.strings("SELECT access FROM loan WHERE agent = ? AND thread = ?", {agent.id, thread})) {
    const Document lent{.frontmatter = parse_json_or_null(stored).as_object()};
    for (auto& folder : folders_of(db, lent)) {
      if (std::ranges::contains(reach.folders, folder)) continue;
      std::erase_if(reach.folders,
                    [&](const SharedFolder& held) { return held.path == folder.path && !held.writable; });
      if (!std::ranges::contains(reach.folders, folder.path, &SharedFolder::path))
        reach.folders.push_back(std::move(folder));
    }
    const auto hosts = network_policy_of(lent);
    std::ranges::copy(hosts.allow, std::back_inserter(reach.network.allow));
    std::ranges::copy(hosts.familiar, std::back_inserter(reach.network.familiar));
  }
}

}  // namespace

std::vector<Document> parties_of(Database& db, const Document& agent, const Cause& cause) {
  std::vector parties{agent};
  for (const auto& id : cause.authors) {
    if (auto author = id.str() == agent.id ? std::nullopt : find_document(db, id.str()))
      parties.push_back(std::move(*author));
  }
  return parties;
}

Reach reach_of(Database& db, const Document& agent, const Cause& cause, std::string_view thread) {
  Reach reach{network_policy_of(agent), folders_of(db, agent)};
  bool opens_personal = !cause.outside;
  for (const auto& party : parties_of(db, agent, cause)) {
    if (party["tools"] == name_of(ToolSet::gateway)) reach.tools = ToolSet::gateway;
    opens_personal = opens_personal && party["file_access"]["auto"].value() != json::value(false);
    if (party.id == agent.id) continue;
    reach.network.narrow_to(network_policy_of(party));
    narrow_folders(reach.folders, folders_of(db, party));
  }
  if (cause.outside) close_for_mark(db, agent.project, reach.network);
  add_loans(db, agent, thread, reach);
  if (opens_personal) reach.personal_folders = personal_folders(db, agent.project);
  if (reach.tools == ToolSet::full) return reach;
  reach.network = {};
  for (auto& folder : reach.folders) folder.writable = false;
  return reach;
}

void remember_host(Transaction& tx, const ProjectId& project, std::string_view host) {
  tx.db.execute("INSERT OR REPLACE INTO known_host VALUES (?, ?, ?)", {project, host, tx.now});
  tx.db.execute(
      "DELETE FROM known_host WHERE project = ?1 AND host IN (SELECT host FROM known_host WHERE project = ?1 ORDER BY "
      "used_at DESC LIMIT -1 OFFSET ?2)",
      {project, kMaxKnownHosts});
}

}  // namespace karsa
