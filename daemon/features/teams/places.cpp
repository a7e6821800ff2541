#include "features/teams/places.hpp"

#include "base/printable.hpp"
#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/agents/people.hpp"
#include "features/agents/reach.hpp"
#include "features/chat/chats.hpp"
#include "features/chat/messages.hpp"
#include "features/runs/ending.hpp"
#include "features/teams/spawning.hpp"
#include "features/teams/supervision.hpp"
#include "features/workspaces/workspaces.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxProgressBytes = 500;

const std::string& place_id(const ProjectId& project, const WorkspaceId& workspace) {
  return workspace ? workspace.str() : project.str();
}

std::optional<Document> find_team_chat(Database& db, const ProjectId& project, const WorkspaceId& workspace) {
  return first_document(db, in_collection(project, "chat").also(field_is("user_id", place_id(project, workspace))));
}

struct SetProgress {
  static constexpr OpInfo info{"karsa/workspace/progress", Access::members, Mode::write, Base::project,
                               "Overwrite a workspace's one progress note. It wakes nobody."};
  Param<std::string> text{"One line of up to 500 bytes; empty to clear it."};
  OptionalParam<std::string> workspace{"For a person. By default the caller's, or else the project's folder."};

  json::value run(Call& call) const {
    const auto place = workspace_meant(call, *workspace);
    if (!call.caller.is_person() && place != workspace_of_caller(call))
      fail(Reason::forbidden, "an agent notes progress only where it works");
    const auto line = one_line(trim(without_bom(*text)), SIZE_MAX);
    if (line.size() > kMaxProgressBytes)
      fail(Reason::too_large, "a progress note has at most {} bytes; send more as a report", kMaxProgressBytes);
    call.tx.db.execute("INSERT OR REPLACE INTO progress VALUES (?, ?, ?, ?, ?)",
                       {place_id(call.project, place), line, call.caller.user, call.tx.cause.outside, call.tx.now});
    call.tx.announce(call.project, "karsa/workspace/progress", json::object{{"id", text_or_null(place.str())}});
    return json::object{{"workspace", text_or_null(workspace_name(call.tx.db, place))},
                        {"progress", progress_of(call, place)}};
  }
};
BOOST_DESCRIBE_STRUCT(SetProgress, (), (text, workspace))

struct Join {
  static constexpr OpInfo info{
      "karsa/workspace/join", Access::members, Mode::write, Base::project,
      "Have an agent work in a workspace from its next turn on, or in the project's folder again."};
  Param<std::string> agent{"The agent."};
  OptionalParam<std::string> workspace{"Without it, the project's folder."};

  json::value run(Call& call) const {
    auto joining = find_agent(call, *agent);
    // Leaving a workspace would put the owner's checkout in its reach.
    if (joining.id != call.caller.user.str() || !*workspace) require_creator_or_consent(call, joining);
    const WorkspaceId place(*workspace ? workspaces().find(call, **workspace).id : "");
    require_leave_to_work_in(call, place);
    joining.set("workspace_id", text_or_null(place.str()));
    save_document(call.tx, joining);
    return to_json(joining);
  }
};
BOOST_DESCRIBE_STRUCT(Join, (), (agent, workspace))

}  // namespace

void declare_place_ops(Registry& registry) {
  registry.add<SetProgress>();
  registry.add<Join>();
}

WorkspaceId workspace_of_caller(const Call& call) {
  const auto run = find_document(call.tx.db, call.caller.run.str());
  return run && run->project == call.project ? WorkspaceId((*run)["workspace_id"].text()) : WorkspaceId();
}

WorkspaceId workspace_meant(const Call& call, const std::optional<std::string>& named) {
  return named ? WorkspaceId(workspaces().find(call, *named).id) : workspace_of_caller(call);
}

WorkspaceId workspace_for_turn(Database& db, const Document& agent, const Document& turn) {
  if (const auto task = find_document(db, turn["task_id"].text()); task && (*task)["workspace"]) {
    // One that has gone fails the turn, which must not fall back on the owner's checkout.
    const auto named = resolve_document(db, in_collection(agent.project, "workspace"), (*task)["workspace"].text());
    return WorkspaceId(named ? named->id : "ws_removed");
  }
  const auto chat = get_document(db, turn["chat_id"].text());
  if (!is_team_chat(chat)) return WorkspaceId(agent["workspace_id"].text());
  return chat["user_id"] == chat.project.str() ? WorkspaceId() : WorkspaceId(chat["user_id"].text());
}

