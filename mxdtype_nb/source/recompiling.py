"""Find the text of code whose file name or line numbers do not lead to it.

``%%time`` keeps no source. ``%autoreload`` compiles a changed function alone, from text of its own
making, and leaves the others with the line numbers that they had. So the likely text is compiled
again, and the instructions are compared.
"""

from __future__ import annotations

import ast
import contextlib
import difflib
import dis
import functools
import linecache
import re
import warnings
from types import CodeType, FunctionType
from typing import Any, Iterator, NamedTuple, Sequence

from mxdtype_nb.source.documents import TIMED, TIMEIT, Document, split_lines

_FOR_LAYOUT = ("NOP", "EXTENDED_ARG")  # these come and go with the line breaks
_JUMPS = {*dis.hasjrel, *dis.hasjabs}


class Instruction(NamedTuple):
    """An instruction, as a frame gives it."""

    code: CodeType
    offset: int
    line: int


def timed_source(code: CodeType, cells: Sequence[Document]) -> tuple[Document | None, int]:
    """The latest cell of which a magic makes this code, and its line; 0 for all of the cell."""
    for cell in reversed(cells):
        for line in cell.timed_lines:
            if _is_timed_from(code, cell.python_lines[line - 1].strip()):
                return cell, line
        if any(_is_timed_from(code, statement) for statement in _other_timed_lines(cell)):
            break  # the frame outside this one leads to the line of the magic
        is_its_magic = cell.is_under_timeit == (code.co_filename == TIMEIT)
        if (
            cell.is_under_a_magic
            and is_its_magic
            and _is_timed_from(code, cell.python.lstrip("\n"))
        ):
            return cell, 0
    return None, 0


def _other_timed_lines(cell: Document) -> Iterator[str]:
    """What follows each ``%prun`` or ``x = %time``, with and without what may be options."""
    for line in cell.plain_lines:
        found = re.search(r"(?<!%)%(?:time|timeit|prun) +(.+)", line)
        words = found[1].split(" ") if found else []
        yield from (" ".join(words[start:]) for start in range(len(words)))


def _is_timed_from(code: CodeType, python: str) -> bool:
    body = _parsed(python).body
    if code.co_filename == TIMEIT:  # it puts the statements into a loop of its own
        own = {*code.co_names, *code.co_varnames, *code.co_cellvars, *code.co_freevars}
        written = {
            name for other in _codes(ast.Module(body, []), "")[:1] for name in other.co_names
        }
        return bool(written) and (written <= own or code.co_name != "inner")
    trees = [ast.Module(body, []), ast.Module(body[:-1], []), *_last_value(body)]
    fresh = (fresh for tree in trees for fresh in _codes(tree, code.co_filename))
    return any(are_alike(code, other) and _lines(code) == _lines(other) for other in fresh)


def in_cell(position: Instruction, cell: Document) -> Instruction:
    """The same instruction, in code that `executing` can follow to the cell's text."""
    code = position.code
    if code.co_filename == TIMEIT:
        return position
    if code.co_filename in TIMED:
        python = cell.python.lstrip("\n")
        filename = f"<timed {hash(python):x}>"  # all timed cells share their own
        linecache.cache[filename] = (len(python), None, split_lines(python), filename)
        return _in_module(position._replace(code=code.replace(co_filename=filename)), slice(None))
    is_value = any(are_alike(code, fresh) for fresh in _of_value(cell))
    return _in_module(position, slice(-1, None)) if is_value else position


def _in_module(position: Instruction, statements: slice) -> Instruction:
    """The same instruction in its whole statement, which `executing` needs before Python 3.11."""
    code = position.code
    if code.co_name != "<module>" or hasattr(code, "co_positions"):
        return position
    body = _parsed("".join(linecache.getlines(code.co_filename))).body[statements]
    if fresh := next(iter(_codes(ast.Module(body, []), code.co_filename)), None):
        ours, theirs = (list(zip(_outline(side), _lines(side))) for side in (code, fresh))
        index = _index(position)
        for old, new, size in difflib.SequenceMatcher(
            None, ours, theirs, False
        ).get_matching_blocks():
            if old <= index < old + size:
                return _position(fresh, new + index - old)
    return position


