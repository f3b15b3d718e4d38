"""A scratch folder laid over the file system, so that the code after a save can read it back.

This is a convenience and no protection: whatever bypasses it is refused by the kernel.
"""

from __future__ import annotations

import errno
import os
import shutil
import stat
from pathlib import PurePath

LARGEST_COPY = 64 << 20
"""A larger file can be read, replaced or deleted in a trial, but not changed in place."""

_LEAST_ROOM = 1 << 16


class Scratch:
    """Maps the paths that the user's code names to those that it gets."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.changed: list[str] = []  # files that would have been overwritten or deleted
        self._root = os.path.join(folder, "root")
        self._deleted: set[str] = set()
        self._made: set[str] = set()

    @property
    def is_full(self) -> bool:
        return shutil.disk_usage(self.folder).free < _LEAST_ROOM

    def forget(self) -> None:
        """From now on, the files that were made in here count as if they were the user's."""
        self._made.clear()
        self.changed.clear()

    def absolute(self, path: str) -> str:
        """The path as the user's code knows it, even after a `chdir` into a folder that it made."""
        path = os.path.abspath(path)
        return path[len(self._root) :] if path.startswith(self._root + os.sep) else path

    def for_reading(self, path: str) -> str:
        own = self._own(path)
        if self._is_real(path) and not os.path.isfile(own):
            return path
        return own

    def for_opening(self, path: str) -> str:
        """As `for_reading`, but for a named pipe: what is read from that is gone."""
        found = self.for_reading(path)
        if os.path.exists(found) and stat.S_ISFIFO(os.stat(found).st_mode):
            raise _error(errno.EACCES, path)
        return found

    def for_writing(self, path: str, keeps_contents: bool = False, appends: bool = False) -> str:
        own, present = self._own(path), self.for_reading(path)
        if os.path.isdir(present):
            raise _error(errno.EISDIR, path)
        self._make_parent(path)
        if not appends or not self.exists(path):
            self._note_change(path)
        if keeps_contents and present != own and os.path.isfile(present):
            if os.path.getsize(present) > LARGEST_COPY:
                raise _error(errno.EROFS, path)
            shutil.copyfile(present, own)
        return own

    def exists(self, path: str) -> bool:
        return os.path.lexists(self.for_reading(path))

    def names_in(self, path: str) -> list[str]:
        own = self._own(path)
        names = os.listdir(self.for_reading(path)) + (os.listdir(own) if os.path.isdir(own) else [])
        return [name for name in dict.fromkeys(names) if self.exists(os.path.join(path, name))]

    def make_folder(self, path: str) -> None:
        if self.exists(path):
            raise _error(errno.EEXIST, path)
        os.mkdir(self.for_writing(path))

    def delete(self, path: str) -> None:
        if not self.exists(path):
            raise _error(errno.ENOENT, path)
        is_folder = os.path.isdir(self.for_reading(path))
        if is_folder and self.names_in(path):
            raise _error(errno.ENOTEMPTY, path)
        self._note_change(path)
        if os.path.lexists(self._own(path)):
            (os.rmdir if is_folder else os.unlink)(self._own(path))
        if self._is_real(path):
            self._deleted.add(path)

    def move(self, source: str, target: str) -> None:
        if not self.exists(source):
            raise _error(errno.ENOENT, source)
        if os.path.isdir(self.for_reading(source)):
            if not self.exists(target):
                self.make_folder(target)
            for name in self.names_in(source):
                self.move(os.path.join(source, name), os.path.join(target, name))
        else:
            shutil.copyfile(self.for_writing(source, keeps_contents=True), self.for_writing(target))
        if source != target:
            self.delete(source)

    def _note_change(self, path: str) -> None:
        if not self.exists(path):
            self._made.add(path)
        elif path not in self._made and os.path.isfile(self.for_reading(path)):
            self.changed.append(path)

    def _own(self, path: str) -> str:
        return path if path.startswith(self.folder + os.sep) else self._root + path

    def _is_real(self, path: str) -> bool:
        """Whether it exists outside, and has not been deleted in here."""
        is_deleted = self._deleted and self._deleted & {path, *map(str, PurePath(path).parents)}
        return not is_deleted and path != self._own(path) and os.path.lexists(path)

    def _make_parent(self, path: str) -> None:
        parent = os.path.dirname(path)
        if not os.path.isdir(self.for_reading(parent)):
            raise _error(errno.ENOENT, path)
        os.makedirs(os.path.dirname(self._own(path)), exist_ok=True)


def _error(number: int, path: str) -> OSError:
    return OSError(number, os.strerror(number), path)
