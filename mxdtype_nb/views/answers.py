"""The kernel's side of the inspector: an answer to each question that the browser asks.

What the user has opened, selected and tried is kept in the browser and comes with every question,
so two views of one widget never disturb each other.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import TYPE_CHECKING, Any, Dict, Tuple

from markupsafe import Markup

from mxdtype_nb import words
from mxdtype_nb.errors import InputError
from mxdtype_nb.records.diagram import Outcome
from mxdtype_nb.records.explorer import Explorer
from mxdtype_nb.records.finding import Fix, Results
from mxdtype_nb.records.plan import Measured
from mxdtype_nb.views import markup, phrases, what_if
from mxdtype_nb.views.composing import compose
from mxdtype_nb.views.details import details
from mxdtype_nb.views.index import IndexedDiagram, State
from mxdtype_nb.views.outline import Outline, span
from mxdtype_nb.views.page import to_page
from mxdtype_nb.views.svg import draw

if TYPE_CHECKING:
    from mxdtype_nb.views.listing import Listing

Json = Dict[str, Any]
Choices = Tuple[Tuple[str, str], ...]  # of a what-if: each target's key, with its dtype


class Answers:
    """A question holds `finding`, `opened`, `selected`, `fix` and `choices`, where they apply."""

    def __init__(self, report: Results, explorer: Explorer | None) -> None:
        self._report, self._explorer = report, explorer
        self._codes: list[Fix] = []  # that what-ifs and plans have been given
        self._code_for: dict[Choices, Fix] = {}
        self._flow = IndexedDiagram(report)
        self._targets = what_if.Targets(self._flow)
        recent = functools.lru_cache(maxsize=4)
        self._outline = recent(self._make_outline)
        self._state = recent(self._make_state)
        self._listing = recent(self._make_listing)

    def answer(self, topic: str, question: Json) -> Json:
        """Raises InputError with what to tell the user."""
        return {
            "start": self._start,
            "finding": self._finding,
            "view": self._view,
            "details": self._details,
            "accepts": self._accepts,
            "table": self._table,
            "search": self._search,
            "what_if": self._what_if,
            "code": self._code,
            "plan": self._plan,
            "try": self._try,
            "changes": self._changes,
            "write": self._write,
            "save": self._save,
        }[topic](question)

    def _start(self, _: Json) -> Json:
        if self._report.plan:
            return {"html": self._shown_plan(self._report), "hasGraph": False}
        html = markup.render(
            "inspector.html",
            report=self._report,
            targets=self._targets.listed() if self._explorer else None,
            dtypes=what_if.DTYPES,
            island=what_if.ISLAND,
            can_plan=self._explorer and self._explorer.has_inputs,
        )
        return {"html": html, "hasGraph": True, "findings": len(self._report.findings)}

    def _finding(self, question: Json) -> Json:
        index = question.get("finding", 0)
        finding = self._report.findings[index] if self._report.findings else None
        fault = self._outline(index).fault
        heading, is_live = phrases.heading(self._report, index), self._explorer is not None
        return {
            "headline": markup.part("headline", heading),
            "facts": markup.part("facts", finding, heading.notes),
            "fixes": markup.part("fixes", finding, index, True, True, True, is_live)
            if finding
            else "",
            "fault": None if fault is None else f"n{fault}",
        }

    def _view(self, question: Json) -> Json:
        """The drawing. `opened` is a list of ids, "all" or None; `reveal` is an id to bring out."""
        outline, state = self._seen(question)
        asked = question.get("opened")
        opened = outline.first_view() if asked is None else set(outline.groups)
        if isinstance(asked, list):
            opened = set(asked)
        if "unfold" in question:
            opened |= outline.with_wrappers(question["unfold"])
        revealed = self._reveal(outline, question.get("reveal"), opened)
        picture = compose(outline, opened, state)
        if (
            revealed
            and revealed.startswith("t")
            and all(b.selects != revealed for b in picture.boxes)
        ):
            revealed = f"n{self._flow.home(self._flow.graph.tensors[int(revealed[1:])].id)}"
        reply: Json = {"opened": sorted(opened), "revealed": revealed, "svg": "", "tree": ""}
        reply["failing"] = len(state.failing())
        reply["legend"] = markup.part("legend", picture)
        try:
            reply["svg"] = draw(picture, foldable=True).svg if picture.boxes else ""
        except InputError as error:
            if question.get("drawn"):
                raise  # the browser keeps the drawing that it has
            reply["tree"] = markup.part("tree", picture, str(error))
        return reply

    def _reveal(self, outline: Outline, key: str | None, opened: set[str]) -> str | None:
        """Open what hides a node, group or tensor, and give the id under which it is drawn."""
        if key is None:
            return None
        if key in outline.groups:
            around = outline.around(outline.groups[key].start)
            opened.update(around[: around.index(key)])
            return key
        node: int | None = int(key[1:])
        if key.startswith("t"):
            tensor = self._flow.graph.tensors[int(key[1:])].id
            node = self._flow.home(tensor)
            key = key if self._flow.is_source(tensor) else f"n{node}"
        if node is None:
            raise InputError("No operator in the graph uses this array.")
        opened.update(outline.around(node))
        return key

    def _details(self, question: Json) -> Json:
        outline, state = self._seen(question)
        key = target = question["selected"]
        if key in outline.groups:
            target = self._targets.of_block(outline.groups[key].path)
        elif key.startswith("n"):
            block = self._flow.nodes[int(key[1:])].block
            target = self._targets.of_node(int(key[1:])) or self._targets.of_block(block)
        chosen = self._targets.by_key.get(target)
        return {
            "html": details(outline, state, key, live=self._explorer is not None),
            "target": chosen and {"key": target, "label": words.printable(chosen.label)},
        }

    def _accepts(self, question: Json) -> Json:
        node = self._flow.nodes[int(question["selected"][1:])]
        return {"html": markup.part("accepted", self._live().accepts(node.id))}

    def _table(self, question: Json) -> Json:
        from mxdtype_nb.views.listing import Query

        outline, key = self._outline(question.get("finding", 0)), question.get("selected") or ""
        nodes = range(0)
        if key in outline.groups or key.startswith("n"):
            nodes = span(outline.groups.get(key) or int(key[1:]))
        tensor = int(key[1:]) if key.startswith("t") else question.get("row")
        listing = self._listing(*_key(question))
        html = listing.page(Query(**question.get("query", {})), nodes, tensor)
        return {"html": html, "dtypes": listing.dtypes}

    def _search(self, question: Json) -> Json:
        """The ids of the blocks, nodes and inputs that have the text in a name, in graph order."""
        flow, text = self._flow, question["text"].strip().casefold()
        groups = self._outline(question.get("finding", 0)).groups.values()
        named = [(g.start, g.id, flow.block_names(g.path)) for g in groups if not g.is_run]
        whole = {group.path for group in groups if not group.is_run}
        for i, node in enumerate(flow.nodes):
            block = "" if node.block in whole else flow.block_names(node.block)
            named.append((i, f"n{i}", f"{node.op}\n{node.title}\n{node.name}\n{block}"))
        for i, tensor in enumerate(flow.graph.tensors):
            home = flow.home(tensor.id)
            if home is not None:
                key = f"t{i}" if flow.is_source(tensor.id) else f"n{home}"
                named.append((home, key, f"{tensor.name}\n{tensor.key}"))
        found = sorted((row for row in named if text in row[2].casefold()), key=lambda row: row[0])
        return {"matches": list(dict.fromkeys(key for _, key, _ in found)) if text else []}

    def _what_if(self, question: Json) -> Json:
        _, state = self._seen(question)
        choices = _key(question)[2]
        measured = self._measured(choices)
        first, warning = min(state.failing(), default=None), what_if.warning(state, measured)
        return {
            "html": what_if.result(state, self._targets.labelled(choices), measured),
            "failing": None if first is None else f"n{first}",
            "warning": markup.part("headline", warning) if warning else "",
        }

    def _measured(self, choices: Choices) -> Measured | str:
        """The measurement, or why there is none."""
        changes = self._targets.changes(choices)
        if self._live().what_if(changes).failing:
            return "the model would not run"
        try:
            return self._live().measured(changes)
        except InputError as reason:
            return str(reason)

    def _code(self, question: Json) -> Json:
        choices = _key(question)[2]
        try:
            fix = self._code_for[choices] = self._live().code(self._targets.changes(choices))
        except InputError as reason:
            return {"html": markup.part("no_code", str(reason))}
        return {"html": markup.part("tried_code", fix, self._name_for(fix))}

    def _plan(self, _: Json) -> Json:
        return {"html": self._shown_plan(self._live().planned())}

    def _shown_plan(self, report: Results) -> Markup:
        fix = Fix("Plan", cell=report.plan.code if report.plan else "")
        name = self._name_for(fix) if self._explorer else ""
        return markup.render("planned.html", report=report, name=name)

    def _name_for(self, fix: Fix) -> str:
        self._codes.append(fix)
        return f"code {len(self._codes) - 1}"

    def _try(self, question: Json) -> Json:
        first, *others = self._report.findings
        fixes = list(first.fixes)
        fixes[question["number"]] = self._live().tried(fixes[question["number"]])
        first = dataclasses.replace(first, fixes=tuple(fixes))
        self._report = dataclasses.replace(self._report, findings=(first, *others))
        self._state.cache_clear()
        self._listing.cache_clear()
        return self._finding(question)

    def _changes(self, question: Json) -> Json:
        fix = self._named(question["name"])
        try:
            changes = self._live().cell_changes(fix)
        except InputError as reason:
            raise InputError(f"nothing was changed: {reason}") from None
        return {
            "cells": [change._asdict() for change in changes],
            "home": dict(zip(("name", "id"), self._live().stopped_cell())),
            "files": [edit.file for edit in fix.edits if not edit.is_cell],
            "fixCell": fix.cell,
            "instead": phrases.after_applying(fix),
        }

    def _write(self, question: Json) -> Json:
        return {"files": self._live().write_files(self._named(question["name"]), question["undo"])}

    def _named(self, name: str) -> Fix:
        """ "fix 0" is the first of the report, and "code 0" that of the first what-if."""
        kind, number = name.split()
        return (self._codes if kind == "code" else self._report.findings[0].fixes)[int(number)]

    def _save(self, question: Json) -> Json:
        choices = _key(question)[2]
        if not choices:
            return {"page": to_page(self._report)}
        state, fix = self._state(0, None, choices), self._code_for.get(choices)
        labelled, measured = self._targets.labelled(choices), self._measured(choices)
        html = what_if.result(state, labelled, measured, live=False)
        html += markup.part("tried_code", fix, "") if fix else ""
        return {
            "page": to_page(self._report, state.outcome, html, what_if.warning(state, measured))
        }

    def _seen(self, question: Json) -> tuple[Outline, State]:
        return self._outline(question.get("finding", 0)), self._state(*_key(question))

    def _make_outline(self, index: int) -> Outline:
        return Outline(self._flow, self._report.findings[index] if self._report.findings else None)

    def _make_state(self, index: int, fix: int | None, choices: Choices) -> State:
        outcome: Outcome | None = None
        if fix is not None:
            outcome = self._report.findings[index].fixes[fix].preview
        elif choices:
            outcome = self._live().what_if(self._targets.changes(choices))
            outcome = what_if.with_silent_faults(self._flow, outcome)
        return State(self._flow, outcome)

    def _make_listing(self, *key: Any) -> Listing:
        from mxdtype_nb.views.listing import Listing  # pandas loads slowly, so not before the table

        return Listing(self._state(*key))

    def _live(self) -> Explorer:
        if self._explorer is None:
            raise InputError("This needs the live model: run the cell or inspect() again.")
        return self._explorer


def _key(question: Json) -> tuple[int, int | None, Choices]:
    choices = tuple((key, dtype) for key, dtype in question.get("choices", ()))
    return question.get("finding", 0), question.get("fix"), choices
