#include "net/network.hpp"

#include <boost/asio/signal_set.hpp>

#include "base/log.hpp"
#include "net/ingress_server.hpp"
#include "net/people_server.hpp"
#include "net/sandbox_door.hpp"
#include "net/web_client.hpp"
#include "runtime/runner.hpp"

namespace karsa {

struct Network::Parts {
  Parts(const Settings& settings, const Layout& layout, Store& shared_store, Keyring& keyring, Fd hooks_listener)
      : store(shared_store),
        files(layout.files()),
        trust(settings.ca_file),
        ingress(loop, store, keyring, settings, layout, std::move(hooks_listener)) {}

  Store& store;
  fs::path files;
  AsioLoop loop;
  asio::signal_set signals{loop.io(), SIGTERM, SIGINT};
  Dialer dialer{loop};
  TrustStore trust;
  EventStreams events{store};
  WebClient web{loop, dialer, trust};
  IngressServer ingress;
  std::unique_ptr<ApiRoutes> routes;
  std::unique_ptr<PeopleServer> people;
};

Network::Network(const Settings& settings, const Layout& layout, Store& store, Keyring& keyring, Fd hooks_listener)
    : parts_(std::make_unique<Parts>(settings, layout, store, keyring, std::move(hooks_listener))) {}
Network::~Network() = default;

Loop& Network::loop() { return parts_->loop; }
Web& Network::web() { return parts_->web; }
Ingress& Network::ingress() { return parts_->ingress; }

void Network::serve(Gate& gate, Runner& runner, Fd listener) {
  parts_->routes = std::make_unique<ApiRoutes>(gate, parts_->store, parts_->events, runner, parts_->files);
  parts_->ingress.align();
  parts_->people = std::make_unique<PeopleServer>(parts_->loop, parts_->store, *parts_->routes, std::move(listener));
}

std::unique_ptr<Door> Network::open(Sandbox& sandbox) {
  return open_door({parts_->loop, *parts_->routes, parts_->dialer, parts_->trust}, sandbox);
}

void Network::publish(const Event& event) {
  parts_->ingress.handle(event);
  parts_->events.publish(event);
}

void Network::run(const std::function<void()>& on_signal) {
  parts_->signals.async_wait([&](const error_code& /*error*/, int /*signal*/) { on_signal(); });
  while (!parts_->loop.io().stopped()) {
    try {
      parts_->loop.io().run();
    } catch (const std::exception& error) {
      log(Severity::error, fmt::format("a callback failed: {}", error.what()));
    }
  }
}

void Network::stop() {
  parts_->people->close([this] { parts_->loop.io().stop(); });
}

}  // namespace karsa
