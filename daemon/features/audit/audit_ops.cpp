#include "features/audit/audit_ops.hpp"

#include "base/files.hpp"
#include "features/agents/agents.hpp"
#include "features/audit/audit.hpp"
#include "features/runs/runs.hpp"
#include "features/services.hpp"

namespace karsa {
namespace {

constexpr int64_t kMaxRows = 1000;
constexpr int64_t kRowsPerCheck = 1'000'000;
constexpr std::string_view kSelect =
    "SELECT seq, at, actor, run, kind, class, action, detail, result, hash FROM audit_log";

json::array entries_in(Rows rows) {
  json::array entries;
  while (rows.next()) {
    entries.push_back(json::object{{"seq", rows.integer(0)},
                                   {"at", to_timestamp(rows.time(1))},
                                   {"actor", rows.text(2)},
                                   {"run", rows.text(3)},
                                   {"kind", rows.text(4)},
                                   {"class", rows.text(5)},
                                   {"action", rows.text(6)},
                                   {"detail", rows.text(7)},
                                   {"result", rows.text(8)},
                                   {"hash", rows.text(9)}});
  }
  return entries;
}

AuditHead read_head(std::string_view name, std::string_view text) {
  const auto head = AuditHead::read(text);
  if (!head) fail(Reason::invalid, "`{}` is ROW:HASH, as the journal gives it", name);
  return *head;
}

struct ListAudit {
  static constexpr OpInfo info{"karsa/audit/list", Access::people, Mode::read, Base::project,
                               "The project's rows of the audit log, newest first."};
  OptionalParam<std::string> agent{"Only this agent's."};
  OptionalParam<int64_t> before{"The `seq` of the last row read."};
  OptionalParam<int64_t> limit{"1 to 1,000; 100 by default."};

  json::value run(Call& call) const {
    const auto most = limit->value_or(100);
    if (most < 1 || most > kMaxRows)
      fail(Reason::invalid, "`limit` is 1 to {}; page through more with `before`", kMaxRows);
    return entries_in(call.tx.db.query(
        fmt::format("{} WHERE project = ?1 AND seq < ?2 {} ORDER BY seq DESC LIMIT ?4", kSelect,
                    *agent ? "AND actor = ?3" : ""),
        {call.project, before->value_or(INT64_MAX), *agent ? find_agent(call, **agent).id : "", most}));
  }
};
BOOST_DESCRIBE_STRUCT(ListAudit, (), (agent, before, limit))

struct VerifyAudit {
  static constexpr OpInfo info{"karsa/audit/verify", Access::people, Mode::read, Base::server,
                               "Check the chain, a million rows at a call: `{ok, complete, head, first_bad_row, "
                               "fault}`. Until it is `complete`, call again with `head` as `after`."};
  OptionalParam<std::string> expect{"A head from the journal, which the chain must still hold."};
  OptionalParam<std::string> after{"The `head` of the call before."};

  json::value run(Call& call) const {
    std::vector<AuditHead> known;
    if (*expect) known.push_back(read_head("expect", **expect));
    // The file is read before the rows are, or it could be ahead of them.
    return call.then([known, from = *after ? read_head("after", **after) : AuditHead{},
                      file = call.services.layout.audit_head()]() mutable -> Call::Step {
      if (const auto noted = fs::exists(file) ? AuditHead::read(read_file(file)) : std::nullopt)
        known.push_back(*noted);
      return [known, from](Call& next) {
        const auto verdict = verify_audit(next.tx.db, from, kRowsPerCheck, known);
        json::object result{
            {"ok", verdict.fault.empty()}, {"complete", verdict.is_complete}, {"head", verdict.checked.text()}};
        if (!verdict.fault.empty())
          merge_patch(result, {{"first_bad_row", verdict.first_bad_row}, {"fault", verdict.fault}});
        return result;
      };
    });
  }
};
BOOST_DESCRIBE_STRUCT(VerifyAudit, (), (expect, after))

struct Receipt {
  static constexpr OpInfo info{
      "karsa/run/receipt", Access::people, Mode::read, Base::project,
      "What a run did: `{run, steps, tools, approvals, keys}`. `steps` are its first 1,000 audit rows of calls and "
      "decisions, `tools` its harness's first 1,000 tool calls, and `keys` counts requests by secret."};
  Param<std::string> id{"The run."};

  json::value run(Call& call) const {
    auto& db = call.tx.db;
    const auto target = runs().find(call, *id);
    json::object keys;
    for (auto rows =
             db.query("SELECT action, count(*) FROM audit_log WHERE run = ? AND kind = 'key' GROUP BY 1", {target.id});
         rows.next();)
      keys[rows.text(0)] = rows.integer(1);
    json::array approvals;
    for (const auto& approval : list_documents(db, {.where = in_collection(call.project, "approval")
                                                                 .also(field_is("user_id", target["user_id"].text()))
                                                                 .also(field_is("run_id", target.id)),
                                                    .limit = kMaxRows}))
      approvals.push_back(to_json(approval));
    const auto tools =
        db.strings("SELECT substr(text, 1, 200) FROM transcript WHERE run = ? AND kind = 'tool' ORDER BY seq LIMIT ?",
                   {target.id, kMaxRows});
    return json::object{
        {"run", to_json(target)},
        {"steps",
         entries_in(db.query(
             fmt::format(
                 "{} WHERE run = ? AND kind != 'key' AND (kind != 'connection' OR result != 'ok') ORDER BY seq LIMIT ?",
                 kSelect),
             {target.id, kMaxRows}))},
        {"tools", json::array(tools.begin(), tools.end())},
        {"approvals", std::move(approvals)},
        {"keys", std::move(keys)}};
  }
};
BOOST_DESCRIBE_STRUCT(Receipt, (), (id))

}  // namespace

void declare_audit_ops(Registry& registry) {
  registry.add<ListAudit>();
  registry.add<VerifyAudit>();
  registry.add<Receipt>();
}

}  // namespace karsa
