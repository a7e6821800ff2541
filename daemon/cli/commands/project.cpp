// karsa project …
#include <fmt/format.h>
#include <sys/stat.h>

#include "base/accounts.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/documents.hpp"
#include "cli/instance/setup.hpp"
#include "privhelper/protocol.hpp"

namespace karsa::cli {
namespace {

uid_t owner_of(const fs::path& path) {
  struct stat status{};
  check(::stat(path.c_str(), &status), "open " + path.string());
  return status.st_uid;
}

// What of a toolchain goes on PATH; empty if nothing does.
fs::path programs_in(const fs::path& toolchain) {
  if (toolchain.filename() == "bin") return toolchain;
  if (fs::exists(toolchain / "shims")) return toolchain / "shims";
  if (fs::exists(toolchain / "java/current/bin")) return toolchain / "java/current/bin";
  fs::path newest;
  std::error_code not_nvm;
  for (const auto& version : fs::directory_iterator(toolchain / "node", not_nvm)) {
    if (::strverscmp(version.path().c_str(), newest.c_str()) > 0) newest = version;
  }
  return newest.empty() ? newest : newest / "bin";
}

json::array offer_toolchains(const Invocation& invocation) {
  const fs::path home = fs::weakly_canonical(find_account(::getuid()).value_or(Account{}).home);
  json::array found;
  std::vector<std::string> names;
  for (const auto name : helper::kToolchainFolders) {
    const auto folder = home / name;
    std::error_code absent;
    if (fs::canonical(folder, absent) != folder || owner_of(folder) != ::getuid()) continue;
    found.push_back(json::object{{"path", folder.string()}, {"bin", programs_in(folder).string()}});
    names.push_back(fmt::format("~/{}", name));
  }
  if (found.empty() || invocation.has("--yes")) return found;
  const auto list = fmt::format("{}", fmt::join(names, ", "));
  if (invocation.can_ask())
    return ask_yes_or_no(fmt::format("Let this project's agents use your toolchains, read-only ({})?", list), true)
               ? found
               : json::array{};
  warn(fmt::format("Your toolchains ({}) stay private. To let agents use them, run this again with --yes.", list));
  return {};
}

// Root's folders are shared only if root itself has listed them for the helper.
json::value with_registration(Invocation& invocation, const json::object& wanted,
                              const std::function<json::value()>& write) {
  if (::getuid() != 0) return write();
  const auto layout = layout_of(invocation.endpoint());
  std::vector<std::string> folders{JsonView::member(wanted, "path").string()};
  for (const JsonView toolchain : JsonView::member(wanted, "toolchains").items())
    folders.push_back(toolchain["path"].string());
  std::erase_if(folders,
                [&](const std::string& folder) { return !add_to_list(layout, FolderList::root_folders, folder); });
  try {
    return write();
  } catch (const Error&) {
    for (const auto& folder : folders) remove_from_list(layout, FolderList::root_folders, folder);
    throw;
  }
}

fs::path own_folder(const std::string& given) {
  if (!fs::is_directory(given)) fail(Reason::not_found, "{} is not a folder", given);
  auto folder = fs::canonical(given);
  if (const auto owner = owner_of(folder); owner != ::getuid()) {
    const auto account = find_account(owner);
    fail(Reason::forbidden, "{} belongs to {}, and only its owner can add it{}", folder.string(),
         account ? account->name : std::to_string(owner), ::getuid() == 0 ? "; run this as them, without sudo" : "");
  }
  return folder;
}

void offer_personal_folders(Invocation& invocation, std::string_view project) {
  if (!invocation.can_ask() || invocation.has("--json") || ::getuid() == 0) return;
  const auto me = invocation.call_in(project, "karsa/user/get", {{"id", caller_id(invocation)}});
  if (JsonView(me)["frontmatter"]["_personal_folders"]) return;
  const bool agrees =
      ask_yes_or_no("Let agents read your desktop, documents and downloads, in projects that are yours alone?", false);
  invocation.call_server("karsa/user/personal-folders", {{"agree", agrees}});
}

int add(Invocation& invocation) {
  const auto folder = own_folder(invocation.value("DIR")).string();
  const auto mine = invocation.list_all("project");
  const auto* known =
      std::ranges::find_if(mine, [&](JsonView project) { return project["frontmatter"]["path"] == folder; });
  json::object wanted{{"path", folder}};
  if (invocation.has("--name")) wanted["name"] = invocation.value("--name");
  if (auto toolchains = offer_toolchains(invocation); !toolchains.empty()) wanted["toolchains"] = std::move(toolchains);
  const auto result = with_registration(invocation, wanted, [&] {
    if (known == mine.end()) return invocation.call_server("karsa/project/create", {{"frontmatter", wanted}});
    invocation.call_server("karsa/project/update", {{"id", known->at("id")}, {"patch", wanted}});
    return invocation.call_server("karsa/project/use", {{"id", known->at("id")}});
  });
  const auto project = JsonView(result)["frontmatter"];
  for (const JsonView warning : project["_warnings"].items()) warn("warning: " + warning.string());
  offer_personal_folders(invocation, project["_slug"].text());
  // The working folder's project comes before the one just added.
  const auto slug = project["_slug"].text();
  const auto which = invocation.project() == slug ? "" : fmt::format(" -p {}", slug);
  if (!which.empty())
    warn(
        fmt::format("note: here, commands go to the project {}; change folder, or add{}", invocation.project(), which));
  if (known != mine.end())
    return invocation.report(result, fmt::format("{} is already the project {}, and now your current one.", folder,
                                                 project["_slug"].text()));
  return invocation.report(
      result, fmt::format("Added the project {}. Its agents edit {} in place, and what they write is yours on disk.\n"
                          "Next, give it an agent: `karsa app install claude-code{}`.",
                          slug, folder, which));
}

int list(Invocation& invocation) {
  return print_list(invocation, json::value(invocation.list_all("project")), {"PROJECT", "FOLDER", "ID"},
                    [](JsonView project) -> Row {
                      const auto fields = project["frontmatter"];
                      return {fields["_slug"].string(), fields["path"].string(), project["id"].string()};
                    });
}

int use(Invocation& invocation) {
  const auto project = invocation.call_server("karsa/project/use", {{"id", invocation.value("PROJECT")}});
  return invocation.report(project, fmt::format("Outside other projects' folders, commands now use {}.",
                                                JsonView(project)["frontmatter"]["_slug"].text()));
}

int update(Invocation& invocation) {
  json::object patch;
  for (const std::string field : {"setup", "check", "relay"}) {
    if (invocation.has("--" + field)) patch[field] = text_or_null(text_argument(invocation.value("--" + field)));
  }
  if (invocation.has("--copy")) patch["copy"] = invocation.list("--copy");
  if (patch.empty()) throw UsageError("say what to change; --help lists the options");
  return invocation.report(
      invocation.call_server("karsa/project/update", {{"id", invocation.project()}, {"patch", std::move(patch)}}),
      fmt::format("Updated the project {}.", invocation.project()));
}

int show(Invocation& invocation) {
  const auto found = invocation.call_server("karsa/project/get", {{"id", invocation.project()}});
  if (invocation.printed_json(found)) return 0;
  const auto project = JsonView(found)["frontmatter"];
  print_fields({{"Project", project["_slug"].string()},
                {"Folder", project["path"].string()},
                {"Setup", project["setup"].string()},
                {"Check", project["check"].string()},
                {"Relay", project["relay"].string()},
                {"Copy", fmt::format("{}", fmt::join(project["copy"].strings(), ", "))}});
  return 0;
}

int members(Invocation& invocation) {
  const json::value people = invocation.list_all("user", {{"q", "kind = 'person'"}});
  return print_list(invocation, people, {"PERSON", "NAME"}, [](JsonView person) -> Row {
    return {"@" + person["frontmatter"]["_slug"].string(), person["frontmatter"]["name"].string()};
  });
}

int invite(Invocation& invocation) {
  const auto person = invocation.call("karsa/member/add", {{"login", invocation.value("LOGIN")}});
  return invocation.report(
      person, fmt::format("{} is now in {}, and can have its agents read and change its folder and spend on its keys.",
                          invocation.value("LOGIN"), invocation.project()));
}

int uninvite(Invocation& invocation) {
  return invocation.report(invocation.call("karsa/member/remove", {{"id", invocation.value("PERSON")}}), "Removed.");
}

int remove(Invocation& invocation) {
  const auto found = invocation.call_server("karsa/project/get", {{"id", invocation.value("PROJECT")}});
  const auto project = JsonView(found)["frontmatter"];
  invocation.confirm(fmt::format("Delete the project {}, with its agents, chats and runs? Its folder stays.",
                                 project["_slug"].text()));
  const auto result = invocation.call_server("karsa/project/delete", {{"id", found.at("id")}});
  if (::getuid() == 0)
    remove_from_list(layout_of(invocation.endpoint()), FolderList::root_folders, project["path"].string());
  return invocation.report(result, fmt::format("Deleted the project {}.", project["_slug"].text()));
}

}  // namespace

Commands project_commands() {
  const Argument project{"PROJECT", required, "Its slug or id"};
  return {{"project", "Folders that agents work in"},
          {"project add",
           "Make a folder of yours a project, and check it for what would not work",
           {{"DIR", required, "The folder"}, {"--name", optional, "The project's name; the folder's by default"}},
           add,
           Place::server},
          {"project list", "List your projects", {}, list},
          {"project show", "Show the current project, and how its workspaces are prepared", {}, show},
          {"project update",
           "Change how the current project's workspaces are prepared, checked and linked; an empty value clears one",
           {{"--setup", optional, "A shell command that prepares each new workspace"},
            {"--check", optional, "A shell command that must pass before a workspace lands"},
            {"--copy", repeated, "An untracked file or folder, such as .env, that each workspace gets"},
            {"--relay", optional, "For agents' messages between workspaces: deliver, ask or refuse"}},
           update},
          {"project use", "Choose the project for commands run outside any project's folder", {project}, use},
          {"project delete",
           "Delete a project with its agents, chats and runs; never its folder",
           {project},
           remove,
           Place::server},
          {"project members", "List a project's people", {}, members},
          {"project invite",
           "Let another member of group karsa into a project of yours",
           {{"LOGIN", required, "Their login name"}},
           invite},
          {"project uninvite",
           "Take a person out of a project, with their keys and folders",
           {{"PERSON", required, "Their handle"}},
           uninvite}};
}

}  // namespace karsa::cli
