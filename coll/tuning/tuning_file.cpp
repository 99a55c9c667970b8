#include "coll/tuning/tuning_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <fstream>
#include <sstream>

#include "host/base/bytes.h"
#include "host/base/descriptor.h"
#include "host/base/join.h"
#include "host/base/read_to_end.h"
#include "host/base/system.h"

namespace weft::coll {
namespace {

constexpr std::int64_t kVersion = 1;
constexpr std::size_t kMostFileBytes = 16 * kMiB;

constexpr std::string_view kHeading = "# ranks nodes collective             from bytes  algorithm";
constexpr std::string_view kStreamPrefix = "stream-";

using Words = std::vector<std::string>;

Words words_of(const std::string& line) {
  std::istringstream stream(line.substr(0, line.find('#')));
  Words words;
  for (std::string word; stream >> word;) {
    words.push_back(word);
  }
  return words;
}

Result<std::int64_t> number_in(const std::string& word, const char* what, std::int64_t least,
                               std::int64_t most) {
  const std::optional<std::int64_t> number = parse_integer(word);
  if (!number || *number < least || *number > most) {
    return error(Code::kInvalidArgument, what, " is ", quote(word), ", but must be a whole number from ",
                 least, " to ", most);
  }
  return *number;
}

// Takes the lines that are not empty, in order.
class Parser {
 public:
  explicit Parser(std::string_view processor) : processor_(processor) {}

  Status take(const Words& words, int line) {
    switch (next_) {
      case Next::kHeader:
        next_ = Next::kProcessor;
        return take_header(words);
      case Next::kProcessor:
        next_ = Next::kRule;
        return take_processor(words);
      case Next::kRule:
        return words[0] == "gpu" ? take_gpu(words, line) : take_rule(words);
      default:
        return error(Code::kInvalidArgument, "there is more after the line 'end'");
    }
  }

  Result<Tuning> finish() {
    if (next_ != Next::kNothing) {
      return error(Code::kInvalidArgument, "the file is cut short: it has no line 'end'");
    }
    return std::move(tuning_);
  }

 private:
  enum class Next { kHeader, kProcessor, kRule, kNothing };

  static Status take_header(const Words& words) {
    if (words.size() != 2 || words[0] != "weft-tuning") {
      return error(Code::kInvalidArgument, "this is no tuning file, which starts with 'weft-tuning ",
                   kVersion, "' in UTF-8");
    }
    if (parse_integer(words[1]) != kVersion) {
      return error(Code::kMismatch, "the format's version is ", quote(words[1]),
                   ", but this Weft reads only ", kVersion);
    }
    return {};
  }

  Status take_processor(const Words& words) const {
    if (words[0] != "processor") {
      return error(Code::kInvalidArgument, "it has ", quote(words[0]), " in the place of 'processor'");
    }
    if (const std::string named = join(std::span(words).subspan(1), " "); named != processor_) {
      return error(Code::kMismatch, "it was measured on ", quote(named), ", but this processor is ",
                   quote(processor_), "; run 'weft tune' here");
    }
    return {};
  }

  // No GPU is known yet, so the first stream-ordered call that a rule decides checks it.
  Status take_gpu(const Words& words, int line) {
    if (words.size() == 1 || !tuning_.gpu().name.empty()) {
      return error(Code::kInvalidArgument, "there can be one line 'gpu', with the GPU's name");
    }
    tuning_.set_gpu({join(std::span(words).subspan(1), " "), line});
    return {};
  }

  Status take_rule(const Words& words) {
    if (words == Words{"end"}) {
      next_ = Next::kNothing;
      return {};
    }
    if (words.size() != 5) {
      return error(Code::kInvalidArgument,
                   "a rule has 5 words (ranks, nodes, collective, bytes, algorithm), not ", words.size());
    }
    Result<std::int64_t> ranks = number_in(words[0], "the count of ranks", 1, INT_MAX);
    WEFT_TRY(ranks.status());
    Result<std::int64_t> nodes = number_in(words[1], "the count of nodes", 1, *ranks);
    WEFT_TRY(nodes.status());
    const bool on_streams = words[2].starts_with(kStreamPrefix);
    Result<Collective::Kind> kind = kind_named(words[2].substr(on_streams ? kStreamPrefix.size() : 0));
    WEFT_TRY(kind.status());
    Result<std::int64_t> from_bytes = number_in(words[3], "the size", 0, INT64_MAX);
    WEFT_TRY(from_bytes.status());
    Result<Method> method = on_streams ? Method::named_for_streams(words[4]) : Method::named(*kind, words[4]);
    WEFT_TRY(method.status());
    const Tuning::Key key{{static_cast<int>(*ranks), static_cast<int>(*nodes), on_streams},
                          *kind,
                          static_cast<std::size_t>(*from_bytes)};
    return tuning_.add(key, *method) ? Status()
                                     : error(Code::kInvalidArgument, "an earlier rule is for the same calls");
  }

  std::string_view processor_;
  Next next_ = Next::kHeader;
  Tuning tuning_;
};

std::string padded(std::string text, std::size_t width) {
  text.resize(std::max(width, text.size() + 1), ' ');
  return text;
}

Status write_all(const std::string& path, std::string_view text) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  while (file && !text.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(file.get(), text.data(), text.size()));
    if (written < 0) {
      break;
    }
    text.remove_prefix(static_cast<std::size_t>(written));
  }
  return text.empty() && fsync(file.get()) == 0 ? Status()
                                                : errno_error(concat("cannot write ", quote(path)));
}

