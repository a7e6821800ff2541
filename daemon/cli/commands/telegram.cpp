// karsa telegram …
#include <fmt/format.h>

#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

int pair(Invocation& invocation) {
  const auto result = invocation.call(
      "karsa/telegram/pair", {{"connection", invocation.param("CONNECTION")}, {"trust", invocation.has("--trust")}});
  const JsonView offer(result);
  return invocation.report(result,
                           fmt::format("Open {} on your phone, or send {} this code: {}\n"
                                       "It works once, for 10 minutes. Whoever sends it acts as you in this project.",
                                       offer["link"].text(), offer["bot"].text(), offer["code"].text()));
}

int list(Invocation& invocation) {
  Handles handles(invocation);
  return print_list(
      invocation, invocation.call("karsa/telegram/list"),
      {"PAIRING", "CONNECTION", "PERSON", "ACCOUNT", "PAIRED", "LAST ERROR"}, [&](JsonView one) -> Row {
        return {one["id"].string(),         one["connection"].string(),
                handles.of(one["user_id"]), fmt::format("{} ({})", one["account"].text(), one["account_id"].integer()),
                age_of(one["paired_at"]),   one["last_error"].string()};
      });
}

int unpair(Invocation& invocation) {
  const auto result = invocation.call("karsa/telegram/unpair", {{"id", invocation.param("PAIRING")}});
  return invocation.report(
      result, JsonView(result)["unpaired"].integer() > 0 ? "Unpaired." : "You have no pairing in this project.");
}

}  // namespace

Commands telegram_commands() {
  return {{"telegram", "Talk to agents and decide cards from your phone"},
          {"telegram pair",
           "Make a one-time code, with which a Telegram account becomes you in this project",
           {{"CONNECTION", optional, "The bot's connection, if there are several"},
            {"--trust", flag, "Pair although another person holds the bot's token"}},
           pair},
          {"telegram list", "List the paired accounts", {}, list},
          {"telegram unpair",
           "End a pairing",
           {{"PAIRING", optional, "By default, all of yours in this project"}},
           unpair}};
}

}  // namespace karsa::cli
