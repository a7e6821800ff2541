// How a workspace's work reaches the owner's repository, and how a workspace ends.
#include <fmt/format.h>

#include "base/text.hpp"
#include "features/approvals/proposal.hpp"
#include "features/chores/chores.hpp"
#include "features/teams/places.hpp"
#include "features/workspaces/ops.hpp"
#include "features/workspaces/workshop.hpp"
#include "features/workspaces/workspaces.hpp"

namespace karsa {
namespace {

enum class Unlanded : uint8_t { refuse, save, discard };

void require_check(const Workshop& workshop, const Document& workspace, const Scratch& parcel, JsonView commit) {
  if (workshop.check().empty()) return;
  const auto ended = workshop.try_out(parcel, {{"commit", commit.value()}, {"branch", workspace["branch"].value()}},
                                      workspace.slug(), in_a_shell(workshop.check()));
  if (!JsonView(ended)["failure"]) return;
  throw Error(Reason::conflict,
              fmt::format("nothing was landed, since the project's `{}` failed on {}: {}",
                          JsonView(ended)["stage"] == "setup" ? "setup" : "check", commit.text().substr(0, 12),
                          account_of_failure(ended)),
              source_data(workspace["_marked"].is_true() ? "a workspace that outside text has reached" : ""));
}

json::object land(const Workshop& workshop, const Document& workspace, const std::string& wanted) {
  const auto parcel = workshop.scratch();
  const auto gathered = workshop.gather(workspace, parcel, "head");
  const auto commit = JsonView(gathered)["commit"];
  if (!commit.text().starts_with(wanted))
    fail(Reason::conflict, "nothing was landed: {} is now at {}, not {}", workspace.slug(), commit.text(),
         excerpt(wanted, 64));
  require_check(workshop, workspace, parcel, commit);
  const json::object branch{
      {"name", workspace["branch"].value()}, {"commit", commit.value()}, {"replaces", workspace["landed"].value()}};
  auto result = workshop
                    .in_project(GitVerb::deliver, {{"branches", json::array{branch}}, {"describe", commit.value()}},
                                {{parcel.id(), kParcelPlace}})
                    .as_object();
  result["workspace"] = workspace.slug();
  result["branch"] = workspace["branch"].value();
  result["commit"] = commit.value();
  result["checked"] = !workshop.check().empty();
  result["uncommitted"] = JsonView(gathered)["uncommitted"].value();
  return result;
}

void add_open_comments(const Call& call, const Document& workspace, json::object& result) {
  const auto open = in_collection(call.project, "review")
                        .also(field_is("workspace_id", workspace.id))
                        .also(field_is("status", "open"));
  json::array comments;
  for (const auto& comment : list_documents(call.tx.db, {open})) {
    comments.push_back(json::object{{"id", comment.id},
                                    {"file", comment["file"].value()},
                                    {"line", comment["line"].value()},
                                    {"text", comment.body}});
    // Its writer need not have worked there, so the workspace may be without the mark.
    if (comment["_outside"].is_true()) result["_outside"] = true;
  }
  result["open_comments"] = std::move(comments);
}

struct Land {
  static constexpr OpInfo info{"karsa/workspace/land", Access::consent, Mode::write, Base::project,
                               "Bring a workspace's commits into the project's repository, as the branch karsa/NAME, "
                               "once the project's `check` has passed. The checkout there is not touched."};
  Param<std::string> id{"The workspace."};
  OptionalParam<std::string> commit{"Refuse unless the workspace is at this commit."};

