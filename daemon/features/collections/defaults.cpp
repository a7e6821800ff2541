#include "features/collections/defaults.hpp"

#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/approvals/proposal.hpp"
#include "features/collections/collection.hpp"
#include "features/ops.hpp"
#include "features/tasks/task_queue.hpp"

namespace karsa {
namespace {

constexpr std::array kRoles{kDefaultResponder, kDefaultWorker};

constexpr std::string_view kRowSource = "sqlite.row";

bool is_builtin(const Document& settings) {
  return std::ranges::contains(kRoles, settings.slug(), &DefaultRole::collection);
}

void check_source(const Document& settings) {
  if ((settings["source"] == kRowSource) == trim(settings["sqlite"]["table"].text()).empty()) {
    fail(Reason::invalid, R"(`source: "sqlite.row"` and `sqlite: {{"table": NAME}}` go together)");
  }
}

json::value create(Call& call, Draft draft) {
  auto& settings = draft.document;
  const auto slug = to_slug(settings["slug"].text());
  if (all_ops().has_family(slug) || is_one_of(slug, {"ext", "alarm", "outbox", "service"}))
    fail(Reason::conflict, "Karsa has a '{}' of its own; choose another slug", slug);
  check_source(settings);
  for (const auto role : kRoles) {
    if (settings["config"][role.field])
      fail(Reason::invalid, "`{}` belongs in the config of `{}`", role.field, role.collection);
  }
  for (const auto* field : {"_slug", "slug"}) settings.frontmatter[field] = slug;
  settings.frontmatter.emplace("name", slug);
  settings.frontmatter.emplace("plural", slug);
  return insert_plainly(call, std::move(draft));
}

json::value remove(Call& call, const Document& settings) {
  if (is_builtin(settings)) fail(Reason::invalid, "`{}` is built in, and cannot be deleted", settings.slug());
  require_creator_or_person(call, settings);
  if (first_document(call.tx.db, in_collection(call.project, "custom/" + settings.slug())))
    fail(Reason::conflict, "{} still has documents; delete them first", settings.slug());
  delete_document(call.tx, settings);
  return to_json(settings);
}

json::value update(Call& call, const Document& before, Draft draft) {
  auto& after = draft.document;
  require_creator_or_consent(call, before);
  require_same(before, after, {"slug", "source"});
  check_source(after);
  for (const auto role : kRoles) {
    const auto holder = after["config"][role.field];
    if (!holder) continue;
    if (after.slug() != role.collection)
      fail(Reason::invalid, "`{}` belongs in the config of `{}`", role.field, role.collection);
    const auto agent = find_agent(call, holder.text());
    if (runs_commands(call.tx.db, agent)) {
      fail(Reason::invalid, "@{} cannot be a default: it would run plain words as a command", agent.slug());
    }
    after.frontmatter["config"].as_object()[role.field] = agent.id;
  }
  save_document(call.tx, after);
  if (after.slug() == kDefaultWorker.collection) follow_default_worker(call.tx, call.project);
  return to_json(after);
}

const Collection& collections() {
  static const Collection collection{
      .name = "collection",
      .id_prefix = "coll",
      .help =
          "A kind of document of the project's own, which then has the five ops under karsa/SLUG/; or a table of its "
          "SQL, seen as one. `chat` and `task` hold its default agents.",
      .fields = {{.name = "_slug", .help = "The same as `slug`.", .stamped = true},
                 {.name = "slug", .help = "The collection's name in ops.", .required = true},
                 {.name = "source", .help = "Makes a table's rows its documents.", .choices = {kRowSource}},
                 {.name = "sqlite",
                  .type = JsonType::object,
                  .help = "With that source.",
                  .inner = {{.name = "table", .help = "The table.", .required = true}}},
                 {.name = "name", .help = "What one document is called."},
                 {.name = "plural", .help = "What several are called."},
                 {.name = "config",
                  .type = JsonType::object,
                  .help = "The collection's settings.",
                  .inner = {{.name = kDefaultResponder.field,
                             .help = "Of `chat`: who answers when nobody is mentioned."},
                            {.name = kDefaultWorker.field, .help = "Of `task`: the default worker."}}}},
      .create = create,
      .update = update,
      .remove = remove};
  return collection;
}

Document settings_for(Database& db, const ProjectId& project, DefaultRole role) {
  return resolve_document(db, in_collection(project, "collection"), role.collection).value();
}

void set_holder(Transaction& tx, const ProjectId& project, DefaultRole role, const json::value& holder) {
  auto settings = settings_for(tx.db, project, role);
  merge_patch(settings.frontmatter, {{"config", json::object{{role.field, holder}}}});
  save_document(tx, settings);
  if (role.collection == kDefaultWorker.collection) follow_default_worker(tx, project);
}

}  // namespace

void declare_collection_ops(Registry& registry) { declare_collection(registry, collections()); }

void create_builtin_collections(Transaction& tx, const ProjectId& project, const UserId& creator) {
  for (const auto role : kRoles) {
    const auto slug = role.collection;
    auto settings = collections().blank(project, {{"_slug", slug},
                                                  {"slug", slug},
                                                  {"name", slug},
                                                  {"plural", fmt::format("{}s", slug)},
                                                  {"config", json::object{}}});
    insert_document(tx, settings, creator);
  }
}

UserId holder_of(Database& db, const ProjectId& project, DefaultRole role) {
  return UserId(settings_for(db, project, role)["config"][role.field].text());
}

void fill_vacant_roles(Transaction& tx, const Document& agent) {
  for (const auto role : kRoles) {
    if (!holder_of(tx.db, agent.project, role)) set_holder(tx, agent.project, role, json::value(agent.id));
  }
}

void vacate_roles(Transaction& tx, const Document& agent) {
  for (const auto role : kRoles) {
    if (holder_of(tx.db, agent.project, role).str() == agent.id) set_holder(tx, agent.project, role, nullptr);
  }
}

}  // namespace karsa
