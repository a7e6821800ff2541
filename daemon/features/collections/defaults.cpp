#include "features/collections/defaults.hpp"

#include "features/agents/agents.hpp"
#include "features/collections/collection.hpp"

namespace karsa {
namespace {

constexpr std::array kRoles{kDefaultResponder, kDefaultWorker};

json::value update(Call& call, const Document& before, Draft draft) {
  auto& after = draft.document;
  require_same(before, after, {"slug"});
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
  return save_plainly(call, before, std::move(draft));
}

const Collection& collections() {
  static const Collection collection{
      .name = "collection",
      .id_prefix = "coll",
      .help = "A project's settings for one kind of document. `chat` and `task` hold its default agents.",
      .writers = Access::people,
      .fields = {{.name = "_slug", .help = "The same as `slug`.", .stamped = true},
                 {.name = "slug", .help = "The collection's name in ops."},
                 {.name = "name", .help = "What one document is called."},
                 {.name = "plural", .help = "What several are called."},
                 {.name = "config",
                  .type = JsonType::object,
                  .help = "The collection's settings.",
                  .inner = {{.name = kDefaultResponder.field,
                             .help = "Of `chat`: who answers when nobody is mentioned."},
                            {.name = kDefaultWorker.field, .help = "Of `task`: the default worker."}}}},
      .update = update};
  return collection;
}

Document settings_for(Database& db, const ProjectId& project, DefaultRole role) {
  return resolve_document(db, in_collection(project, "collection"), role.collection).value();
}

void set_holder(Transaction& tx, const ProjectId& project, DefaultRole role, const json::value& holder) {
  auto settings = settings_for(tx.db, project, role);
  merge_patch(settings.frontmatter, {{"config", json::object{{role.field, holder}}}});
  save_document(tx, settings);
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
