#include "host/bootstrap/pmi_message.h"

#include "host/base/split.h"

namespace weft {

Result<PmiMessage> PmiMessage::parse(std::string_view line) {
  if (line.size() > kMaxLineBytes) {
    return error(Code::kInvalidArgument, "a PMI line of ", line.size(), " bytes is over the limit of ",
                 kMaxLineBytes);
  }
  PmiMessage message;
  for (const std::string& word : split_at(line, ' ')) {
    const std::size_t equals = word.find('=');
    if (equals != std::string::npos) {
      message.fields_.emplace_back(word.substr(0, equals), word.substr(equals + 1));
    } else if (!word.empty() && !message.fields_.empty()) {
      message.fields_.back().second += concat(' ', word);  // free text, such as an abort's message
    }
  }
  if (message.fields_.empty() || message.fields_.front().first != "cmd") {
    return error(Code::kInvalidArgument, "the PMI line ", quote(line.substr(0, 80)),
                 " does not start with cmd=");
  }
  return message;
}

std::optional<std::string_view> PmiMessage::find(std::string_view key) const {
  for (const auto& [name, value] : fields_) {
    if (name == key) {
      return value;
    }
  }
  return std::nullopt;
}

}  // namespace weft
