// karsa secret …
#include "cli/commands/commands.hpp"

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
      {{"frontmatter", json::object{{"title", invocation.value("--title")}}}, {"value", read_value(invocation)}});
  return invocation.report(secret, JsonView(secret)["id"].text());
}

int update(Invocation& invocation) {
  if (!invocation.has("--title") && !invocation.has("--value")) throw UsageError("give --title, --value or both");
  json::object params{{"id", invocation.value("SECRET")}};
  if (invocation.has("--title")) params["patch"] = json::object{{"title", invocation.value("--title")}};
  if (invocation.has("--value")) params["value"] = read_value(invocation);
  return invocation.report(invocation.call_server("karsa/secret/update", params),
                           "Updated. It applies from the next turn.");
}

int list(Invocation& invocation) {
  const auto secrets = invocation.list_all("secret");
  if (invocation.printed_json(secrets)) return 0;
  std::vector<Row> rows;
  for (const JsonView secret : secrets) {
    rows.push_back(
        {secret["id"].string(), secret["frontmatter"]["title"].string(), age_of(secret["frontmatter"]["_updated_at"])});
  }
  print_table({"SECRET", "TITLE", "CHANGED"}, rows);
  return 0;
}

int remove(Invocation& invocation) {
  const auto secret = invocation.call_server("karsa/secret/get", {{"id", invocation.value("SECRET")}});
  invocation.confirm(fmt::format("Delete the secret '{}'? Apps that use it will have no key.",
                                 JsonView(secret)["frontmatter"]["title"].text()));
  return invocation.report(invocation.call_server("karsa/secret/delete", {{"id", secret.at("id")}}), "Deleted.");
}

}  // namespace

Commands secret_commands() {
  const Argument secret{"SECRET", required, "Its id"};
  const Argument value{"--value", flag, "Ask for the value without echo, or read it from standard input"};
  const Argument stray{"VALUE", words, "Refused, so that no value is left in the shell's history"};
  return {{"secret", "Keys, kept in the system keyring"},
          {"secret create",
           "Store a secret, and print its id",
           {{"--title", required, "What it is for"}, value, stray},
           create},
          {"secret list", "List your secrets, never their values", {}, list},
          {"secret update",
           "Give a secret a new value or title",
           {secret, {"--title", optional, "The new title"}, value, stray},
           update},
          {"secret delete", "Delete a secret", {secret}, remove}};
}

}  // namespace karsa::cli
