// What the commands of every collection do alike. `argument` is the name of the argument that names the document.
#pragma once

#include <functional>

#include "cli/command.hpp"

namespace karsa::cli {

json::value get_named(Invocation& invocation, std::string_view collection, std::string_view argument);
std::string id_named(Invocation& invocation, std::string_view collection, std::string_view argument);
json::value patch_named(Invocation& invocation, std::string_view collection, std::string_view argument,
                        json::object patch);
// The same, with the text of --body. It is a usage error if that leaves nothing to change.
json::value edit_named(Invocation& invocation, std::string_view collection, std::string_view argument,
                       json::object patch);
json::value create_with_body(Invocation& invocation, std::string_view collection, const json::object& fields);
// A whole command: it asks, showing the field `label`, and then deletes.
int delete_named(Invocation& invocation, std::string_view collection, std::string_view argument,
                 std::string_view label);

// Conditions for a `q`.
std::string equals(std::string_view field, std::string_view text);
std::string refers_to(Invocation& invocation, std::string_view field, std::string_view collection,
                      std::string_view argument);
// A list's params: the newest documents that meet all the conditions, as many as --limit says.
json::object newest(const Invocation& invocation, int64_t by_default, const std::vector<std::string>& conditions);

// Prints an array as a table, or with --json as it is.
int print_list(const Invocation& invocation, JsonView items, const Row& header,
               const std::function<Row(JsonView)>& row_of);

}  // namespace karsa::cli
