"""Remove what a launcher or a logger has put before each line.

There is no list of formats. A traceback shows the prefix, because we know how its lines begin.
"""

from __future__ import annotations

import re

_WITNESS = re.compile(r'File "[^"\n]{1,400}", line \d|-> \d{1,9} ')
_LONGEST = 200
_MOST_FORMS = 32
_VARYING = r"[^\W\d]{0,40}\d\w{0,40}"  # a word with a digit in it: a time, a rank or an id
_PARTS = re.compile(rf"(?<!\w)({_VARYING})")
_PROCESS = re.compile(r"^\[?\d+[:\]](?!\d)|\[\d+,\d+\]|(?:rank|pid)\W?\d+|^\S+ \|", re.IGNORECASE)


def without_prefixes(text: str) -> str:
    """The tidy text without its line prefixes, and with each process's lines together."""
    forms = _forms(text)
    if not forms:
        return text
    prefix = re.compile("|".join(sorted(forms, key=len, reverse=True)))
    processes: dict[str, list[str]] = {}
    for line in text.split("\n"):
        match = prefix.match(line)
        tag = _PROCESS.search(match[0]) if match else None
        name = tag[0] if tag else ""
        lines = processes[name] = processes.pop(name, [])  # the last to write stays last
        lines.append(line[match.end() :].lstrip() if match else line)
    return "\n".join(line for lines in processes.values() for line in lines if line)


def _forms(text: str) -> list[str]:
    """Patterns for what stands both before a frame's first word and at the next line's start."""
    forms: dict[str, None] = {}
    for witness in _WITNESS.finditer(text):
        before = text[max(0, witness.start() - _LONGEST) : witness.start()].rpartition("\n")[2]
        prefix = (before.rstrip("-") if witness[0].startswith("-") else before).rstrip()
        if not prefix or len(before) == _LONGEST:
            continue
        pieces = _PARTS.split(prefix)[::2]
        next_line = text[witness.end() : witness.end() + 1000].partition("\n")[2]
        if _PARTS.sub("0", next_line[: 2 * _LONGEST]).startswith("0".join(pieces)):
            forms[_VARYING.join(map(re.escape, pieces))] = None
    return list(forms)[-_MOST_FORMS:]
