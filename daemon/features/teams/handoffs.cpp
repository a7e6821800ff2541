// Offering a piece of work to another agent. Accepting makes it that agent's task.
#include <fmt/format.h>

#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/tasks/tasks.hpp"
#include "features/teams/addresses.hpp"
#include "features/teams/places.hpp"
#include "features/teams/supervision.hpp"
#include "features/teams/teams.hpp"

namespace karsa {
namespace {

constexpr std::string_view kWhichHelp = "The handoff's message; needed only if several are open.";

Debt open_handoff(const Call& call, const std::optional<std::string>& named) {
  auto open = debts_of(call.tx.db, call.project, call.caller.user);
  const auto id = named ? messages().find(call, *named).id : "";
  std::erase_if(open, [&](const Debt& debt) {
    return kind_of(debt.message) != MessageKind::handoff || (named && debt.message.id != id);
  });
  if (open.empty())
    fail(Reason::not_found, "{} open handoff to you; `karsa agent ctx` shows what you owe",
         named ? "that is not an" : "there is no");
  if (open.size() == 1) return open.front();
  std::vector<std::string> ids;
  std::ranges::transform(open, std::back_inserter(ids), [](const Debt& debt) { return debt.message.id; });
  fail(Reason::conflict, "several handoffs are open; name one of {}", fmt::join(ids, ", "));
}

// The task that its sender was working on, or else a new one.
Document move_work(Call& call, const Debt& handoff) {
  const auto& message = handoff.message;
  auto task = find_document(call.tx.db, handoff.asked_in);
  const bool is_new = !task || task->collection != "task" || has_ended(*task) ||
                      ((*task)["assignee_id"] && (*task)["assignee_id"] != message.creator().str());
  if (is_new) task = tasks().blank(call.project, {{"title", excerpt(message.body, 120)}});
  task->body += fmt::format("{}Handed over in {}:\n{}", is_new ? "" : "\n\n", message.id, message.body);
  task->frontmatter["assignee_id"] = call.caller.user.str();
  if (const auto workspace = find_document(call.tx.db, message["_workspace_id"].text()))
    task->frontmatter["workspace"] = workspace->slug();
  auto cause = call.tx.cause;
  cause.absorb(message.frontmatter);
  // Its words would run as a command.
  const auto status = runs_commands(call.tx.db, get_document(call.tx.db, call.caller.user.str())) ? TaskStatus::todo
                                                                                                  : TaskStatus::ready;
  is_new ? insert_task(call.tx, *task, cause, call.caller.user, status) : pass_on_task(call.tx, *task, cause, status);
  return get_document(call.tx.db, task->id);
}

struct HandOff {
  static constexpr OpInfo info{
      "karsa/agent/handoff", Access::members, Mode::write, Base::project,
      "Offer your work to another agent, which accepts or declines. Then end your turn. Accepting gives it "
      "your task, or a new one, in your workspace."};
  Param<std::string> to{"An address, as for karsa/agent/send."};
  Param<std::string> summary{"Where the work stands."};
  OptionalParam<std::string> next{"What is to be done next."};
  OptionalParam<std::string> acceptance{"How to tell that it is finished."};
  OptionalParam<std::vector<std::string>> files{"Paths to look at."};

  json::value run(Call& call) const {
    auto text = letter_text(*summary);
    if (*next) text += "\nNext: " + **next;
    if (*acceptance) text += "\nFinished when: " + **acceptance;
    if (*files && !files->value().empty()) text += fmt::format("\nFiles: {}", fmt::join(**files, ", "));
    return send_supervised(call, resolve_address(call, *to), {.kind = MessageKind::handoff, .text = letter_text(text)});
  }
};
BOOST_DESCRIBE_STRUCT(HandOff, (), (to, summary, next, acceptance, files))

struct Accept {
  static constexpr OpInfo info{
      "karsa/agent/accept", Access::members, Mode::write, Base::project,
      "Accept a handoff. Gives the task, which starts by itself in a conversation of its own."};
  OptionalParam<std::string> id{kWhichHelp};

  json::value run(Call& call) const {
    const auto handoff = open_handoff(call, *id);
    const auto task = move_work(call, handoff);
    answer(call.tx, sender_of(call), handoff,
           fmt::format("Accepted. It goes on as {}, and is no longer yours.", task.id));
    return to_json(task);
  }
};
BOOST_DESCRIBE_STRUCT(Accept, (), (id))

struct Decline {
  static constexpr OpInfo info{"karsa/agent/decline", Access::members, Mode::write, Base::project,
                               "Decline a handoff. The work stays with its sender, who is woken."};
  OptionalParam<std::string> id{kWhichHelp};
  OptionalParam<std::string> note{"Why."};

  json::value run(Call& call) const {
    const auto handoff = open_handoff(call, *id);
    const auto text = letter_text("Declined, so the work is still yours. " + note->value_or(""));
    supervise_answer(call, handoff, text);
    return as_sent(call.tx.db, answer(call.tx, sender_of(call), handoff, text));
  }
};
BOOST_DESCRIBE_STRUCT(Decline, (), (id, note))

}  // namespace

void declare_handoff_ops(Registry& registry) {
  registry.add<HandOff>();
  registry.add<Accept>();
  registry.add<Decline>();
}

}  // namespace karsa
