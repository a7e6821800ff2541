#include "base/ids.hpp"

#include <sys/random.h>
#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>

#include "base/fd.hpp"

namespace karsa {

std::string random_text(size_t length) {
  constexpr std::string_view kAlphabet = "0123456789abcdefghjkmnpqrstvwxyz";
  std::string text(length, '\0');
  check(::getrandom(text.data(), text.size(), 0), "get random bytes");
  for (char& letter : text) letter = kAlphabet[static_cast<unsigned char>(letter) % kAlphabet.size()];
  return text;
}

std::string new_id(std::string_view prefix) { return fmt::format("{}_{}", prefix, random_text(14)); }

std::string random_uuid() { return boost::uuids::to_string(boost::uuids::random_generator()()); }

}  // namespace karsa
