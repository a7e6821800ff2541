// karsa start, stop, status and allow-root.
#include <sys/stat.h>

#include "cli/commands/commands.hpp"
#include "cli/instance/setup.hpp"
#include "cli/instance/supervisor.hpp"

namespace karsa::cli {
namespace {

const std::vector<std::string> kUnits{"karsa.socket", "karsa-privhelper.socket", "karsa-keyring.socket",
                                      "karsa.service"};

// Without links or a final slash; it need not exist.
fs::path real_path(const std::string& given) {
  const auto path = fs::weakly_canonical(fs::absolute(given));
  return path.has_filename() ? path : path.parent_path();
}

fs::path root_of(const Invocation& invocation) {
  return invocation.has("--root") ? real_path(invocation.value("--root")) : fs::path();
}

bool systemd_runs_karsa() {
  return fs::exists("/run/systemd/system") && fs::exists("/lib/systemd/system/karsa.service");
}

int systemctl(const std::string& verb, std::vector<std::string> more_units = {}) {
  more_units.insert(more_units.begin(), kUnits.begin(), kUnits.end());
  more_units.insert(more_units.begin(), {"systemctl", verb});
  return run_program(std::move(more_units));
}

json::value ask_status(const Layout& layout) {
  HttpClient http({.socket = layout.socket()});
  http.send("POST", "/rpc", rpc_body("karsa/server/status", {}));
  return result_of(http.receive());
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
  require_root("start");
  const auto root = root_of(invocation);
  const auto layout = root.empty() ? Layout{} : Layout::under(root);
  const auto presence = invocation.has("--foreground") ? Presence::foreground : Presence::background;
  if (!root.empty()) make_root(root);
  prepare_instance(layout);
  const auto log_size = fs::exists(layout.log) ? fs::file_size(layout.log) : 0;
  if (root.empty() && systemd_runs_karsa()) {
    if (presence == Presence::foreground)
      fail(Reason::invalid, "systemd runs Karsa here; follow it with `journalctl -fu karsa`");
    run_program({"systemctl", "reset-failed", "karsa*"});
    if (systemctl("start") != 0) fail(Reason::unavailable, "Karsa did not start; `journalctl -u karsa` has the cause");
  } else {
    start_supervised(layout, root, presence);
  }
  json::value status;
  try {
    status = ask_status(layout);
  } catch (const ConnectionLost&) {
    fail(Reason::unavailable, "Karsa did not start:\n{}", trim(read_file(layout.log).substr(log_size)));
  }
  if (const auto fault = JsonView(status)["helper"]["fault"]) fail(Reason::unavailable, "{}", fault.text());
  return invocation.report(status, root.empty() ? "Karsa is running."
                                                : fmt::format("Karsa is running. To use it:\n  export KARSA_SOCKET={}",
                                                              layout.socket().string()));
}

int stop(Invocation& invocation) {
  require_root("stop");
  const auto root = root_of(invocation);
  if (root.empty() && systemd_runs_karsa()) {
    if (systemctl("stop", {"karsa-privhelper.service", "karsa-keyring.service"}) != 0) return 1;
    return invocation.report(json::object{{"stopped", true}}, "Karsa has stopped.");
  }
  const auto layout = root.empty() ? Layout{} : Layout::under(root);
  const bool stopped = stop_supervised(layout);
  // A stopped trial leaves nothing outside its folder. No file is an agent's on disk, so its users can be made again.
  const auto helper = programs_folder() / "bin/karsa-privhelper";
  if (!root.empty() && fs::exists(layout.state) && fs::exists(helper))
    run_program({helper, "remove-users", layout.state, layout.settings});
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
  std::vector<std::string> projects;
  for (const JsonView project : status["projects"].items()) {
    projects.push_back(fmt::format("{}: {} agents, {} running  {}", project["slug"].text(), project["agents"].integer(),
                                   project["running"].integer(), project["path"].text()));
  }
  print_fields({{"karsa", fmt::format("{}, started {}", status["version"].text(), age_of(status["started_at"]))},
                {"helper", code == 0 ? "ready" : status["helper"]["fault"].string()},
                {"keyring", describe_keyring(status["keyring"])},
                {"you", "@" + status["caller"]["handle"].string()},
                {"projects", projects.empty() ? "none; add one with `karsa project add DIR`"
                                              : fmt::format("{}", fmt::join(projects, "\n"))}});
  return code;
}

int allow_root(Invocation& invocation) {
  require_root("allow-root DIR");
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
  require_root("prepare");
  prepare_instance({});
  invocation.printed_json(json::object{});
  return 0;
}

}  // namespace

Commands service_commands() {
  const Argument root{"--root", optional, "A separate instance, wholly under this folder"};
  return {{"start",
           "Start Karsa, through systemd where it runs",
           {root, {"--foreground", flag, "Stay, and log to standard error"}},
           start},
          {"stop", "Stop Karsa", {root}, stop},
          {"status", "Show whether Karsa is well, and your projects", {}, status},
          {"allow-root",
           "Let members share their folders under a folder outside their home and /srv",
           {{"DIR", required, "The folder"},
            {"--remove", flag, "Take that back, or take back root's sharing of the folder"}},
           allow_root},
          {"prepare", "Make Karsa's user, group and folders without starting it, as the packages do", {}, prepare}};
}

}  // namespace karsa::cli
