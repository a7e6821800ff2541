#include "features/runs/plan.hpp"

#include "base/text.hpp"
#include "features/agents/memory.hpp"
#include "features/apps/apps.hpp"
#include "features/apps/logins.hpp"
#include "features/apps/model_names.hpp"
#include "features/apps/models.hpp"
#include "features/apps/picks.hpp"
#include "features/chat/mentions.hpp"
#include "features/projects/projects.hpp"
#include "features/runs/prompts.hpp"
#include "features/skills/skills.hpp"
#include "features/teams/mail_turns.hpp"
#include "features/tools/tools.hpp"

namespace karsa {
namespace {

constexpr std::string_view kCutOffNote =
    "Your last turn was cut off. Part of its work may be done: check what was already done before you repeat "
    "anything.\n\n";

constexpr std::string_view kMarkedNote =
    "This conversation has met outside text, so it goes on apart from your usual notes and personal folders.";
constexpr std::string_view kMovedNote =
    "This conversation began on another harness, whose own memory of it you do not have.";

Cause cause_in(const Placement& placement) { return {.authors = placement.authors, .outside = placement.is_marked}; }

Placement placement_of(Database& db, const Document& project, const Document& agent, const Placement& standing) {
  Placement placement{agent.project,   standing.agent,   standing.chat,
                      standing.thread, standing.authors, standing.is_marked};
  placement.reach = reach_of(db, agent, cause_in(standing), standing.thread);
  placement.limits = limits_of(agent);
  if (placement.is_for_a_fn()) {
    placement.reach.folders.clear();
    placement.reach.personal_folders.clear();
    return placement;
  }
  const auto owner = project.creator().str();
  if (standing.workspace) {
    placement.workspace = standing.workspace;
    if (const auto workspace = find_document(db, standing.workspace->id.str()))
      placement.workspace->name = workspace->slug();
  } else if (project["path"]) {
    placement.project_folder = shared_by(db, owner, project["path"].text(), placement.reach.tools == ToolSet::full);
  }
  placement.toolchains = toolchains_of(db, project);
  return placement;
}

void require_shell(const Placement& placement) {
  if (placement.reach.tools == ToolSet::gateway)
    fail(Reason::forbidden,
         "this agent, or one behind the work, has `tools: gateway`, which runs no commands and no code.");
}

std::string instructions_for(Database& db, const Catalog& catalog, const Document& project, const Document& agent,
                             const Placement& placement) {
  const auto& reach = placement.reach;
  std::string folders;
  for (const auto* shared : {&reach.folders, &reach.personal_folders}) {
    for (const auto& folder : *shared)
      folders += fmt::format("\n- `{}`: shared with you{}.", folder.path, folder.writable ? "" : ", read-only");
  }
  std::string network = reach.network.mode == NetworkMode::open  ? "public hosts"
                        : reach.network.mode == NetworkMode::ask ? "hosts that a person agrees to"
                                                                 : "no public hosts";
  for (const auto& rule : reach.network.allow) network += ", " + rule.text();
  const auto memories = memories_of(db, agent);
  return fmt::format(
      fmt::runtime(reach.tools == ToolSet::gateway ? catalog.gateway_primer : catalog.primer),
      fmt::arg("handle", agent.slug()), fmt::arg("agent_id", agent.id), fmt::arg("project", project["name"].text()),
      fmt::arg("chat_id", placement.chat.str()), fmt::arg("directory", placement.directory()),
      fmt::arg("place", placement.workspace ? catalog.workspace_primer : catalog.folder_primer),
      fmt::arg("folders", folders), fmt::arg("network", network),
      fmt::arg("memories", memories.empty() ? "Nothing yet.\n" : memories),
      fmt::arg("skills", skills_for_model(db, agent, placement) + servers_for_model(db, agent, placement.authors)),
      fmt::arg("persona", agent.body));
}

Prompt prompt_for(Database& db, const std::vector<std::string>& ids, const UserId& reader, bool is_command) {
  Prompt prompt;
  for (const auto& id : ids) {
    const auto message = find_document(db, id);
    if (!message) continue;
    prompt.messages.emplace_back(id);
    if (!prompt.text.empty()) prompt.text += "\n\n";
    prompt.text +=
        is_command ? std::string(after_leading_mentions(message->body)) : message_for_model(db, *message, reader);
  }
  return prompt;
}

std::string task_prompt(Database& db, const Document& run, const TurnPlan& plan) {
  const auto task = get_document(db, run["task_id"].text());
  if (plan.harness.manifest->harness == Harness::shell)
    return trim(task.body).empty() ? task["title"].string() : task.body;
  const auto& agent = plan.harness.placement.agent;
  auto news = run["_notes"].strings();
  std::ranges::move(mail_beside_deliveries(db, run), std::back_inserter(news));
  const auto notes = prompt_for(db, news, agent, false).text;
  if (notes.empty()) return task_for_model(db, task, agent);
  return fmt::format(
      "{}\n\n{}",
      plan.session.empty() ? task_for_model(db, task, agent) : karsas_note(fmt::format("Go on with {}.", task.id)),
      notes);
}

void add_apps_share(Database& db, const Catalog& catalog, const Document& app, HarnessPlan& plan) {
  require_enabled(app);
  const auto& manifest = manifest_of(db, catalog, app);
  plan.config.all = read_config(manifest, app["config"].object()).all;
  for (const auto& [variable, key] : manifest["keys"].object()) {
    const auto secret = JsonView(key)["for"] == "fns" ? pick_of(db, app, variable) : SecretId();
    if (!secret) continue;
    plan.fn_keys[variable] = secret;
    plan.revision += get_document(db, secret.str())["_rev"].integer();
  }
}

}  // namespace

std::vector<Toolchain> toolchains_of(Database& db, const Document& project) {
  std::vector<Toolchain> toolchains;
  for (const JsonView toolchain : project["toolchains"].items())
    toolchains.push_back(
        {shared_by(db, project.creator().str(), toolchain["path"].text(), false), toolchain["bin"].string()});
  return toolchains;
}

void require_enabled(const Document& app) {
  if (!app["enabled"].is_true())
    fail(Reason::unavailable, "the app {0} is disabled. Enable it with `karsa app enable {0}`.", app.slug());
}

std::string last_model_of(Database& db, const HarnessPlan& plan) {
  for (auto rows = db.query(
           "SELECT frontmatter ->> '$.model' FROM document WHERE project = ?1 AND collection = 'run'"
           " AND frontmatter ->> '$.model' IS NOT NULL AND frontmatter ->> '$.user_id' IN (SELECT id FROM document"
           " WHERE project = ?1 AND collection = 'user' AND frontmatter ->> '$.wake' = ?2) ORDER BY seq DESC LIMIT 100",
           {plan.placement.project, plan.wake});
       rows.next();) {
    if (matches_model(plan.config.model, rows.text(0))) return rows.string(0);
  }
  return {};
}

Placement standing_of(const Document& run) {
  const auto cause = cause_of(run);
  Placement standing{run.project,
                     UserId(run["user_id"].text()),
                     ChatId(run["chat_id"].text()),
                     std::string(thread_of(run)),
                     cause.authors,
                     cause.outside};
  if (run["workspace_id"]) standing.workspace = {WorkspaceId(run["workspace_id"].text())};
  return standing;
}

Placement plan_placement(Database& db, const Placement& standing) {
  const auto agent = get_document(db, standing.agent.str());
  return placement_of(db, get_document(db, agent.project.str()), agent, standing);
}

HarnessPlan plan_harness(Database& db, const Catalog& catalog, const Placement& standing) {
  const auto agent = get_document(db, standing.agent.str());
  const auto project = get_document(db, agent.project.str());
  if (standing.workspace && !find_document(db, standing.workspace->id.str()))
    fail(Reason::not_found, "its workspace has been removed.");
  const auto app = app_with_wake(db, agent.project, agent["wake"].text());
  require_enabled(app);
  const auto& manifest = manifest_of(db, catalog, app);
  HarnessPlan plan{.placement = placement_of(db, project, agent, standing),
                   .app = app.slug(),
                   .wake = app["wake"].string(),
                   .manifest = &manifest,
                   .config = read_config(manifest, app["config"].object())};
  if (manifest.harness == Harness::acp && plan.placement.reach.tools == ToolSet::gateway) {
    fail(Reason::forbidden,
         "this agent, or one behind the work, has `tools: gateway`, and Karsa cannot take the tools away from the CLI "
         "of {}. Move the agent to claude-code, codex or opencode.",
         app.slug());
  }
  if (!manifest.provider) require_shell(plan.placement);
  if (const auto missing = missing_settings(manifest, plan.config); !missing.empty())
    fail(Reason::unavailable, "{0} has no {1}. Set one with `karsa app configure {0} --set {1}=VALUE`.", app.slug(),
         missing.front());
  plan.key = required_key(db, app, manifest, plan.config, &agent);
  if (plan.config.auth == Auth::login) plan.revision = login_number(db, plan.placement, plan.config.base_url);
  plan.instructions = instructions_for(db, catalog, project, agent, plan.placement);
  return plan;
}

TurnPlan plan_turn(Database& db, const Catalog& catalog, const RunId& id) {
  const auto run = get_document(db, id.str());
  TurnPlan plan{.harness = plan_harness(db, catalog, standing_of(run))};
  const auto& placement = plan.harness.placement;
  const bool is_command = plan.harness.manifest->harness == Harness::shell;
  auto conversation = db.query(
      "SELECT iif(wake = ?, session, ''), cut_off, wake != ?1 FROM conversation WHERE agent = ? AND thread = ?",
      {plan.harness.wake, placement.agent, placement.thread});
  conversation.next();
  plan.session = conversation.text(0);
  if (placement.is_for_a_task()) {
    plan.prompt.text = task_prompt(db, run, plan);
  } else {
    plan.prompt =
        prompt_for(db,
                   db.strings("SELECT message FROM delivery WHERE agent = ? AND chat = ? AND run = ? ORDER BY seq",
                              {placement.agent, placement.chat, id}),
                   placement.agent, is_command);
    if (plan.prompt.messages.empty()) fail(Reason::not_found, "its message was deleted.");
    if (const auto earlier = prompt_for(db, mail_beside_deliveries(db, run), placement.agent, false).text;
        !earlier.empty())
      plan.prompt.text.insert(0, earlier + "\n\n");
  }
  if (conversation.integer(1) != 0 && !is_command) plan.prompt.text.insert(0, karsas_note(kCutOffNote));
  if (!plan.harness.manifest->provider) return plan;
  const bool has_moved = conversation.integer(2) != 0;
  if (plan.session.empty() && (placement.is_marked || has_moved))
    plan.prompt.text.insert(0, recap_for_model(db, run, placement.is_marked ? kMarkedNote : kMovedNote));
  plan.price = price_of(db, catalog, run.project, plan.harness.config.model);
  return plan;
}

HarnessPlan plan_fn(Database& db, const Catalog& catalog, const Document& run) {
  static const Manifest node{.harness = Harness::node};
  static const Manifest script{.harness = Harness::script};
  const auto fn = get_document(db, run["fn_id"].text());
  HarnessPlan plan{.placement = plan_placement(db, standing_of(run)),
                   .app = "the fn " + fn.slug(),
                   .manifest = fn["runtime"] == name_of(Harness::node) ? &node : &script,
                   .config = {.stall_time = std::chrono::seconds(fn["timeout_seconds"].integer()),
                              .memory_mb = static_cast<uint32_t>(fn["memory_mb"].integer())},
                   .revision = fn["_rev"].integer()};
  require_shell(plan.placement);
  if (fn["_app"]) add_apps_share(db, catalog, get_document(db, fn["_app"].text()), plan);
  return plan;
}

std::string code_of(Database& db, const HarnessPlan& plan) {
  return db.strings("SELECT compiled FROM fn_code WHERE fn = ?", {plan.placement.thread}).at(0);
}

Prompt plan_steering(Database& db, const Placement& placement, const std::vector<MessageId>& taken) {
  // Only a turn that is bound by all that is behind a message can take it.
  const auto fits = [&](const Cause& cause) {
    return (placement.is_marked || !cause.outside) && std::ranges::all_of(cause.authors, [&](const UserId& author) {
             return author == placement.agent || std::ranges::contains(placement.authors, author);
           });
  };
  std::vector<std::string> waiting;
  for (auto row = db.query("SELECT message, cause FROM delivery WHERE agent = ? AND chat = ? AND run IS NULL AND "
                           "(cause IS NULL OR (steers AND hold IS NULL)) ORDER BY seq",
                           {placement.agent, placement.thread});
       row.next();) {
    if (fits(parse_cause(row.text(1)))) waiting.push_back(row.string(0));
  }
  std::erase_if(waiting, [&](const std::string& id) { return std::ranges::contains(taken, MessageId(id)); });
  return prompt_for(db, waiting, placement.agent, false);
}

}  // namespace karsa
