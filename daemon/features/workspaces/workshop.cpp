#include "features/workspaces/workshop.hpp"

#include "base/log.hpp"
#include "base/text.hpp"
#include "features/projects/projects.hpp"
#include "features/teams/places.hpp"

namespace karsa {
namespace {

constexpr size_t kQuotedOutputBytes = 4000;

}  // namespace

Scratch::~Scratch() {
  if (!id_) return;
  try {
    host_.run_git({project_, {{id_}}, GitJob::Discard{}});
  } catch (const std::exception& error) {
    log(Severity::warning, fmt::format("{} stays until the next start: {}", id_, error.what()));
  }
}

Workshop::Workshop(const Call& call) : host_(&call.services.host), project_(call.project) {
  auto& db = call.tx.db;
  const auto project = get_document(db, project_.str());
  const auto owner = project.creator().str();
  folder_ = shared_by(db, owner, project["path"].text(), false);
  setup_ = project["setup"].text();
  check_ = project["check"].text();
  copy_.insert(copy_.end(), project["copy"].items().begin(), project["copy"].items().end());
  command_.toolchains = toolchains_of(db, project);
  bool is_open = !call.tx.cause.outside;
  if (!call.caller.is_person()) {
    const auto agent = get_document(db, call.caller.user.str());
    const auto reach = reach_of(db, agent, call.tx.cause, "");
    is_open = reach.network.mode == NetworkMode::open;
    has_shell_ = reach.tools == ToolSet::full;
    command_.limits = limits_of(agent);
    if (!call.caller.approval) command_.for_run = call.caller.run;
  }
  command_.network = is_open ? NetworkMode::open : NetworkMode::closed;
}

void Workshop::admit_code_of(Database& db, const Document& workspace) {
  const auto confined = workspace["_confined"].strings();
  // One that has been deleted counts as it was when it last worked there.
  const auto is_open = [&](JsonView id) {
    const auto agent = find_document(db, id.text());
    return agent ? has_open_network(db, *agent) : !std::ranges::contains(confined, id.text());
  };
  if (workspace["_marked"].is_true() || !std::ranges::all_of(workspace["_workers"].items(), is_open) ||
      !std::ranges::all_of(workspace["_confined"].items(), is_open))
    command_.network = NetworkMode::closed;
}

json::value Workshop::in_project(GitVerb verb, json::object request, std::vector<Tree> trees) const {
  auto folder = folder_;
  folder.writable = verb == GitVerb::commit || verb == GitVerb::deliver;
  request["folder"] = folder.path;
  request["copy"] = copy_;
  return host_->run_git({project_, std::move(trees), GitJob::Work{verb, std::move(request), std::move(folder)}});
}

json::object Workshop::about(const Document& workspace, json::object request) const {
  request["folder"] = kWorkspacePlace;
  request["branch"] = workspace["branch"].value();
  request["base"] = workspace["base"].value();
  request["landed"] = workspace["landed"].value();
  request["copy"] = workspace["_copied"].value();
  return request;
}

json::value Workshop::in_workspace(GitVerb verb, const Document& workspace, json::object request) const {
  const Tree tree{WorkspaceId(workspace.id), kWorkspacePlace,
                  verb == GitVerb::commit ? Tree::Use::write : Tree::Use::read};
  return host_->run_git({project_, {tree}, GitJob::Work{verb, about(workspace, std::move(request))}});
}

json::value Workshop::fill_parcel(const Document& workspace, const Scratch& parcel, json::object request) const {
  return host_->run_git({project_,
                         {{WorkspaceId(workspace.id), kWorkspacePlace}, {parcel.id(), kParcelPlace, Tree::Use::make}},
                         GitJob::Work{GitVerb::gather, about(workspace, std::move(request))}});
}

json::value Workshop::gather(const Document& workspace, const Scratch& parcel, std::string_view what) const {
  return fill_parcel(workspace, parcel, {{"what", what}});
}

json::value Workshop::at_remote(GitVerb verb, const Document& workspace, const std::string& commit,
                                const GitRemote& remote, const std::string& branch) const {
  const auto parcel = scratch();
  const auto gathered = fill_parcel(workspace, parcel, {{"what", "commit"}, {"commit", commit}});
  if (verb == GitVerb::push && JsonView(gathered)["commit"] != commit)
    fail(Reason::conflict, "nothing was pushed: {} is not the whole hash of a commit", commit);
  auto request = about(workspace, {{"commit", gathered.at("commit")}, {"url", remote.url}});
  request["branch"] = branch;
  return host_->run_git(
      {project_, {{parcel.id(), kParcelPlace}}, GitJob::Work{verb, std::move(request), std::nullopt, remote}});
}

json::value Workshop::run(const WorkspaceId& tree, const std::string& name, std::vector<std::string> words,
                          Duration time_limit) const {
  auto command = command_;
  command.words = std::move(words);
  command.time_limit = time_limit;
  return host_->run_git({project_, {{tree, Workspace{tree, name}.path(), Tree::Use::write}}, std::move(command)});
}

json::value Workshop::set_up(const WorkspaceId& tree, const std::string& name) const {
  if (setup_.empty()) return nullptr;
  auto ended = run(tree, name, in_a_shell(setup_), kLongestCommand);
  return JsonView(ended)["failure"] ? ended : nullptr;
}

json::value Workshop::try_out(const Scratch& parcel, json::object request, const std::string& name,
                              const std::vector<std::string>& words, Duration time_limit) const {
  const auto tree = scratch();
  auto made = in_project(GitVerb::check_out, std::move(request),
                         {{parcel.id(), kParcelPlace}, {tree.id(), kNewTreePlace, Tree::Use::make}});
  if (JsonView(made)["conflicts"]) return made;
  auto ended = set_up(tree.id(), name);
  const auto* stage = ended.is_null() ? "command" : "setup";
  if (ended.is_null()) ended = run(tree.id(), name, words, time_limit);
  ended.as_object()["stage"] = stage;
  return ended;
}

std::string account_of_failure(JsonView ended) {
  const auto output = trim(last_bytes(ended["output"].text(), kQuotedOutputBytes));
  return fmt::format("{}.{}{}", ended["failure"].text(), output.empty() ? "" : " Its output ends:\n", output);
}

}  // namespace karsa
