// The daemon's event loop and all that it serves, behind one header that is free of Asio.
#pragma once

#include "api/gate.hpp"
#include "base/loop.hpp"
#include "base/settings.hpp"
#include "features/services.hpp"
#include "runtime/gateway.hpp"

namespace karsa {

class Runner;

class Network : public Gateway {
 public:
  // `hooks_listener` is empty unless the socket unit for webhooks is in use.
  Network(const Settings& settings, const Layout& layout, Store& store, Keyring& keyring, Fd hooks_listener);
  ~Network() override;

  Loop& loop();
  Web& web() override;
  Ingress& ingress();
  // Starts to serve people on the listener. Call it before any door is opened.
  void serve(Gate& gate, Runner& runner, Fd listener);
  std::unique_ptr<Door> open(Sandbox& sandbox) override;
  void publish(const Event& event);

  // Runs the loop on this thread until `stop`. `on_signal` hears of SIGTERM and SIGINT.
  void run(const std::function<void()>& on_signal);
  // Answers the calls under way first.
  void stop();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace karsa
