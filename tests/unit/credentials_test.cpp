// Every credential here is drawn at random when the test runs, so that the repository holds none.
#include "features/guards/credentials.hpp"

#include <gmock/gmock.h>

#include <ctime>
#include <random>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace karsa {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string kDigits = "0123456789";
const std::string kHex = kDigits + "abcdef";
const std::string kSmall = kHex + "ghijklmnopqrstuvwxyz";
const std::string kCapitals = to_upper(kSmall);
const std::string kMixed = kSmall + kCapitals.substr(kDigits.size());
const std::string kBase64 = kMixed + "+/";
const std::string kBase64Url = kMixed + "-_";

class Credentials : public testing::Test {
 protected:
  std::string draw(size_t length, const std::string& alphabet = kMixed) {
    std::string text(length, ' ');
    for (char& letter : text) letter = alphabet[random_() % alphabet.size()];
    return text;
  }

  std::string uuid() {
    return fmt::format("{}-{}-{}-{}-{}", draw(8, kHex), draw(4, kHex), draw(4, kHex), draw(4, kHex), draw(12, kHex));
  }

  std::string pem(std::string_view label, std::string_view newline, std::string_view headers = "") {
    return fmt::format("-----BEGIN {0}-----{1}{2}{3}{1}{4}{1}{5}=={1}-----END {0}-----", label, newline, headers,
                       draw(64, kBase64), draw(64, kBase64), draw(10, kBase64));
  }

  std::vector<std::pair<std::string, std::string>> tokens() {
    return {{"karsa_token", "karsa_" + draw(14, kSmall) + "_" + draw(40, kSmall)},
            {"karsa_join_link", "karsa://join/" + draw(40, kSmall)},
            {"anthropic_key", "sk-ant-api03-" + draw(93, kBase64Url) + "AA"},
            {"openai_key", "sk-proj-" + draw(156, kBase64Url)},
            {"openai_key", "sk-" + draw(48)},
            {"openrouter_key", "sk-or-v1-" + draw(64, kHex)},
            {"github_token", "ghp_" + draw(36)},
            {"github_token", "ghs_" + draw(36)},
            {"github_token", "github_pat_" + draw(22) + "_" + draw(59)},
            {"gitlab_token", "glpat-" + draw(20, kBase64Url)},
            {"aws_access_key", "AKIA" + draw(16, kCapitals)},
            {"google_key", "AIza" + draw(35, kBase64Url)},
            {"google_token", "ya29." + draw(120, kBase64Url)},
            {"slack_token", "xoxb-" + draw(12, kDigits) + "-" + draw(13, kDigits) + "-" + draw(24)},
            {"slack_webhook",
             "hooks.slack.com/services/T" + draw(8, kCapitals) + "/B" + draw(8, kCapitals) + "/" + draw(24)},
            {"stripe_key", "sk_live_" + draw(24)},
            {"webhook_secret", "whsec_" + draw(32)},
            {"npm_token", "npm_" + draw(36)},
            {"pypi_token", "pypi-" + draw(150, kBase64Url)},
            {"huggingface_token", "hf_" + draw(34, kMixed.substr(kDigits.size()))},
            {"jwt", "eyJ" + draw(33, kBase64Url) + ".eyJ" + draw(70, kBase64Url) + "." + draw(43, kBase64Url)}};
  }

 private:
  std::mt19937 random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure should repeat
};

std::optional<Error> refusal_of(std::string_view text) {
  try {
    refuse_credentials(text);
    return std::nullopt;
  } catch (const Error& error) {
    return error;
  }
}

TEST_F(Credentials, ARefusalNamesKindAndLineAndNotTheValue) {
  for (const auto& [kind, token] : tokens()) {
    const auto refusal = refusal_of("Here:\nuse " + token + ".");
    ASSERT_TRUE(refusal) << token;
    EXPECT_EQ(refusal->reason(), Reason::secret_detected);
    EXPECT_EQ(refusal->data(), (Error::Data{{"kind", kind}, {"line", "2"}}));
    EXPECT_THAT(refusal->what(), AllOf(HasSubstr(kind), Not(HasSubstr(token.substr(token.size() - 8)))));
  }
}

