#include "features/connections/urls.hpp"

#include <boost/url.hpp>

#include "base/error.hpp"
#include "base/network_policy.hpp"
#include "base/text.hpp"

namespace karsa {

std::string checked_url(std::string_view name, std::string_view given) {
  given = trim(without_bom(given));
  const auto url = boost::urls::parse_absolute_uri(given);
  if (!url || (url->scheme() != "https" && url->scheme() != "http") || url->encoded_host().empty())
    fail(Reason::invalid, "{} must look like https://host/path", name);
  const auto host = parse_destination(std::string_view(url->encoded_host_and_port()));
  if (url->scheme() == "http" && !host.is_loopback() && classify_address(host.host) != AddressKind::internal)
    fail(Reason::invalid,
         "{} must use https: secrets would cross the network in the clear. Plain http works for localhost and private "
         "addresses",
         name);
  return std::string(given);
}

std::string checked_base_url(std::string_view given) {
  const auto text = checked_url("`base_url`", given);
  const boost::urls::url_view url(text);
  if (url.has_userinfo() || url.has_query())
    fail(Reason::invalid, "`base_url` must look like https://host/path, with no login or query in it");
  return text.substr(0, text.find_last_not_of('/') + 1);
}

}  // namespace karsa
