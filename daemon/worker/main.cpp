// karsa-worker: the jobs that Karsa runs inside a sandbox, on files that the daemon cannot open or must not trust.
#include <cstdio>
#include <vector>

#include "worker/confinement.hpp"
#include "worker/empty_folder.hpp"
#include "worker/git/jobs.hpp"
#include "worker/probe.hpp"
#include "worker/snapshots/server.hpp"
#include "worker/sql_server.hpp"

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() == 2 && arguments[0] == "probe") {
    for (const auto& warning : karsa::probe_folder(arguments[1])) std::puts(warning.c_str());
  } else if (arguments.size() == 2 && arguments[0] == "empty") {
    karsa::empty_folder(arguments[1]);
  } else if (arguments.size() == 2 && arguments[0] == "confinement") {
    for (const auto& line : karsa::try_confinement(arguments[1])) std::puts(line.c_str());
  } else if (arguments.size() == 2 && arguments[0] == "sql") {
    karsa::serve_sql(arguments[1]);
  } else if (arguments.size() == 3 && arguments[0] == "snapshots") {
    karsa::snapshots::serve(arguments[1], arguments[2]);
  } else if (arguments.size() == 2 && arguments[0] == "git") {
    karsa::do_git_job(arguments[1]);
  } else {
    std::fputs("usage: karsa-worker probe|empty|confinement|sql DIR, snapshots DIR STORE, or git REQUEST\n", stderr);
    return 2;
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
