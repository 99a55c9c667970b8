#include "tests/gpusim/ptx/lexer.h"

#include <algorithm>

#include "host/base/text.h"
#include "tests/gpusim/ptx/syntax.h"

namespace weft::gpusim::ptx {
namespace {

bool is_word_character(char character) {
  return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
         (character >= '0' && character <= '9') || character == '.' || character == '_' || character == '%' ||
         character == '$';
}

std::size_t token_length(std::string_view text) {
  if (text.starts_with('"')) {
    return std::min(text.find('"', 1), text.size() - 1) + 1;
  }
  std::size_t length = 0;
  while (length < text.size()) {
    if (is_word_character(text[length])) {
      ++length;
    } else if (text.substr(length).starts_with("::")) {
      length += 2;
    } else {
      return std::max<std::size_t>(length, 1);
    }
  }
  return length;
}

}  // namespace

Lexer::Lexer(std::string_view text) : rest_(text) {
  advance();
}

std::string_view Lexer::next() {
  if (token_.empty()) {
    fail("more text");
  }
  const std::string_view token = token_;
  advance();
  return token;
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) {
    return false;
  }
  advance();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) {
    fail(quote(token));
  }
}

void Lexer::skip_line() {
  skip_past("\n");
  advance();
}

std::string_view Lexer::skip_braces() {
  const std::string_view first = token_;
  expect("{");
  for (int depth = 1; depth > 0;) {
    const char mark = next().front();
    if (mark == '{') {
      ++depth;
    } else if (mark == '}') {
      --depth;
    }
  }
  return text_since(first);
}

std::string_view Lexer::text_since(std::string_view first) const {
  return {first.data(), static_cast<std::size_t>(token_.data() - first.data())};
}

void Lexer::fail(std::string_view expected) const {
  const std::string_view line(token_.data(), token_.size() + std::min(rest_.find('\n'), rest_.size()));
  throw Error(concat("expected ", expected, " at ", line.empty() ? "the end" : quote(line.substr(0, 80))));
}

void Lexer::advance() {
  skip_space();
  token_ = rest_.substr(0, token_length(rest_));
  rest_.remove_prefix(token_.size());
}

void Lexer::skip_space() {
  while (!rest_.empty()) {
    if (rest_.front() <= ' ') {
      rest_.remove_prefix(1);
    } else if (rest_.starts_with("//")) {
      skip_past("\n");
    } else if (rest_.starts_with("/*")) {
      skip_past("*/");
    } else {
      return;
    }
  }
}

void Lexer::skip_past(std::string_view mark) {
  const std::size_t position = rest_.find(mark);
  rest_.remove_prefix(position == std::string_view::npos ? rest_.size() : position + mark.size());
}

}  // namespace weft::gpusim::ptx
