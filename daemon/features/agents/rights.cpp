#include "features/agents/rights.hpp"

#include "base/enums.hpp"
#include "features/approvals/proposal.hpp"
#include "features/apps/apps.hpp"
#include "features/collections/collection.hpp"
#include "features/projects/projects.hpp"

namespace karsa {
namespace {

constexpr int64_t kDefaultConcurrency = 4;
constexpr int64_t kMaxConcurrency = 64;
constexpr size_t kMaxSharedFolders = 32;
constexpr size_t kMaxForwardedPorts = 32;

bool opens_private_address(const Document* agent, const json::value& host) {
  return agent != nullptr && std::ranges::contains((*agent)["network"]["allow"].items(), host) &&
         !std::ranges::contains((*agent)["network"]["public_only"].items(), host);
}

// The names that an agent has put forward, and not a person, open public addresses only.
void keep_new_hosts_public(const Document* before, Document& agent) {
  json::array names;
  for (const auto& host : agent["network"]["allow"].strings()) {
    if (!opens_private_address(before, json::value(parse_allowed_host(host).text())))
      names.emplace_back(host_for_a_card(host));
  }
  if (!names.empty()) agent.frontmatter["network"].as_object()["public_only"] = std::move(names);
}

// An agent keeps the rights that a person gave it, and an agent that it makes gets the same.
void ask_for_other_rights(const Document* before, Document agent) {
  if (before == nullptr) ask_for_consent("Only a person may do this.");
  const auto fields = rights_fields();
  const auto changed =
      std::ranges::find_if(fields, [&](const Field& field) { return differs(*before, agent, field.name); });
  if (changed == fields.end()) return;
  keep_new_hosts_public(before, agent);
  ask_for_consent(fmt::format("Only a person sets an agent's `{}`.", changed->name));
}

void check_budget(const Document& agent) {
  for (const auto& [name, cap] : agent["budget"].object()) {
    if (JsonView(cap).number() < 0) fail(Reason::invalid, "`budget.{}` cannot be negative", std::string_view(name));
  }
}

void settle_network(Document& agent) {
  json::array allow;
  for (const JsonView host : agent["network"]["allow"].items()) {
    const json::value rule(parse_allowed_host(host.text()).text());
    if (!std::ranges::contains(allow, rule)) allow.push_back(rule);
  }
  const auto mode = agent["network"]["mode"] ? agent["network"]["mode"].string() : "auto";
  json::object network{{"mode", mode}, {"allow", allow}};
  for (const auto& host : agent["network"]["public_only"].items()) {
    if (std::ranges::contains(allow, host))
      network.emplace("public_only", json::array{}).first->value().as_array().push_back(host);
  }
  agent.frontmatter["network"] = std::move(network);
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
  const auto personal = agent["file_access"]["auto"];
  agent.frontmatter["file_access"] = json::object{{"auto", !personal || personal.is_true()}, {"folders", folders}};
  return added;
}

}  // namespace

std::vector<Field> rights_fields() {
  std::vector<Field> classes;
  for (const auto name : names_of<ActionClass>()) classes.push_back({.name = name, .choices = names_of<Ruling>()});
  const Field folder{.type = JsonType::object,
                     .inner = {{.name = "path", .help = "A folder that the caller owns.", .required = true},
                               {.name = "write", .type = JsonType::boolean, .help = "Read-only unless true."},
                               {.name = "shared_by", .help = "The person who shared it.", .stamped = true}}};
  return {
      {.name = "wake", .help = "The id of its app's runner, from karsa/app/check."},
      {.name = "concurrency_limit",
       .type = JsonType::integer,
       .help = "How many tasks it works on at once, and as many chat turns beside them: 1 to 64, 4 by default."},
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
       .inner = {{.name = "mode",
                  .help = "`auto`, the default, opens public hosts; `ask` raises a card for each.",
                  .choices = {"auto", "ask", "none"}},
                 {.name = "allow",
                  .type = JsonType::array,
                  .help = "Hosts that are open in any mode, each `host[:port]`.",
                  .inner = {{}}},
                 {.name = "public_only",
                  .type = JsonType::array,
                  .help = "Those of `allow` that open no private address, as the ones from cards do not.",
                  .inner = {{}}}}},
      {.name = "tools",
       .help = "`gateway` leaves it Karsa's tools alone: no shell, no network and no writable folder.",
       .choices = names_of<ToolSet>()},
      {.name = "policy",
       .type = JsonType::object,
       .help = "For each action class: run, run and tell the owner, or ask. `finance` and `destroy` always ask.",
       .inner = classes},
      {.name = "budget",
       .type = JsonType::object,
       .help = "Caps that stop a live run. Without a daily one, it has $25 a day.",
       .inner = {{.name = "run_usd", .type = JsonType::number, .help = "Dollars for one run."},
                 {.name = "run_tokens", .type = JsonType::integer, .help = "Tokens for one run."},
                 {.name = "day_usd", .type = JsonType::number, .help = "Dollars for one day."},
                 {.name = "day_tokens", .type = JsonType::integer, .help = "Tokens for one day."}}},
      {.name = "file_access",
       .type = JsonType::object,
       .help = "What it sees beside the project.",
       .inner = {
           {.name = "auto",
            .type = JsonType::boolean,
            .help = "The owner's desktop, documents and downloads, read-only, once they have agreed. True by default."},
           {.name = "folders", .type = JsonType::array, .help = "Up to 32 folders.", .inner = {folder}}}}};
}

