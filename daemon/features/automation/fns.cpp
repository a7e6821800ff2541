#include "features/automation/fns.hpp"

#include "base/text.hpp"
#include "features/agents/rights.hpp"
#include "features/approvals/approvals.hpp"
#include "features/apps/catalog.hpp"
#include "features/automation/fn_queue.hpp"
#include "features/automation/subscribers.hpp"
#include "features/ops.hpp"
#include "features/runs/ending.hpp"
#include "features/services.hpp"

namespace karsa {
namespace {

constexpr int64_t kLongestSeconds = 900;

std::string full_name(std::string_view op) {
  return op.starts_with("karsa/") ? std::string(op) : fmt::format("karsa/{}", op);
}

void check_permissions(JsonView permissions) {
  const std::vector<Field> lists{{.name = "docdb", .type = JsonType::array, .inner = {{}}},
                                 {.name = "ops", .type = JsonType::array, .inner = {{}}}};
  check_members(lists, permissions.object(), "field", "permissions.");
  for (const auto& name : permissions["ops"].strings()) {
    if (all_ops().find(full_name(name)).access >= Access::people)
      fail(Reason::invalid, "only a person may call {}, so no fn can", name);
  }
  for (const auto& name : permissions["docdb"].strings()) to_slug(name);
}

UserId user_for_fns(Call& call) {
  if (!call.caller.is_person()) return call.caller.user;
  Document hidden{
      fn_user_of(call.project).str(),
      call.project,
      "service",
      {{"_slug", "fns"}, {"network", json::object{{"mode", "auto"}}}, {"file_access", json::object{{"auto", false}}}}};
  if (!find_document(call.tx.db, hidden.id)) insert_document(call.tx, hidden, call.caller.user);
  return UserId(hidden.id);
}

// It gets the keys that were picked for its app, so nobody puts other code in its place.
void require_own_code(const Call& call, const Document& fn) {
  if (fn["_app"] && call.method.starts_with("karsa/fn/"))
    fail(Reason::forbidden, "{} is part of an app; `karsa app upgrade` changes it, and `karsa app remove` deletes it",
         fn.slug());
}

struct FnParts {
  OptionalParam<std::string> code{"TypeScript or JavaScript that calls `defineFn`, or a script with a #! line."};
  OptionalParam<json::object> permissions{"`{docdb: [collections], ops: [ops]}`: all that it may call."};
  OptionalParam<int64_t> timeout_seconds{"For one call: up to 900, and 30 by default."};
  OptionalParam<int64_t> memory_mb{"64 to 4,096, and 256 by default."};

  // Compiles outside the transaction, and then has `write` store the fn.
  json::value apply(Call& call, Document fn, std::function<void(Call&, Document&)> write) const {
    if (*permissions) fn.frontmatter["permissions"] = **permissions;
    if (*timeout_seconds) fn.frontmatter["timeout_seconds"] = **timeout_seconds;
    if (*memory_mb) fn.frontmatter["memory_mb"] = **memory_mb;
    if (*code) fn.body = without_bom(**code);
    if (fn.body.starts_with("#!")) fn.body = replace_all(fn.body, "\r\n", "\n");
    check_permissions(fn["permissions"]);
    if (fn["timeout_seconds"].integer() < 1 || fn["timeout_seconds"].integer() > kLongestSeconds)
      fail(Reason::invalid, "`timeout_seconds` is 1 to {}", kLongestSeconds);
    if (fn["memory_mb"].integer() < 64 || fn["memory_mb"].integer() > 4096)
      fail(Reason::invalid, "`memory_mb` is 64 to 4,096");
    if (trim(fn.body).empty()) fail(Reason::invalid, "`code` is missing or empty");
    if (fn.body.size() > kMaxBodyBytes) fail(Reason::too_large, "a fn's code has at most 1 MiB");
    const bool is_script = fn.body.starts_with("#!") && !fn.body.contains("@karsa/sdk");
    fn.frontmatter["runtime"] = name_of(is_script ? Harness::script : Harness::node);
    stamp_cause(call.tx.cause, fn);
    return call.then([&automation = call.services.automation, fn, is_script, write = std::move(write)]() -> Call::Step {
      return [fn, write, compiled = is_script ? fn.body : automation.compile(fn.body)](Call& next) {
        auto stored = fn;
        write(next, stored);
        next.tx.db.execute("INSERT OR REPLACE INTO fn_code VALUES (?, ?)", {fn.id, compiled});
        return json::object{{"fn_id", fn.id}};
      };
    });
  }
};
BOOST_DESCRIBE_STRUCT(FnParts, (), (code, permissions, timeout_seconds, memory_mb))

struct CreateFn : FnParts {
  static constexpr OpInfo info{"karsa/fn/create", Access::members, Mode::write, Base::project,
                               "Store a fn; bad code is refused with its line and column. Gives `{fn_id}`."};
  Param<std::string> slug{"Its name."};

