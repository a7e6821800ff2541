#include "runtime/local_backups.hpp"

#include <fcntl.h>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/seal.hpp"
#include "features/chores/chores.hpp"
#include "features/server/server.hpp"
#include "store/migrations.hpp"

namespace karsa {
namespace {

constexpr const char* kDatabase = "karsa.db";
constexpr const char* kSecrets = "secrets.sealed";
constexpr const char* kChecked = "checked";

void sync_file_system(const fs::path& folder) {
  check(::syncfs(Fd(::open(folder.c_str(), O_RDONLY | O_CLOEXEC)).get()), "sync " + folder.string());
}

bool has_work(const fs::path& file) {
  if (!fs::exists(file)) return false;
  Database live(file, Database::Mode::reader);
  return is_in_use(live);
}

}  // namespace

void LocalBackups::snapshot(const std::string& passphrase) {
  const auto folder = layout_.backup();
  fs::remove_all(folder);
  fs::create_directory(folder);
  Database(layout_.database(), Database::Mode::writer).execute("VACUUM INTO ?", {(folder / kDatabase).native()});
  json::object values;
  Database copy(folder / kDatabase, Database::Mode::reader);
  for (const auto& secret : list_documents(copy, {in_collection({}, "secret")})) {
    try {
      auto value = keyring_.look_up(SecretId(secret.id));
      values[secret.id] = value;
    } catch (const Error& error) {
      // One value that is gone already must not cost everyone their backup.
      if (error.reason() != Reason::not_found) throw;
      log(Severity::warning, fmt::format("{} has no value, so the backup has none for it", secret.id));
    }
  }
  // A database that is copied file by file while it is written would be torn.
  fs::create_directory(folder / "projects");
  for (const auto& project : list_documents(copy, {in_collection({}, "project")})) {
    const auto sql = fs::path("projects") / project.id / "sql";
    if (!fs::exists(layout_.state / sql / "project.db")) continue;
    const auto reply = automation_.run_sql(ProjectId(project.id), {{"snapshot", true}});
    if (const auto error = JsonView(reply)["error"])
      fail(Reason::unavailable, "the SQL of {} could not be copied: {}", project.slug(), error["message"].text());
    fs::create_directories(folder / sql);
    fs::rename(layout_.state / sql / "snapshot.db", folder / sql / "project.db");
  }
  replace_file(folder / kSecrets, seal(json::serialize(values), passphrase));
}

void LocalBackups::prepare_restore(const std::string& passphrase) {
  const auto folder = layout_.restore();
  if (!fs::exists(folder / kDatabase) || !fs::exists(folder / kSecrets))
    fail(Reason::invalid, "this archive was not made by `karsa backup`");
  const auto opened = unseal(read_file(folder / kSecrets), passphrase);
  if (!opened) fail(Reason::forbidden, "the passphrase does not open this backup; nothing was changed");
  {
    Database restored(folder / kDatabase, Database::Mode::writer);
    if (restored.strings("PRAGMA quick_check(1)").at(0) != "ok")
      fail(Reason::invalid, "the backup's database is damaged; try an older backup");
    migrate(restored, folder / kDatabase);
    add_chores_for_all_agents(restored);
  }
  const auto values = parse_json(*opened, "the backup's secrets");
  for (const auto& [id, value] : values.as_object()) keyring_.store(SecretId(id), JsonView(value).string());
  sync_file_system(folder);
  replace_file(folder / kChecked, "");
}

void adopt_restored_state(const Layout& layout) {
  const auto folder = layout.restore();
  if (!fs::exists(folder / kChecked)) return;
  // A restore that was broken off before its restart must not replace what people have made since.
  if (fs::exists(folder / kDatabase) && has_work(layout.database())) {
    fs::remove(folder / kChecked);
    return log(Severity::warning,
               "a restore was broken off and Karsa has been used since, so the backup is not adopted");
  }
  const auto aside = layout.state / "replaced";
  fs::create_directory(aside);
  const auto adopt = [&](const std::string& name, std::initializer_list<const char*> endings) {
    if (!fs::exists(folder / name)) return;
    for (const auto* ending : endings) {
      if (fs::exists(layout.state / (name + ending)))
        fs::rename(layout.state / (name + ending), aside / (name + ending));
    }
    fs::rename(folder / name, layout.state / name);
  };
  adopt("projects", {""});
  adopt("files", {""});
  // That is the head of the chain that is being replaced.
  if (fs::exists(folder / kDatabase)) fs::remove(layout.audit_head());
  adopt(kDatabase, {"-wal", "-shm", ""});
  sync_file_system(layout.state);
  fs::remove_all(folder);
  log(Severity::info, "a backup has been restored");
}

}  // namespace karsa
