"""The ``mxdtype`` command."""

from __future__ import annotations

import argparse
import functools
import json
import os
import sys
from pathlib import Path
from typing import Any, BinaryIO, Callable, Sequence

from mxdtype_nb.core.mode import Mode
from mxdtype_nb.errors import InputError
from mxdtype_nb.report import Report

NO_FINDING, FINDINGS, BAD_INPUT = 0, 1, 2
_STDOUT, _STDERR = 1, 2
_STATUS = "Exit status: 0 for no finding, 1 for findings, 2 for bad usage or input."


def main(argv: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(argv)
    try:
        if options.html and options.html.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"--html needs a name that ends in .html, not {options.html}")
        patch = getattr(options, "patch", None)
        for flag, path in (("--html", options.html), ("--patch", patch)):
            if path and not path.parent.is_dir():
                raise InputError(f"{flag}: there is no folder {path.parent}")
        if patch and (patch.suffix.lower() in (".py", ".ipynb") or patch.is_dir()):
            raise InputError(f"--patch needs the name of the patch to write, not {patch}")
        return int(options.command(options))
    except (InputError, OSError) as error:
        print(f"mxdtype: {error}", file=sys.stderr)
        return BAD_INPUT


def _run(options: argparse.Namespace) -> int:
    from mxdtype_nb.session import scripts

    name, *args = options.command_line[options.command_line[:1] == ["--"] :] or [""]
    if not name:
        raise InputError("give a script, a notebook, or -m and a module")
    run: Callable[[Mode, Callable[[Report], None]], int]
    in_files: Callable[[Any], Any]
    if name.lower().endswith(".ipynb") and not options.is_module:
        from mxdtype_nb.session.notebook_files import NotebookRun

        notebook = NotebookRun(name, args)
        run, in_files = notebook.run, notebook.in_files
    else:
        command = (scripts.module if options.is_module else scripts.script)(name, args)
        run, in_files = functools.partial(scripts.run, command), list
    home = Path.cwd()  # a notebook runs in its own folder
    # The script may replace or close its streams, and under --json it must keep out of the JSON.
    stream = open(os.dup(_STDOUT if options.json else _STDERR), "wb", buffering=0)  # noqa: SIM115
    if options.json:
        os.dup2(_STDERR, _STDOUT)

    def show(report: Report) -> None:
        if options.fix > 1:
            report = scripts.with_fix_tried(report, options.fix)
        if report.findings or options.json or (options.values and not report.notes):
            page = (
                options.html
                and report.findings
                and scripts.page_of_this_process(_from(home, options.html))
            )
            _emit(report, options.json, page or None, stream)
        if options.patch and report.findings:
            said = _write_patch(report, options.fix, _from(home, options.patch), in_files)
            print(f"mxdtype: {said}", file=sys.stderr)

    with stream:
        return run(Mode(options.as_gpu, options.values), show)


def _from(home: Path, path: Path) -> Path:
    return path if home == Path.cwd() else home / path


def _write_patch(report: Report, number: int, path: Path, in_files: Callable[[Any], Any]) -> str:
    """What to tell the user. The exit status stays the script's."""
    from mxdtype_nb.views.diff import patch_file

    fixes = [fix for fix in report.findings[0].fixes if fix.edits]
    if not 1 <= number <= len(fixes):
        return f"{path} was not written: the report has no fix {number}"
    fix = fixes[number - 1]
    edits = in_files(fix.edits)
    path.write_bytes(patch_file(edits))
    is_elsewhere = any(os.path.isabs(edit.file) for edit in edits)
    where = ", in the folder that its first line names" if is_elsewhere else ""
    return f"wrote fix {number} ({fix.status}) to {path}; take it with git apply{where}"


def _explain(options: argparse.Namespace) -> int:
    from mxdtype_nb.logs import explain, read_log

    with sys.stdin.buffer if options.file == "-" else open(options.file, "rb") as stream:
        text = read_log(stream)
    return _finish(explain(text), options)


def _check(options: argparse.Namespace) -> int:
    from mxdtype_nb.exported import check

    return _finish(check(options.prefix, **_model_options(options)), options)


