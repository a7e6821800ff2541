// SQLite's authorizer: refuses what a project's SQL may not do, and notes what each statement touches.
#pragma once

#include <optional>

#include "base/error.hpp"
#include "worker/sql_connection.hpp"

namespace karsa {

inline constexpr std::string_view kMarksTable = "_karsa_outside";
// Stands for all that can show the names and definitions of tables.
inline constexpr std::string_view kSchemaTable = "sqlite_master";

// Names are in lower case. Views and triggers count as tables, since their definitions can hold text.
struct SqlEffects {
  SqlNames read;
  SqlNames written;
  SqlNames defined;
  bool defines = false;     // CREATE or ALTER
  bool ends_names = false;  // DROP or ALTER
  bool is_wrapper = false;  // BEGIN, COMMIT and the like, which are accepted and do nothing
};

class SqlGuard {
 public:
  explicit SqlGuard(const SqlConnection& db);
  ~SqlGuard();
  SqlGuard(const SqlGuard&) = delete;
  SqlGuard& operator=(const SqlGuard&) = delete;

  // Runs Karsa's own SQL, which is neither refused nor noted.
  auto trusting(auto work) {
    trusted_ = true;
    const std::unique_ptr<bool, void (*)(bool*)> reset(&trusted_, [](bool* trusted) { *trusted = false; });
    return work();
  }

  void start_statement() { effects_ = {}; }
  const SqlEffects& effects() const { return effects_; }
  const std::optional<Error>& refusal() const { return refusal_; }
  bool awaits_commit() const { return awaits_commit_; }
  bool defers_foreign_keys() const { return defers_foreign_keys_; }

 private:
  static int authorize(void* guard, int action, const char* first, const char* second, const char* database,
                       const char* within);
  int judge(int action, const std::string& first, const std::string& second);
  int judge_pragma(const std::string& name, const std::string& value);
  int judge_transaction(const std::string& verb);
  void note_read(const std::string& table);
  void note_write(const std::string& table);
  void note_definition(const std::string& name);

  const SqlConnection& db_;
  SqlEffects effects_;
  std::optional<Error> refusal_;
  bool trusted_ = false;
  bool awaits_commit_ = false;
  bool defers_foreign_keys_ = false;
};

}  // namespace karsa
