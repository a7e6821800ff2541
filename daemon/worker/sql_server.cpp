#include "worker/sql_server.hpp"

#include <unistd.h>

#include <csignal>
#include <iostream>

#include "base/fd.hpp"
#include "worker/project_sql.hpp"

namespace karsa {
namespace {

constexpr auto kStuckAfter = std::chrono::ceil<std::chrono::seconds>(SqlLimits{}.time) + std::chrono::seconds(1);
constexpr std::string_view kStuckReply =
    R"({"error":{"reason":"too_large","message":"the SQL ran for too long; work on shorter values"},"outside":false})"
    "\n";

const char* served_folder = nullptr;

// SQLite cannot be interrupted inside one function call, such as instr() on huge texts. Starting afresh drops the
// transaction and its locks, and keeps the pipes.
void refuse_and_restart(int /*signal*/) {
  if (::write(STDOUT_FILENO, kStuckReply.data(), kStuckReply.size()) > 0)
    ::execl("/proc/self/exe", "karsa-worker", "sql", served_folder, nullptr);
  ::_exit(1);
}

void watch_for_stuck_sql(const fs::path& folder) {
  served_folder = folder.c_str();
  struct sigaction action{};
  action.sa_handler = refuse_and_restart;
  action.sa_flags = SA_NODEFER;  // a blocked signal would stay blocked after the exec
  check(::sigaction(SIGALRM, &action, nullptr), "handle SIGALRM");
}

}  // namespace

void serve_sql(const fs::path& folder) {
  watch_for_stuck_sql(folder);
  ProjectSql database(folder, {}, [](bool running) { ::alarm(running ? kStuckAfter.count() : 0); });
  std::ios::sync_with_stdio(false);
  for (std::string line; std::getline(std::cin, line);)
    std::cout << json::serialize(database.answer(parse_json_or_null(line))) << '\n' << std::flush;
}

}  // namespace karsa
