#include "cli/raw_terminal.hpp"

#include <termios.h>
#include <unistd.h>

#include <csignal>

#include "cli/terminal.hpp"

namespace karsa::cli {
namespace {

// A signal handler has no other way to them.
termios terminal_before;
std::string_view leaving_sequence;

void restore_terminal() {
  ::tcsetattr(STDIN_FILENO, TCSANOW, &terminal_before);
  [[maybe_unused]] const auto written = ::write(STDOUT_FILENO, leaving_sequence.data(), leaving_sequence.size());
}

void leave(int signal) {
  restore_terminal();
  ::_exit(128 + signal);
}

}  // namespace

RawTerminal::RawTerminal(std::string_view entering, std::string_view leaving) {
  leaving_sequence = leaving;
  ::tcgetattr(STDIN_FILENO, &terminal_before);
  for (const int signal : {SIGINT, SIGTERM}) ::signal(signal, leave);
  auto raw = terminal_before;
  ::cfmakeraw(&raw);
  raw.c_oflag = terminal_before.c_oflag;
  ::tcsetattr(STDIN_FILENO, TCSANOW, &raw);
  write_raw(stdout, entering);
}

RawTerminal::~RawTerminal() { restore_terminal(); }

}  // namespace karsa::cli