std::string name_of_file(const std::string& path) {
  return concat("the tuning file ", quote(path));
}

Result<std::string> read_text(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::optional<std::string> text = read_to_end(file, kMostFileBytes);
  if (!text) {
    return errno_error(concat("cannot read ", name_of_file(path)));
  }
  if (text->size() > kMostFileBytes) {
    return error(Code::kInvalidArgument, name_of_file(path), " is larger than the limit of ", kMostFileBytes,
                 " bytes");
  }
  return std::move(*text);
}

std::string comments_in(const std::string& text) {
  std::string comments;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (const std::size_t start = line.find('#');
        start != std::string::npos &&
        words_of(line.substr(start + 1)) != words_of(std::string(kHeading.substr(1)))) {
      comments += line.substr(start) + '\n';
    }
  }
  return comments;
}

struct Draft {
  std::string path;
  std::string target;  // behind any symbolic link
};

Result<Draft> write_draft(const std::string& path, const Tuning& measured) {
  std::array<char, PATH_MAX> resolved{};
  struct stat facts {};
  const bool exists =
      realpath(path.c_str(), resolved.data()) != nullptr && stat(resolved.data(), &facts) == 0;
  if (exists && access(path.c_str(), W_OK) != 0) {
    return errno_error(concat("cannot write ", quote(path)));
  }
  Result<std::string> old_text = exists ? read_text(path) : std::string();
  Result<Tuning> tuning = exists ? read_tuning_file(path) : Tuning();
  if (!tuning.ok() || !old_text.ok()) {
    const Status& cause = tuning.ok() ? old_text.status() : tuning.status();
    return error(cause.code(), cause.message(), "; it is left as it is, so name another file");
  }
  if (const Status same = tuning->check_gpu(measured.gpu().name); !same.ok()) {
    return error(same.code(), name_of_file(path), ": ", same.message(), "; name another file");
  }
  tuning->overlay(measured);
  Draft draft{.target = exists ? resolved.data() : path};
  draft.path = concat(draft.target, '.', random_bits() % 1000000000, ".tmp");
  if (Status written =
          write_all(draft.path, format_tuning(*tuning, this_processor(), comments_in(*old_text)));
      !written.ok()) {
    unlink(draft.path.c_str());
    return written;
  }
  if (exists) {
    chmod(draft.path.c_str(), facts.st_mode & ACCESSPERMS);
  }
  return draft;
}

}  // namespace

std::string this_processor() {
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line);) {
    if (line.starts_with("model name") || line.starts_with("CPU part")) {
      return join(words_of(line.substr(line.find(':') + 1)), " ");
    }
  }
  return "unknown";
}

std::string format_tuning(const Tuning& tuning, std::string_view processor, std::string_view comments) {
  const std::string gpu = tuning.gpu().name.empty() ? "" : concat("gpu ", tuning.gpu().name, '\n');
  std::string text =
      concat("weft-tuning ", kVersion, "\nprocessor ", processor, '\n', gpu, comments, '\n', kHeading, '\n');
  for (const auto& [key, method] : tuning.rules()) {
    text += concat("  ", padded(concat(key.team.ranks), 6), padded(concat(key.team.nodes), 6),
                   padded(concat(key.team.on_streams ? kStreamPrefix : "", name_of(key.kind)), 23),
                   padded(concat(key.from_bytes), 12), method.name(), '\n');
  }
  return text + "end\n";
}

Result<Tuning> parse_tuning(std::string_view text, std::string_view processor) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::istringstream lines(
      std::string(text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0)));
  Parser parser(processor);
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    const Words words = words_of(line);
    if (const Status taken = words.empty() ? Status() : parser.take(words, number); !taken.ok()) {
      return taken.within(concat("line ", number));
    }
  }
  Result<Tuning> tuning = parser.finish();
  return tuning.ok() ? std::move(tuning) : tuning.status().within(concat("line ", number + 1));
}

Result<Tuning> read_tuning_file(const std::string& path) {
  Result<std::string> text = read_text(path);
  WEFT_TRY(text.status());
  Result<Tuning> tuning = parse_tuning(*text, this_processor());
  return tuning.ok() ? std::move(tuning) : tuning.status().within(name_of_file(path));
}

Status update_tuning_file(const std::string& path, const Tuning& measured) {
  Result<Draft> draft = write_draft(path, measured);
  WEFT_TRY(draft.status());
  if (std::rename(draft->path.c_str(), draft->target.c_str()) != 0) {
    return errno_error(concat("cannot replace ", quote(path), ", so the result is in ", quote(draft->path)));
  }
  return {};
}

Status check_tuning_file_can_change(const std::string& path, const Tuning& measured) {
  Result<Draft> draft = write_draft(path, measured);
  if (draft.ok()) {
    unlink(draft->path.c_str());
  }
  return draft.status();
}

Result<Tuning> load_tuning(const Settings& settings) {
  Result<Tuning> tuning = settings.tuning_file.empty() ? Tuning() : read_tuning_file(settings.tuning_file);
  WEFT_TRY(tuning.status());
  if (const Status forced = tuning->force(settings.coll_algorithm); !forced.ok()) {
    return forced.within("WEFT_COLL_ALGORITHM");
  }
  return tuning;
}

}  // namespace weft::coll
