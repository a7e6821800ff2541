#include "connectors/github/gh.hpp"

#include <boost/url/parse.hpp>

#include "base/text.hpp"
#include "worker/subprocess.hpp"

namespace karsa::connectors::github {
namespace {

constexpr const char* kConfigFolder = "/tmp/gh";
constexpr size_t kMaxReplyBytes = size_t{32} << 20U;
constexpr int kTimedOut = 124;
constexpr int kNotInstalled = 127;
// From 2.97 on, gh prints no coloured log without it. Older ones refuse it.
constexpr const char* kAllowEscapes = "--allow-escape-sequences";
// The headers pass, and then as much of the body as `head` or `tail` lets through.
constexpr const char* kPipeline = R"(timeout 90 gh api --include "${@:3}" | { sed -u '/^\r$/q'; "$1" -c "$2"; })";

// Gh gives a token from its environment to any Enterprise host that a redirect leads to, but one from hosts.yml only to
// the host that it stands under. JSON is YAML.
void write_config(const std::vector<std::string>& hosts, const std::string& token) {
  if (std::ranges::any_of(token, [](unsigned char letter) { return letter <= ' ' || letter > '~'; }))
    fail(Reason::invalid, "the secret is no GitHub token: it has a space, a line break or a letter that is not ASCII");
  json::object entries;
  for (const auto& host : hosts) entries[host] = json::object{{"oauth_token", token}};
  fs::create_directories(kConfigFolder);
  replace_file(fs::path(kConfigFolder) / "hosts.yml", json::serialize(entries));
  replace_file(fs::path(kConfigFolder) / "config.yml", "version: \"1\"\n");
}

GhReply parse_reply(std::string_view output) {
  GhReply reply;
  const auto end = output.find("\n\r\n");
  if (!output.starts_with("HTTP/") || end == std::string_view::npos) return reply;
  reply.status = to_number<int>(output.substr(output.find(' ') + 1, 3)).value_or(0);
  for (const auto line : split(output.substr(0, end), '\n')) {
    if (const auto colon = line.find(':'); colon != std::string_view::npos)
      reply.headers[to_lower(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }
  reply.body = output.substr(end + 3);
  return reply;
}

// A log's URL has a signature in its query.
std::string without_query(std::string_view message) {
  const auto query = message.find('?');
  if (query == std::string_view::npos) return std::string(message);
  const auto end = std::min(message.find('"', query), message.size());
  return fmt::format("{}{}", message.substr(0, query), message.substr(end));
}

}  // namespace

std::string_view GhReply::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

Gh::Gh(const Login& login)
    : environment_{fmt::format("GH_CONFIG_DIR={}", kConfigFolder), "GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=false"} {
  const auto url = boost::urls::parse_absolute_uri(login["url"].text());
  if (!url || url->scheme() != "https" || url->encoded_path().size() > 1 || url->has_query())
    fail(Reason::invalid, "`url` is where people open GitHub, with no path, such as https://github.example.com");
  host_ = to_lower(std::string_view(url->port() == "443" ? url->encoded_host() : url->encoded_host_and_port()));
  const bool is_hosted = host_ == "github.com" || host_.ends_with(".ghe.com");
  rest_url_ = is_hosted ? fmt::format("https://api.{}/", host_) : fmt::format("https://{}/api/v3/", host_);
  graphql_url_ = is_hosted ? rest_url_ + "graphql" : fmt::format("https://{}/api/graphql", host_);

  for (const auto* name : {"PATH", "HOME", "HTTPS_PROXY", "SSL_CERT_FILE"}) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment
    if (const char* value = std::getenv(name)) environment_.push_back(fmt::format("{}={}", name, value));
  }
  // An older gh looks it up with the port, and a newer one without.
  write_config({host_, is_hosted ? "api." + host_ : to_lower(url->host())}, login.secret);
  const auto help = run_subprocess({{"env", "gh", "api", "--help"}, environment_});
  if (help.code == kNotInstalled)
    fail(Reason::unavailable,
         "GitHub's command `gh` is not installed on the server; run `sudo apt install gh` or `sudo dnf install gh`");
  holds_back_escapes_ = help.output.contains(kAllowEscapes);
}

GhReply Gh::send(const GhRequest& request) const {
  const bool is_text = request.kept_end_bytes != 0;
  Subprocess gh{{"bash", "-o", "pipefail", "-c", kPipeline, "bash", is_text ? "tail" : "head",
                 std::to_string(is_text ? request.kept_end_bytes : kMaxReplyBytes + 1), request.url,
                 "--header=Accept: application/vnd.github+json"},
                environment_};
  if (holds_back_escapes_) gh.words.emplace_back(kAllowEscapes);
  if (request.body) {
    gh.input = json::serialize(*request.body);
    gh.words.insert(gh.words.end(), {"--input=-", "--header=Content-Type: application/json",
                                     fmt::format("--header=Content-Length: {}", gh.input.size())});
  }
  const auto finished = run_subprocess(std::move(gh));
  auto reply = parse_reply(finished.output);
  if (reply.body.size() > kMaxReplyBytes) fail(Reason::too_large, "GitHub answered with over 32 MiB");
  if (finished.code == kTimedOut) {
    reply.failure = "it took over 90 s";
  } else if (finished.code != 0) {
    reply.failure = fmt::format("gh says: {}", excerpt(without_query(trim(finished.errors)), 400));
    if (finished.errors.contains("x509")) reply.failure += "; for a private authority, set ca_file in karsa.conf";
  }
  return reply;
}

}  // namespace karsa::connectors::github
