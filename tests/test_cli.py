import socket
import subprocess
import sys
from http.client import HTTPConnection

import pytest

from nwlib._inputs.extras import MissingExtraError, require_extra
from nwlib.publish.site import make_server
from tests.books import ROOT, make_book, run


def nwlib(*arguments):
    return run("-m", "nwlib", *arguments)


@pytest.fixture
def built(tmp_path):
    site = make_book(tmp_path) / "_build" / "html"
    site.mkdir(parents=True)
    (site / "index.html").write_text("front page")
    return tmp_path


def test_help_does_not_import_torch():
    status, output = run("-X", "importtime", "-m", "nwlib", "--help")
    assert status == 0
    assert "nwlib._cli.main" in output
    assert "torch" not in output


@pytest.mark.parametrize("module", ["publish.extension", "publish.workbook", "notebook"])
def test_the_tools_of_the_site_do_not_wait_for_torch(module):
    script = f"import sys, nwlib.{module}; print('torch' in sys.modules)"
    assert run("-c", script) == (0, "False\n")


def test_init_adds_what_is_missing_and_overwrites_nothing(tmp_path):
    folder = tmp_path / "my book"
    assert nwlib("init", folder)[0] == 0
    (folder / "book" / "welcome.ipynb").write_text("my work")
    (folder / "_toc.yml").unlink()
    status, output = nwlib("init", folder)
    assert status == 0
    assert "Kept your book/welcome.ipynb" in output.replace("\\", "/")
    assert (folder / "book" / "welcome.ipynb").read_text() == "my work"
    assert (folder / "_toc.yml").read_bytes() == (ROOT / "_toc.yml").read_bytes()


@pytest.mark.parametrize("command", ["build", "serve", "lab"])
def test_a_folder_without_a_book_gets_one_line(command, tmp_path):
    status, output = nwlib(command, tmp_path)
    assert status == 1
    (line,) = output.splitlines()
    assert "is not a book folder" in line


def test_init_on_a_file_gets_one_line(tmp_path):
    (tmp_path / "file").write_text("mine")
    status, output = nwlib("init", tmp_path / "file")
    assert (status, len(output.splitlines())) == (1, 1)
    assert (tmp_path / "file").read_text() == "mine"


def test_serve_before_build_says_to_build(tmp_path):
    assert "nwlib build" in nwlib("serve", make_book(tmp_path))[1]


def test_serve_answers_at_the_address_that_it_prints(built):
    command = [sys.executable, "-m", "nwlib", "serve", built, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            connection = HTTPConnection(server.stdout.readline().split("/")[2])
            connection.request("GET", "/")
            assert connection.getresponse().read() == b"front page"
        finally:
            server.terminate()


def test_serve_binds_loopback_only(built):
    with make_server(built, 0) as server:
        assert server.socket.getsockname()[0] == "127.0.0.1"


def test_a_busy_port_is_named(built):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        status, output = nwlib("serve", built, "--port", port)
    assert status == 1
    assert f"port {port}" in output


def test_a_missing_extra_is_named():
    with pytest.raises(MissingExtraError, match=r'missing: absent_module.*"\.\[book\]"'):
        require_extra("book", "json", "absent_module")