TEST_F(Credentials, TokensAreMaskedWhereverTheyStand) {
  for (const auto* frame :
       {"@", "Use @.", "`@`", "https://bot:@?x", R"({"log": "one\n@\ntwo"})", "a%3D@&b", "ключ@ключ",
        "\x1b[1;31m@\x1b[0m", "MY_API_KEY=@", "Authorization: Bearer @\r\n", "@ @,@"}) {
    for (const auto& [kind, token] : tokens())
      EXPECT_EQ(mask_credentials(replace_all(frame, "@", token)), replace_all(frame, "@", "[masked: " + kind + "]"));
  }
}

TEST_F(Credentials, HardlyATokenSlipsThroughByChance) {
  std::map<std::string, int> missed;
  for (int round = 0; round < 2000; ++round) {
    for (const auto& [kind, token] : tokens()) missed[kind] += mask_credentials(token) == token ? 1 : 0;
    for (const auto& value : {draw(32, kHex), draw(40, kBase64), draw(24), draw(32, kSmall), uuid()}) {
      for (const auto& line : {"SHOP_TOKEN=" + value, "  shop_api_key: " + value, "shop_key = '" + value + "'"})
        missed["assigned"] += mask_credentials(line) == line ? 1 : 0;
    }
  }
  fmt::print("{} of 30,000 assigned values missed\n", missed["assigned"]);
  EXPECT_LE(std::exchange(missed["assigned"], 0), 30);
  for (const auto& [kind, count] : missed) EXPECT_LE(count, 1) << kind;
}

TEST_F(Credentials, PrivateKeysAreMaskedWhole) {
  for (const auto& key :
       {pem("PRIVATE KEY", "\n"), pem("OPENSSH PRIVATE KEY", "\r\n"), pem("EC PRIVATE KEY", "\\n"),
        pem("PGP PRIVATE KEY BLOCK", "\n> "), pem("ENCRYPTED PRIVATE KEY", " "), pem("PRIVATE KEY", "\\n\" +\n    \""),
        pem("RSA PRIVATE KEY", "\n", "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC," + draw(32, kHex) + "\n\n")}) {
    EXPECT_EQ(mask_credentials("SSH_PRIVATE_KEY=\"" + key + "\" ok"), "SSH_PRIVATE_KEY=\"[masked: private_key]\" ok");
  }
  const auto cut_short = pem("PRIVATE KEY", "\n").substr(0, 140);
  EXPECT_EQ(mask_credentials(cut_short + "\nand so on"), "[masked: private_key]\nand so on");
  for (const auto& harmless : {pem("CERTIFICATE", "\n"), pem("PUBLIC KEY", "\n")}) EXPECT_FALSE(refusal_of(harmless));
}

TEST_F(Credentials, AssignedLiteralsAreMasked) {
  for (const auto* frame :
       {"export SHOP_API_KEY=@", "SHOP_TOKEN='@' make", "client_secret: @\n", R"({"access_token": "@"})",
        R"("{\"access_token\":\"@\"}")", "env['SHOP_KEY'] = \"@\"", "const SHOP_KEY: string = `@`;",
        "SECRET_KEY = b'@'", "shop_token := \"@\"", "'app_secret' => '@',", "/feed?private_token=@&page=2",
        "**SHOP_KEY**: `@`", "#define SHOP_KEY \"@\"", "ENV SHOP_TOKEN=@"}) {
    for (const auto& value : {draw(32, kHex), draw(40, kBase64), uuid()})
      EXPECT_EQ(mask_credentials(replace_all(frame, "@", value)), replace_all(frame, "@", "[masked: assigned_secret]"));
  }
  for (const auto* chosen : {"correct-horse-battery", "hunter2hunter2", "supersecretvalue", "Tr0ub4dor&3;x)y"})
    EXPECT_EQ(mask_credentials(fmt::format("JWT_SECRET={}\n", chosen)), "JWT_SECRET=[masked: assigned_secret]\n");
}

