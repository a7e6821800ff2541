// karsa call, and karsa reference.
#include <fmt/format.h>

#include "cli/commands/commands.hpp"
#include "cli/commands/manual.hpp"

namespace karsa::cli {
namespace {

int call(Invocation& invocation) {
  auto params = invocation.has("JSON") ? invocation.parsed("JSON") : json::object{};
  if (!params.is_object()) fail(Reason::invalid, "the params must be a JSON object");
  // Server-wide ops work without a project, and a guest who has only channels may not ask for one.
  std::string project;
  try {
    project = invocation.project();
  } catch (const Error& error) {
    if (error.reason() != Reason::not_found && error.reason() != Reason::forbidden) throw;
  }
  print_json(invocation.call_in(project, invocation.value("METHOD"), params.get_object()));
  return 0;
}

std::string cell(std::string_view text) {
  return replace_all(replace_all(std::string(text), "|", "\\|"), "*.", "\\*.");
}

std::string type_of(JsonView schema) {
  std::vector<std::string> choices;
  for (const JsonView choice : schema["enum"].items()) choices.push_back(fmt::format("`{}`", choice.text()));
  if (!choices.empty()) return fmt::format("{}", fmt::join(choices, ", "));
  return schema["type"] ? schema["type"].string() : "any";
}

void add_rows(std::string& table, JsonView schema, const std::string& prefix) {
  for (const auto& [name, value] : schema["properties"].object()) {
    const JsonView field(value);
    const auto path = prefix + std::string(name);
    const bool is_required = std::ranges::contains(schema["required"].items(), json::value(name));
    table += fmt::format("| `{}` | {}{} | {} |\n", path, type_of(field),
                         is_required                   ? ", required"
                         : field["readOnly"].is_true() ? ", set by Karsa"
                                                       : "",
                         cell(field["description"].text()));
    add_rows(table, field, path + ".");
    add_rows(table, field["items"], path + "[].");
  }
}

std::string table_of(std::string_view noun, JsonView schema) {
  std::string rows;
  add_rows(rows, schema, "");
  return rows.empty() ? "" : fmt::format("\n| {} | Type | |\n|---|---|---|\n{}", noun, rows);
}

std::string describe_commands() {
  std::string text = "\n## Commands\n\nEvery command takes these:\n\n";
  const auto add_arguments = [&](const std::vector<Argument>& arguments) {
    for (const auto& argument : arguments)
      text += fmt::format("- `{}`{}: {}.\n", argument.name, argument.kind == required ? " (required)" : "",
                          cell(argument.help));
  };
  add_arguments(common_arguments());
  for (const auto& command : all_commands()) {
    if (command.run == nullptr) continue;
    text += fmt::format("\n### karsa {}\n\n{}.\n{}", command.path, command.help, command.arguments.empty() ? "" : "\n");
    add_arguments(command.arguments);
  }
  return text;
}

// Who may call an op and what is at stake, where that is not the usual.
std::string remarks_on(JsonView op) {
  std::vector<std::string> remarks;
  if (op["access"] == "consent") {
    remarks.emplace_back("an agent's call waits for approval");
  } else if (op["access"] != "members") {
    remarks.push_back(op["access"].string() + " only");
  }
  if (is_one_of(op["class"].text(), {"send", "finance", "destroy"}))
    remarks.push_back(fmt::format("class `{}`", op["class"].text()));
  return remarks.empty() ? "" : fmt::format(" ({})", fmt::join(remarks, "; "));
}

// The five ops of a collection differ only in name, so their params are given once.
std::string describe_api(JsonView api) {
  std::map<std::string, std::vector<std::string>> verbs;
  std::map<std::string, JsonView> shared;
  std::string others;
  for (const JsonView op : api["ops"].items()) {
    const auto parts = split(op["name"].text(), '/');
    const auto who = remarks_on(op);
    if (op["collection"]) {
      verbs[op["collection"].string()].push_back(fmt::format("`{}`{}", parts.back(), who));
      if (op["collection"] == "secret") shared[std::string(parts.back())] = op["params"];
    } else {
      others += fmt::format("\n### {}{}\n\n{}\n{}", op["name"].text(), who, op["help"].text(),
                            table_of("Param", op["params"]));
    }
  }
  std::string text = "\n## Ops of every collection\n\nOnly secrets and notifiers take `value`.\n";
  for (const auto& [verb, params] : shared)
    text += fmt::format("\n### karsa/COLLECTION/{}\n{}", verb, table_of("Param", params));
  text += "\n## Collections\n";
  for (const JsonView collection : api["collections"].items()) {
    const auto name = collection["name"] == "*" ? "A project's own collections" : collection["name"].text();
    text += fmt::format("\n### {}\n\n{}\n\nOps: {}.\n{}", name, collection["help"].text(),
                        fmt::join(verbs[collection["name"].string()], ", "), table_of("Field", collection["fields"]));
  }
  return text + "\n## Other ops\n" + others;
}

int reference(Invocation& invocation) {
  if (invocation.has("--format")) {
    const std::map<std::string, std::string (*)()> formats{
        {"man", man_page}, {"bash", bash_completion}, {"zsh", zsh_completion}, {"fish", fish_completion}};
    const auto format = formats.find(invocation.value("--format"));
    if (format == formats.end()) throw UsageError("--format is man, bash, zsh or fish");
    write_raw(stdout, format->second());
    return 0;
  }
  const auto api = invocation.call_server("karsa/op/list");
  return invocation.report(api, trim("# Reference\n\nThis page is the output of `karsa reference`.\n" +
                                     describe_commands() + describe_api(api)));
}

}  // namespace

Commands api_commands() {
  return {{"call",
           "Call any op, and print its result as JSON",
           {{"METHOD", required, "Such as karsa/chat/list"},
            {"JSON", optional, "Its params; - reads them from standard input"}},
           call},
          {"reference",
           "Print the reference of all commands and ops, as Markdown",
           {{"--format", optional, "Print the man page or a shell's completions instead: man, bash, zsh or fish"}},
           reference}};
}

}  // namespace karsa::cli
