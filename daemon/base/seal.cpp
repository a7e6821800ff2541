#include "base/seal.hpp"

#include <openssl/evp.h>

#include <array>
#include <memory>

#include "base/error.hpp"
#include "base/ids.hpp"

namespace karsa {
namespace {

constexpr std::string_view kMagic = "KARSA-SEAL-1";
constexpr size_t kSaltBytes = 16;
constexpr size_t kTagBytes = 16;

enum class Direction : uint8_t { open = 0, close = 1 };

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

void require(int result) {
  if (result != 1) fail(Reason::internal, "OpenSSL could not seal or unseal; is memory short?");
}

// `tag` is checked when opening, and filled when closing.
std::optional<std::string> run_cipher(Direction direction, std::string_view input, std::string_view passphrase,
                                      std::string_view salt, std::string& tag) {
  constexpr size_t kKeyBytes = 32;
  std::array<unsigned char, kKeyBytes + 12> key_and_nonce{};
  require(::EVP_PBE_scrypt(passphrase.data(), passphrase.size(), bytes_of(salt), salt.size(), 1U << 17U, 8, 1,
                           256U << 20U, key_and_nonce.data(), key_and_nonce.size()));
  const std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> cipher(::EVP_CIPHER_CTX_new(),
                                                                          ::EVP_CIPHER_CTX_free);
  require(::EVP_CipherInit(cipher.get(), ::EVP_aes_256_gcm(), key_and_nonce.data(), &key_and_nonce[kKeyBytes],
                           static_cast<int>(direction)));
  std::string output(input.size(), '\0');
  auto* written = reinterpret_cast<unsigned char*>(output.data());
  int size = 0;
  require(::EVP_CipherUpdate(cipher.get(), written, &size, bytes_of(input), static_cast<int>(input.size())));
  if (direction == Direction::open)
    require(::EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_GCM_SET_TAG, kTagBytes, tag.data()));
  if (::EVP_CipherFinal_ex(cipher.get(), written + size, &size) != 1) return std::nullopt;
  if (direction == Direction::close)
    require(::EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_GCM_GET_TAG, kTagBytes, tag.data()));
  return output;
}

}  // namespace

std::string seal(std::string_view plain, std::string_view passphrase) {
  const auto salt = random_text(kSaltBytes);
  std::string tag(kTagBytes, '\0');
  const auto closed = run_cipher(Direction::close, plain, passphrase, salt, tag).value();
  return std::string(kMagic) + salt + tag + closed;
}

std::optional<std::string> unseal(std::string_view sealed, std::string_view passphrase) {
  if (!sealed.starts_with(kMagic) || sealed.size() < kMagic.size() + kSaltBytes + kTagBytes) return std::nullopt;
  sealed.remove_prefix(kMagic.size());
  std::string tag(sealed.substr(kSaltBytes, kTagBytes));
  return run_cipher(Direction::open, sealed.substr(kSaltBytes + kTagBytes), passphrase, sealed.substr(0, kSaltBytes),
                    tag);
}

}  // namespace karsa
