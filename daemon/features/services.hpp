// What features need from outside the store. The runtime implements it.
// Every member of these blocks, so features call them only from an effect (Call::then).
#pragma once

#include <sys/types.h>

#include "base/accounts.hpp"
#include "base/enums.hpp"
#include "base/ids.hpp"
#include "base/time.hpp"
#include "features/apps/catalog.hpp"

namespace karsa {

BOOST_DEFINE_ENUM_CLASS(KeyringState, unused, ready, locked, unavailable)

class Keyring {
 public:
  virtual ~Keyring() = default;
  virtual void store(const SecretId& id, const std::string& value) = 0;
  virtual std::string look_up(const SecretId& id) = 0;
  virtual void erase(const SecretId& id) = 0;
  // Does not start a keyring that nothing has used yet.
  virtual KeyringState state() = 0;
};

struct SharedFolder {
  std::string path;
  uid_t owner = 0;
  bool writable = false;
  bool operator==(const SharedFolder&) const = default;
};

class Host {
 public:
  virtual ~Host() = default;
  // Throws unless the helper would mount these.
  virtual void try_folders(const std::vector<SharedFolder>& folders) = 0;
  // The same, and returns what in the folder would not work or be unsafe.
  virtual std::vector<std::string> probe_folder(const SharedFolder& folder) = 0;
  // Installs the pinned CLI unless it is there, and reports progress to the project's event stream.
  virtual void install_cli(const Manifest& manifest, const ProjectId& project) = 0;
  // Does the committed chores. One that fails is logged and stays for the next time.
  virtual void do_chores() = 0;
  // The cause and the fix, if the helper does not answer.
  virtual std::optional<std::string> helper_fault() = 0;
  // Root, or a member of group karsa.
  virtual std::optional<Account> find_person(const std::string& login) = 0;
};

struct HarnessPlan;
struct Placement;

BOOST_DEFINE_ENUM_CLASS(Verdict, ok, warning, failed)

struct Finding {
  std::string check;
  Verdict verdict;
  std::string detail;  // with the fix, unless it is ok
};

class Doctor {
 public:
  virtual ~Doctor() = default;
  virtual std::vector<Finding> check_machine() = 0;
  // These throw, with the cause and the fix.
  virtual std::string check_harness(const HarnessPlan& plan) = 0;
  // Starts the harness as a turn would, and stops it at its first request, which does not go out.
  virtual void rehearse(const HarnessPlan& plan) = 0;
  // What an agent can and cannot reach, as found from inside its sandbox.
  virtual std::vector<Finding> try_confinement(const Placement& placement) = 0;
};

class Backups {
 public:
  virtual ~Backups() = default;
  // Writes the database as of one moment, and its secrets sealed, to the state's backup/.
  virtual void snapshot(const std::string& passphrase) = 0;
  // Checks what has been unpacked into the state's restore/ and stores its secrets. The next start adopts it.
  virtual void prepare_restore(const std::string& passphrase) = 0;
};

struct Services {
  const Catalog& catalog;
  Keyring& keyring;
  Host& host;
  Doctor& doctor;
  Backups& backups;
  Time started_at;
};

}  // namespace karsa
