#include "features/approvals/access.hpp"

#include "base/printable.hpp"
#include "base/text.hpp"
#include "features/agents/agents.hpp"
#include "features/agents/people.hpp"
#include "features/agents/rights.hpp"
#include "features/approvals/approvals.hpp"
#include "features/projects/projects.hpp"
#include "features/runs/runs.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxAskedAtOnce = 16;

// As an agent's own rights are written. A name that an agent chose must not lead to a private address.
json::object as_rights(const Call& call, JsonView request) {
  json::array folders;
  for (const JsonView folder : request["folders"].items())
    folders.push_back(json::object{
        {"path", folder["path"].value()}, {"write", folder["write"].is_true()}, {"shared_by", call.caller.user.str()}});
  return {{"file_access", json::object{{"folders", folders}}},
          {"network", json::object{{"allow", request["hosts"].value()}, {"public_only", request["hosts"].value()}}}};
}

json::array without(JsonView list, JsonView unwanted) {
  json::array rest;
  std::ranges::copy_if(list.items(), std::back_inserter(rest),
                       [&](const json::value& item) { return !std::ranges::contains(unwanted.items(), item); });
  return rest;
}

json::array joined(JsonView list, const json::array& more) {
  json::array all(list.items().begin(), list.items().end());
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

void add_for_good(Call& call, Document agent, JsonView rights) {
  json::array folders(agent["file_access"]["folders"].items().begin(), agent["file_access"]["folders"].items().end());
  for (const JsonView folder : rights["file_access"]["folders"].items()) {
    auto* held = std::ranges::find_if(folders, [&](JsonView one) { return one["path"] == folder["path"].text(); });
    if (held == folders.end()) {
      folders.push_back(folder.value());
    } else if (folder["write"].is_true()) {
      *held = folder.value();
    }
  }
  const auto held = agent["network"];
  const json::object network{
      {"allow", joined(held["allow"], without(rights["network"]["allow"], held["allow"]))},
      {"public_only", joined(held["public_only"], without(rights["network"]["public_only"], held["allow"]))}};
  merge_patch(agent.frontmatter, {{"file_access", json::object{{"folders", folders}}}, {"network", network}});
  require_room_for_rights(agent);
  save_document(call.tx, agent);
}

struct RequestAccess {
  static constexpr OpInfo info{
      kAccessMethod, Access::agents, Mode::write, Base::project,
      "Ask a person for folders or hosts, all in one card. Then end your turn; you are woken with the answer."};
  OptionalParam<std::vector<std::string>> folders{"To read. `~` is the person's home."};
  OptionalParam<std::vector<std::string>> writable_folders{"To change too."};
  OptionalParam<std::vector<std::string>> hosts{"Public ones, each `host[:port]`."};
  OptionalParam<std::string> reason{"Why."};

  json::value run(Call& call) const {
    json::array wanted;
    for (const auto& [paths, write] : {std::pair{*folders, false}, std::pair{*writable_folders, true}}) {
      for (const auto& path : paths.value_or(std::vector<std::string>{}))
        wanted.push_back(json::object{{"path", path}, {"write", write}});
    }
    const auto card =
        ask_for_access(call.tx, get_document(call.tx.db, call.caller.run.str()),
                       {{"folders", wanted}, {"hosts", json::value_from(hosts->value_or(std::vector<std::string>{}))}},
                       reason->value_or(""));
    return json::object{{"approval_id", card.id}, {"note", nothing_happened_yet(card)}};
  }
};
BOOST_DESCRIBE_STRUCT(RequestAccess, (), (folders, writable_folders, hosts, reason))

struct ListLoans {
  static constexpr OpInfo info{"karsa/agent/loans", Access::members, Mode::read, Base::project,
                               "What an agent holds for one piece of work, each `{thread, folders, hosts}`."};
  Param<std::string> agent{"The agent."};

  json::value run(Call& call) const {
    json::array loans;
    for (auto rows = call.tx.db.query("SELECT thread, access FROM loan WHERE agent = ?", {find_agent(call, *agent).id});
         rows.next();) {
      const auto lent = parse_json_or_null(rows.text(1));
      loans.push_back(json::object{{"thread", rows.text(0)},
                                   {"folders", JsonView(lent)["file_access"]["folders"].value()},
                                   {"hosts", JsonView(lent)["network"]["allow"].value()}});
    }
    return loans;
  }
};
BOOST_DESCRIBE_STRUCT(ListLoans, (), (agent))

void announce_loans_ended(Transaction& tx, const ProjectId& project, std::string_view agent) {
  tx.announce(project, std::string(kLoansEnded), json::object{{"user_id", agent}});
}

struct EndLoans {
  static constexpr OpInfo info{
      "karsa/agent/end-loans", Access::people, Mode::write, Base::project,
      "Take back what an agent was given Once, and end the sandboxes that hold it. Gives `{count}`."};
  Param<std::string> agent{"The agent."};

  json::value run(Call& call) const {
    const auto id = find_agent(call, *agent).id;
    announce_loans_ended(call.tx, call.project, id);
    return json::object{{"count", call.tx.db.execute("DELETE FROM loan WHERE agent = ?", {id})}};
  }
};
BOOST_DESCRIBE_STRUCT(EndLoans, (), (agent))

struct SharePersonalFolders {
  static constexpr OpInfo info{
      "karsa/user/personal-folders", Access::people, Mode::write, Base::server,
      "Agree, or no longer agree, that `file_access.auto` opens the caller's desktop, documents and downloads, "
      "read-only, in projects where they are the only person. Gives the folders that exist."};
  Param<bool> agree{"Whether they are opened."};
  OptionalParam<std::vector<std::string>> folders{
      "Where they are, if not Desktop, Documents and Downloads in the caller's home."};

  json::value run(Call& call) const {
    const auto& account = *call.caller.account;
    auto paths = folders->value_or(
        std::vector{account.home + "/Desktop", account.home + "/Documents", account.home + "/Downloads"});
    if (paths.size() > 3)
      fail(Reason::too_large, "`folders` has at most three; share others with `karsa agent access`");
    if (!*agree) paths.clear();
    std::ranges::transform(paths, paths.begin(), to_folder_path);
    return call.then([&host = call.services.host, paths, uid = account.uid]() -> Call::Step {
      json::array found;
      for (const auto& path : paths) {
        try {
          host.try_folders({{path, uid}});
          found.emplace_back(path);
        } catch (const Error& error) {
          if (error.reason() != Reason::forbidden) throw;
        }
      }
      return [found](Call& next) {
        auto person = get_document(next.tx.db, next.caller.user.str());
        person.frontmatter["_personal_folders"] = found;
        save_document(next.tx, person);
        return found;
      };
    });
  }
};
BOOST_DESCRIBE_STRUCT(SharePersonalFolders, (), (agree, folders))

}  // namespace

