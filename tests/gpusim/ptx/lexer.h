#pragma once

#include <string_view>

namespace weft::gpusim::ptx {

// Splits PTX into words (with their dots), strings and single punctuation marks. The end is an empty token.
class Lexer {
 public:
  explicit Lexer(std::string_view text);

  std::string_view peek() const { return token_; }
  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);

  // Drops the current token and the rest of its line.
  void skip_line();
  // Drops a brace, its partner and all between them, and returns that text.
  std::string_view skip_braces();
  // The text from the token `first` up to the current one.
  std::string_view text_since(std::string_view first) const;

  [[noreturn]] void fail(std::string_view expected) const;

 private:
  void advance();
  void skip_space();
  void skip_past(std::string_view mark);

  std::string_view rest_;
  std::string_view token_;
};

}  // namespace weft::gpusim::ptx
