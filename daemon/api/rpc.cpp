#include "api/rpc.hpp"

#include "base/text.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxBatchCalls = 1000;

using Done = std::function<void(std::string)>;

json::object error_with_code(const Error& error, Code code) {
  json::object data{{"reason", name_of(error.reason())}};
  for (const auto& [key, value] : error.data()) data[key] = value;
  return {{"code", code}, {"message", error.what()}, {"data", std::move(data)}};
}

std::string reply_text(const json::value& id, std::string_view key, const json::value& content) {
  return fmt::format(R"({{"jsonrpc":"2.0","id":{},"{}":{}}})", json::serialize(id), key, json::serialize(content));
}

void read_call(json::value& call, Request& request) {
  if (!call.is_object() || !JsonView(call)["method"].value().is_string()) {
    fail(Reason::invalid, R"(a call is an object such as {{"method": "karsa/chat/list", "params": {{}}}})");
  }
  for (auto& [key, value] : call.get_object()) {
    if (key == "method") {
      request.method = value.get_string();
    } else if (key == "params" && value.is_object()) {
      request.params = std::move(value.get_object());
    } else if (key == "params" && !value.is_null()) {
      fail(Reason::invalid, "`params` must be an object");
    } else if (key != "params" && key != "id" && key != "jsonrpc") {
      fail(Reason::invalid, "a call has no member `{}`; params go inside `params`", excerpt(key, 60));
    }
  }
}

void serve_call(Gate& gate, Request request, json::value call, Charge& charge, Done done) {
  json::value id = JsonView(call)["id"].value();
  try {
    read_call(call, request);
  } catch (const Error& error) {
    return done(reply_text(id, "error", error_with_code(error, kBadRequest)));
  }

  gate.call(std::move(request), [id = std::move(id), &charge, done = std::move(done)](const Reply& reply) {
    const auto* error = std::get_if<Error>(&reply);
    if (error == nullptr) {
      const auto& answer = std::get<Answer>(reply);
      auto text = reply_text(id, "result", answer.result);
      if (!answer.foreign_source.empty())
        text.insert(text.size() - 1, R"(,"outside":)" + json::serialize(json::string(answer.foreign_source)));
      if (charge.add(text.size())) return done(std::move(text));
      return done(reply_text(id, "error",
                             to_json(Error(Reason::too_large, fmt::format("the call ran, but its reply was dropped: {}",
                                                                          Charge::kRefusal)))));
    }
    done(reply_text(id, "error", to_json(*error)));
  });
}

// The rest of its batch would be refused one by one, each with a row in the audit log and a commit.
bool says_that_the_run_has_ended(const std::string& reply) {
  if (!reply.contains("ended_run")) return false;
  const auto parsed = parse_json_or_null(reply);
  return static_cast<bool>(JsonView(parsed)["error"]["data"]["ended_run"]);
}

// Calls run in order, so that each sees what the one before it did.
class Batch : public std::enable_shared_from_this<Batch> {
 public:
  Batch(Gate& gate, Request common, json::array calls, Charge& charge, Done done)
      : gate_(gate), common_(std::move(common)), calls_(std::move(calls)), charge_(charge), done_(std::move(done)) {}

  void proceed() {
    if (next_ == calls_.size()) return done_(std::move(replies_) + "]");
    auto request = common_;
    if (!request.idempotency_key.empty()) request.idempotency_key += fmt::format("#{}", next_);
    auto record = [self = shared_from_this()](const std::string& reply) {
      self->replies_ += (self->replies_.empty() ? "[" : ",") + reply;
      if (says_that_the_run_has_ended(reply)) self->next_ = self->calls_.size();
      self->proceed();
    };
    serve_call(gate_, std::move(request), std::move(calls_[next_++]), charge_, record);
  }

 private:
  Gate& gate_;
  Request common_;
  json::array calls_;
  Charge& charge_;
  Done done_;
  size_t next_ = 0;
  std::string replies_;
};

}  // namespace

json::object to_json(const Error& error) {
  if (error.data().contains("method")) return error_with_code(error, kNoMethod);
  if (error.reason() == Reason::invalid) return error_with_code(error, kBadParams);
  return error_with_code(error, error.reason() == Reason::internal ? kInternal : kRefused);
}

void serve_rpc(Gate& gate, Request common, std::string_view body, Charge& charge, Done done) {
  json::value parsed;
  try {
    parsed = parse_json(body, "the request");
  } catch (const Error& error) {
    return done(reply_text(nullptr, "error", error_with_code(error, kParseError)));
  }
  common.is_alone = !parsed.is_array();
  if (common.is_alone) return serve_call(gate, std::move(common), std::move(parsed), charge, std::move(done));
  auto& calls = parsed.get_array();
  if (calls.empty() || calls.size() > kMaxBatchCalls) {
    const Error error(calls.empty() ? Reason::invalid : Reason::too_large,
                      fmt::format("a batch holds 1 to {} calls", kMaxBatchCalls));
    return done(reply_text(nullptr, "error", error_with_code(error, kBadRequest)));
  }
  std::make_shared<Batch>(gate, std::move(common), std::move(calls), charge, std::move(done))->proceed();
}

}  // namespace karsa