void declare_access_ops(Registry& registry) {
  registry.add<RequestAccess>();
  registry.add<ListLoans>();
  registry.add<EndLoans>();
  registry.add<SharePersonalFolders>();
}

json::object settle_access(Database& db, const UserId& person, JsonView request) {
  const auto count = request["folders"].items().size() + request["hosts"].items().size();
  if (count == 0 || count > kMaxAskedAtOnce) fail(Reason::invalid, "name 1 to {} folders and hosts", kMaxAskedAtOnce);
  json::array folders;
  for (const JsonView folder : request["folders"].items()) {
    auto path = std::string(trim(folder["path"].text()));
    if (path == "~" || path.starts_with("~/")) path.replace(0, 1, get_document(db, person.str())["_home"].text());
    if (path != one_line(path, PATH_MAX)) fail(Reason::invalid, "a folder's path is one line of plain text");
    folders.push_back(json::object{{"path", to_folder_path(path)}, {"write", folder["write"].is_true()}});
  }
  json::array hosts;
  for (const auto& host : request["hosts"].strings()) hosts.emplace_back(host_for_a_card(host));
  return {{"folders", folders}, {"hosts", hosts}};
}

Document ask_for_access(Transaction& tx, const Document& run, const json::object& request, std::string_view reason) {
  const json::value settled =
      settle_access(tx.db, person_behind(tx.db, run.project, cause_of(run)), json::value(request));
  std::string details;
  for (const JsonView folder : JsonView(settled)["folders"].items()) {
    if (run["fn_id"]) fail(Reason::forbidden, "a fn has no folders; hand the work to an agent");
    require_not_ruled_out(tx.db, run, kAccessMethod, folder["path"].text());
    details += fmt::format("To {}:\n{}\n", folder["write"].is_true() ? "read and change" : "read",
                           set_off(folder["path"].text()));
  }
  for (const auto& host : JsonView(settled)["hosts"].strings()) {
    require_not_ruled_out(tx.db, run, kAccessMethod, host);
    details += fmt::format("To connect to:\n{}\n", set_off(host));
  }
  if (!trim(reason).empty()) details += fmt::format("Its reason:\n{}\n", set_off(reason));
  if (run["cause"]["authors"])
    details += "Later work for another agent will have this only if that agent has it too.\n";
  return raise_card(tx, run,
                    {.kind = ApprovalKind::access,
                     .params = settled.as_object(),
                     .wish = "asks for access",
                     .details = details + "Once, Always or Never?"});
}

