"""Writes names.h: what the rules call MPI's constants. It is the same for every ABI."""

from __future__ import annotations

from .tables import Tables, camel_case


def error_enumerator(name: str) -> str:
    return "k" + camel_case(name.replace("MPIX_", "MPI_").replace("_ERR_", "_"))


def _symbols(tables: Tables) -> list[str]:
    symbols = tables.symbols()
    return [
        "namespace symbol {",
        *(f"constexpr Integer k{camel_case(name)} = kFirstSymbol + {i};" for i, name in enumerate(symbols)),
        "}",
        "inline constexpr std::string_view kSymbolNames[] = {",
        *(f'  "{name}",' for name in symbols),
        "};",
    ]


def _handles(tables: Tables) -> list[str]:
    lines = []
    for kind, handles in tables.handles.items():
        handle_type = f"{camel_case(kind)}Handle"
        lines += [
            "namespace predefined {",
            *(f"constexpr {handle_type} k{camel_case(each.name)}{{{i}}};" for i, each in enumerate(handles)),
            "}",
            f"template <> struct Predefined<Kind::k{camel_case(kind)}> {{",
            "  static constexpr std::string_view kNames[] = {",
            *(f'    "{handle.name}",' for handle in handles),
            "  };",
            "};",
        ]
    return lines


def _errors(tables: Tables) -> list[str]:
    return [
        "enum class ErrorClass : std::int32_t {",
        *(f"  {error_enumerator(name)}," for name in tables.error_texts),
        "};",
        "inline constexpr struct { std::string_view name, text; } kErrorClasses[] = {",
        *(f'  {{"{name}", "{text}"}},' for name, text in tables.error_texts.items()),
        "};",
    ]


def names_header(tables: Tables) -> str:
    lines = [
        "#pragma once",
        "#include <string_view>",
        '#include "mpi_shim/rules/handle.h"',
        "namespace weft::mpi {",
        *_symbols(tables),
        *_handles(tables),
        *_errors(tables),
        "}",
    ]
    return "\n".join(lines)
