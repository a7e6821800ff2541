// Other programs that a job runs.
#pragma once

#include <string>
#include <vector>

namespace karsa {

struct Subprocess {
  std::vector<std::string> words;
  std::vector<std::string> environment;  // all of it
  std::string input;
};

struct Finished {
  int code = 0;  // as a shell would report it
  std::string output;
  std::string errors;
};

// Finds it on PATH and waits for it. Output past the limit is dropped.
Finished run_subprocess(Subprocess subprocess, size_t max_output_bytes = size_t{1} << 30U);

}  // namespace karsa
