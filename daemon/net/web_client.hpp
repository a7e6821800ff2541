// Requests that Karsa itself makes, to notifiers and connections.
#pragma once

#include <boost/url.hpp>

#include "features/services.hpp"
#include "net/provider_link.hpp"

namespace karsa {

class WebClient : public Web {
 public:
  WebClient(AsioLoop& loop, Dialer& dialer, TrustStore& trust) : loop_(loop), dialer_(dialer), trust_(trust) {}

  WebReply fetch(const WebRequest& request) override;

 private:
  Task<WebReply> exchange(boost::urls::url url, std::string text, bool wants_body);

  AsioLoop& loop_;
  Dialer& dialer_;
  TrustStore& trust_;
};

}  // namespace karsa
