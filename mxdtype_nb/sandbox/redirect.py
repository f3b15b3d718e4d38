"""Send the file functions of Python and MXNet through a Scratch."""

from __future__ import annotations

import builtins
import contextlib
import ctypes
import errno
import functools
import io
import os
import pathlib
import sys
import threading
from typing import Any, Callable, Iterator

from mxdtype_nb.mx.loading import c_library, mxnet
from mxdtype_nb.mx.patching import Function
from mxdtype_nb.mx.stacks import users_modules
from mxdtype_nb.sandbox.scratch import Scratch

Writer = Callable[[Callable[[], Any]], Any]
"""Calls a function on a thread that may write in the scratch folder."""

# For each C function of MXNet, the position of its path.
_SAVES = {
    "MXNDArraySave": 0,
    "MXNDArrayLegacySave": 0,
    "MXSymbolSaveToFile": 1,
    "MXRecordIOWriterCreate": 0,
}
_LOADS = {"MXNDArrayLoad": 0, "MXSymbolCreateFromFile": 0, "MXRecordIOReaderCreate": 0}


class _Thread(threading.local):
    in_scratch = False  # its own calls need the real functions


class Redirection:
    """It is never undone: the process ends with it."""

    def __init__(self, scratch: Scratch, writer: Writer) -> None:
        self._scratch, self._writer, self._thread = scratch, writer, _Thread()

    def install(self) -> None:
        replacements: dict[str, Function] = {
            **dict.fromkeys(("stat", "lstat", "access", "chdir"), self._look),
            **dict.fromkeys(("remove", "unlink", "rmdir"), self._delete),
            **dict.fromkeys(("rename", "replace"), self._move),
            **dict.fromkeys(("chmod", "utime"), lambda *_, **__: None),
            "open": self._open,
            "mkdir": self._make_folder,
            "listdir": self._list,
            "scandir": self._scan,
        }
        substitutes = {
            id(getattr(os, name)): self._redirected(getattr(os, name), replacement)
            for name, replacement in replacements.items()
        }
        substitutes[id(io.open)] = functools.partial(_open_through_os, io.open)
        for holder in _holders_of_file_functions():
            for name, thing in list(vars(holder).items()):
                if id(thing) in substitutes:
                    substitute = substitutes[id(thing)]
                    is_class = isinstance(holder, type)
                    setattr(holder, name, staticmethod(substitute) if is_class else substitute)
        library = c_library()
        for name, position in {**_SAVES, **_LOADS}.items():
            if hasattr(library, name):
                hook = self._save if name in _SAVES else self._load
                setattr(library, name, functools.partial(hook, getattr(library, name), position))

    def _redirected(self, original: Function, replacement: Function) -> Function:
        def call(*args: Any, **kwargs: Any) -> Any:
            if self._thread.in_scratch:
                return original(*args, **kwargs)
            return self._in_scratch(lambda: replacement(original, *args, **kwargs))

        return call

    def _in_scratch(self, action: Callable[[], Any]) -> Any:
        def marked() -> Any:
            self._thread.in_scratch = True
            try:
                return action()
            finally:
                self._thread.in_scratch = False

        return self._writer(marked)

    def _path(self, path: Any, dir_fd: int | None = None) -> str:
        if isinstance(path, int):
            path, dir_fd = os.curdir, path
        if not os.fspath(path):
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        folder = "" if dir_fd is None else os.readlink(f"/proc/self/fd/{dir_fd}")
        return self._scratch.absolute(os.path.join(folder, os.fsdecode(path)))

    def _look(self, original: Function, path: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(path, int):
            path = self._scratch.for_reading(self._path(path, kwargs.pop("dir_fd", None)))
        return original(path, *args, **kwargs)

    def _open(
        self, original: Function, path: Any, flags: int, mode: int = 0o666, dir_fd: Any = None
    ) -> Any:
        path, scratch = self._path(path, dir_fd), self._scratch
        if flags & os.O_EXCL and flags & os.O_CREAT and scratch.exists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path)
        if path == os.devnull or not flags & (os.O_ACCMODE | os.O_CREAT | os.O_TRUNC):
            return original(scratch.for_opening(path), flags)
        own = scratch.for_writing(path, not flags & os.O_TRUNC, bool(flags & os.O_APPEND))
        return original(own, flags, mode)

    def _make_folder(self, _: Function, path: Any, mode: int = 0, dir_fd: Any = None) -> None:
        self._scratch.make_folder(self._path(path, dir_fd))

    def _delete(self, _: Function, path: Any, dir_fd: Any = None) -> None:
        self._scratch.delete(self._path(path, dir_fd))

    def _move(
        self, _: Function, src: Any, dst: Any, src_dir_fd: Any = None, dst_dir_fd: Any = None
    ) -> None:
        self._scratch.move(self._path(src, src_dir_fd), self._path(dst, dst_dir_fd))

    def _list(self, _: Function, path: Any = None) -> list[Any]:
        names = self._scratch.names_in(self._path(os.curdir if path is None else path))
        return list(map(os.fsencode, names)) if isinstance(path, bytes) else names

    def _scan(self, original: Function, path: Any = None) -> _Listing:
        path = os.curdir if path is None else path
        shown = "" if isinstance(path, int) else os.fsdecode(path)
        names = self._scratch.names_in(self._path(path))
        return _Listing(iter([_Entry(name, shown, self._path(path)) for name in names]))

    def _load(self, original: Function, position: int, *args: Any) -> Any:
        path = self._in_scratch(lambda: self._scratch.for_opening(self._path(args[position].value)))
        return original(*_with_path(args, position, path))

    def _save(self, original: Function, position: int, *args: Any) -> Any:
        # An error's text and the format of shapes both belong to the calling thread.
        mxnet().nd.waitall()
        shapes = mxnet().util.is_np_shape()

        def save() -> Any:
            path = self._scratch.for_writing(self._path(args[position].value))
            is_alike = mxnet().util.is_np_shape() == shapes
            with contextlib.nullcontext() if is_alike else mxnet().util.np_shape(shapes):
                return original(*_with_path(args, position, path))

        return self._in_scratch(save)


