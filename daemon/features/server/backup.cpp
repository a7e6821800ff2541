// The daemon's part in `karsa backup` and `karsa restore`. The CLI, as root, packs and unpacks the archive.
#include "base/error.hpp"
#include "features/server/server.hpp"
#include "features/services.hpp"

namespace karsa {
namespace {

constexpr size_t kShortestPassphrase = 12;

struct Snapshot {
  static constexpr OpInfo info{
      "karsa/server/snapshot", Access::root, Mode::read, Base::server,
      "For `karsa backup`: write the database and the sealed secrets to backup/ in Karsa's state."};
  Param<std::string> passphrase{"At least 12 bytes."};

  json::value run(Call& call) const {
    if (passphrase->size() < kShortestPassphrase) {
      fail(Reason::invalid,
           "the passphrase is all that protects the keys in a backup; give one of at least {} characters",
           kShortestPassphrase);
    }
    call.before_reply([&backups = call.services.backups, given = *passphrase] { backups.snapshot(given); });
    return json::object{};
  }
};
BOOST_DESCRIBE_STRUCT(Snapshot, (), (passphrase))

struct Restore {
  static constexpr OpInfo info{
      "karsa/server/restore", Access::root, Mode::read, Base::server,
      "For `karsa restore`: check what is unpacked in restore/ in Karsa's state, and have the next start "
      "adopt it. The server must have no project and no secret."};
  OptionalParam<std::string> passphrase{"The backup's. Without it, this only checks that the server is empty."};

  json::value run(Call& call) const {
    if (is_in_use(call.tx.db)) {
      fail(Reason::conflict,
           "this Karsa has projects or secrets, which a restore would replace; restore into a new installation");
    }
    if (*passphrase)
      call.before_reply([&backups = call.services.backups, given = **passphrase] { backups.prepare_restore(given); });
    return json::object{};
  }
};
BOOST_DESCRIBE_STRUCT(Restore, (), (passphrase))

}  // namespace

void declare_backup_ops(Registry& registry) {
  registry.add<Snapshot>();
  registry.add<Restore>();
}

bool is_in_use(Database& db) {
  return first_document(db, in_collection({}, "project")) || first_document(db, in_collection({}, "secret"));
}

}  // namespace karsa
