// karsa usage, and karsa price …
#include <cmath>

#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

std::string bar(double value, double largest) {
  const auto room = static_cast<double>(std::clamp<size_t>(terminal_columns(stdout), 70, 100) - 60);
  return value <= 0 ? ""
                    : replace_all(std::string(static_cast<size_t>(std::ceil(value / largest * room)), '#'), "#", "█");
}

Row usage_row(JsonView group, std::string drawn) {
  return {group["name"].string(), text_of(group["runs"]), std::to_string(total_tokens(group)), cost_of(group),
          std::move(drawn)};
}

int usage(Invocation& invocation) {
  const json::object params{{"by", invocation.param("--by")},
                            {"days", invocation.number("--days")},
                            {"agent", invocation.param("--agent")},
                            {"task", invocation.param("--task")}};
  const auto groups =
      invocation.call_in(invocation.has("--all-projects") ? "" : invocation.project(), "karsa/usage/get", params);
  // Dollars can be compared only if all of them are known.
  const bool is_priced =
      std::ranges::none_of(groups.as_array(), [](JsonView group) { return group["unpriced_tokens"].integer() > 0; });
  const auto size_of = [&](JsonView group) {
    return is_priced ? group["cost_usd"].number() : static_cast<double>(total_tokens(group));
  };
  double largest = 0;
  for (const JsonView group : groups.as_array()) largest = std::max(largest, size_of(group));
  const auto by = invocation.has("--by") ? to_upper(invocation.value("--by")) : "DAY";
  print_list(invocation, groups, {by, "RUNS", "TOKENS", "COST", is_priced ? "BY COST" : "BY TOKENS"},
             [&](JsonView group) { return usage_row(group, bar(size_of(group), largest)); });
  if (!is_priced && !invocation.has("--json")) warn("Some models have no price; `karsa price set` gives them one.");
  return 0;
}

int list_prices(Invocation& invocation) {
  const auto prices = invocation.call("karsa/price/list");
  if (invocation.printed_json(prices)) return 0;
  std::vector<Row> rows;
  for (const auto& [model, entry] : prices.as_object()) {
    const JsonView price(entry);
    Row row{std::string(model)};
    for (const auto* kind : {"input", "output", "cache_read", "cache_write"})
      row.push_back(fmt::format("${}", price[kind].number()));
    row.emplace_back(price["_created_by"] ? "this project" : "Karsa");
    rows.push_back(std::move(row));
  }
  print_table({"MODEL", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "SET BY"}, rows);
  return 0;
}

// Without prices, the op removes the entry.
int set_price(Invocation& invocation) {
  const auto price = invocation.call("karsa/price/set", {{"model", invocation.value("MODEL")},
                                                         {"input", invocation.decimal("--input")},
                                                         {"output", invocation.decimal("--output")},
                                                         {"cache_read", invocation.decimal("--cache-read")},
                                                         {"cache_write", invocation.decimal("--cache-write")}});
  return invocation.report(price, invocation.has("--input") ? "Set. It applies from the next run."
                                                            : "The project has no price of its own for it now.");
}

}  // namespace

Commands usage_commands() {
  const Argument model{"MODEL", required, "As the app's `model` names it"};
  return {{"usage",
           "Draw tokens and cost as bars",
           {{"--by", optional, "day (the default), agent, task, run, model or project"},
            {"--days", optional, "How many days back, today included; 7 by default"},
            {"--agent", optional, "Only this agent's"},
            {"--task", optional, "Only this task's"},
            {"--all-projects", flag, "In all of your projects"}},
           usage},
          {"price", "What models cost, in dollars for a million tokens"},
          {"price list", "List the prices in force", {}, list_prices},
          {"price set",
           "Set a model's price in this project",
           {model,
            {"--input", required, "Input that is not cached"},
            {"--output", required, "Output"},
            {"--cache-read", optional, "The price of input by default"},
            {"--cache-write", optional, "The price of input by default"}},
           set_price},
          {"price unset", "Remove this project's price for a model", {model}, set_price}};
}

}  // namespace karsa::cli
