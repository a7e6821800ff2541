// Where an instance keeps its files: the installed one, or one wholly under a folder.
#pragma once

#include <sys/un.h>

#include "base/fd.hpp"
#include "base/files.hpp"

namespace karsa {

struct Layout {
  fs::path state = "/var/lib/karsa";
  fs::path settings = "/etc/karsa";
  fs::path run = "/run/karsa";
  fs::path log = "/var/log/karsa.log";  // where there is no journal

  static Layout under(const fs::path& root) { return {root / "state", root / "etc", root / "run", root / "karsa.log"}; }

  // Empty for the installed instance.
  fs::path root() const { return state == Layout{}.state ? fs::path() : state.parent_path(); }

  fs::path socket() const { return run / "karsa.sock"; }
  fs::path helper_socket() const { return run / "privhelper.sock"; }
  fs::path keyring_socket() const { return run / "keyring.sock"; }
  fs::path database() const { return state / "karsa.db"; }
  fs::path files() const { return state / "files"; }
  // The audit chain's last known row, kept apart from the database that holds the chain.
  fs::path audit_head() const { return state / "audit-head"; }
  fs::path ingress_address() const { return state / "ingress-address"; }
  // Where `karsa backup` and `karsa restore` meet the daemon.
  fs::path backup() const { return state / "backup"; }
  fs::path restore() const { return state / "restore"; }
};

sockaddr_un unix_address(const fs::path& path);
// An empty descriptor, with errno set, if nobody listens.
Fd connect_unix(const fs::path& path, int type);

}  // namespace karsa
