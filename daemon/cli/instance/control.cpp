#include "cli/instance/control.hpp"

#include "cli/command.hpp"
#include "cli/instance/setup.hpp"
#include "cli/programs.hpp"

namespace karsa::cli {
namespace {

bool systemd_runs(const Layout& layout) {
  return layout.root().empty() && fs::exists("/run/systemd/system") && fs::exists("/lib/systemd/system/karsa.service");
}

int systemctl(const std::string& verb, std::vector<std::string> more_units = {}) {
  more_units.insert(more_units.begin(), {"systemctl", verb, "karsa.socket", "karsa-privhelper.socket",
                                         "karsa-keyring.socket", "karsa.service"});
  return run_program(std::move(more_units));
}

}  // namespace

json::value start_instance(const Layout& layout, Presence presence) {
  prepare_instance(layout);
  const auto log_size = fs::exists(layout.log) ? fs::file_size(layout.log) : 0;
  if (systemd_runs(layout)) {
    if (presence == Presence::foreground)
      fail(Reason::invalid, "systemd runs Karsa here; follow it with `journalctl -fu karsa`");
    run_program({"systemctl", "reset-failed", "karsa*"});
    if (systemctl("start") != 0) fail(Reason::unavailable, "Karsa did not start; `journalctl -u karsa` has the cause");
  } else {
    start_supervised(layout, presence);
  }
  try {
    HttpClient http({.socket = layout.socket()});
    http.send("POST", "/rpc", rpc_body("karsa/server/status", {}));
    return result_of(http.receive());
  } catch (const ConnectionLost&) {
    if (systemd_runs(layout)) throw;
    fail(Reason::unavailable, "Karsa did not start:\n{}", trim(read_file(layout.log).substr(log_size)));
  }
}

bool stop_instance(const Layout& layout) {
  if (!systemd_runs(layout)) return stop_supervised(layout);
  if (systemctl("stop", {"karsa-privhelper.service", "karsa-keyring.service", "karsa-ingress.socket"}) != 0) {
    fail(Reason::unavailable, "Karsa did not stop; `journalctl -u karsa` has the cause");
  }
  return true;
}

}  // namespace karsa::cli
