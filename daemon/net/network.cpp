#include "net/network.hpp"

#include <boost/asio/signal_set.hpp>

#include "base/log.hpp"
#include "net/people_server.hpp"
#include "net/sandbox_door.hpp"

namespace karsa {

struct Network::Parts {
  Parts(const Settings& settings, Store& shared_store) : store(shared_store), trust(settings.ca_file) {}

  Store& store;
  AsioLoop loop;
  asio::signal_set signals{loop.io(), SIGTERM, SIGINT};
  Dialer dialer{loop};
  TrustStore trust;
  EventStreams events{store};
  std::unique_ptr<ApiRoutes> routes;
  std::unique_ptr<PeopleServer> people;
};

Network::Network(const Settings& settings, Store& store) : parts_(std::make_unique<Parts>(settings, store)) {}
Network::~Network() = default;

Loop& Network::loop() { return parts_->loop; }

void Network::serve(Gate& gate, Runner& runner, Fd listener) {
  parts_->routes = std::make_unique<ApiRoutes>(gate, parts_->store, parts_->events, runner);
  parts_->people = std::make_unique<PeopleServer>(parts_->loop, *parts_->routes, std::move(listener));
}

std::unique_ptr<Door> Network::open(Sandbox& sandbox) {
  return open_door({parts_->loop, *parts_->routes, parts_->dialer, parts_->trust}, sandbox);
}

void Network::publish(const Event& event) { parts_->events.publish(event); }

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
