// karsa backup and karsa restore. The archive is a gzipped tar, which streams past the daemon.
#include <fcntl.h>

#include "base/accounts.hpp"
#include "base/ids.hpp"
#include "cli/commands/commands.hpp"
#include "cli/instance/control.hpp"
#include "cli/instance/setup.hpp"
#include "cli/programs.hpp"

namespace karsa::cli {
namespace {

constexpr std::array kSettingsFiles{"karsa.conf", "allowed-roots", "root-folders"};

// A byte at a time, since the archive may follow on the same stream.
std::string first_line_of_input() {
  std::string line;
  for (char byte = 0; ::read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n';) line += byte;
  return std::string(without_bom(line));
}

std::string read_passphrase(std::string_view prompt) {
  return std::string(trim(is_terminal(stdin) ? ask_secret(std::string(prompt)) : first_line_of_input()));
}

// Root stays out of folders that the daemon controls, and never unpacks an archive.
std::vector<std::string> as_daemon(std::vector<std::string> words) {
  const auto user = std::string(kDaemonUser);
  words.insert(words.begin(), {"setpriv", "--reuid=" + user, "--regid=" + user, "--clear-groups", "env", "--chdir=/"});
  return words;
}

void clear(const fs::path& folder) {
  require_success(as_daemon({"sh", "-c", R"([ ! -e "$0" ] || { chmod -R u+rwX "$0" && rm -rf "$0"; })", folder}));
}

// The staging folder is emptied afterwards, and one backup or restore runs at a time.
auto staging(const Layout& layout, const fs::path& folder) {
  auto turn = std::make_shared<Fd>(
      check(::open((layout.run / "backup.lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), "lock the backup"));
  if (::lockf(turn->get(), F_TLOCK, 0) < 0) fail(Reason::conflict, "another backup or restore is under way");
  clear(folder);
  return std::shared_ptr<void>(nullptr, [turn, folder](void*) { run_program(as_daemon({"rm", "-rf", folder})); });
}

// Projects' SQL comes from the daemon's snapshot, and not from the live files.
void pack(const Layout& layout, int output) {
  std::vector<std::string> tar{"tar",
                               "--create",
                               "--gzip",
                               "--file=-",
                               "--sparse",
                               "--warning=no-file-ignored",
                               "-C",
                               layout.backup(),
                               "karsa.db",
                               "secrets.sealed",
                               "projects",
                               "--anchored",
                               "--no-wildcards-match-slash",
                               "--exclude=projects/*/sql",
                               "--exclude=projects/*/snapshots",
                               "--exclude=projects/*/workspaces/scratch_*",
                               "-C",
                               layout.state,
                               "projects",
                               "files",
                               "-C",
                               layout.settings};
  std::ranges::copy_if(kSettingsFiles, std::back_inserter(tar),
                       [&](const char* name) { return fs::exists(layout.settings / name); });
  // Code 1 is for files that changed while they were read, and tar has named them.
  const int code = run_program(tar, {.output = output});
  if (code > 1) fail(Reason::unavailable, "tar failed; its message is above");
  if (code == 1) warn("warning: agents were writing those files. For a copy of them at rest, run `karsa pause` first.");
}

int backup(Invocation& invocation) {
  require_root();
  const auto layout = layout_of(invocation.endpoint());
  const auto file = invocation.value("FILE");
  if (file == "-" && is_terminal(stdout)) throw UsageError("redirect the archive to a file");
  if (file != "-" && fs::exists(file)) invocation.confirm(fmt::format("Replace {}?", file));
  const auto passphrase = read_passphrase("A passphrase for the keys in the backup: ");
  if (is_terminal(stdin) && read_passphrase("Again: ") != passphrase)
    fail(Reason::invalid, "the two passphrases differ");
  const auto staged = staging(layout, layout.backup());
  invocation.call_server("karsa/server/snapshot", {{"passphrase", passphrase}});
  if (file == "-") {
    pack(layout, STDOUT_FILENO);
    return 0;
  }
  // An older backup of that name stays until this one is whole and on the disk.
  const auto draft = file + "." + random_text(8);
  const Fd output(check(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), "write " + file));
  const std::shared_ptr<void> no_leftover(nullptr, [&](void*) { ::unlink(draft.c_str()); });
  pack(layout, output.get());
  check(::fsync(output.get()), "write " + file);
  fs::rename(draft, file);
  return invocation.report(
      json::object{{"file", file}, {"bytes", fs::file_size(file)}},
      fmt::format("Wrote {}. Only its keys are sealed, so keep it private. Projects' own folders are not in it.",
                  file));
}

int restore(Invocation& invocation) {
  require_root();
  const auto layout = layout_of(invocation.endpoint());
  const auto file = invocation.value("FILE");
  const Fd input(check(file == "-" ? ::dup(STDIN_FILENO) : ::open(file.c_str(), O_RDONLY | O_CLOEXEC), "read " + file));
  invocation.call_server("karsa/server/restore");
  const auto passphrase = read_passphrase("The backup's passphrase: ");
  const auto staged = staging(layout, layout.restore());
  require_success(as_daemon({"mkdir", "-m", "700", layout.restore()}));
  if (run_program(
          as_daemon({"tar", "--extract", "--gzip", "--file=-", "--preserve-permissions", "-C", layout.restore()}),
          {.input = input.get()}) != 0) {
    fail(Reason::invalid, "{} is cut short, or is not a backup; nothing was changed", file);
  }
  invocation.call_server("karsa/server/restore", {{"passphrase", passphrase}});
  stop_instance(layout);
  for (const auto* name : kSettingsFiles) {
    const auto restored = layout.restore() / name;
    if (!fs::is_regular_file(fs::symlink_status(restored))) continue;
    replace_file(layout.settings / name, read_file(restored), std::string_view(name) == "karsa.conf" ? 0644 : 0600);
  }
  return invocation.report(
      start_instance(layout, Presence::background),
      "Restored. People need their old login names, the group karsa and their folders; `karsa doctor` checks those.");
}

}  // namespace

Commands backup_commands() {
  return {{"backup",
           "Write all of Karsa's state to one archive, while it runs; the passphrase is asked for, or is the first "
           "line of input",
           {{"FILE", required, "The archive; - for standard output"}},
           backup,
           Place::server},
          {"restore",
           "Bring a backup into a new installation",
           {{"FILE", required, "The archive; - for what follows the passphrase on standard input"}},
           restore,
           Place::server}};
}

}  // namespace karsa::cli