def _repair(options: argparse.Namespace) -> int:
    from mxdtype_nb.exported import repair

    report = repair(options.prefix, options.out, force=options.force, **_model_options(options))
    return _finish(report, options)


def _model_options(options: argparse.Namespace) -> dict[str, Any]:
    named = [text.rpartition("=") for text in options.dtype]
    plain = [dtype for name, _, dtype in named if not name]
    if plain and len(named) > 1:
        raise InputError("give --dtype either once as DTYPE, or as NAME=DTYPE for each input")
    return {
        "target": options.target,
        "dtype": plain[0] if plain else {name: dtype for name, _, dtype in named} or None,
        "shape": dict(options.shape) or None,
        "device": options.device,
        "epoch": options.epoch,
    }


def _shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, _, sizes = text.rpartition("=")
    parts = [part.strip() for part in sizes.strip("()[] ").rstrip(",").split(",")]
    if not name or not all(part.isdecimal() for part in parts):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form data=1,3,224,224")
    return name, tuple(map(int, parts))


def _finish(report: Report, options: argparse.Namespace) -> int:
    _emit(report, options.json, options.html, sys.stdout.buffer)
    return FINDINGS if report.findings else NO_FINDING


def _emit(report: Report, as_json: bool, page: Path | None, stream: BinaryIO) -> None:
    encoding = getattr(sys.__stdout__, "encoding", "utf-8")
    text = json.dumps(report.to_dict()) if as_json else repr(report)
    # One write, so that the reports of several processes do not interleave.
    stream.write(f"{text}\n".encode(encoding, "backslashreplace"))
    stream.flush()
    if page:
        report.save(page)
        print(f"mxdtype: wrote {page}", file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="mxdtype", description="Explain MXNet dtype errors.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, action: Any, summary: str, status: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary, epilog=status)
        sub.set_defaults(command=action)
        sub.add_argument("--json", action="store_true", help="print the report as JSON")
        sub.add_argument("--html", type=Path, metavar="FILE", help="also save it as a page")
        return sub

    status = "Options go before SCRIPT. The exit status is the script's; 1 if a cell fails."
    run = command("run", _run, "Run a script or a notebook, and explain its dtype error.", status)
    run.add_argument(
        "--as-gpu", action="store_true", help="emulate the float16 kernels of GPU builds"
    )
    run.add_argument(
        "--values", action="store_true", help="also report overflow, underflow and truncation"
    )
    run.add_argument("--patch", type=Path, metavar="FILE", help="write a fix for git apply")
    run.add_argument(
        "--fix", type=int, default=1, metavar="N", help="the one to try and write; default: 1"
    )
    run.add_argument(
        "-m", dest="is_module", action="store_true", help="SCRIPT names a module, as for python -m"
    )
    run.add_argument(
        "command_line",
        nargs=argparse.REMAINDER,
        metavar="SCRIPT [ARGS]",
        help="the .py or .ipynb file to run, and what is passed on to it",
    )

    explain = command("explain", _explain, "Decode the dtype errors in a log.", _STATUS)
    explain.add_argument(
        "file", nargs="?", default="-", metavar="FILE", help="by default, standard input"
    )

    check = command("check", _check, "List an exported model's dtype conflicts.", _STATUS)
    _add_model_options(check, target="mxnet")

    status = "Exit status: 0 if repaired, 1 if findings remain, 2 for bad usage or input."
    repair = command("repair", _repair, "Write a model that the target accepts.", status)
    _add_model_options(repair, target="relay")
    repair.add_argument("--out", required=True, metavar="PREFIX", help="of the new files")
    repair.add_argument("--force", action="store_true", help="overwrite existing output files")
    return parser


def _add_model_options(parser: argparse.ArgumentParser, target: str) -> None:
    add = parser.add_argument
    add("prefix", metavar="PREFIX", help="of PREFIX-symbol.json, or either file's own name")
    add("--target", choices=("mxnet", "relay", "onnx"), default=target, help=f"default: {target}")
    add("--dtype", action="append", default=[], help="float16, or data=float16 for each input")
    add("--shape", action="append", default=[], type=_shape, help="data=1,3,224,224 for each input")
    add("--device", choices=("cpu", "gpu"), help="also report operators with no kernel there")
    add("--epoch", type=int, help="which PREFIX-NNNN.params to read")