def _holders_of_file_functions() -> list[Any]:
    """IPython gives cells an `open` of its own, and pathlib had its own table until Python 3.11."""
    named = map(sys.modules.get, ("__main__", "IPython.core.interactiveshell", "tarfile"))
    others = [*named, getattr(pathlib, "_NormalAccessor", None), *users_modules().values()]
    return [os, io, builtins, *filter(None, others)]


def _with_path(args: tuple[Any, ...], position: int, path: str) -> tuple[Any, ...]:
    return (*args[:position], ctypes.c_char_p(os.fsencode(path)), *args[position + 1 :])


def _open_through_os(original: Function, *args: Any, **kwargs: Any) -> Any:
    """An ``open`` that uses an opener, so that the file keeps the name which the user gave."""
    return original(*args, **{**kwargs, "opener": kwargs.get("opener") or os.open})


class _Entry:
    """An `os.DirEntry` of a folder whose contents lie in two places."""

    def __init__(self, name: str, shown_folder: str, folder: str) -> None:
        self.name, self.path = name, os.path.join(shown_folder, name)
        self._whole = os.path.join(folder, name)

    def __fspath__(self) -> str:
        return self.path

    def stat(self, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self._whole, follow_symlinks=follow_symlinks)

    def is_dir(self, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self._whole) and (follow_symlinks or not self.is_symlink())

    def is_file(self, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self._whole) and (follow_symlinks or not self.is_symlink())

    def is_symlink(self) -> bool:
        return os.path.islink(self._whole)

    def is_junction(self) -> bool:
        return False


class _Listing(contextlib.AbstractContextManager):  # type: ignore[type-arg]
    """What `os.scandir` returns."""

    def __init__(self, entries: Iterator[_Entry]) -> None:
        self._entries = entries

    def __iter__(self) -> _Listing:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    def close(self, *_: object) -> None:
        """It holds nothing open."""

    __exit__ = close