std::vector<SharedFolder> settle_rights(const Call& call, const Document* before, Document& agent) {
  if (!call.caller.is_person()) {
    ask_for_other_rights(before, agent);
    return {};
  }
  app_with_wake(call.tx.db, call.project, agent["wake"].text());
  const auto limit = agent["concurrency_limit"].integer(kDefaultConcurrency);
  if (limit < 1 || limit > kMaxConcurrency) fail(Reason::invalid, "`concurrency_limit` is 1 to {}", kMaxConcurrency);
  agent.frontmatter["concurrency_limit"] = limit;
  limits_of(agent);
  check_budget(agent);
  if (call.caller.approval) keep_new_hosts_public(before, agent);
  settle_network(agent);
  auto added = settle_folders(call, before, agent);
  require_room_for_rights(agent);
  // Once a person has set its rights, they are its own, and no longer bounded by those of the agent that made it.
  if (before != nullptr &&
      std::ranges::any_of(rights_fields(), [&](const Field& field) { return differs(*before, agent, field.name); }))
    agent.set("_authors", nullptr);
  return added;
}

std::string host_for_a_card(std::string_view host) {
  const auto rule = parse_allowed_host(host);
  if (rule.is_loopback() || classify_address(rule.host) == AddressKind::internal)
    fail(Reason::forbidden,
         "no card opens a private address; a person can list it with `karsa agent network @AGENT --allow {}`",
         rule.text());
  return rule.text();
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
  const auto network = agent["network"];
  NetworkPolicy policy{.mode = network["mode"] == "auto"
                                   ? NetworkMode::open
                                   : enum_named<NetworkMode>(network["mode"].text()).value_or(NetworkMode::closed)};
  for (const auto& host : network["allow"].items()) {
    (std::ranges::contains(network["public_only"].items(), host) ? policy.familiar : policy.allow)
        .push_back(parse_allowed_host(JsonView(host).text()));
  }
  return policy;
}

std::vector<SharedFolder> folders_of(Database& db, const Document& agent) {
  std::vector<SharedFolder> folders;
  for (const JsonView folder : agent["file_access"]["folders"].items()) {
    folders.push_back(shared_by(db, folder["shared_by"].text(), folder["path"].text(), folder["write"].is_true()));
  }
  return folders;
}

Ruling ruling_of(const Document& agent, ActionClass action) {
  if (action > ActionClass::send) return Ruling::ask;
  return enum_named<Ruling>(agent["policy"][name_of(action)].text())
      .value_or(action == ActionClass::send ? Ruling::ask : Ruling::run);
}

void require_room_for_rights(const Document& agent) {
  if (network_policy_of(agent).forwarded_ports().size() > kMaxForwardedPorts)
    fail(Reason::too_large, "an agent can have at most {} localhost ports; remove some first", kMaxForwardedPorts);
  if (agent["file_access"]["folders"].items().size() > kMaxSharedFolders)
    fail(Reason::too_large, "an agent can have at most {} folders; share one that holds several", kMaxSharedFolders);
}

}  // namespace karsa