std::string workspace_name(Database& db, const WorkspaceId& workspace) {
  const auto found = workspace ? find_document(db, workspace.str()) : std::nullopt;
  return found ? found->slug() : workspace.str();
}

ChatId team_chat(Transaction& tx, const ProjectId& project, const WorkspaceId& workspace) {
  if (const auto found = find_team_chat(tx.db, project, workspace)) return ChatId(found->id);
  auto chat =
      chats().blank(project, {{"title", workspace ? "the team in " + workspace_name(tx.db, workspace) : "the team"},
                              {"user_id", place_id(project, workspace)}});
  insert_document(tx, chat, kKarsaItself);
  return ChatId(chat.id);
}

bool is_team_chat(const Document& chat) { return chat.creator() == kKarsaItself; }

std::vector<Document> agents_in(Database& db, const ProjectId& project, const WorkspaceId& workspace) {
  const auto workers = workspace ? get_document(db, workspace.str())["_workers"].strings() : std::vector<std::string>{};
  auto agents = list_documents(db, {in_collection(project, "user")});
  std::erase_if(agents, [&](const Document& agent) {
    return is_done(agent) ||
           (agent["workspace_id"].text() != workspace.str() && !std::ranges::contains(workers, agent.id));
  });
  return agents;
}

bool has_open_network(Database& db, const Document& agent) {
  return reach_of(db, agent, {}, "").network.mode == NetworkMode::open;
}

void note_worker(Transaction& tx, const Document& run) {
  auto workspace = find_document(tx.db, run["workspace_id"].text());
  if (!workspace) return;
  const auto before = workspace->frontmatter;
  auto workers = (*workspace)["_workers"].strings();
  std::erase(workers, run["user_id"].text());
  workers.push_back(run["user_id"].string());
  workspace->frontmatter["_workers"] = json::array(workers.begin(), workers.end());
  const auto cause = cause_of(run);
  if (cause.outside) workspace->frontmatter["_marked"] = true;
  auto confined = (*workspace)["_confined"].strings();
  for (const auto& party : parties_of(tx.db, get_document(tx.db, workers.back()), cause)) {
    std::erase(confined, party.id);
    if (!has_open_network(tx.db, party)) confined.push_back(party.id);
  }
  workspace->set("_confined", confined.empty() ? json::value() : json::array(confined.begin(), confined.end()));
  if (workspace->frontmatter != before) save_document(tx, *workspace);
}

json::value progress_of(const Call& call, const WorkspaceId& workspace) {
  auto note = call.tx.db.query("SELECT text, author, outside, written_at FROM progress WHERE place = ? AND text != ''",
                               {place_id(call.project, workspace)});
  if (!note.next()) return nullptr;
  const bool is_shown = call.caller.is_person() || call.tx.cause.outside || note.integer(2) == 0;
  return json::object{{"text", is_shown ? note.text(0) : "(written under the outside mark)"},
                      {"user_id", note.text(1)},
                      {"by", handle_of(call.tx.db, note.text(1))},
                      {"at", to_timestamp(note.time(3))}};
}

void add_progress(const Call& call, const WorkspaceId& workspace, json::object& entry) {
  const auto progress = progress_of(call, workspace);
  entry["progress"] = progress;
  if (const auto author = JsonView(progress)["user_id"]) entry["_authors"] = json::array(1, author.value());
}

void leave_workspace(Transaction& tx, const Document& workspace) {
  const auto its = [&](std::string_view collection) {
    return list_documents(tx.db,
                          {in_collection(workspace.project, collection).also(field_is("workspace_id", workspace.id))});
  };
  for (auto& agent : its("user")) {
    agent.set("workspace_id", nullptr);
    agent["_spawned_by"] ? retire(tx, agent) : save_document(tx, agent);
  }
  // Last, since whoever hears of a retirement may have asked in this chat.
  if (const auto chat = find_team_chat(tx.db, workspace.project, WorkspaceId(workspace.id)))
    end_conversations(tx, ChatId(chat->id), {}, "its workspace was removed");
  for (const auto& comment : its("review")) delete_document(tx, comment);
}

}  // namespace karsa
