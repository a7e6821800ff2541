#include "net/exec_stream.hpp"

#include "base/exec_frames.hpp"

namespace karsa {
namespace {

using Pipe = asio::posix::stream_descriptor;

// Each direction reads no more until what it read has been taken, so memory stays flat.
class ExecStream : public std::enable_shared_from_this<ExecStream> {
 public:
  explicit ExecStream(std::shared_ptr<Connection> connection)
      : connection_(std::move(connection)), changed_(connection_->loop().io(), asio::steady_timer::time_point::max()) {}

  ExecRun::Callbacks callbacks() {
    const auto started = [self = shared_from_this()](Fd input, Fd output, Fd errors) {
      auto& loop = self->connection_->loop();
      self->open_pipes_ = 2;
      loop.spawn(pass_input(self, Pipe(loop.io(), input.release())));
      loop.spawn(pass_output(self, Pipe(loop.io(), output.release()), FrameKind::output));
      loop.spawn(pass_output(self, Pipe(loop.io(), errors.release()), FrameKind::errors));
    };
    const auto ended = [self = shared_from_this()](std::optional<int> code, const std::string& reason) {
      self->last_frame_ =
          code ? make_frame(FrameKind::exit, std::to_string(*code)) : make_frame(FrameKind::failure, reason);
      self->changed_.cancel();
    };
    return {started, ended};
  }

  Task<> await_end() {
    while (last_frame_.empty() || open_pipes_ > 0) co_await changed_.async_wait(kNoThrow);
    co_await send(last_frame_);
  }

  // The input may be stuck behind a command that does not read, so a hang-up is watched for apart from it.
  static Task<> watch_hang_up(std::shared_ptr<ExecStream> self, std::shared_ptr<ActiveRun> run) {
    co_await self->connection_->socket().async_wait(Socket::wait_error, kNoThrow);
    run->abort(RunStatus::cancelled, "its caller left");
  }

 private:
  // No time limit: a reader such as a pager may take as long as it likes.
  Task<> send(std::string frame) {
    while (sending_) co_await changed_.async_wait(kNoThrow);
    sending_ = true;
    co_await asio::async_write(connection_->socket(), asio::buffer(frame), kNoThrow);
    sending_ = false;
    changed_.cancel();
  }

  static Task<> pass_input(std::shared_ptr<ExecStream> self, Pipe pipe) {
    for (;;) {
      const auto head = co_await self->connection_->read_exactly(kFrameHeadBytes);
      const auto length = frame_length(head);
      if (head[0] != static_cast<char>(FrameKind::input) || length > kMaxFrameBytes)
        close_quietly(self->connection_->socket());
      if (length == 0 || !self->connection_->socket().is_open()) co_return;
      const auto bytes = co_await self->connection_->read_exactly(length);
      co_await asio::async_write(pipe, asio::buffer(bytes), use_awaitable);
    }
  }

  static Task<> pass_output(std::shared_ptr<ExecStream> self, Pipe pipe, FrameKind kind) {
    std::string chunk(kMaxFrameBytes, '\0');
    for (;;) {
      const auto [ended, size] = co_await pipe.async_read_some(asio::buffer(chunk), kNoThrow);
      if (ended) break;
      co_await self->send(make_frame(kind, std::string_view(chunk).substr(0, size)));
    }
    --self->open_pipes_;
    self->changed_.cancel();
  }

  std::shared_ptr<Connection> connection_;
  asio::steady_timer changed_;  // never expires; cancelling it wakes those who wait
  std::string last_frame_;
  int open_pipes_ = 0;
  bool sending_ = false;
};

}  // namespace

Task<> serve_exec_stream(std::shared_ptr<Connection> connection, Runner& runner, Document run,
                         std::vector<std::string> command) {
  // Even if the caller has left already, the run has to be started for it to be ended.
  const auto head = fmt::format(
      "HTTP/1.1 101 Switching Protocols\r\nUpgrade: karsa-exec\r\nConnection: Upgrade\r\nKarsa-Run: {}\r\n\r\n",
      run.id);
  co_await asio::async_write(connection->socket(), asio::buffer(head), kNoThrow);
  const auto stream = std::make_shared<ExecStream>(connection);
  connection->loop().spawn(
      ExecStream::watch_hang_up(stream, runner.exec(run, std::move(command), stream->callbacks())));
  co_await stream->await_end();
  close_quietly(connection->socket());
}

}  // namespace karsa
