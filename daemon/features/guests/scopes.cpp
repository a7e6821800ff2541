#include "features/guests/scopes.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "features/guests/grants.hpp"

namespace karsa {
namespace {

// With any scope at all, to find its way.
constexpr std::string_view kBearings = "server/status project/current project/get project/list";

constexpr std::array<std::pair<Scope, std::string_view>, 4> kOpened{{
    {Scope::observe,
     "agent/list user/get user/list collection/get chat/get chat/list message/get message/list message/thread task/get "
     "task/list task/why "
     "run/get run/list run/log run/diff workspace/get workspace/list peer/list peer/status peer/diff peer/read "
     "review/get review/list "
     "event/list event/wait"},
    {Scope::dispatch, "run/start task/create task/update agent/send workspace/message time/resolve"},
    {Scope::control, "agent/start agent/stop agent/restart"},
    {Scope::review, "review/add review/get review/list review/resolve workspace/get workspace/list"},
}};

bool lists(std::string_view ops, std::string_view op) { return std::ranges::contains(split(ops, ' '), op); }

}  // namespace

void require_scope(const Call& call) {
  const auto op = call.method.substr(call.method.find('/') + 1);
  if (op == "channel/join") return;
  if (!is_grant(call.caller.user)) fail(Reason::forbidden, "a join link is good only for karsa/channel/join");
  // A guest's channels are those that it has joined.
  if (op.starts_with("channel/") || op == "op/list") return;
  const auto held = get_document(call.tx.db, call.caller.user.str())["scopes"].strings();
  if (!held.empty() && lists(kBearings, op)) return;
  std::vector<std::string_view> enough;
  for (const auto& [scope, ops] : kOpened) {
    if (!lists(ops, op)) continue;
    if (std::ranges::contains(held, name_of(scope))) return;
    enough.push_back(name_of(scope));
  }
  if (enough.empty())
    fail(Reason::forbidden, "no token may call {}; a person can, with KARSA_TOKEN unset", call.method);
  fail(Reason::forbidden, "{} needs the scope {}, which this token's grant lacks", call.method,
       fmt::join(enough, " or "));
}

}  // namespace karsa
