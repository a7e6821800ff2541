#include "runtime/process.hpp"

#include <fcntl.h>

namespace karsa {

std::shared_ptr<Process> Process::watch(Loop& loop, Sandbox sandbox, Callbacks callbacks) {
  for (const Fd* pipe : {&sandbox.input, &sandbox.output, &sandbox.errors})
    check(::fcntl(pipe->get(), F_SETFL, O_NONBLOCK), "unblock a pipe");
  auto process = std::make_shared<Process>(loop, std::move(sandbox), std::move(callbacks));
  // A callback may drop the last owner, so each holds the process while it runs.
  auto* self = process.get();
  self->output_watch_ =
      loop.while_readable(self->sandbox_.output.get(), [self] { self->shared_from_this()->read_some(Stream::output); });
  self->errors_watch_ =
      loop.while_readable(self->sandbox_.errors.get(), [self] { self->shared_from_this()->read_some(Stream::errors); });
  self->exit_watch_ =
      watch_end(loop, self->sandbox_, [self](ExitStatus status) { self->shared_from_this()->finish(status); });
  return process;
}

void Process::write(std::string_view bytes) {
  if (!sandbox_.input) return;
  unwritten_.append(bytes);
  write_pending();
}

void Process::close_input() {
  closing_input_ = true;
  if (sandbox_.input) write_pending();
}

void Process::kill() {
  input_watch_ = output_watch_ = errors_watch_ = exit_watch_ = nullptr;
  sandbox_ = {};
}

void Process::write_pending() {
  const auto written = ::write(sandbox_.input.get(), unwritten_.data(), unwritten_.size());
  if (written >= 0) unwritten_.erase(0, static_cast<size_t>(written));
  if (written < 0 && errno != EAGAIN) unwritten_.clear();  // it has stopped reading; its exit will say why
  if (!unwritten_.empty()) {
    if (!input_watch_) input_watch_ = loop_.while_writable(sandbox_.input.get(), [this] { write_pending(); });
    return;
  }
  input_watch_ = nullptr;
  if (closing_input_) sandbox_.input = {};
}

// Returns whether there was something to read.
bool Process::read_some(Stream stream) {
  const bool is_output = stream == Stream::output;
  std::array<char, 65536> chunk;  // NOLINT(cppcoreguidelines-pro-type-member-init): read fills it
  const auto size = ::read((is_output ? sandbox_.output : sandbox_.errors).get(), chunk.data(), chunk.size());
  if (size == 0) (is_output ? output_watch_ : errors_watch_) = nullptr;
  if (size <= 0) return false;
  (is_output ? callbacks_.output : callbacks_.errors)({chunk.data(), static_cast<size_t>(size)});
  return true;
}

void Process::finish(const ExitStatus& status) {
  // The pipes hold all that is left, unless a limit is ending a command that still writes.
  constexpr int kMostReads = 64;
  for (int reads = 0; reads < kMostReads && (read_some(Stream::errors) || read_some(Stream::output));) ++reads;
  if (!sandbox_.control) return;
  kill();
  callbacks_.exited(status);
}

}  // namespace karsa
