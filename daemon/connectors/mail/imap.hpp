// One IMAP session. libcurl connects, secures and logs in. The commands are spoken here, as libcurl drops the literals
// of those that it does not know, and its own FETCH sets \Seen.
#pragma once

#include "connectors/mail/account.hpp"
#include "connectors/mail/imap_syntax.hpp"

namespace karsa::connectors::mail {

class Imap {
 public:
  struct Reply {
    bool is_ok = false;
    std::string said;                // its last line, after the tag
    std::vector<std::string> notes;  // the untagged OKs, in upper case
    std::vector<json::value> data;   // the other untagged responses, after the star

    // The data that have this word first, or after a number; each from the word on.
    std::vector<std::span<const json::value>> named(std::string_view word) const;
    void require_ok() const;
  };

  explicit Imap(Account& account);

  bool can(std::string_view capability) const { return std::ranges::contains(capabilities_, capability); }
  bool still_answers();

  // These throw `uncertain` if the line fails.
  Reply attempt(const Command& command);
  // The same, and it throws if the server says no.
  Reply run(const Command& command);
  // Returns early if the server has reported mail since the last call of `forget_arrivals`.
  void idle(Duration at_most);
  void forget_arrivals() { has_arrivals_ = false; }

 private:
  enum class Heard : uint8_t { data, go_ahead, end };

  bool wait_for(short events, Duration at_most);
  void write(std::string_view bytes);
  // False if nothing came in time.
  bool receive(Duration at_most);
  void receive_more();
  std::string read_line();
  Heard hear(Reply& reply);
  // False if the command has ended instead.
  bool await_go_ahead(Reply& reply);
  void begin(std::string_view line);
  [[noreturn]] void lose(std::string_view how);

  Curl curl_;
  std::string host_;
  std::vector<std::string> capabilities_;
  std::string tag_;
  int64_t commands_ = 0;
  std::string buffer_;
  size_t consumed_ = 0;
  size_t received_ = 0;  // since the command began
  Duration patience_ = std::chrono::seconds(60);
  bool is_in_step_ = true;  // every command has had its answer
  bool has_arrivals_ = false;
};

}  // namespace karsa::connectors::mail
