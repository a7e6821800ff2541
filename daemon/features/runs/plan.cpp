#include "features/runs/plan.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "base/text.hpp"
#include "features/agents/rights.hpp"
#include "features/apps/apps.hpp"
#include "features/chat/mentions.hpp"
#include "features/projects/projects.hpp"

namespace karsa {
namespace {

constexpr std::string_view kCutOffNote =
    "[karsa kind=note] Your last turn was cut off by a restart or a pause. Part of its work may be done: check what "
    "was "
    "already done before you repeat anything.\n\n";

Placement placement_of(Database& db, const Document& project, const Document& agent, const ChatId& chat) {
  Placement placement{.project = agent.project,
                      .agent = UserId(agent.id),
                      .chat = chat,
                      .folders = folders_of(db, agent),
                      .network = network_policy_of(agent),
                      .limits = limits_of(agent)};
  const auto owner = project.creator().str();
  if (project["path"]) placement.project_folder = shared_by(db, owner, project["path"].text(), true);
  for (const JsonView toolchain : project["toolchains"].items()) {
    placement.toolchains.push_back({shared_by(db, owner, toolchain["path"].text(), false), toolchain["bin"].string()});
  }
  return placement;
}

std::string instructions_for(const Catalog& catalog, const Document& project, const Document& agent,
                             const Placement& placement) {
  std::string folders;
  for (const auto& folder : placement.folders)
    folders += fmt::format("\n- `{}`: shared with you{}.", folder.path, folder.writable ? "" : ", read-only");
  std::string network = placement.network.mode == NetworkMode::open ? "public hosts" : "no public hosts";
  for (const auto& rule : placement.network.allow) network += ", " + rule.text();
  return fmt::format(fmt::runtime(catalog.primer), fmt::arg("handle", agent.slug()), fmt::arg("agent_id", agent.id),
                     fmt::arg("project", project["name"].text()), fmt::arg("chat_id", placement.chat.str()),
                     fmt::arg("directory", project["path"] ? project["path"].text() : "/agent/context"),
                     fmt::arg("folders", folders), fmt::arg("network", network), fmt::arg("persona", agent.body));
}

Prompt prompt_for(Database& db, const std::vector<std::string>& ids, Harness harness) {
  Prompt prompt;
  for (const auto& id : ids) {
    const auto message = get_document(db, id);
    prompt.messages.emplace_back(id);
    if (harness == Harness::shell) {
      prompt.text = after_leading_mentions(message.body);
      continue;
    }
    if (!prompt.text.empty()) prompt.text += "\n\n";
    prompt.text += envelope(get_document(db, message.creator().str()).slug(), id, message.body);
  }
  return prompt;
}

void pick_key(Database& db, const Document& app, HarnessPlan& plan) {
  const auto& variable = plan.manifest->key_variable;
  if (variable.empty()) return;
  plan.key = key_for(app, plan.placement.agent);
  if (!plan.key) {
    fail(Reason::unavailable,
         "{0} has no key. Store one with `karsa secret create --title {0} --value`, then pick it with "
         "`karsa app set-key {0} --env {1} --secret ID`.",
         plan.app, variable);
  }
  plan.key_revision = get_document(db, plan.key.str())["_rev"].integer();
}

}  // namespace

Placement plan_placement(Database& db, const UserId& agent, const ChatId& chat) {
  const auto document = get_document(db, agent.str());
  return placement_of(db, get_document(db, document.project.str()), document, chat);
}

HarnessPlan plan_harness(Database& db, const Catalog& catalog, const Document& agent, const ChatId& chat) {
  const auto project = get_document(db, agent.project.str());
  const auto app = app_with_wake(db, agent.project, agent["wake"].text());
  if (!app["enabled"].is_true())
    fail(Reason::unavailable, "the app {0} is disabled. Enable it with `karsa app enable {0}`.", app.slug());
  const auto& manifest = catalog.manifest(app["package"].text());
  HarnessPlan plan{.placement = placement_of(db, project, agent, chat),
                   .app = app.slug(),
                   .wake = app["wake"].string(),
                   .manifest = &manifest,
                   .config = read_config(manifest, app["config"].object())};
  if (manifest.harness == Harness::command && trim(plan.config.command).empty()) {
    fail(Reason::unavailable, "{0} has no command. Set one with `karsa app configure {0} --set command=LINE`.",
         app.slug());
  }
  pick_key(db, app, plan);
  plan.instructions = instructions_for(catalog, project, agent, plan.placement);
  return plan;
}

TurnPlan plan_turn(Database& db, const Catalog& catalog, const RunId& id) {
  const auto run = get_document(db, id.str());
  const ChatId chat(run["chat_id"].text());
  const auto agent = get_document(db, run["user_id"].text());
  TurnPlan plan{.harness = plan_harness(db, catalog, agent, chat)};
  const auto& manifest = *plan.harness.manifest;
  plan.prompt =
      prompt_for(db,
                 db.strings("SELECT message FROM delivery WHERE agent = ? AND chat = ? AND run = ? ORDER BY seq",
                            {agent.id, chat, id}),
                 manifest.harness);
  if (plan.prompt.messages.empty()) fail(Reason::not_found, "its message was deleted.");

  auto conversation =
      db.query("SELECT iif(wake = ?, session, ''), cut_off FROM conversation WHERE agent = ? AND chat = ?",
               {plan.harness.wake, agent.id, chat});
  conversation.next();
  plan.session = conversation.text(0);
  if (conversation.integer(1) != 0 && manifest.harness != Harness::shell) plan.prompt.text.insert(0, kCutOffNote);
  return plan;
}

Prompt plan_steering(Database& db, const Placement& placement, const std::vector<MessageId>& taken) {
  auto waiting = db.strings("SELECT message FROM delivery WHERE agent = ? AND chat = ? AND run IS NULL ORDER BY seq",
                            {placement.agent, placement.chat});
  std::erase_if(waiting, [&](const std::string& id) { return std::ranges::count(taken, MessageId(id)) > 0; });
  return prompt_for(db, waiting, Harness::command);
}

std::string envelope(std::string_view sender, std::string_view id, std::string_view text) {
  std::string defused(text);
  boost::ireplace_all(defused, "[karsa ", "[ karsa ");
  return fmt::format("[karsa from=@{} id={} kind=ask] {}", sender, id, defused);
}

}  // namespace karsa
