#include "features/server/server.hpp"

#include "features/ops.hpp"
#include "features/runs/queue.hpp"
#include "features/runs/turns.hpp"
#include "features/server/changes.hpp"
#include "features/server/reference.hpp"
#include "features/services.hpp"
#include "features/teams/mail.hpp"
#include "features/teams/roster.hpp"

namespace karsa {
namespace {

json::array projects_in_brief(const Call& call) {
  auto& db = call.tx.db;
  json::array projects;
  for (const auto& project : list_documents(db, {projects_of(call.caller)})) {
    projects.push_back(json::object{
        {"id", project.id},
        {"slug", project.slug()},
        {"path", project["path"].value()},
        {"paused", is_paused(db, ProjectId(project.id))},
        {"agents", db.integer("SELECT count(*) FROM document WHERE project = ? AND collection = 'user'", {project.id})},
        {"running", db.integer("SELECT count(*) FROM document WHERE project = ? AND collection = 'run' AND frontmatter "
                               "->> '$.status' = 'running'",
                               {project.id})}});
  }
  return projects;
}

json::object caller_in_brief(const Call& call) {
  const auto me = find_document(call.tx.db, call.caller.user.str());
  json::object caller{{"id", call.caller.user.str()}, {"handle", me ? me->slug() : call.caller.account->name}};
  if (me && (*me)["kind"] == name_of(UserType::agent) && me->collection == "user") {
    caller["state"] = name_of(Roster(call.tx, me->project).state_of(*me));
    caller["unread"] = count_unread(call.tx.db, call.caller.user);
  }
  return caller;
}

struct Status {
  static constexpr OpInfo info{
      "karsa/server/status", Access::members, Mode::read, Base::server,
      "The health of the daemon, the helper and the keyring, the caller's projects, and an event cursor."};

  static json::value run(Call& call) {
    return call.then([&services = call.services]() -> Call::Step {
      return [fault = services.host.helper_fault(), keyring = services.keyring.state()](Call& next) {
        json::object helper{{"ok", !fault}};
        if (fault) helper["fault"] = *fault;

        return json::object{{"version", KARSA_VERSION},
                            {"pid", ::getpid()},
                            {"started_at", to_timestamp(next.services.started_at)},
                            {"caller", caller_in_brief(next)},
                            {"helper", helper},
                            {"keyring", name_of(keyring)},
                            {"projects", projects_in_brief(next)},
                            {"cursor", static_cast<int64_t>(latest_cursor(next.tx.db))}};
      };
    });
  }
};
BOOST_DESCRIBE_STRUCT(Status, (), ())

struct ListOps {
  static constexpr OpInfo info{
      "karsa/op/list", Access::members, Mode::read, Base::server,
      "Every op with the JSON Schema of its params, and every collection with that of its fields."};

  static json::value run(Call& /*call*/) {
    json::array ops;
    for (const auto& entry : all_ops().all()) ops.push_back(describe(entry.second));
    return json::object{{"ops", ops}, {"collections", all_ops().collections()}};
  }
};
BOOST_DESCRIBE_STRUCT(ListOps, (), ())

}  // namespace

void declare_server_ops(Registry& registry) {
  registry.add<Status>();
  registry.add<ListOps>();
  declare_reference_ops(registry);
  declare_change_ops(registry);
}

}  // namespace karsa
