#include "cli/mcp/settings_file.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "base/json.hpp"
#include "cli/mcp/user_files.hpp"

namespace karsa::cli {
namespace {

// People link these files into a repository of dotfiles, and the link must survive.
fs::path behind_links(const fs::path& path) {
  auto real = fs::weakly_canonical(path);
  return fs::is_symlink(real) ? behind_links(real.parent_path() / fs::read_symlink(real)) : real;
}

std::string edited(const fs::path& path, const std::function<std::string(const std::string&)>& edit,
                   const std::string& text) try {
  return edit(text);
} catch (const Error& error) {
  fail(error.reason(), "{}: {}. Nothing was changed; correct that and try again.", path.string(), error.what());
}

}  // namespace

// The record is a line of JSON, and then the original's bytes.
SettingsChange::SettingsChange(const fs::path& path)
    : path_(behind_links(path)),
      record_(state_file("installs", path_.string())),
      current_(read_if_present(path_)),
      made_folder_(!fs::exists(path_.parent_path())) {
  const auto record = read_if_present(record_);
  if (!record) return;
  const auto head = parse_json_or_null(record->substr(0, record->find('\n')));
  has_record_ = true;
  is_as_installed_ = current_ && JsonView(head)["installed"] == fingerprint(*current_);
  made_folder_ = made_folder_ || JsonView(head)["made_folder"].is_true();
  if (JsonView(head)["existed"].is_true()) original_ = record->substr(record->find('\n') + 1);
}

SettingsChange SettingsChange::to_install(const SettingsFile& file) {
  SettingsChange change(file.path);
  change.is_install_ = true;
  change.wanted_ = edited(file.path, file.with_karsa, change.current_.value_or(""));
  if (!change.has_record_ || !change.current_) {
    change.original_ = change.current_;
  } else if (!change.is_as_installed_) {
    change.original_ = edited(file.path, file.without_karsa, *change.current_);
  }
  change.require_writable();
  return change;
}

SettingsChange SettingsChange::to_uninstall(const SettingsFile& file) {
  SettingsChange change(file.path);
  if (change.is_as_installed_) {
    change.wanted_ = change.original_;
  } else if (change.current_) {
    change.wanted_ = edited(file.path, file.without_karsa, *change.current_);
  }
  change.require_writable();
  return change;
}

void SettingsChange::require_writable() const {
  const auto is_closed = [](const fs::path& path) { return ::access(path.c_str(), W_OK) != 0 && errno != ENOENT; };
  if (is_needed() && (is_closed(path_) || is_closed(path_.parent_path()))) {
    fail(Reason::forbidden, "{} is read-only. Nothing was changed; --print shows the entries, to edit by hand.",
         path_.string());
  }
}

void SettingsChange::write() const {
  if (!wanted_) {
    fs::remove(path_);
    std::error_code not_empty;
    if (made_folder_) fs::remove(path_.parent_path(), not_empty);
    return;
  }
  fs::create_directories(path_.parent_path());
  replace_file(path_, *wanted_, current_ ? static_cast<mode_t>(fs::status(path_).permissions()) : 0600);
}

void SettingsChange::apply() const {
  if (is_install_ && is_needed()) {
    const json::object head{{"installed", fingerprint(wanted_.value_or(""))},
                            {"existed", original_.has_value()},
                            {"made_folder", made_folder_}};
    prepare_state(record_);
    replace_file(record_, json::serialize(head) + "\n" + original_.value_or(""));
  }
  if (is_needed()) write();
  if (!is_install_) fs::remove(record_);
}

}  // namespace karsa::cli
