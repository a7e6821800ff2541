#include "features/sql/sqldb.hpp"

#include "features/services.hpp"

namespace karsa {
namespace {

struct SqlParams {
  Param<std::string> sql{"SQLite's dialect."};
  OptionalParam<json::value> params{"An array for ?, or an object for :names."};

  json::value run_as(Call& call, Mode mode, json::value (*result_of)(json::object reply)) const {
    return with_sql(call, mode, [text = *sql, bound = params->value_or(nullptr), result_of](const SqlRunner& run) {
      return result_of(run(text, bound).as_object());
    });
  }
};
BOOST_DESCRIBE_STRUCT(SqlParams, (), (sql, params))

struct Query : SqlParams {
  static constexpr OpInfo info{"karsa/sqldb/query", Access::members, Mode::read, Base::project,
                               "Read the project's own SQL database. Gives an array of rows."};

  json::value run(Call& call) const {
    return run_as(call, Mode::read, [](json::object reply) { return std::move(reply["rows"]); });
  }
};
BOOST_DESCRIBE_STRUCT(Query, (SqlParams), ())

struct Execute : SqlParams {
  static constexpr OpInfo info{
      "karsa/sqldb/exec", Access::members, Mode::write, Base::project,
      "Change the project's own SQL database, all or nothing. Gives `{changes, last_insert_rowid}`, and any `rows`."};

  json::value run(Call& call) const {
    return run_as(call, Mode::write, [](json::object reply) -> json::value {
      reply.erase("outside");
      if (JsonView(reply["rows"]).items().empty()) reply.erase("rows");
      return reply;
    });
  }
};
BOOST_DESCRIBE_STRUCT(Execute, (SqlParams), ())

}  // namespace

void declare_sql_ops(Registry& registry) {
  registry.add<Query>();
  registry.add<Execute>();
}

json::value with_sql(Call& call, Mode mode, std::function<json::value(const SqlRunner&)> work) {
  call.is_unrepeatable = mode == Mode::write;
  return call.then([&automation = call.services.automation, project = call.project, mode,
                    is_marked = call.tx.cause.outside, work = std::move(work)]() -> Call::Step {
    std::string source;
    auto result = work([&](const std::string& sql, const json::value& params) {
      auto reply = automation.run_sql(
          project, {{"sql", sql}, {"params", params}, {"write", mode == Mode::write}, {"outside", is_marked}});
      if (JsonView(reply)["outside"].is_true()) source = "a table that was written from outside text";
      if (const auto error = JsonView(reply)["error"])
        throw Error(enum_named<Reason>(error["reason"].text()).value_or(Reason::invalid), error["message"].string(),
                    source_data(source));
      return reply;
    });
    return [result = std::move(result), source](Call& next) mutable {
      next.outside_source = source;
      return std::move(result);
    };
  });
}

}  // namespace karsa
