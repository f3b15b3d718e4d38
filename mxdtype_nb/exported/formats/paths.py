"""Find a model's two files from whatever the user named, and put new ones in place."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from pathlib import Path
from typing import Iterator, Mapping, NamedTuple

from mxdtype_nb.errors import InputError
from mxdtype_nb.words import listing

SYMBOL = "-symbol.json"
_PARAMS = re.compile(r"(.*?)(?:-([0-9]{4,9}))?\.params", re.DOTALL)


class Files(NamedTuple):
    """`locate` makes it from what the user gave; `check` and `repair` open them."""

    prefix: str
    symbol: Path
    params: Path  # which may be absent: a model need not have parameters
    epoch: int
    notes: tuple[str, ...] = ()


def _as_text(path: object, what: str) -> str:
    text = os.fspath(path) if isinstance(path, (str, os.PathLike)) else None
    if not isinstance(text, str) or not text or "\0" in text:
        raise InputError(f"{what} must be a path, such as models/resnet, not {path!r}")
    return os.path.expanduser(text)


def named(prefix: str, epoch: int) -> Files:
    return Files(prefix, Path(prefix + SYMBOL), Path(f"{prefix}-{epoch:04d}.params"), epoch)


def locate(path: object, epoch: int | None) -> Files:
    """`path` is the prefix, either file, or a folder that holds one model."""
    text = _as_text(path, "the model")
    if epoch is not None and (type(epoch) is not int or epoch < 0):
        raise InputError(f"the epoch must be a whole number from 0 up, not {epoch!r}")
    if os.path.isdir(text) and not os.path.exists(text + SYMBOL):
        text = _only_model_in(text)
    params = _PARAMS.fullmatch(text)
    if params:
        files = named(params[1], int(params[2] or epoch or 0))._replace(params=Path(text))
        if params[2] and epoch not in (None, files.epoch):
            raise InputError(f"{text} is epoch {files.epoch}, but epoch {epoch} was asked for")
        if not files.params.exists():
            raise InputError(f"{text} does not exist")
    elif text.endswith(".json"):
        prefix = text[: -len(SYMBOL if text.endswith(SYMBOL) else ".json")]
        files = _with_epoch(prefix, epoch)._replace(symbol=Path(text))
    else:
        files = _with_epoch(text, epoch)
    if not files.symbol.exists():
        raise InputError(_no_symbol(files))
    for file in (files.symbol, files.params):
        if file.exists() and not file.is_file():
            raise InputError(f"{file} is not a regular file")
    return files


def _only_model_in(folder: str) -> str:
    names = sorted(name for name in os.listdir(folder) if name.endswith(SYMBOL))
    if len(names) == 1:
        return os.path.join(folder, names[0])
    if names:
        prefixes = listing([name[: -len(SYMBOL)] for name in names])
        raise InputError(f"the folder {folder} holds several models ({prefixes}): name one")
    raise InputError(f"the folder {folder} holds no file whose name ends in {SYMBOL}")


def _with_epoch(prefix: str, epoch: int | None) -> Files:
    folder, stem = os.path.split(prefix)
    names = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
    matches = (_PARAMS.fullmatch(name) for name in names)
    found = {int(m[2]): m[0] for m in matches if m and m[1] == stem and m[2]}
    epochs = listing([str(number) for number in sorted(found)], 8)
    if not found:
        files, bare = named(prefix, epoch or 0), Path(prefix + ".params")
        return files._replace(params=bare) if epoch is None and bare.exists() else files
    if epoch is not None and epoch not in found:
        raise InputError(f"{prefix} has no parameters for epoch {epoch}; it has {epochs}")
    chosen = max(found) if epoch is None else epoch
    note = f"Epoch {chosen} was read, the last of {len(found)}. Choose another with --epoch."
    notes = (note,) if epoch is None and len(found) > 1 else ()
    return named(prefix, chosen)._replace(params=Path(folder, found[chosen]), notes=notes)


def _no_symbol(files: Files) -> str:
    if not files.params.exists():
        return f"{files.symbol} does not exist"
    return (
        f"{files.symbol} does not exist, and {files.params} holds no graph. save_parameters() "
        "writes only values: hybridize the network, run it once and call export()"
    )


def destination(out: object, source: Files, force: bool) -> Files:
    """Where a repair of `source` goes. Raises InputError unless it may be written there."""
    text = _as_text(out, "the output")
    params = _PARAMS.fullmatch(text)
    prefix = params[1] if params else text[: -len(SYMBOL)] if text.endswith(SYMBOL) else text
    _require_a_name(prefix, text)
    files = named(prefix, int(params[2]) if params and params[2] else source.epoch)
    originals = [file for file in (source.symbol, source.params) if file.exists()]
    for file in (files.symbol, files.params):
        if file.exists() and any(map(file.samefile, originals)):
            raise InputError(f"{file} is the original, which is never changed: choose another name")
        _require_free(file, force)
    return files


def onnx_destination(out: object, force: bool) -> Path:
    text = _as_text(out, "the output")
    _require_a_name(text, text)
    file = Path(text if text.endswith(".onnx") else f"{text}.onnx")
    _require_free(file, force)
    return file


def _require_a_name(prefix: str, given: str) -> None:
    if os.path.basename(prefix) in ("", ".", ".."):
        raise InputError(f"{given} is a folder: add a name, as in {os.path.join(given, 'model')}")


def _require_free(file: Path, force: bool) -> None:
    if file.is_dir():
        raise InputError(f"{file} is a folder")
    if os.path.lexists(file) and not force:
        raise _exists(file)


def _exists(file: Path) -> InputError:
    return InputError(f"{file} already exists: choose another name, or replace it with --force")


@contextlib.contextmanager
def staged(file: Path) -> Iterator[str]:
    """A temporary folder beside the file, and so on its file system."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".mxdtype-", dir=file.parent) as folder:
        yield folder


def publish(targets: Mapping[Path, Path], force: bool) -> None:
    """Move each staged file to its target, or leave all the targets as they were."""
    with contextlib.ExitStack() as undo:
        # The first file goes first and comes last, so that no reader finds a mixed pair.
        for draft, target in targets.items():
            if os.path.lexists(target):
                if not force:
                    raise _exists(target)
                kept = draft.with_name("old" + target.suffix)
                os.replace(target, kept)
                undo.callback(os.replace, kept, target)
        for source, target in reversed(list(targets.items())):
            try:
                os.link(source, target)  # unlike a rename, this never replaces a file
            except FileExistsError:
                raise _exists(target) from None
            except OSError:  # a file system with no hard links
                os.rename(source, target)
            undo.callback(os.unlink, target)
        undo.pop_all()
