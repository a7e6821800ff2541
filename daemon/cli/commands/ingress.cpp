// karsa ingress …
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/commands/wording.hpp"

namespace karsa::cli {
namespace {

int report_url(const Invocation& invocation, const json::value& result) {
  if (invocation.printed_json(result)) return 0;
  const JsonView ingress(result);
  say(ingress["url"].text());
  warn(fmt::format(
      "The URL holds a secret, and is shown only this once. Its events are karsa/ext/ingress, with ingress_id={}",
      ingress["uuid"].text()));
  return 0;
}

int create(Invocation& invocation) {
  return report_url(invocation,
                    invocation.call("karsa/ingress/create", {{"display_name", invocation.value("NAME")},
                                                             {"rate_limit", invocation.number("--rate-limit")},
                                                             {"signature", invocation.param("--signature")},
                                                             {"secret_id", invocation.param("--secret")}}));
}

int list(Invocation& invocation) {
  return print_list(invocation, json::value(invocation.list_all("ingress")),
                    {"INGRESS", "NAME", "A SECOND", "SIGNATURE"}, [](JsonView ingress) -> Row {
                      const auto fields = ingress["frontmatter"];
                      return {fields["uuid"].string(), fields["display_name"].string(),
                              fields["rate_limit"].integer() == 0 ? "no limit" : text_of(fields["rate_limit"]),
                              fields["signature"].string()};
                    });
}

// The daemon knows an ingress by its uuid, and people by its name.
std::string chosen_ingress(Invocation& invocation) {
  const auto named = invocation.list_all("ingress", {{"q", equals("display_name", invocation.value("INGRESS"))}});
  if (named.size() > 1) fail(Reason::conflict, "several have that name; give the uuid from `karsa ingress list`");
  return named.empty() ? id_named(invocation, "ingress", "INGRESS") : JsonView(named.front())["id"].string();
}

int rotate(Invocation& invocation) {
  return report_url(invocation, invocation.call("karsa/ingress/rotate", {{"id", chosen_ingress(invocation)}}));
}

int remove(Invocation& invocation) {
  const auto id = chosen_ingress(invocation);
  invocation.confirm(fmt::format("Delete the ingress '{}'? Its URL stops working.", invocation.value("INGRESS")));
  return invocation.report(invocation.call("karsa/ingress/delete", {{"id", id}}), "Deleted.");
}

}  // namespace

Commands ingress_commands() {
  const Argument ingress{"INGRESS", required, "Its name, uuid or id"};
  return {{"ingress", "URLs that turn webhooks into events"},
          {"ingress create",
           "Open a URL for webhooks, and print it this once",
           {{"NAME", required, "What it is for"},
            {"--rate-limit", optional, "Requests a second; 500 by default, and 0 for no limit"},
            {"--signature", optional, "Check the sender's signature: github, stripe or slack"},
            {"--secret", optional, "The id of the secret that the sender signs with"}},
           create},
          {"ingress list", "List the ingresses", {}, list},
          {"ingress rotate", "Give an ingress a new URL, and end the old one", {ingress}, rotate},
          {"ingress delete", "Delete an ingress", {ingress}, remove}};
}

}  // namespace karsa::cli
