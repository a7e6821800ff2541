#include "cli/commands/documents.hpp"

#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

std::string op_of(std::string_view collection, std::string_view verb) {
  return fmt::format("karsa/{}/{}", collection, verb);
}

json::value body_given(const Invocation& invocation) {
  return invocation.has("--body") ? json::value(text_argument(invocation.value("--body"))) : json::value();
}

}  // namespace

json::value get_named(Invocation& invocation, std::string_view collection, std::string_view argument) {
  return invocation.call(op_of(collection, "get"), {{"id", invocation.value(argument)}});
}

std::string id_named(Invocation& invocation, std::string_view collection, std::string_view argument) {
  return JsonView(get_named(invocation, collection, argument))["id"].string();
}

json::value patch_named(Invocation& invocation, std::string_view collection, std::string_view argument,
                        json::object patch) {
  return invocation.call(
      op_of(collection, "update"),
      {{"id", invocation.value(argument)}, {"patch", std::move(patch)}, {"body", body_given(invocation)}});
}

json::value edit_named(Invocation& invocation, std::string_view collection, std::string_view argument,
                       json::object patch) {
  if (patch.empty() && !invocation.has("--body")) throw UsageError("say what to change; --help lists the options");
  return patch_named(invocation, collection, argument, std::move(patch));
}

json::value create_with_body(Invocation& invocation, std::string_view collection, const json::object& fields) {
  return invocation.call(op_of(collection, "create"), {{"frontmatter", fields}, {"body", body_given(invocation)}});
}

int delete_named(Invocation& invocation, std::string_view collection, std::string_view argument,
                 std::string_view label) {
  const auto found = get_named(invocation, collection, argument);
  const auto name = JsonView(found)["frontmatter"][label];
  invocation.confirm(fmt::format("Delete the {} '{}'?", collection, (name ? name : JsonView(found)["id"]).text()));
  return invocation.report(invocation.call(op_of(collection, "delete"), {{"id", found.at("id")}}), "Deleted.");
}

std::string equals(std::string_view field, std::string_view text) {
  return fmt::format("{} = '{}'", field, replace_all(std::string(text), "'", "''"));
}

std::string refers_to(Invocation& invocation, std::string_view field, std::string_view collection,
                      std::string_view argument) {
  return equals(field, id_named(invocation, collection, argument));
}

json::object newest(const Invocation& invocation, int64_t by_default, const std::vector<std::string>& conditions) {
  return {{"q", text_or_null(joined(conditions, " and "))},
          {"order", "-_created_at"},
          {"limit", invocation.number_or("--limit", by_default)}};
}

int print_list(const Invocation& invocation, JsonView items, const Row& header,
               const std::function<Row(JsonView)>& row_of) {
  if (invocation.printed_json(items.value())) return 0;
  std::vector<Row> rows;
  for (const JsonView item : items.items()) rows.push_back(row_of(item));
  print_table(header, rows);
  return 0;
}

}  // namespace karsa::cli
