"""The plain MXNet code that a fix cell needs around the user's own statements."""

from __future__ import annotations

import ast
from typing import Any, Iterator, Sequence

from mxdtype_nb.diagnose import calls
from mxdtype_nb.fixes.cell import repeatable
from mxdtype_nb.fixes.cell.conversions import Conversion
from mxdtype_nb.fixes.cell.revision import Revision
from mxdtype_nb.fixes.cell.selection import NoCell, Selection
from mxdtype_nb.mx import blocks, holders, models
from mxdtype_nb.mx.holders import Held
from mxdtype_nb.source import recompiling
from mxdtype_nb.source.names import fresh
from mxdtype_nb.source.statements import Statement

_SET_ASIDE = "if {name}.params_initialized:\n    {old} = {name}"
_TAKE_OVER = """\
# The new {name} takes over the parameters of the old.
if not {name}.binded:
    {name}.bind({old}.data_shapes, {old}.label_shapes, {old}.for_training)
{name}.set_params(*{old}.get_params())
del {old}"""
_NEW_WORKERS = """\
{loader}._worker_pool.terminate()  # its workers start anew
{loader}.__init__(
    {loader}._dataset,
    batch_sampler={loader}._batch_sampler,
    batchify_fn={loader}._batchify_fn,
    **{options},
)"""


def resumed(
    revision: Revision, selection: Selection, is_corrected: bool
) -> Iterator[Statement | str]:
    """The statements that the cell runs, with the code that readies the session for them."""
    statements = [*selection.statements, *revision.never_ran]
    first = next((s for s in statements if s in selection.resumed), None)
    is_corrected |= any(s in revision.edited - selection.resumed for s in selection.statements)
    is_corrected |= any(s in revision.added and s.usage.calls_on for s in selection.statements)
    after: dict[Statement, list[str]] = {}
    for name, last in taken_over(revision, selection).items():
        old = fresh(f"previous_{name}", revision.session.variables)
        yield _SET_ASIDE.format(name=name, old=old)
        after.setdefault(last, []).append(_TAKE_OVER.format(name=name, old=old))
    variable, initializing = revision.session.aftermath.initializing
    if any(variable in statement.usage.always_binds for statement in statements):
        initializing = ""
    for statement in statements:
        if initializing and not (statement in revision.added or repeatable.is_cast(statement)):
            yield initializing
            initializing = ""
        if statement is (first or statements[0]):
            yield from _refreshing(revision, statements, is_corrected)
        yield statement
        yield from after.get(statement, ())


def taken_over(revision: Revision, selection: Selection) -> dict[str, Statement]:
    """The Modules that are made anew and keep their parameters, each with its last preparation."""
    found = {}
    for statement in selection.statements:
        for name in statement.usage.binds | statement.usage.calls_on.keys():
            is_binding = name in found and "bind" in statement.usage.calls_on.get(name, ())
            if name in statement.usage.binds or is_binding:
                found[name] = statement
    return {
        name: last for name, last in found.items() if _has_parameters(revision, selection, name)
    }


def _has_parameters(revision: Revision, selection: Selection, name: str) -> bool:
    """Whether it is a Module with parameters that the resumed code does not give it again."""
    module: Any = revision.session.variables.get(name)
    if not models.is_module(module) or not module.params_initialized or not module.binded:
        return False
    givers = [
        statement
        for statement in revision.reached
        if statement.usage.calls_on.get(name, set()) & {"fit", "init_params", "set_params"}
    ]
    return (
        revision.session.aftermath.has_trained or not givers or givers[0] not in selection.resumed
    )


def _refreshing(
    revision: Revision, statements: Sequence[Statement], is_corrected: bool
) -> Iterator[str]:
    """A cached graph and a worker hold old code, and an iterator is where the failure left it."""
    inputs = revision.history.inputs_of(statements)
    remade = set().union(*(statement.usage.always_binds for statement in statements)) - inputs
    seen: set[int] = set()
    for held in holders.walk(revision.session.variables):
        thing = held.thing
        if held.variable in remade or id(thing) in seen:
            continue
        seen.add(id(thing))
        if blocks.is_block(thing) and is_corrected and _needs_a_new_graph(held, inputs):
            line = f"{held.code}.{blocks.hybridize_call(thing)}"
            if all(statement.text != line for statement in statements):
                yield f"{line}  # drops the cached graph"
        elif models.needs_new_workers(thing, is_corrected):
            yield _NEW_WORKERS.format(loader=held.code, options=models.worker_options(thing))
        elif models.is_data_iterator(thing) and held.code in inputs and models.is_used_up(thing):
            reader = next(s for s in statements if held.code in revision.history.reads(s))
            if reader in revision.reached and not reader.text.startswith(f"{held.code}.reset("):
                _check_read_from_start(revision, reader, held.code)
                yield f"{held.code}.reset()  # the failed cell has read from it"


def _check_read_from_start(revision: Revision, reader: Statement, name: str) -> None:
    """A reset goes back too far for code that takes batch by batch after earlier code did."""

    def calls_on_it(statement: Statement) -> set[str]:
        made = revision.history.calls_in(statement) if name in statement.usage.reads else ()
        return {call.spelled_name for call in made}

    if "next" in calls_on_it(reader):
        for earlier in reversed(revision.reached[: revision.reached.index(reader)]):
            if name in earlier.usage.binds or "reset" in calls_on_it(earlier):
                return
            if "next" in calls_on_it(earlier):
                raise NoCell(f"line {reader.line} has taken items from {name}")


def _needs_a_new_graph(held: Held, inputs: set[str]) -> bool:
    outer = [part.thing for part in held.path[:-1] if blocks.is_block(part.thing)]
    if not blocks.hybridize_call(held.thing) or any(map(blocks.hybridize_call, outer)):
        return False
    return held.variable in inputs or blocks.runs_users_code(held.thing)


def undone_casts(revision: Revision, statements: Sequence[Statement]) -> Iterator[str]:
    """A cast that the fix deletes has been made all the same."""
    remade = set().union(*(statement.usage.always_binds for statement in statements))
    for deleted in revision.deleted:
        call = deleted.at(getattr(deleted.node, "value", deleted.node))
        if deleted.usage.binds or deleted.usage.calls_on.keys() & remade:
            continue
        if calls.name_of(call) != "cast" or not call.receiver:
            raise NoCell(f"{deleted.place()} has run, and cannot be undone")
        yield f'{call.receiver.text}.cast("float32")'


def lambdas(revision: Revision, edited: Sequence[Statement]) -> Iterator[Conversion]:
    """An edited lambda has no name by which to update it, so it is reached through its holder."""
    for statement in edited:
        sides = revision.original[statement], statement
        olds, news = ([p for p in s.parts() if isinstance(p.node, ast.Lambda)] for s in sides)
        for old, new in zip(olds, news):
            if ast.dump(old.node) == ast.dump(new.node):
                continue
            for held in holders.walk(revision.session.variables):
                if recompiling.is_compiled_from(held.thing, old.node):
                    yield Conversion(held.variable, f"{held.code}.__code__ = ({new.text}).__code__")
                    break
