import os

import pytest

os.environ["MXDTYPE_STRICT"] = "1"  # a failure of the diagnosis fails the test
os.environ["PYTHONPATH"] = os.path.dirname(__file__)  # for the server behind `in_own_process`


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """A real IPython shell in an empty folder, with the extension loaded and MXNet imported."""
    from shells import Shell

    monkeypatch.chdir(tmp_path)
    with Shell() as opened:
        yield opened
