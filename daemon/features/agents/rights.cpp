#include "features/agents/rights.hpp"

#include "features/apps/apps.hpp"
#include "features/collections/collection.hpp"
#include "features/projects/projects.hpp"

namespace karsa {
namespace {

constexpr int64_t kDefaultConcurrency = 4;
constexpr int64_t kMaxConcurrency = 64;
constexpr size_t kMaxSharedFolders = 32;
constexpr size_t kMaxForwardedPorts = 32;

// An agent keeps the rights that a person gave it, and an agent that it makes gets the same.
void forbid_self_service(const Call& call, const Document* before, Document& agent) {
  const auto model = before != nullptr ? *before : get_document(call.tx.db, call.caller.user.str());
  for (const auto& field : rights_fields()) {
    if (before == nullptr && !agent[field.name] && model[field.name])
      agent.frontmatter[field.name] = model[field.name].value();
    if (differs(model, agent, field.name))
      fail(Reason::forbidden, "only a person may set an agent's `{}`; ask one in the chat", field.name);
  }
}

void settle_network(Document& agent) {
  json::array allow;
  for (const JsonView host : agent["network"]["allow"].items()) {
    const json::value rule(parse_allowed_host(host.text()).text());
    if (std::ranges::count(allow, rule) == 0) allow.push_back(rule);
  }
  const auto mode = agent["network"]["mode"] ? agent["network"]["mode"].string() : "auto";
  agent.frontmatter["network"] = json::object{{"mode", mode}, {"allow", allow}};
  if (network_policy_of(agent).forwarded_ports().size() > kMaxForwardedPorts) {
    fail(Reason::too_large, "an agent can have at most {} localhost ports", kMaxForwardedPorts);
  }
}

// A folder stays its first sharer's only while its entry is unchanged.
std::vector<SharedFolder> settle_folders(const Call& call, const Document* before, Document& agent) {
  const auto earlier = before != nullptr ? (*before)["file_access"]["folders"].items() : std::span<const json::value>();
  json::array folders;
  std::vector<SharedFolder> added;
  for (const JsonView folder : agent["file_access"]["folders"].items()) {
    const auto path = to_folder_path(folder["path"].text());
    const bool write = folder["write"].is_true();
    const auto kept = std::ranges::find_if(
        earlier, [&](JsonView old) { return old["path"] == path && old["write"].is_true() == write; });
    if (kept != earlier.end()) {
      folders.push_back(*kept);
      continue;
    }
    folders.push_back(json::object{{"path", path}, {"write", write}, {"shared_by", call.caller.user.str()}});
    added.push_back({path, call.caller.account->uid, write});
  }
  if (folders.size() > kMaxSharedFolders)
    fail(Reason::too_large, "an agent can have at most {} folders", kMaxSharedFolders);
  agent.frontmatter["file_access"] = json::object{{"folders", folders}};
  return added;
}

}  // namespace

std::vector<Field> rights_fields() {
  const Field folder{.type = JsonType::object,
                     .inner = {{.name = "path", .help = "A folder that the caller owns.", .required = true},
                               {.name = "write", .type = JsonType::boolean, .help = "Read-only unless true."},
                               {.name = "shared_by", .help = "The person who shared it.", .stamped = true}}};
  return {{.name = "wake", .help = "The id of its app's runner, from karsa/app/check."},
          {.name = "concurrency_limit",
           .type = JsonType::integer,
           .help = "How many turns it takes at once: 1 to 64, 4 by default."},
          {.name = "limits",
           .type = JsonType::object,
           .help = "For each of its sandboxes, where the server has cgroup v2.",
           .inner = {{.name = "memory_mb",
                      .type = JsonType::integer,
                      .help = "Half of the machine's by default, and at least 1,024."},
                     {.name = "tasks",
                      .type = JsonType::integer,
                      .help = "Processes and threads: 8 to 4,096, and 2,048 by default."},
                     {.name = "cpu_percent",
                      .type = JsonType::integer,
                      .help = "100 for each core; all of them by default."}}},
          {.name = "network",
           .type = JsonType::object,
           .help = "Where it may connect.",
           .inner = {{.name = "mode", .help = "`auto`, the default, opens public hosts.", .choices = {"auto", "none"}},
                     {.name = "allow",
                      .type = JsonType::array,
                      .help = "Hosts that are open in any mode, each `host[:port]`.",
                      .inner = {{}}}}},
          {.name = "file_access",
           .type = JsonType::object,
           .help = "What it sees beside the project.",
           .inner = {{.name = "folders", .type = JsonType::array, .help = "Up to 32 folders.", .inner = {folder}}}}};
}

std::vector<SharedFolder> settle_rights(const Call& call, const Document* before, Document& agent) {
  if (!call.caller.is_person()) {
    forbid_self_service(call, before, agent);
    return {};
  }
  app_with_wake(call.tx.db, call.project, agent["wake"].text());
  const auto limit = agent["concurrency_limit"].integer(kDefaultConcurrency);
  if (limit < 1 || limit > kMaxConcurrency) fail(Reason::invalid, "`concurrency_limit` is 1 to {}", kMaxConcurrency);
  agent.frontmatter["concurrency_limit"] = limit;
  limits_of(agent);
  settle_network(agent);
  return settle_folders(call, before, agent);
}

void drop_persons_folders(Transaction& tx, const ProjectId& project, const UserId& person) {
  for (auto& agent : list_documents(tx.db, {in_collection(project, "user")})) {
    auto& folders = agent.frontmatter["file_access"].at("folders").as_array();
    auto* const theirs = std::remove_if(folders.begin(), folders.end(),
                                        [&](JsonView folder) { return folder["shared_by"] == person.str(); });
    if (theirs == folders.end()) continue;
    folders.erase(theirs, folders.end());
    save_document(tx, agent);
  }
}

AgentLimits limits_of(const Document& agent) {
  const auto limit = [&](std::string_view name, int64_t least, int64_t most) {
    const auto given = agent["limits"][name];
    if (given && (given.integer() < least || given.integer() > most))
      fail(Reason::invalid, "`limits.{}` is {} to {}", name, least, most);
    return static_cast<uint32_t>(given.integer());
  };
  return {limit("memory_mb", 16, 16'000'000), limit("tasks", 8, 4096), limit("cpu_percent", 1, 100'000)};
}

NetworkPolicy network_policy_of(const Document& agent) {
  NetworkPolicy policy{.mode = agent["network"]["mode"] == "auto" ? NetworkMode::open : NetworkMode::closed};
  for (const JsonView host : agent["network"]["allow"].items()) policy.allow.push_back(parse_allowed_host(host.text()));
  return policy;
}

std::vector<SharedFolder> folders_of(Database& db, const Document& agent) {
  std::vector<SharedFolder> folders;
  for (const JsonView folder : agent["file_access"]["folders"].items()) {
    folders.push_back(shared_by(db, folder["shared_by"].text(), folder["path"].text(), folder["write"].is_true()));
  }
  return folders;
}

}  // namespace karsa