def in_current_text(position: Instruction, file: Document) -> Instruction | None:
    """The same instruction in `file` as it is now; None unless just one function there is alike."""
    code = position.code
    alike = [fresh for fresh in _of_whole_file(file, code.co_filename) if are_alike(code, fresh)]
    if any(_layout(fresh) == _layout(code) for fresh in alike):
        return position
    alike = alike or [f for f in _of_each_definition(file, code.co_filename) if are_alike(code, f)]
    if len(alike) > 1:
        alike = [fresh for fresh in alike if _full_name(fresh) == _full_name(code)]
    return _position(alike[0], _index(position)) if len(alike) == 1 else None


def is_compiled_from(function: object, node: ast.Lambda) -> bool:
    if not isinstance(function, FunctionType):
        return False
    return any(are_alike(function.__code__, code) for code in _codes(ast.Expression(node), "")[1:2])


def _index(position: Instruction) -> int:
    return max(0, sum(part.offset <= position.offset for part in _instructions(position.code)) - 1)


def _position(code: CodeType, index: int) -> Instruction:
    return Instruction(code, _instructions(code)[index].offset, _lines(code)[index])


def _parsed(python: str) -> ast.Module:
    return Document("", python, python, {}).tree


def _last_value(body: Sequence[ast.stmt]) -> list[ast.Expression]:
    return [ast.Expression(last.value) for last in body[-1:] if isinstance(last, ast.Expr)]


@functools.lru_cache(maxsize=16)
def _of_value(cell: Document) -> list[CodeType]:
    return [code for tree in _last_value(cell.tree.body) for code in _codes(tree, cell.name)[:1]]


@functools.lru_cache(maxsize=16)
def _of_whole_file(file: Document, filename: str) -> list[CodeType]:
    return _codes(file.tree, filename)


@functools.lru_cache(maxsize=16)
def _of_each_definition(file: Document, filename: str) -> list[CodeType]:
    """Each definition's code by itself, which without the imports has other instructions."""
    alone = (ast.Module([node], []) for node in _outermost_definitions(file.tree))
    return [code for tree in alone for code in _codes(tree, filename)[1:]]


def _outermost_definitions(node: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            yield child
        else:
            yield from _outermost_definitions(child)


def _codes(tree: Any, filename: str) -> list[CodeType]:
    """That of the tree, and then those of all that it defines."""
    mode, found = "eval" if isinstance(tree, ast.Expression) else "exec", []
    with contextlib.suppress(SyntaxError, ValueError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the user has seen them once
        found.append(compile(tree, filename, mode, dont_inherit=True))
    for code in found:
        found += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return found


def are_alike(first: CodeType, second: CodeType) -> bool:
    """Whether they have the same instructions, wherever their lines lie."""
    return first.co_name == second.co_name and _outline(first) == _outline(second)


@functools.lru_cache(maxsize=256)
def _outline(code: CodeType) -> list[tuple[str, str]]:
    def argument(part: dis.Instruction) -> str:
        is_placed = part.opcode in _JUMPS or isinstance(part.argval, CodeType)
        return "" if is_placed else repr(part.argval)

    return [(part.opname, argument(part)) for part in _instructions(code)]


def _instructions(code: CodeType) -> list[dis.Instruction]:
    return [part for part in dis.get_instructions(code) if part.opname not in _FOR_LAYOUT]


def _lines(code: CodeType) -> list[int]:
    """That of each of its `_instructions`."""
    starts, lines, line = dict(dis.findlinestarts(code)), [], code.co_firstlineno
    for part in dis.get_instructions(code):
        line = starts.get(part.offset) or line
        if part.opname not in _FOR_LAYOUT:
            lines.append(line)
    return lines


def _full_name(code: CodeType) -> object:
    return getattr(code, "co_qualname", code.co_firstlineno)  # Python 3.11 brought the name


def _layout(code: CodeType) -> list[object]:
    return [*dis.findlinestarts(code), *getattr(code, "co_positions", list)()]