  json::value run(Call& call) const {
    auto fn = fns().blank(
        call.project,
        {{"_slug", to_slug(*slug)}, {"permissions", json::object{}}, {"timeout_seconds", 30}, {"memory_mb", 256}});
    return apply(call, std::move(fn), [](Call& next, Document& compiled) {
      compiled.frontmatter["user_id"] = user_for_fns(next).str();
      insert_document(next.tx, compiled, next.caller.user);
    });
  }
};
BOOST_DESCRIBE_STRUCT(CreateFn, (FnParts), (slug))

struct UpdateFn : FnParts {
  static constexpr OpInfo info{"karsa/fn/update", Access::members, Mode::write, Base::project,
                               "Change a fn, from its next call on. Gives `{fn_id}`."};
  Param<std::string> id{"The fn."};

  json::value run(Call& call) const {
    const auto before = fns().find(call, *id);
    require_own_code(call, before);
    require_creator_or_consent(call, before);
    return apply(call, before, [before](Call& next, Document& compiled) {
      require_unchanged_since(next, before);
      save_document(next.tx, compiled);
    });
  }
};
BOOST_DESCRIBE_STRUCT(UpdateFn, (FnParts), (id))

struct CallFn {
  static constexpr OpInfo info{"karsa/fn/call", Access::members, Mode::write, Base::project,
                               "Call a fn now, and give what it returns."};
  Param<std::string> id{"The fn."};
  OptionalParam<json::value> input{"Its first argument; `{}` by default."};

  json::value run(Call& call) const {
    const RunId started(begin_fn_call(call.tx, fns().find(call, *id), input->value_or(json::object{})).id);
    call.is_unrepeatable = true;
    return call.then([&automation = call.services.automation, started]() -> Call::Step {
      automation.await_end(started);
      return [started](Call& next) { return result_of(next, get_document(next.tx.db, started.str())); };
    });
  }

  static json::value result_of(Call& call, const Document& ended) {
    if (cause_of(ended).outside) call.outside_source = "a fn that had read outside text";
    if (ended["status"] != name_of(RunStatus::completed))
      throw Error(Reason::fn_failed, fmt::format("{} {}: {}", ended.id, ended["status"].text(), ended["error"].text()),
                  source_data(call.outside_source));
    return parse_json_or_null(
        call.tx.db
            .strings("SELECT text FROM transcript WHERE run = ? AND kind = 'text' ORDER BY seq DESC LIMIT 1",
                     {ended.id})
            .at(0));
  }
};
BOOST_DESCRIBE_STRUCT(CallFn, (), (id, input))

struct FnNetwork {
  static constexpr OpInfo info{"karsa/fn/network", Access::people, Mode::write, Base::project,
                               "Where the fns that people made may connect; an agent's follow that agent. `{}` reads, "
                               "and any param sets. Gives `{mode, allow}`."};
  OptionalParam<std::string> mode{"`auto`, `ask` or `none`, as for an agent."};
  OptionalParam<std::vector<std::string>> allow{"Hosts to open in any mode, each `host[:port]`."};
  OptionalParam<std::vector<std::string>> remove{"Hosts to take off that list."};

  json::value run(Call& call) const {
    if (*mode && !is_one_of(**mode, {"auto", "ask", "none"})) fail(Reason::invalid, "`mode` is auto, ask or none");
    const auto before = get_document(call.tx.db, user_for_fns(call).str());
    auto user = before;
    for (const auto& host : remove->value_or(std::vector<std::string>{})) {
      if (!std::ranges::contains(user["network"]["allow"].strings(), parse_allowed_host(host).text()))
        fail(Reason::not_found, "{} is not on the list; `karsa fn network` shows it", host);
    }
    auto allowed = without_those_named(user["network"]["allow"]);
    for (const auto& host : allow->value_or(std::vector<std::string>{}))
      allowed.emplace_back(parse_allowed_host(host).text());
    user.set("network", json::object{{"mode", mode->value_or(user["network"]["mode"].string())},
                                     {"allow", allowed},
                                     {"public_only", without_those_named(user["network"]["public_only"])}});
    require_room_for_rights(user);
    if (differs(before, user, "network")) save_document(call.tx, user);
    return user["network"].value();
  }

