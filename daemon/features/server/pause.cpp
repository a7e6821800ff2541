// Stopping and restarting all agent work at once.
#include "features/projects/system.hpp"
#include "features/runs/ending.hpp"
#include "features/runs/queue.hpp"
#include "features/runs/turns.hpp"
#include "features/server/server.hpp"

namespace karsa {
namespace {

// Root speaks for every project, and anyone else for those that they own.
std::vector<Document> projects_under(const Call& call) {
  auto which = in_collection({}, "project");
  if (!call.caller.is_root()) which.also(field_is("_created_by", call.caller.user.str()));
  return list_documents(call.tx.db, {which});
}

json::value outcome(const Call& call, size_t projects) {
  return json::object{{"whole_server", call.caller.is_root()}, {"projects", projects}};
}

struct Pause {
  static constexpr OpInfo info{
      "karsa/server/pause", Access::consent, Mode::write, Base::server,
      "End every run and warm harness, and start none, in the projects that the caller owns; for root, "
      "on the whole server. Messages wait, and the pause outlasts a restart. Of agents, only the System project's may "
      "ask."};

  static json::value run(Call& call) {
    require_person_or_their_consent(call,
                                    "This pauses the projects that you own or, if root approves, the whole server.");
    const auto projects = projects_under(call);
    // All are marked before any run ends, or its place would go to another.
    if (call.caller.is_root()) call.tx.db.execute("INSERT OR IGNORE INTO pause VALUES ('')");
    for (const auto& project : projects) {
      if (!call.caller.is_root()) call.tx.db.execute("INSERT OR IGNORE INTO pause VALUES (?)", {project.id});
    }
    for (const auto& project : projects) {
      interrupt_runs(call.tx, ProjectId(project.id), fmt::format("{} paused the agents.", call.caller.account->name));
      call.tx.emit(ProjectId(project.id), "karsa/project/paused", json::object{{"id", project.id}});
    }
    return outcome(call, projects.size());
  }
};
BOOST_DESCRIBE_STRUCT(Pause, (), ())

struct Resume {
  static constexpr OpInfo info{
      "karsa/server/resume", Access::consent, Mode::write, Base::server,
      "Lift the caller's own pause, and take up the work that waited. Of agents, only the System project's may ask."};

  static json::value run(Call& call) {
    require_person_or_their_consent(call, "This lifts your own pause.");
    auto& db = call.tx.db;
    if (call.caller.is_root()) db.execute("DELETE FROM pause WHERE project = ''");
    if (is_paused(db, {}))
      fail(Reason::forbidden, "root has paused the whole server; only `sudo karsa resume` lifts that");
    const auto projects = projects_under(call);
    for (const auto& project : projects) {
      if (!call.caller.is_root()) db.execute("DELETE FROM pause WHERE project = ?", {project.id});
    }
    start_waiting_work(call.tx);
    return outcome(call, projects.size());
  }
};
BOOST_DESCRIBE_STRUCT(Resume, (), ())

}  // namespace

void declare_pause_ops(Registry& registry) {
  registry.add<Pause>();
  registry.add<Resume>();
}

}  // namespace karsa
