#include "cli/mcp/server.hpp"

#include <sys/eventfd.h>

#include <csignal>
#include <future>
#include <list>

#include "base/mcp_wire.hpp"
#include "base/utf8.hpp"
#include "cli/mcp/tools.hpp"

namespace karsa::cli {
namespace {

constexpr size_t kMaxLineBytes = size_t{1024} * 1024;
constexpr size_t kMaxCalls = 64;

class Server {
 public:
  explicit Server(const Guest& guest) : guest_(guest) {}
  Server(const Server&) = delete;
  // Calls that only wait are ended; the others finish.
  ~Server() {
    for (const auto& call : calls_) {
      if (call.waits) call.cancel();
    }
  }

  void take(std::string_view line);
  void refuse_long_line() { send(mcp::failure(nullptr, mcp::Fault::bad_request, "a message may have 1 MiB at most")); }

 private:
  struct Call {
    json::value id;
    bool waits;
    Fd cancellation;
    std::future<void> done;  // last, since its destructor waits for the thread

    void cancel() const { ::eventfd_write(cancellation.get(), 1); }
  };

  void send(const std::string& message);
  void answer(const json::value& id, std::string_view method, JsonView params);
  void start_call(const json::value& id, JsonView params);
  void run_call(const json::value& id, const Tool& tool, const json::object& arguments, int cancellation);

  const Guest& guest_;
  std::mutex output_;
  std::list<Call> calls_;
};

void Server::send(const std::string& message) {
  const std::scoped_lock lock(output_);
  write_all(STDOUT_FILENO, message + "\n", "answer the MCP client");
}

void Server::take(std::string_view line) {
  if (trim(line).empty()) return;
  const auto parsed = parse_json_or_null(mend_json(without_bom(line)));
  const JsonView message(parsed);
  if (!message) return send(mcp::failure(nullptr, mcp::Fault::not_json, "the line is not JSON"));
  if (!parsed.is_object())
    return send(mcp::failure(nullptr, mcp::Fault::bad_request, "send one JSON-RPC message at a time"));
  if (message["id"] && message["method"])
    return answer(message["id"].value(), message["method"].text(), message["params"]);
  if (message["method"] != "notifications/cancelled") return;
  for (const auto& call : calls_) {
    if (call.id == message["params"]["requestId"].value()) call.cancel();
  }
}

void Server::answer(const json::value& id, std::string_view method, JsonView params) {
  if (method == "tools/call") return start_call(id, params);
  if (method == "tools/list") return send(mcp::success(id, {{"tools", describe_tools()}}));
  if (method == "ping") return send(mcp::success(id, {}));
  if (method != "initialize")
    return send(mcp::failure(id, mcp::Fault::no_method, fmt::format("there is no method '{}'", excerpt(method, 60))));
  auto greeting = mcp::greeting(params["protocolVersion"].text());
  greeting["instructions"] = kGuestInstructions;
  send(mcp::success(id, std::move(greeting)));
}

void Server::start_call(const json::value& id, JsonView params) {
  const auto* tool = find_tool(params["name"].text());
  if (tool == nullptr) {
    return send(mcp::failure(id, mcp::Fault::bad_params,
                             fmt::format("there is no tool '{}'", excerpt(params["name"].text(), 60))));
  }
  const auto arguments = params["arguments"];
  if (arguments && !arguments.value().is_object())
    return send(mcp::success(id, refusal({Reason::invalid, "the arguments must be an object"})));
  std::erase_if(calls_, [](const Call& call) { return call.done.wait_for(Duration(0)) == std::future_status::ready; });
  if (calls_.size() >= kMaxCalls) {
    const Error busy(Reason::unavailable, fmt::format("{} calls are under way; let one end first", kMaxCalls));
    return send(mcp::success(id, refusal(busy)));
  }
  Fd cancellation(check(::eventfd(0, EFD_CLOEXEC), "start a call"));
  auto done = std::async(std::launch::async, &Server::run_call, this, id, std::cref(*tool), arguments.object(),
                         cancellation.get());
  calls_.push_back({id, arguments["wait"].number() > 0, std::move(cancellation), std::move(done)});
}

void Server::run_call(const json::value& id, const Tool& tool, const json::object& arguments, int cancellation) try {
  send(mcp::success(id, run_tool(guest_, tool, arguments, cancellation)));
} catch (const Cancelled&) {  // NOLINT(bugprone-empty-catch): the protocol wants no answer
} catch (const std::exception&) {
  send(mcp::success(id, refusal(to_error(std::current_exception()))));
}

}  // namespace

void serve_guest(const Guest& guest) {
  std::signal(SIGPIPE, SIG_IGN);
  Server server(guest);
  LineBuffer lines;
  bool is_skipping = false;
  const auto on_line = [&](std::string_view line) {
    if (!std::exchange(is_skipping, false)) server.take(line);
  };
  std::array<char, 65536> chunk{};
  const auto read_some = [&] { return ::read(STDIN_FILENO, chunk.data(), chunk.size()); };
  while (const auto size = check(retry_interrupted(read_some), "read from the MCP client")) {
    lines.feed({chunk.data(), static_cast<size_t>(size)}, on_line);
    if (lines.pending() <= kMaxLineBytes) continue;
    lines = {};
    if (!std::exchange(is_skipping, true)) server.refuse_long_line();
  }
  lines.feed("\n", on_line);
}

}  // namespace karsa::cli
