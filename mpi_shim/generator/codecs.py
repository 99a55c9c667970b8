"""Writes the part of an ABI's entry points that says how it spells each kind of value."""

from __future__ import annotations

from .headers import exported_object
from .tables import Kind, Tables, camel_case


def codec_name(kind: Kind) -> str:
    return "TokenCodec" if kind.form == "token" else f"{camel_case(kind.name)}Codec"


def _integer_codec(kind: Kind, known: set[str]) -> str:
    symbols = [f"Symbol<symbol::k{camel_case(name)}, {name}>" for name in kind.symbols if name in known]
    return f"using {codec_name(kind)} = IntegerCodec<{', '.join(symbols)}>;"


def _handle_map(tables: Tables, kind: str, abi: str) -> list[str]:
    entries = []
    for handle in tables.handles[kind]:
        if abi in handle.values:
            exported = exported_object(handle.values[abi])
            number = exported[1] if exported else f"static_cast<int>(bits_of({handle.name}))"
            entries.append(f"  {{predefined::k{camel_case(handle.name)}, bits_of({handle.name}), {number}}},")
    enumerator = f"Kind::k{camel_case(kind)}"
    return [
        f"template <> const HandleMap<{enumerator}> HandleMap<{enumerator}>::kInstance = {{",
        *entries,
        "};",
    ]


def codecs_header(tables: Tables, abi: str) -> str:
    known = {constant.name for constant in tables.constants if abi in constant.values}
    lines = [
        "#pragma once",
        '#include "mpi_shim/abi/codecs.h"',
        "namespace weft::mpi::abi {",
        *(_integer_codec(kind, known) for kind in tables.kinds.values() if kind.form == "integer"),
    ]
    for name in map(camel_case, tables.handles):
        lines.append(f"template <> const HandleMap<Kind::k{name}> HandleMap<Kind::k{name}>::kInstance;")
        lines.append(f"using {name}Codec = HandleCodec<Kind::k{name}>;")
    return "\n".join([*lines, "}"])


def objects_source(tables: Tables, abi: str) -> str:
    """Defines the exported objects whose addresses are handles."""
    definitions = [
        f"{handle.c_type}_object {exported[0]};"
        for handles in tables.handles.values()
        for handle in handles
        if (exported := exported_object(handle.values.get(abi, "")))
    ]
    return "\n".join(['#include "generated_extensions.h"', *definitions])


def values_source(tables: Tables, abi: str) -> str:
    """Defines what codecs.h declares."""
    lines = [
        '#include "generated_codecs.h"',
        "namespace weft::mpi::abi {",
        *(line for kind in tables.handles for line in _handle_map(tables, kind, abi)),
        "const ErrorCodec::Codes ErrorCodec::kCodes = {",
        *(f"  {error.name if abi in error.values else 'kAbsent'}," for error in tables.errors),
        "};",
        "}",
    ]
    return "\n".join(lines)
