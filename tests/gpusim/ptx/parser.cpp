#include "tests/gpusim/ptx/parser.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "tests/gpusim/ptx/lexer.h"

namespace weft::gpusim::ptx {
namespace {

bool is_number(std::string_view token) {
  return !token.empty() && token.front() >= '0' && token.front() <= '9';
}

bool has_prefix(std::string_view token, char letter) {
  return token.size() > 2 && token[0] == '0' && (token[1] | ' ') == letter;
}

// An integer, or the bits of a float that is written as 0f... or 0d...
std::uint64_t parse_unsigned(Lexer& lexer) {
  std::string_view digits = lexer.peek();
  int base = digits.starts_with('0') ? 8 : 10;
  if (has_prefix(digits, 'x') || has_prefix(digits, 'f') || has_prefix(digits, 'd') ||
      has_prefix(digits, 'b')) {
    base = has_prefix(digits, 'b') ? 2 : 16;
    digits.remove_prefix(2);
  }
  if (digits.ends_with('U')) {
    digits.remove_suffix(1);
  }
  std::uint64_t number = 0;
  const auto parsed = std::from_chars(digits.begin(), digits.end(), number, base);
  if (parsed.ec != std::errc() || parsed.ptr != digits.end()) {
    lexer.fail("a number");
  }
  lexer.next();
  return number;
}

Operand parse_number(Lexer& lexer) {
  const bool negative = lexer.accept("-");
  const std::string_view token = lexer.peek();
  double value = 0;
  if (token.find('.') != std::string_view::npos) {
    if (std::from_chars(token.begin(), token.end(), value).ptr != token.end()) {
      lexer.fail("a number");
    }
    lexer.next();
  } else if (has_prefix(token, 'd')) {
    value = std::bit_cast<double>(parse_unsigned(lexer));
  } else {
    const std::uint64_t number = parse_unsigned(lexer);
    return {.number = negative ? 0 - number : number};
  }
  return {.kind = Operand::kDouble, .number = std::bit_cast<std::uint64_t>(negative ? -value : value)};
}

Operand parse_operand(Lexer& lexer);

std::vector<Operand> parse_operands(Lexer& lexer, std::string_view closer) {
  std::vector<Operand> operands;
  if (lexer.accept(closer)) {
    return operands;
  }
  do {
    operands.push_back(parse_operand(lexer));
  } while (lexer.accept(","));
  lexer.expect(closer);
  return operands;
}

Operand parse_operand(Lexer& lexer) {
  if (lexer.accept("{")) {
    return {.kind = Operand::kList, .items = parse_operands(lexer, "}")};
  }
  if (lexer.accept("(")) {
    return {.kind = Operand::kList, .items = parse_operands(lexer, ")")};
  }
  if (lexer.accept("[")) {
    Operand address = parse_operand(lexer);
    lexer.expect("]");
    return address;
  }
  if (lexer.peek() == "-" || is_number(lexer.peek())) {
    return parse_number(lexer);
  }
  Operand operand;
  operand.negated = lexer.accept("!");
  operand.name = lexer.next();
  if (lexer.accept("+") || lexer.peek() == "-") {
    operand.number = parse_number(lexer).number;
  } else if (lexer.accept("|")) {
    return {.kind = Operand::kList, .items = {operand, parse_operand(lexer)}};
  }
  return operand;
}

bool starts_declaration(std::string_view token) {
  return token.starts_with('.') && find_space(token.substr(1, token.find('.', 1) - 1));
}

// Reads ".shared .align 4 .b8". Inline assembly may leave out the spaces.
Variable parse_qualifiers(Lexer& lexer) {
  Variable variable;
  bool describes_pointee = false;
  while (lexer.peek().starts_with('.')) {
    for (std::string_view words = lexer.next(); !words.empty();) {
      const std::string_view word = words.substr(1, words.find('.', 1) - 1);
      words.remove_prefix(word.size() + 1);
      if (word == "ptr") {
        describes_pointee = true;
      } else if (word == "attribute") {
        variable.is_managed = lexer.accept("(") && lexer.accept(".managed") && lexer.accept(")");
      } else if (word == "align") {
        const std::uint64_t alignment = parse_unsigned(lexer);
        variable.alignment = describes_pointee ? variable.alignment : alignment;
      } else if (const auto space = find_space(word)) {
        variable.space = describes_pointee ? variable.space : *space;
      } else if (const auto type = find_type(word)) {
        variable.type = *type;
      } else {
        throw Error("unknown qualifier ." + std::string(word));
      }
    }
  }
  variable.size_bytes = variable.type.bytes();
  variable.alignment = std::max({variable.alignment, variable.size_bytes, std::size_t{1}});
  return variable;
}

Variable parse_declarator(Lexer& lexer, Variable variable) {
  variable.name = lexer.next();
  if (lexer.accept("<")) {
    variable.is_range = true;
    parse_unsigned(lexer);
    lexer.expect(">");
  }
  while (lexer.accept("[")) {
    variable.size_bytes *= lexer.peek() == "]" ? 0 : parse_unsigned(lexer);
    lexer.expect("]");
  }
  if (lexer.accept("=")) {
    const Operand value = parse_operand(lexer);
    variable.initial_values = value.kind == Operand::kList ? value.items : std::vector{value};
    variable.size_bytes =
        std::max(variable.size_bytes, variable.initial_values.size() * variable.type.bytes());
  }
  return variable;
}

void parse_declaration(Lexer& lexer, std::vector<Variable>& variables) {
  const Variable qualifiers = parse_qualifiers(lexer);
  do {
    variables.push_back(parse_declarator(lexer, qualifiers));
  } while (lexer.accept(","));
  lexer.expect(";");
}

std::vector<Variable> parse_parameters(Lexer& lexer) {
  std::vector<Variable> parameters;
  if (!lexer.accept("(") || lexer.accept(")")) {
    return parameters;
  }
  do {
    parameters.push_back(parse_declarator(lexer, parse_qualifiers(lexer)));
  } while (lexer.accept(","));
  lexer.expect(")");
  return parameters;
}

Function parse_function(Lexer& lexer) {
  Function function;
  function.is_kernel = lexer.next() == ".entry";
  function.results = parse_parameters(lexer);
  function.name = lexer.next();
  function.parameters = parse_parameters(lexer);
  while (lexer.peek() != "{" && lexer.peek() != ";") {
    if (lexer.accept(".maxntid")) {
      function.most_threads = 1;
      do {
        *function.most_threads *= parse_unsigned(lexer);
      } while (lexer.accept(","));
    } else if (lexer.accept(".minnctapersm") || lexer.accept(".maxnreg")) {
      parse_unsigned(lexer);
    } else if (!lexer.accept(".noreturn")) {
      lexer.fail("a function's body");
    }
  }
  if (!lexer.accept(";")) {
    function.body = lexer.skip_braces();
  }
  return function;
}

std::vector<Statement> parse_scope(Lexer& lexer);

Statement parse_statement(Lexer& lexer) {
  Statement statement;
  const std::string_view first = lexer.peek();
  if (first == "{") {
    statement.kind = Statement::kScope;
    statement.children = parse_scope(lexer);
    return statement;
  }
  if (starts_declaration(first)) {
    statement.kind = Statement::kDeclaration;
    parse_declaration(lexer, statement.variables);
    return statement;
  }
  if (lexer.accept("@")) {
    statement.guard = parse_operand(lexer);
  }
  statement.name = lexer.next();
  if (lexer.accept(":")) {
    statement.kind = lexer.accept(".branchtargets") ? Statement::kBranchTargets : Statement::kLabel;
  }
  if (statement.kind != Statement::kLabel) {
    statement.operands = parse_operands(lexer, ";");
    statement.text = lexer.text_since(first);
  }
  return statement;
}

std::vector<Statement> parse_scope(Lexer& lexer) {
  std::vector<Statement> statements;
  lexer.expect("{");
  while (!lexer.accept("}")) {
    if (lexer.peek() == ".loc") {
      lexer.skip_line();
    } else if (lexer.accept(".pragma")) {
      parse_operands(lexer, ";");
    } else if (!lexer.accept(";")) {
      statements.push_back(parse_statement(lexer));
    }
  }
  return statements;
}

}  // namespace

Module parse_module(std::string_view text) {
  Module module;
  Lexer lexer(text);
  if (lexer.peek() != ".version") {
    lexer.fail(".version");
  }
  while (!lexer.peek().empty()) {
    const std::string_view token = lexer.peek();
    if (token == ".version" || token == ".target" || token == ".address_size" || token == ".file") {
      lexer.skip_line();
    } else if (token == ".visible" || token == ".extern" || token == ".weak") {
      lexer.next();
    } else if (lexer.accept(".section")) {
      lexer.next();
      lexer.skip_braces();
    } else if (token == ".entry" || token == ".func") {
      const Function function = parse_function(lexer);
      if (Function& known = module.functions[function.name]; known.body.empty()) {
        known = function;
      }
    } else if (starts_declaration(token)) {
      parse_declaration(lexer, module.variables);
    } else {
      lexer.fail("a function or a variable");
    }
  }
  return module;
}

std::vector<Statement> parse_body(const Function& function) {
  Lexer lexer(function.body);
  return parse_scope(lexer);
}

}  // namespace weft::gpusim::ptx