void ask_for_added_access(const Document& before, const Document& after) {
  const json::object request{{"folders", without(after["file_access"]["folders"], before["file_access"]["folders"])},
                             {"hosts", without(after["network"]["allow"], before["network"]["allow"])}};
  auto rest = after;
  merge_patch(rest.frontmatter, {{"file_access", json::object{{"folders", before["file_access"]["folders"].value()}}},
                                 {"network", json::object{{"allow", before["network"]["allow"].value()}}},
                                 {"_authors", before["_authors"].value()},
                                 {"_outside", before["_outside"].value()}});
  const bool adds = std::ranges::any_of(request, [](const auto& part) { return !part.value().as_array().empty(); });
  if (adds && rest.frontmatter == before.frontmatter && rest.body == before.body)
    throw Proposal(ApprovalKind::access, "", request);
}

void ask_for_host(Transaction& tx, const Document& run, const std::string& host) try {
  ask_for_access(tx, run, {{"hosts", json::array(1, json::value(host))}});
} catch (const Error& error) {
  if (error.reason() == Reason::internal || !tx.db.in_transaction()) throw;
}

std::vector<SharedFolder> folders_in(const Call& call, JsonView request) {
  return folders_of(call.tx.db, {.frontmatter = as_rights(call, request)});
}

void grant_access(Call& call, const Document& card, Decision decision) {
  const json::value rights = as_rights(call, card["params"]);
  if (decision == Decision::always) add_for_good(call, get_document(call.tx.db, card["user_id"].text()), rights);
  // The agents behind the work may lack it, so even Always needs the loan to take effect at once.
  if (decision != Decision::always || card["cause"]["authors"])
    call.tx.db.execute("INSERT INTO loan VALUES (?, ?, ?, NULL)",
                       {card["user_id"].text(), thread_of(card), json::serialize(rights)});
}

void claim_loans(Transaction& tx, const Document& run) {
  tx.db.execute("UPDATE loan SET run = ? WHERE agent = ? AND thread = ?",
                {run.id, run["user_id"].text(), thread_of(run)});
}

void return_loans(Transaction& tx, const Document& run) {
  constexpr std::string_view kIts = "FROM loan WHERE agent = ? AND thread = ? AND run = ?";
  static const auto any = fmt::format("SELECT 1 {}", kIts);
  if (tx.db.integer(any, {run["user_id"].text(), thread_of(run), run.id}) == 0 || waits_for_decision(tx.db, run))
    return;
  tx.db.execute(fmt::format("DELETE {}", kIts), {run["user_id"].text(), thread_of(run), run.id});
  announce_loans_ended(tx, run.project, run["user_id"].text());
}

}  // namespace karsa