  json::value run(Call& call) const {
    const auto workspace = workspaces().find(call, *id);
    Workshop workshop(call);
    workshop.admit_code_of(call.tx.db, workspace);
    return call.then([=, wanted = commit->value_or("")]() -> Call::Step {
      return [workspace, landed = land(workshop, workspace, wanted)](Call& next) {
        auto result = landed;
        add_open_comments(next, workspace, result);
        if (auto current = find_document(next.tx.db, workspace.id)) {
          current->set("landed", result["commit"]);
          save_document(next.tx, *current);
        }
        return with_authors(workspace, std::move(result));
      };
    });
  }
};
BOOST_DESCRIBE_STRUCT(Land, (), (id, commit))

// Returns the id of the last run there, by which to tell later whether another has come and gone.
std::string require_unused(const Call& call, const Document& workspace) {
  auto& db = call.tx.db;
  const auto there = field_is("workspace_id", workspace.id);
  if (const auto running = running_in(db, call.project, there); !running.empty())
    fail(Reason::conflict, "the run {0} is working in {1}; wait for it, or stop it with `karsa run cancel {0}`",
         running.front().id, workspace.slug());
  const auto to_be_done = in_collection(call.project, "task")
                              .also({field_sql("status") + " IN ('todo', 'ready', 'in_progress', 'blocked')", {}})
                              .also(field_is("workspace", workspace.slug()));
  if (const auto task = first_document(db, to_be_done))
    fail(Reason::conflict, "the task {} is to be done in {}; finish or cancel it first", task->id, workspace.slug());
  const auto last =
      list_documents(db, {.where = in_collection(call.project, "run").also(there), .descending = true, .limit = 1});
  return last.empty() ? "" : last.front().id;
}

void require_all_landed(const Workshop& workshop, const Document& workspace) {
  const auto survey = workshop.in_workspace(GitVerb::survey, workspace);
  std::vector<std::string> kinds;
  for (const auto& [member, label] : {std::pair{"unlanded", "commits on"},
                                      {"uncommitted", "uncommitted changes to"},
                                      {"nested", "repositories of their own in"}}) {
    const auto list = JsonView(survey)[member];
    if (list["count"].integer() == 0) continue;
    kinds.push_back(
        fmt::format("{} {}{}", label, excerpt(list["first"].strings().at(0), 100),
                    list["count"].integer() > 1 ? fmt::format(" and {} more", list["count"].integer() - 1) : ""));
  }
  if (kinds.empty()) return;
  fail(Reason::conflict,
       "{} has work that has not landed: {}. Land it, keep it in the project's repository with --save, or give it up "
       "with --discard.",
       workspace.slug(), fmt::join(kinds, "; "));
}

// Returns the branches that now hold it.
json::array save_unlanded(const Workshop& workshop, const Document& workspace) {
  const auto parcel = workshop.scratch();
  const auto gathered = workshop.gather(workspace, parcel, "unlanded");
  const auto prefix = fmt::format("karsa/saved/{}-{}/", workspace.slug(), random_text(4));
  json::array branches;
  json::array names;
  for (const auto& [name, commit] : JsonView(gathered)["tips"].object()) {
    names.emplace_back(prefix + std::string(name));
    branches.push_back(json::object{{"name", names.back()}, {"commit", commit}});
  }
  if (!branches.empty()) workshop.in_project(GitVerb::deliver, {{"branches", branches}}, {{parcel.id(), kParcelPlace}});
  return names;
}

json::value remove(Call& call, const Document& workspace, Unlanded unlanded) {
  if (unlanded != Unlanded::refuse && !call.caller.is_person())
    ask_for_consent(unlanded == Unlanded::save ? "This writes to the project's repository."
                                               : "This gives up work that has not landed.");
  require_creator_or_consent(call, workspace);
  return call.then([=, last_run = require_unused(call, workspace), workshop = Workshop(call)]() -> Call::Step {
    if (unlanded == Unlanded::refuse) require_all_landed(workshop, workspace);
    const auto saved = unlanded == Unlanded::save ? save_unlanded(workshop, workspace) : json::array{};
    return [=](Call& next) {
      const auto current = still_there(next, workspace);
      if (require_unused(next, current) != last_run)
        fail(Reason::conflict, "a run has worked in {} meanwhile; try again", current.slug());
      leave_workspace(next.tx, current);
      delete_document(next.tx, current);
      add_chore(next, ChoreKind::workspace, current);
      auto result = to_json(current);
      result.as_object()["saved"] = saved;
      return result;
    };
  });
}

struct Remove {
  static constexpr OpInfo info{"karsa/workspace/remove", Access::members, Mode::write, Base::project,
                               "Delete a workspace, and say what becomes of work in it that has not landed. With "
                               "neither choice, such work is a reason to refuse."};
  Param<std::string> id{"The workspace."};
  OptionalParam<bool> save{"Keep it in the project's repository, on branches below karsa/saved/."};
  OptionalParam<bool> discard{"Give it up."};

  json::value run(Call& call) const {
    if (*save == true && *discard == true) fail(Reason::invalid, "choose either `save` or `discard`");
    return remove(call, workspaces().find(call, *id),
                  *save == true      ? Unlanded::save
                  : *discard == true ? Unlanded::discard
                                     : Unlanded::refuse);
  }
};
BOOST_DESCRIBE_STRUCT(Remove, (), (id, save, discard))

}  // namespace

json::value remove_workspace(Call& call, const Document& workspace) {
  return remove(call, workspace, Unlanded::refuse);
}

void declare_landing_ops(Registry& registry) {
  registry.add<Land>();
  registry.add<Remove>();
}

}  // namespace karsa
