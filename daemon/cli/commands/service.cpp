// karsa start, stop, status, doctor, pause and the like.
#include <fmt/format.h>
#include <sys/stat.h>

#include "cli/commands/commands.hpp"
#include "cli/instance/control.hpp"
#include "cli/instance/setup.hpp"

namespace karsa::cli {
namespace {

// Without links or a final slash; it need not exist.
fs::path real_path(const std::string& given) {
  const auto path = fs::weakly_canonical(fs::absolute(given));
  return path.has_filename() ? path : path.parent_path();
}

Layout chosen_layout(const Invocation& invocation) {
  return invocation.has("--root") ? Layout::under(real_path(invocation.value("--root"))) : Layout{};
}

void make_root(const fs::path& root) {
  if (root.native().find_first_of(":\n") != std::string::npos)
    fail(Reason::invalid, "--root cannot have a colon or a line break in it");
  unix_address(Layout::under(root).helper_socket());
  ::umask(0022);
  fs::create_directories(root);
  fs::permissions(root, fs::perms::group_exec | fs::perms::others_exec, fs::perm_options::add);
}

int start(Invocation& invocation) {
  require_root();
  const auto layout = chosen_layout(invocation);
  const auto root = layout.root();
  if (!root.empty()) make_root(root);
  const auto status =
      start_instance(layout, invocation.has("--foreground") ? Presence::foreground : Presence::background);
  if (const auto fault = JsonView(status)["helper"]["fault"]) fail(Reason::unavailable, "{}", fault.text());
  return invocation.report(status, root.empty() ? "Karsa is running."
                                                : fmt::format("Karsa is running. To use it:\n  export KARSA_SOCKET={}",
                                                              layout.socket().string()));
}

int stop(Invocation& invocation) {
  require_root();
  const auto layout = chosen_layout(invocation);
  const bool stopped = stop_instance(layout);
  if (!layout.root().empty()) remove_agents_users(layout);  // a stopped trial leaves nothing outside its folder
  return invocation.report(json::object{{"stopped", stopped}},
                           stopped ? "Karsa has stopped." : "Karsa was not running.");
}

std::string describe_keyring(JsonView state) {
  if (state == "unused") return "starts on first use";
  if (state == "locked") return "locked: restore keyring-password in Karsa's settings, then stop and start Karsa";
  if (state == "unavailable") return "did not answer: check that gnome-keyring and dbus-daemon are installed";
  return state.string();
}

int status(Invocation& invocation) {
  const auto result = invocation.call_server("karsa/server/status");
  const JsonView status(result);
  const int code = status["helper"]["ok"].is_true() ? 0 : 1;
  if (invocation.printed_json(result)) return code;
  if (const auto me = status["caller"]; me["state"]) {
    say(fmt::format("@{}  {}  {} unread", me["handle"].text(), me["state"].text(), me["unread"].integer()));
    return code;
  }
  std::vector<std::string> projects;
  for (const JsonView project : status["projects"].items()) {
    projects.push_back(
        fmt::format("{}: {} agents, {}  {}", project["slug"].text(), project["agents"].integer(),
                    project["paused"].is_true() ? "paused" : fmt::format("{} running", project["running"].integer()),
                    project["path"].text()));
  }
  print_fields({{"karsa", fmt::format("{}, started {}", status["version"].text(), age_of(status["started_at"]))},
                {"helper", code == 0 ? "ready" : status["helper"]["fault"].string()},
                {"keyring", describe_keyring(status["keyring"])},
                {"you", "@" + status["caller"]["handle"].string()},
                {"projects", projects.empty() ? "none; add one with `karsa project add DIR`"
                                              : fmt::format("{}", fmt::join(projects, "\n"))}});
  return code;
}

int doctor(Invocation& invocation) {
  const auto findings = invocation.call_server("karsa/server/diagnose", {{"deep", invocation.has("--deep")}});
  const int code =
      std::ranges::any_of(findings.as_array(), [](JsonView found) { return found["verdict"] == "failed"; }) ? 1 : 0;
  if (invocation.printed_json(findings)) return code;
  for (const JsonView found : findings.as_array()) {
    const auto style = found["verdict"] == "ok"       ? Style::green
                       : found["verdict"] == "failed" ? Style::red
                                                      : Style::yellow;
    write_raw(stdout, styled(fmt::format("{:9}", found["verdict"].text()), style));
    say(fmt::format("{}: {}", found["check"].text(), found["detail"].text()));
  }
  return code;
}

std::string scope_of(JsonView outcome) {
  return outcome["whole_server"].is_true() ? "on the whole server" : "in the projects that you own";
}

int pause(Invocation& invocation) {
  const auto outcome = invocation.call_server("karsa/server/pause");
  return invocation.report(outcome,
                           fmt::format("Agents are paused {}. Messages wait for `karsa resume`.", scope_of(outcome)));
}

int resume(Invocation& invocation) {
  const auto outcome = invocation.call_server("karsa/server/resume");
  return invocation.report(outcome, fmt::format("Your pause is lifted {}.", scope_of(outcome)));
}

int allow_root(Invocation& invocation) {
  require_root();
  const auto layout = layout_of(invocation.endpoint());
  const auto folder = real_path(invocation.value("DIR")).string();
  const json::object result{{"path", folder}};
  if (invocation.has("--remove")) {
    const bool was_root = remove_from_list(layout, FolderList::allowed_roots, folder);
    if (!remove_from_list(layout, FolderList::root_folders, folder) && !was_root)
      fail(Reason::not_found, "{} was not allowed", folder);
    return invocation.report(
        result, fmt::format("{} is no longer allowed. Sandboxes that are running keep it until they end.", folder));
  }
  if (!fs::is_directory(folder) || folder == "/") fail(Reason::invalid, "{} is not a folder below /", folder);
  add_to_list(layout, FolderList::allowed_roots, folder);
  return invocation.report(result,
                           fmt::format("Members of group karsa may now share their own folders under {}.", folder));
}

int prepare(Invocation& invocation) {
  require_root();
  (invocation.has("--remove-users") ? remove_agents_users : prepare_instance)({});
  invocation.printed_json(json::object{});
  return 0;
}

}  // namespace

Commands service_commands() {
  const Argument root{"--root", optional, "A separate instance, wholly under this folder"};
  return {{"start",
           "Start Karsa, through systemd where it runs",
           {root, {"--foreground", flag, "Stay, and log to standard error"}},
           start,
           Place::server},
          {"stop", "Stop Karsa", {root}, stop, Place::server},
          {"status", "Show whether Karsa is well, and your projects", {}, status},
          {"doctor",
           "Check the machine and your projects' apps, and give the fix for each fault",
           {{"--deep", flag, "Also start each harness, and try a sandbox's walls from inside"}},
           doctor},
          {"pause", "Stop all agent work in your projects; as root, on the whole server", {}, pause},
          {"resume", "Let paused agents work again", {}, resume},
          {"allow-root",
           "Let members share their folders under a folder outside their home and /srv",
           {{"DIR", required, "The folder"},
            {"--remove", flag, "Take that back, or take back root's sharing of the folder"}},
           allow_root,
           Place::server},
          {"prepare",
           "Make Karsa's user, group and folders without starting it, as the packages do",
           {{"--remove-users", flag, "Remove the agents' OS users instead; a later start makes them again"}},
           prepare,
           Place::server}};
}

}  // namespace karsa::cli
