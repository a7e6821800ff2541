// Serves a sandbox's listeners, and sends each request on: to the API, the model proxy or the egress proxy.
#pragma once

#include "net/api_routes.hpp"
#include "net/provider_link.hpp"
#include "runtime/gateway.hpp"

namespace karsa {

struct DoorServices {
  AsioLoop& loop;
  ApiRoutes& routes;
  Dialer& dialer;
  TrustStore& trust;
};

std::unique_ptr<Door> open_door(DoorServices services, Sandbox& sandbox);

}  // namespace karsa