  json::array without_those_named(JsonView hosts) const {
    auto kept = hosts.strings();
    for (const auto& named : {*allow, *remove}) {
      for (const auto& host : named.value_or(std::vector<std::string>{}))
        std::erase(kept, parse_allowed_host(host).text());
    }
    return json::value_from(kept).as_array();
  }
};
BOOST_DESCRIBE_STRUCT(FnNetwork, (), (mode, allow, remove))

std::vector<Document> subscribers_of(Database& db, const Document& fn) {
  return list_documents(db, {in_collection(fn.project, "subscriber").also(field_is("fn", fn.id))});
}

json::value remove(Call& call, const Document& fn) {
  require_own_code(call, fn);
  require_creator_or_consent(call, fn);
  if (const auto users = subscribers_of(call.tx.db, fn); !users.empty())
    fail(Reason::conflict, "the subscriber {} calls {}; delete that first", users.front().id, fn.slug());
  delete_fn(call.tx, fn);
  return to_json(fn);
}

}  // namespace

const Collection& fns() {
  static const Collection collection{
      .name = "fn",
      .id_prefix = "fn",
      .help = "Its body is its source. karsa/fn/create and karsa/fn/update write it.",
      .fields = {{.name = "_slug", .help = "Its name.", .stamped = true},
                 {.name = "user_id",
                  .help = "Whom it runs as: the agent that made it, or the project's hidden user.",
                  .stamped = true},
                 {.name = "_app", .help = "The app that it is part of.", .stamped = true},
                 {.name = "_part", .help = "Its name there.", .stamped = true},
                 {.name = "runtime", .help = "`node` or `script`.", .stamped = true},
                 {.name = "permissions", .type = JsonType::object, .help = "All that it may call.", .stamped = true},
                 {.name = "timeout_seconds", .type = JsonType::integer, .help = "For one call.", .stamped = true},
                 {.name = "memory_mb", .type = JsonType::integer, .help = "Its memory limit.", .stamped = true}},
      .remove = remove};
  return collection;
}

void declare_fn_ops(Registry& registry) {
  declare_collection(registry, fns());
  registry.add<CreateFn>();
  registry.add<UpdateFn>();
  registry.add<CallFn>();
  registry.add<FnNetwork>();
}

UserId fn_user_of(const ProjectId& project) {
  return UserId("fns" + project.str().substr(std::min(project.str().find('_'), project.str().size())));
}

void require_permission(const Document& fn, const Op& op, std::string_view method) {
  const auto noun = split(method, '/').at(1);
  if (!op.collection.empty() && std::ranges::contains(fn["permissions"]["docdb"].strings(), noun)) return;
  if (std::ranges::contains(fn["permissions"]["ops"].strings(), method, full_name)) return;
  fail(Reason::forbidden, "the fn {} may not call {}; add \"{}\" to its `permissions.{}`", fn.slug(), method,
       op.collection.empty() ? method.substr(method.find('/') + 1) : noun, op.collection.empty() ? "ops" : "docdb");
}

void delete_fn(Transaction& tx, const Document& fn) {
  for (const auto& subscriber : subscribers_of(tx.db, fn)) delete_subscriber(tx, subscriber);
  for (const auto& run : running_in(tx.db, fn.project, field_is("fn_id", fn.id)))
    finish_run(tx, RunId(run.id), {RunStatus::cancelled, "the fn was deleted"});
  withdraw_cards(tx, fn.project, field_is("fn_id", fn.id));
  tx.db.execute("DELETE FROM fn_code WHERE fn = ?", {fn.id});
  delete_document(tx, fn);
}

void delete_fns_of(Transaction& tx, const Document& agent) {
  for (const auto& fn : list_documents(tx.db, {in_collection(agent.project, "fn").also(field_is("user_id", agent.id))}))
    delete_fn(tx, fn);
}

}  // namespace karsa
