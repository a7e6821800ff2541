// karsa secret …
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

// Never from an argument, where the shell's history and the process list would have it.
std::string read_value(const Invocation& invocation) {
  if (invocation.has("VALUE"))
    throw UsageError("the value is not given as an argument; --value asks for it, or reads standard input");
  return is_terminal(stdin) ? ask_secret("Value: ") : read_to_end(STDIN_FILENO, "read standard input");
}

int create(Invocation& invocation) {
  const auto secret = invocation.call_server(
      "karsa/secret/create",
      {{"frontmatter",
        json::object{
            {"title", invocation.value("--title")},
            {"_ownerId", text_or_null(invocation.has("--agent") ? id_named(invocation, "user", "--agent") : "")}}},
       {"value", read_value(invocation)}});
  return invocation.report(secret, JsonView(secret)["id"].text());
}

std::string use_of(JsonView use) {
  return joined({use["kind"].string(), use["id"].string(), use["project"] ? "in " + use["project"].string() : "",
                 use["agent"] ? "for " + use["agent"].string() : "",
                 use["env"] ? fmt::format("(its fns read it as {})", use["env"].text()) : ""},
                " ");
}

std::string uses_of(JsonView secret, std::string_view separator) {
  std::vector<std::string> uses;
  for (const JsonView use : secret["frontmatter"]["_used_by"].items()) uses.push_back(use_of(use));
  return uses.empty() ? "nothing" : joined(uses, separator);
}

json::value get_secret(Invocation& invocation) {
  return invocation.call_server("karsa/secret/get", {{"id", invocation.value("SECRET")}});
}

int rename(Invocation& invocation) {
  const auto secret = invocation.call_server(
      "karsa/secret/update",
      {{"id", invocation.value("SECRET")}, {"patch", json::object{{"title", invocation.value("TITLE")}}}});
  return invocation.report(secret, fmt::format("Renamed. It is used by {}.", uses_of(secret, "; ")));
}

int rotate(Invocation& invocation) {
  const auto id = get_secret(invocation).at("id");
  const auto secret = invocation.call_server("karsa/secret/update", {{"id", id}, {"value", read_value(invocation)}});
  return invocation.report(secret,
                           fmt::format("Rotated, from the next request on. It is used by {}.", uses_of(secret, "; ")));
}

int list(Invocation& invocation) {
  return print_list(invocation, json::value(invocation.list_all("secret")), {"SECRET", "TITLE", "CHANGED", "USED BY"},
                    [](JsonView secret) -> Row {
                      return {secret["id"].string(), secret["frontmatter"]["title"].string(),
                              age_of(secret["frontmatter"]["_updated_at"]), uses_of(secret, "; ")};
                    });
}

int show(Invocation& invocation) {
  const auto secret = get_secret(invocation);
  if (invocation.printed_json(secret)) return 0;
  const auto fields = JsonView(secret)["frontmatter"];
  print_fields({{"secret", JsonView(secret)["id"].string()},
                {"title", fields["title"].string()},
                {"owner", fields["_ownerId"] == caller_id(invocation) ? "you" : fields["_ownerId"].string()},
                {"changed", age_of(fields["_updated_at"])},
                {"used by", uses_of(secret, "\n")}});
  return 0;
}

int remove(Invocation& invocation) {
  const auto secret = get_secret(invocation);
  invocation.confirm(fmt::format("Delete the secret '{}'? It is used by {}.",
                                 JsonView(secret)["frontmatter"]["title"].text(), uses_of(secret, "; ")));
  return invocation.report(invocation.call_server("karsa/secret/delete", {{"id", secret.at("id")}}),
                           fmt::format("Deleted. It was used by {}.", uses_of(secret, "; ")));
}

}  // namespace

Commands secret_commands() {
  const Argument secret{"SECRET", required, "Its id"};
  const Argument value{"--value", flag, "Ask for the value without echo, or read it from standard input"};
  const Argument stray{"VALUE", words, "Refused, so that no value is left in the shell's history"};
  return {{"secret", "Keys, kept in the system keyring"},
          {"secret create",
           "Store a secret, and print its id",
           {{"--title", required, "What it is for"},
            {"--agent", optional, "Its owner, if it is one of your agents"},
            value,
            stray},
           create},
          {"secret list", "List your secrets and your agents', with where they are used; never their values", {}, list},
          {"secret show", "Show a secret's owner and uses", {secret}, show},
          {"secret rename", "Give a secret a new title", {secret, {"TITLE", required, "The new title"}}, rename},
          {"secret rotate", "Give a secret a new value, from the next request on", {secret, value, stray}, rotate},
          {"secret delete", "Delete a secret", {secret}, remove}};
}

}  // namespace karsa::cli
