// karsa agent edit, files and templates: what an agent reads about itself.
#include "base/file_content.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/local_file.hpp"
#include "cli/programs.hpp"

namespace karsa::cli {
namespace {

// As git does it: the variable is a shell line, and may have arguments.
bool run_editor(const fs::path& file) {
  constexpr const char* kLine = R"sh(eval "${VISUAL:-${EDITOR:-$(command -v editor || echo vi)}}" '"$1"')sh";
  return run_program({"sh", "-c", kLine, "sh", file},
                     {.output = is_terminal(stdout) ? STDOUT_FILENO : STDERR_FILENO}) == 0;
}

// The stored `_rev` may be sent back only while it holds, so nothing comes between this look and the write.
json::value save_persona(Invocation& invocation, JsonView opened, const std::string& persona) {
  const auto current = invocation.call("karsa/user/get", {{"id", opened["id"].text()}});
  if (JsonView(current)["body"] != opened["body"].text())
    fail(Reason::conflict, "the persona was changed meanwhile; `karsa agent show` has it");
  return invocation.call("karsa/user/update", {{"id", opened["id"].text()},
                                               {"patch", json::object{{"_rev", current.at("frontmatter").at("_rev")}}},
                                               {"body", persona}});
}

int edit(Invocation& invocation) {
  const auto opened = get_named(invocation, "user", "AGENT");
  const JsonView agent(opened);
  const auto handle = agent["frontmatter"]["_slug"].text();
  std::string folder = fs::temp_directory_path() / "karsa-XXXXXX";
  check(::mkdtemp(folder.data()) == nullptr ? -1 : 0, "make a temporary folder");
  const auto file = fs::path(folder) / fmt::format("{}.md", handle);
  replace_file(file, agent["body"].text());
  const bool is_finished = run_editor(file);
  const auto persona = fs::exists(file) ? as_clean_text(read_file(file)) : "";
  if (persona.empty() || persona == as_clean_text(agent["body"].text())) {
    fs::remove_all(folder);
    if (!is_finished) fail(Reason::unavailable, "the editor failed, and nothing was changed; $EDITOR chooses another");
    return invocation.report(opened, "Nothing was changed.");
  }
  json::value saved;
  try {
    if (!is_finished) fail(Reason::unavailable, "the editor failed");
    saved = save_persona(invocation, agent, persona);
  } catch (const std::exception&) {
    warn(fmt::format("Your text is kept. To use it: karsa agent update @{} --persona-file {}", handle, file.native()));
    throw;
  }
  fs::remove_all(folder);
  return invocation.report(saved, "Saved. It applies from the next turn.");
}

int files(Invocation& invocation) {
  const auto verb = invocation.has("VERB") ? invocation.value("VERB") : "ls";
  if (!is_one_of(verb, {"ls", "get", "put", "rm"})) throw UsageError("after the agent comes ls, get, put or rm");
  if (verb != "ls" && !invocation.has("PATH")) throw UsageError("name the file, such as docs/style.md");
  if ((verb == "put") != invocation.has("FILE"))
    throw UsageError("put, and only put, ends with the file to read, or - for standard input");
  json::object params{{"agent", invocation.value("AGENT")}, {"path", invocation.param("PATH")}};
  if (invocation.has("--marked")) params["marked"] = true;
  if (verb == "ls") {
    return print_list(invocation, invocation.call("karsa/agent-file/list", params), {"PATH", "KIND", "BYTES"},
                      [](JsonView entry) -> Row {
                        return {entry["path"].string(), entry["kind"].string(),
                                entry["kind"] == "file" ? std::to_string(entry["size"].integer()) : ""};
                      });
  }
  if (verb == "get") return print_file(invocation, invocation.call("karsa/agent-file/get", params));
  if (verb == "rm") return invocation.report(invocation.call("karsa/agent-file/delete", params), "Removed.");
  const fs::path file = invocation.value("FILE");
  auto path = invocation.value("PATH");
  if (is_one_of(path, {"docs", "context"})) path += '/';
  if (path.ends_with('/') && file != "-") params["path"] = path += file.filename();
  merge_patch(params, packed(read_given_file(file)));
  params["executable"] = is_executable(file);
  return invocation.report(invocation.call("karsa/agent-file/put", params), fmt::format("Saved {}.", path));
}

int templates(Invocation& invocation) {
  return print_list(
      invocation, invocation.call_server("karsa/agent/templates"), {"TEMPLATE", "PERSONA"},
      [](JsonView one) -> Row { return {one["id"].string(), std::string(split(one["body"].text(), '\n').front())}; });
}

}  // namespace

Commands agent_folder_commands() {
  const Argument agent{"AGENT", required, "Its handle, such as @reviewer, or its id"};
  return {{"agent edit", "Edit an agent's persona in $VISUAL or $EDITOR", {agent}, edit},
          {"agent files",
           "List, read, write and remove the files in an agent's docs/ and context/",
           {agent,
            {"VERB", optional, "ls, which is the default; get, to standard output; put; or rm"},
            {"PATH", optional, "In its folder, such as docs/style.md"},
            {"FILE", optional, "For put: the file to read, or - for standard input"},
            {"--marked", flag, "The separate context/ of its runs under the outside mark"}},
           files},
          {"agent templates", "List the shipped personas", {}, templates}};
}

}  // namespace karsa::cli
