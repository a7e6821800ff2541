#include "net/event_streams.hpp"

#include "features/automation/events.hpp"
#include "features/guests/grants.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxQueueBytes = size_t{1} << 20U;

std::string frame_of(const Event& event) {
  const auto id = event.cursor == Cursor{} ? "" : fmt::format("id: {}\n", static_cast<int64_t>(event.cursor));
  return fmt::format("{}event: {}\ndata: {}\n\n", id, event.type, json::serialize(to_json(event)));
}

}  // namespace

bool EventStreams::Follower::wants(const Event& event) const {
  // A stream cannot mark its reader, so an agent gets outside text through karsa/event/list alone.
  if ((reader.is_agent() && event.cause.outside) || is_hidden_from(reader, event)) return false;
  const JsonView payload(event.payload);
  return !chat || payload["id"] == chat.str() || payload["chat_id"] == chat.str() ||
         payload["frontmatter"]["chat_id"] == chat.str();
}

void EventStreams::publish(const Event& event) {
  std::string frame;
  for (auto& follower : followers_) {
    if (is_end_of(follower.reader.user, event)) close_quietly(follower.socket);
    if (follower.project != event.project) continue;
    if (event.type == "karsa/project/deleted" ||
        (event.type == "karsa/member/removed" && JsonView(event.payload)["user_id"] == follower.reader.user.str())) {
      close_quietly(follower.socket);
    }
    if (follower.queue.size() > kMaxQueueBytes) follower.behind = true;
    if (follower.behind) continue;
    if (event.cursor != Cursor{}) {
      if (event.cursor <= follower.queued_up_to) continue;  // it has read this one from the log
      follower.queued_up_to = event.cursor;
    }
    if (!follower.wants(event)) continue;
    if (frame.empty()) frame = frame_of(event);
    follower.queue += frame;
    error_code closed;
    if (std::exchange(follower.waiting, false)) follower.socket.cancel(closed);
  }
}

void EventStreams::catch_up(Follower& follower) {
  std::vector<Event> page;
  store_.read_here([&](Transaction& tx) { page = events_after(tx.db, follower.project, follower.queued_up_to); });
  follower.behind = !page.empty();
  for (const auto& event : page) {
    follower.queued_up_to = event.cursor;
    if (follower.wants(event)) follower.queue += frame_of(event);
  }
}

Task<> EventStreams::serve(Connection& connection, Caller reader, ProjectId project, Cursor after, ChatId chat) {
  auto& socket = connection.socket();
  const auto follower = followers_.insert(
      followers_.end(), Follower{socket, std::move(reader), std::move(project), std::move(chat), after});
  const Watch leaves(nullptr, [this, follower](void*) { followers_.erase(follower); });
  follower->queue = fmt::format(
      "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nCache-Control: no-store\r\nConnection: close\r\n\r\nid: "
      "{}\n\n",
      static_cast<int64_t>(after));
  while (socket.is_open()) {
    if (follower->behind) catch_up(*follower);
    const auto ready = std::exchange(follower->queue, {});
    co_await connection.write(ready);
    if (follower->behind || !follower->queue.empty()) {
      co_await asio::post(socket.get_executor(), use_awaitable);  // a long history must not hold up others
      continue;
    }
    // `publish` cancels this wait. If it ends by itself, the client has left.
    follower->waiting = true;
    const auto [woken] = co_await socket.async_wait(Socket::wait_read, kNoThrow);
    if (!woken) co_return;
  }
}

}  // namespace karsa
