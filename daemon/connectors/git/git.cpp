#include "connectors/git/git.hpp"

#include "base/base64.hpp"
#include "base/text.hpp"
#include "connectors/curl.hpp"

namespace karsa::connectors {
namespace {

class GitRemote : public Connector {
 public:
  explicit GitRemote(const Login& login) : login_(login) {}

  json::value call(std::string_view tool, JsonView /*params*/) override {
    if (tool != "check") refuse_tool(tool);
    const auto url = login_["url"].string();
    if (!url.starts_with("http") || url.contains('?'))
      fail(Reason::invalid, "`url` must look like https://host/path.git");
    Curl curl;
    // What a push asks first.
    auto reply =
        fetch(curl, {.url = url.substr(0, url.find_last_not_of('/') + 1) + "/info/refs?service=git-receive-pack",
                     .headers = {"Authorization: Basic " + to_base64(login_["user"].string() + ":" + login_.secret)},
                     .take = [](std::string_view /*piece*/) { return false; }});
    if (reply.status == 401 || reply.status == 403)
      fail(Reason::forbidden, "{} does not let {} push with this secret (HTTP {})", url, login_["user"].text(),
           reply.status);
    if (reply.headers.contains("location"))
      fail(Reason::invalid, "{} redirects to {}, and Karsa follows no redirect; set `url` to the repository itself",
           url, excerpt(reply.headers["location"], 300));
    if (reply.status != 200 || !reply.headers["content-type"].starts_with("application/x-git-receive-pack-"))
      fail(Reason::invalid, "{} is no repository that takes pushes (HTTP {}); use the URL that you clone from", url,
           reply.status);
    return json::object{{"account", url}};
  }

 private:
  const Login& login_;
};

}  // namespace

std::unique_ptr<Connector> make_git(const Login& login) { return std::make_unique<GitRemote>(login); }

}  // namespace karsa::connectors
