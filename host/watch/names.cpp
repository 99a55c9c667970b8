#include "host/watch/names.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "host/base/system.h"
#include "host/watch/ports.h"

namespace weft::watch {
namespace {

// The file appears whole, and only if there is none. A port's name holds a secret, so only its user may read
// it.
Status write_new_file(const std::string& folder, const std::string& path, std::string_view text) {
  const std::string draft = concat(folder, "/.draft-", random_bits());
  Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  const bool is_written =
      file && write(file.get(), text.data(), text.size()) == std::ssize(text) && close(file.release()) == 0;
  Status outcome;
  if (!is_written || link(draft.c_str(), path.c_str()) != 0) {
    outcome = errno == EEXIST ? error(Code::kMisuse, "it is published already, as ", quote(path))
                              : errno_error("WEFT_NAMES_FOLDER is " + quote(folder));
  }
  unlink(draft.c_str());
  return outcome;
}

Result<std::string> in_folder(const std::string& folder, Kind kind, std::string_view name,
                              std::string_view port) {
  const std::string path = concat(folder, '/', to_hexadecimal(name));
  if (kind == Kind::kPublish) {
    WEFT_TRY(write_new_file(folder, path, port));
    return std::string();
  }
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::string text(kMostTextBytes, '\0');
  const ssize_t count = file ? read(file.get(), text.data(), text.size()) : -1;
  if (count < 0 || (kind == Kind::kWithdraw && unlink(path.c_str()) != 0)) {
    return errno == ENOENT ? error(Code::kInvalidArgument, "it is not published in ", quote(folder))
                           : errno_error(quote(path));
  }
  return text.substr(0, static_cast<std::size_t>(count));
}

}  // namespace

Status Names::publish(std::string_view name, std::string_view port) {
  return carry_out(Kind::kPublish, name, port).status();
}

Status Names::withdraw(std::string_view name) {
  return carry_out(Kind::kWithdraw, name, {}).status();
}

Result<std::string> Names::find(std::string_view name) {
  return carry_out(Kind::kFind, name, {});
}

Result<std::string> Names::carry_out(Kind kind, std::string_view name, std::string_view port) {
  if (name.size() > kMostNameBytes || port.size() > kMostTextBytes) {
    return error(Code::kInvalidArgument, "a name has at most ", kMostNameBytes, " bytes, and a port ",
                 kMostTextBytes);
  }
  if (!folder_.empty()) {
    return in_folder(folder_, kind, name, port);
  }
  const std::optional<Address> keeper = Address::parse(keeper_);
  if (!keeper) {
    return error(Code::kSystem, "the job's first rank, which keeps the names, cannot be found");
  }
  Result<std::string> reply = ask(watch_, *keeper, kind, {std::string(name), std::string(port)});
  if (reply.status().code() == Code::kInvalidArgument) {
    return error(Code::kInvalidArgument, reply.status().message(),
                 " in this job; separate jobs need WEFT_NAMES_FOLDER");
  }
  const bool is_an_answer = reply.ok() || reply.status().code() == Code::kMisuse;
  return is_an_answer ? reply
                      : reply.status().within(
                            "the first rank of the first job keeps the names, but cannot be reached");
}

}  // namespace weft::watch