TEST_F(Credentials, HashesIdsPlaceholdersAndCodePass) {
  const std::vector<std::string> texts{"commit " + draw(40, kHex),
                                       "sha256:" + draw(64, kHex),
                                       "\"integrity\": \"sha512-" + draw(86, kBase64) + "==\"",
                                       "request " + uuid(),
                                       "idempotency_key: " + uuid(),
                                       "cache_key = '" + draw(40, kHex) + "'",
                                       "PUBLIC_KEY=" + draw(44, kBase64),
                                       "ssh-ed25519 " + draw(68, kBase64),
                                       "_karsa_" + draw(14, kSmall) + " ran exec_" + draw(14, kSmall),
                                       "ghp_" + std::string(36, 'x'),
                                       std::string("AKIA") + "IOSFODNN7EXAMPLE",
                                       "ANTHROPIC_API_KEY=sk-ant-api03-...",
                                       "OPENAI_API_KEY=your-api-key-here",
                                       "API_KEY=<paste it from the console>",
                                       "API_KEY=$OTHER_API_KEY2",
                                       "GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}",
                                       "KARSA_TOKEN=$(cat /run/token)",
                                       "API_KEY=[masked: assigned_secret]",
                                       "API_KEY=\nNEXT_SETTING=something",
                                       "TLS_PRIVATE_KEY=/etc/ssl/private/shop2024.key",
                                       "api_key = os.environ['SHOP_API_KEY']",
                                       "client = Client(api_key=settings.shop_v2_api_key)",
                                       "const API_KEY = process.env.S3_API_KEY;",
                                       "access_token = base64UrlEncode(rawBytes)",
                                       "if (access_token == 'a1b2c3d4e5f6') return;",
                                       "CLIENT_SECRET = \"client_secret\"",
                                       "HEADER_API_KEY = 'X-Api-Key'",
                                       "THEME_KEY = 'user-preferences-v2'",
                                       "#define MAX_KEY 0x7fffffff",
                                       "api_key: required for every request",
                                       "the task-management-and-scheduling-overview-page-for-admins",
                                       "if line == '-----BEGIN PRIVATE KEY-----':"};
  for (const auto& text : texts) EXPECT_EQ(mask_credentials(text), text);
}

bool is_source(const fs::directory_entry& entry) {
  return !entry.is_symlink() && entry.is_regular_file() && entry.file_size() < 2'000'000 &&
         is_one_of(entry.path().extension().native(), {".h", ".hpp", ".c", ".cc", ".cpp", ".py", ".js", ".mjs", ".cjs",
                                                       ".ts", ".json", ".md", ".sh", ".yml", ".yaml", ".toml", ".pm"});
}

// KARSA_SOURCE_TREES names other folders, with colons between them. Every alarm counts as a false one.
TEST_F(Credentials, RealSourceRaisesUnderOneAlarmInTenThousandLines) {
  const char* trees = std::getenv("KARSA_SOURCE_TREES");  // NOLINT(concurrency-mt-unsafe)
  std::set<size_t> seen;
  int64_t lines = 0;
  int64_t alarms = 0;
  for (const auto tree : split(trees == nullptr ? "/usr/include/openssl:/usr/lib/python3" : trees, ':')) {
    for (const auto& entry : fs::recursive_directory_iterator(tree)) {
      if (!is_source(entry)) continue;
      const auto text = read_file(entry);
      if (!seen.insert(std::hash<std::string>{}(text)).second) continue;
      lines += std::ranges::count(text, '\n');
      const auto cleared = mask_credentials(text);
      for (auto at = cleared.find("[masked: "); at != std::string::npos; at = cleared.find("[masked: ", at + 1))
        ++alarms;
    }
  }
  fmt::print("{} alarms in {} lines\n", alarms, lines);
  EXPECT_GT(lines, 100'000);
  EXPECT_LT(alarms * 10'000, lines);
}

TEST_F(Credentials, NoTextTakesMoreThanLinearTime) {
  for (const auto* piece : {"a", "a_", "sk-ant-xxxxxx", "eyJ.", "a_key=", "a_key:'", "a_key=$", "\x1b[", "glpat-",
                            "-----BEGIN PRIVATE KEY-----", "A_TOKEN=a1b2c3d4e5f6g7 "}) {
    const auto seconds_for = [&](size_t bytes) {
      std::string text;
      while (text.size() < bytes) text += piece;
      const auto start = std::clock();
      mask_credentials(text);
      return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    };
    EXPECT_LT(seconds_for(1'000'000), (30 * seconds_for(100'000)) + 0.01) << piece;
  }
}

}  // namespace
}  // namespace karsa
