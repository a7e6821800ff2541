#include "net/file_streams.hpp"

#include <fcntl.h>

#include "base/utf8.hpp"
#include "features/files/files.hpp"
#include "features/files/new_file.hpp"

namespace karsa {
namespace {

constexpr size_t kPieceBytes = size_t{512} * 1024;

}  // namespace

Task<json::value> call_gate(AsioLoop& loop, Gate& gate, Request request) {
  const auto start = [&](auto done) { gate.call(std::move(request), done); };
  auto reply = co_await loop.wait_for<Reply>(start);
  if (const auto* error = std::get_if<Error>(&reply)) throw Error(*error);
  co_return std::move(std::get<Answer>(reply).result);
}

Task<> FileStreams::on_disk(AsioLoop& loop, std::function<void()> work) {
  const auto start = [&](auto done) {
    disk_.run([&work, done] {
      try {
        work();
        done(std::nullopt);
      } catch (const std::exception&) {
        done(to_error(std::current_exception()));
      }
    });
  };
  const auto failure = co_await loop.wait_for<std::optional<Error>>(start);
  if (failure) throw Error(*failure);
}

Task<> FileStreams::put(Connection& connection, Request request, std::string name) {
  auto& loop = connection.loop();
  // Nothing is taken from a caller who is not in the project.
  auto probe = request;
  probe.method = "karsa/file/list";
  probe.params["limit"] = 1;
  co_await call_gate(loop, gate_, std::move(probe));
  co_await connection.begin_body(kMaxFileBytes);

  NewFile file(folder_);
  size_t size = 0;
  std::string piece;
  const std::function<void()> store = [&] { file.append(piece); };
  const std::function<void()> sync = [&] { file.sync(); };
  for (bool more = true; more; size += piece.size()) {
    piece = co_await connection.read_piece(kPieceBytes);
    more = !piece.empty();
    co_await on_disk(loop, more ? store : sync);
  }
  request.method = "karsa/file/put";
  request.opens_session = true;
  request.params = {{"id", file.id()}, {"name", to_utf8(name)}, {"size", static_cast<int64_t>(size)}};
  const auto document = co_await call_gate(loop, gate_, std::move(request));
  file.keep();
  auto reply = fmt::format(R"({{"result":{}}})", json::serialize(document));
  co_await connection.respond(http::status::ok, std::move(reply));
}

Task<> FileStreams::get(Connection& connection, Request request, std::string id) {
  request.method = "karsa/file/get";
  request.params["id"] = id;
  const auto document = co_await call_gate(connection.loop(), gate_, std::move(request));
  const Fd file(
      check(::open((folder_ / JsonView(document)["id"].text()).c_str(), O_RDONLY | O_CLOEXEC), "open the file"));
  auto piece = fmt::format(
      "HTTP/1.1 200 OK\r\nContent-Type: application/octet-stream\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
      JsonView(document)["frontmatter"]["size"].integer());
  const std::function<void()> read = [&] {
    piece.resize(kPieceBytes);
    piece.resize(static_cast<size_t>(std::max<ssize_t>(0, ::read(file.get(), piece.data(), piece.size()))));
  };
  while (!piece.empty()) {
    co_await connection.write(piece);
    co_await on_disk(connection.loop(), read);
  }
}

}  // namespace karsa
