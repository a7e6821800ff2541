// Other programs that the CLI runs.
#pragma once

#include <unistd.h>

#include <string>
#include <vector>

namespace karsa::cli {

struct Streams {
  int input = STDIN_FILENO;
  int output = STDOUT_FILENO;
};

// Finds it on PATH, waits for it, and returns its exit code.
int run_program(std::vector<std::string> words, Streams streams = {});
// The same, for a program that says why it fails.
void require_success(std::vector<std::string> words, Streams streams = {});

// Quoted, so that a shell reads it as one word.
std::string shell_word(const std::string& word);

}  // namespace karsa::cli
