// The listener for webhooks. It serves nothing else, and is open only while an ingress exists.
#pragma once

#include "base/settings.hpp"
#include "features/automation/webhooks.hpp"
#include "features/services.hpp"
#include "net/connection.hpp"
#include "net/hook_writer.hpp"
#include "store/store.hpp"

namespace karsa {

class IngressServer : public Ingress {
 public:
  // `inherited` is the socket unit's listener, where that is in use.
  IngressServer(AsioLoop& loop, Store& store, Keyring& keyring, const Settings& settings, const Layout& layout,
                Fd inherited);

  std::string open() override;

  // The rest is for the loop's thread.
  void handle(const Event& event);
  // Opens or closes the listener, as the store has it.
  void align();

 private:
  // An ingress as requests need it. It is dropped when the ingress or its secret changes.
  struct Hook {
    Document ingress;
    std::string key;
    double credit = 0;
    std::chrono::steady_clock::time_point credited_at;

    bool is_within_rate();
  };

  std::string listen();
  Task<> serve(std::shared_ptr<Connection> connection);
  Task<> serve_request(Connection& connection);
  std::shared_ptr<Hook> find_hook(std::string_view uuid, std::string_view secret);
  Task<> check_signature(Hook& hook, const Webhook& request);
  Task<> record(const Document& ingress, std::string_view delivery, json::object payload);

  AsioLoop& loop_;
  Store& store_;
  Keyring& keyring_;
  const Settings& settings_;
  const Layout& layout_;
  Fd inherited_;
  HookWriter writer_;
  Watch accepting_;
  std::string address_;
  size_t connections_ = 0;
  std::chrono::steady_clock::time_point next_warning_;
  Allowance allowance_;
  std::map<std::string, std::shared_ptr<Hook>, std::less<>> hooks_;
  Workers key_reader_{1};
};

}  // namespace karsa
