#include "features/telegram/commands.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "features/agents/people.hpp"
#include "features/approvals/approvals.hpp"
#include "features/chat/mentions.hpp"
#include "features/runs/queue.hpp"
#include "features/runs/runs.hpp"
#include "features/telegram/buttons.hpp"
#include "features/telegram/cards.hpp"
#include "features/telegram/outbox.hpp"

namespace karsa::telegram {
namespace {

constexpr size_t kMaxListed = 10;
constexpr size_t kTitleBytes = 80;

using Outcome = std::optional<Errand>;

Keyboard cancel_buttons(Database& db, const Pairing& pairing) {
  Keyboard keyboard;
  for (const auto& run : running_in(db, pairing.project())) {
    if (keyboard.size() == kMaxListed) break;
    const auto label = fmt::format("Cancel {} of {}", run["task_id"] ? run["task_id"].string() : run.id,
                                   handle_of(db, run["user_id"].text()));
    keyboard.push_back({button_to_cancel(label, run.id)});
  }
  return keyboard;
}

void report_status(Transaction& tx, const Pairing& to, JsonView roster) {
  std::vector<std::string> lines;
  for (const JsonView agent : roster.items())
    lines.push_back(fmt::format("@{}: {}", agent["handle"].text(), agent["state"].text()));
  const auto cards = pending_cards(tx.db, to.project()).size();
  say(tx, to,
      {said(is_paused(tx.db, to.project()) ? "Agents are paused." : ""),
       quoted(fmt::format("{}", fmt::join(lines, "\n"))),
       said(cards == 0 ? "No card waits." : fmt::format("Waiting in /cards: {}.", cards))},
      cancel_buttons(tx.db, to));
}

Outcome status(Transaction& /*tx*/, const Pairing& pairing, std::string_view /*rest*/) {
  return Errand{pairing.id, "karsa/agent/list", {}, report_status};
}

Outcome cards(Transaction& tx, const Pairing& pairing, std::string_view /*rest*/) {
  const auto pending = pending_cards(tx.db, pairing.project());
  for (size_t at = 0; at < std::min(pending.size(), kMaxListed); ++at) send_card(tx, pairing, pending[at]);
  if (pending.empty()) say(tx, pairing, {said("No card waits.")});
  if (pending.size() > kMaxListed)
    say(tx, pairing, {said(fmt::format("These are the oldest {} of {}.", kMaxListed, pending.size()))});
  return std::nullopt;
}

Outcome task(Transaction& /*tx*/, const Pairing& pairing, std::string_view rest) {
  const auto assignees = leading_mentions(rest);
  const auto text = trim(after_leading_mentions(rest));
  if (text.empty() || assignees.size() > 1) fail(Reason::invalid, "Write /task TEXT, or /task @agent TEXT.");
  json::object fields{{"title", first_bytes(text.substr(0, text.find('\n')), kTitleBytes)}, {"status", "ready"}};
  if (!assignees.empty()) fields["assignee_id"] = assignees.front();
  return Errand{
      pairing.id,
      "karsa/task/create",
      {{"frontmatter", fields}, {"body", text}},
      [](Transaction& tx, const Pairing& to, JsonView made) {
        const auto id = made["id"].text();
        const auto status = made["frontmatter"]["status"];
        const bool waits = status == "ready";
        say(tx, to,
            {said(fmt::format("{} {}.", id, waits ? "waits until its agent is free" : "is under way")),
             said(waits && !made["frontmatter"]["assignee_id"] ? "That is the default worker, if there is one." : "")},
            {{button_to_cancel("Cancel", id)}});
      }};
}

Errand on_agent(const Pairing& pairing, std::string method, std::string_view agent, std::string outcome) {
  return {pairing.id,
          std::move(method),
          {{"id", agent}},
          [outcome = std::move(outcome)](Transaction& tx, const Pairing& to, JsonView changed) {
            say(tx, to, {said(fmt::format("@{} {}", changed["frontmatter"]["_slug"].text(), outcome))});
          }};
}

Outcome stop(Transaction& tx, const Pairing& pairing, std::string_view agent) {
  if (!agent.empty()) return on_agent(pairing, "karsa/agent/stop", agent, "is stopped. Its work waits for /resume.");
  auto keyboard = cancel_buttons(tx.db, pairing);
  const auto* words = keyboard.empty() ? "Nothing is running." : "Which run shall end?";
  say(tx, pairing, {said(words)}, std::move(keyboard));
  return std::nullopt;
}

Outcome resume(Transaction& /*tx*/, const Pairing& pairing, std::string_view agent) {
  if (agent.empty()) fail(Reason::invalid, "Write /resume @agent.");
  return on_agent(pairing, "karsa/agent/start", agent, "can work again.");
}

Outcome reset(Transaction& tx, const Pairing& pairing, std::string_view /*rest*/) {
  return Errand{pairing.id, "karsa/chat/reset", {{"id", chat_of(tx, pairing).str()}}};
}

struct Command {
  std::string_view name;
  std::string_view help;
  // Null for one that needs no project.
  Outcome (*run)(Transaction&, const Pairing&, std::string_view rest);
};

constexpr std::array<Command, 8> kCommands{{
    {"status", "Who is working, and what waits", status},
    {"cards", "Show the cards that wait", cards},
    {"task", "Start a task: add an agent's handle if you like, and the text", task},
    {"stop", "End a run; with a handle, stop that agent", stop},
    {"resume", "Let a stopped agent work again: add its handle", resume},
    {"reset", "Have the agents forget this chat", reset},
    {"project", "Choose where your messages go", nullptr},
    {"help", "Show this list", nullptr},
}};

std::string_view first_word(std::string_view text) { return text.substr(0, text.find_first_of(" \n")); }

// Telegram may add the bot's name, as in /status@karsa_bot.
std::string name_in(std::string_view text) {
  const auto word = first_word(text).substr(1);
  return to_lower(word.substr(0, word.find('@')));
}

Passage manual() {
  std::string text = "Write to the project's agent, or start with another's handle. Reply to a message to answer it.\n";
  for (const auto& command : kCommands) text += fmt::format("\n/{} {}", command.name, command.help);
  return said(text);
}

}  // namespace

bool is_command(std::string_view text) { return text.starts_with('/') && !first_word(text).substr(1).contains('/'); }

bool obey_phone_command(Transaction& tx, const Pairings& pairings, std::string_view text) {
  const auto name = is_command(text) ? name_in(text) : "";
  if (name == "start" && first_word(text) != trim(text))
    fail(Reason::invalid, "That code is wrong, used or too old; `karsa telegram pair` makes another.");
  if (name == "project") offer_to_pin(tx, pairings);
  if (name == "help" || name == "start")
    send_letter(tx, pairings.front(), {.heading = "Karsa", .passages = {manual()}});
  return is_one_of(name, {"project", "help", "start"});
}

std::optional<Errand> obey(Transaction& tx, const Pairing& pairing, std::string_view text) {
  const auto* command = std::ranges::find(kCommands, name_in(text), &Command::name);
  if (command == kCommands.end() || command->run == nullptr)
    fail(Reason::invalid, "There is no such command; /help lists them.");
  return command->run(tx, pairing, trim(text.substr(first_word(text).size())));
}

void welcome(Transaction& tx, const Pairing& pairing) {
  json::array menu;
  for (const auto& command : kCommands)
    menu.push_back(json::object{{"command", command.name}, {"description", command.help}});
  send_call(tx, pairing, "setMyCommands",
            {{"commands", menu}, {"scope", json::object{{"type", "chat"}, {"chat_id", pairing.phone.user}}}});
  say(tx, pairing,
      {said(fmt::format("Paired. You act here as {}.", handle_of(tx.db, pairing.person.str()))), manual()});
}

}  // namespace karsa::telegram
