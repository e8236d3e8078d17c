import gzip
import hashlib
import io
import shutil
import ssl
import subprocess
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from foldwise.config.limits import Limits
from foldwise.core.errors import InputError
from foldwise.data.dataset import Dataset
from foldwise.data.sources import fetch
from foldwise.data.sources.obtain import availability

CSV = b"x,y\n" + b"".join(b"%d,%d\n" % (n, n * n) for n in range(50))
SHA256 = hashlib.sha256(CSV).hexdigest()


GZIP = gzip.compress(CSV)


def answer(body=CSV, status=200, **headers):
    return (
        status,
        {"Content-Length": len(body), **{k.replace("_", "-"): v for k, v in headers.items()}},
        body,
    )


def zipped():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("a.csv", CSV)
        archive.writestr("b.csv", b"z\n1\n")
    return packed.getvalue()


PAGES = {
    "t.csv": answer(),
    "t.zip": answer(zipped()),
    "cut.csv": answer(Content_Length=len(CSV) + 9),
    "open.csv": answer(Content_Length=None),
    "cut-open.csv": answer(CSV[:-2], Content_Length=None),
    "cut-gzip.csv": answer(GZIP[:-30], Content_Length=None, Content_Encoding="gzip"),
    "squeezed.csv": answer(GZIP, Content_Encoding="gzip"),
    "packed.csv.gz": answer(GZIP, Content_Encoding="gzip"),
    "twice.csv.gz": answer(gzip.compress(GZIP), Content_Encoding="gzip"),
    "export": answer(GZIP, Content_Encoding="gzip"),
    "later.csv": answer(b"", 202),
    "part.csv": answer(CSV[:100], 206),
    "empty.csv": answer(b""),
    "login": answer(b"\xef\xbb\xbf<!-- sso -->\n<html>"),
    "denied": answer(b"Please sign in\nand try again\n"),
    "error": answer(b'{"error": "no token", "code": 7}'),
    "loop": answer(b"", 302, Location="/loop"),
    "down.csv": answer(b"", 503),
}


@pytest.fixture
def server(monkeypatch):
    """A loopback server. `requests` lists what it was asked for, and `first` is answered first."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.requests.append(self.path)
            usual = PAGES.get(self.path[1:].partition("?")[0], answer(b"", 404))
            status, headers, body = site.first.pop(0) if site.first else usual
            self.send_response(status)
            for name, value in headers.items():
                if value is not None:
                    self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(fetch, "BACKOFF_SECONDS", 0)
    with HTTPServer(("127.0.0.1", 0), Handler) as site:
        site.requests, site.first, site.url = [], [], f"http://127.0.0.1:{site.server_port}"
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        yield site
        site.shutdown()


def cached_files():
    return [path for path in Path("data-cache").rglob("*") if path.is_file()]


def test_a_url_is_fetched_once(load, server):
    dataset = Dataset(path=f"{server.url}/t.csv")
    assert availability(dataset, Path("data-cache")) == "needs a download"
    for _ in range(2):
        assert len(load(None, path=dataset.path, sha256=SHA256).frame) == 50
    assert server.requests == ["/t.csv"]
    assert availability(dataset, Path("data-cache")) == ""


@pytest.mark.parametrize(
    ("page", "settings", "message"),
    [
        ("t.csv", {"sha256": "0" * 64}, f"has sha256 {SHA256}, not the declared"),
        ("t.csv", {"limits": Limits(unpacked_bytes=10)}, "over limits.unpacked_bytes"),
        ("cut.csv", {}, "cut off"),
        ("none.csv", {}, "status 404"),
        ("login", {}, "web page"),
        ("cut-open.csv", {}, "last line seems cut off"),
        ("cut-gzip.csv", {}, "cut off"),
        ("later.csv", {}, "status 202"),
        ("part.csv", {}, "status 206"),
        ("empty.csv", {}, "was empty"),
        ("denied", {"target": "y"}, "not a table|number of fields"),
        ("error", {"target": "y"}, "not a table"),
        ("loop", {}, "redirects in a loop"),
        ("down.csv", {}, "status 503"),
    ],
)
def test_a_bad_download_is_refused_and_not_kept(load, server, page, settings, message):
    url = f"{server.url.replace('//', '//me:secret@')}/{page}?token=secret"
    with pytest.raises(InputError, match=message) as caught:
        load(None, path=url, **settings)
    assert "secret" not in str(caught.value)
    assert cached_files() == []


def test_credentials_are_sent_and_never_stored(load, server):
    data = load(None, path=f"{server.url.replace('//', '//me:secret@')}/t.csv?token=secret")
    assert server.requests == ["/t.csv?token=secret"]
    assert "secret" not in repr([data.files, data.state, data.output, cached_files()])
    with pytest.raises(InputError, match="were not stored"):
        load(None, path=data.files[0]["path"])


def test_a_named_dataset_looks_in_data_dir_before_downloading(load, server):
    source = {"file": "t/a.csv", "url": f"{server.url}/t.zip", "member": "a.csv", "sha256": SHA256}
    assert len(load(None, source=source).frame) == 50
    Path("data-cache/t").mkdir()
    Path("data-cache/t/a.csv").write_text("x,y\n1,2\n")
    assert len(load(None, source=source).frame) == 1
    assert server.requests == ["/t.zip"]


def test_a_busy_server_is_asked_again_a_few_times(load, server):
    server.first = [answer(b"", 429, Retry_After=0), answer(b"", 500), answer(b"", 503)]
    assert len(load(None, path=f"{server.url}/t.csv").frame) == 50
    with pytest.raises(InputError):
        load(None, path=f"{server.url}/down.csv")
    assert server.requests.count("/down.csv") == 4


@pytest.mark.parametrize(
    ("page", "content", "declared"),
    [
        ("open.csv", CSV, False),
        ("squeezed.csv", CSV, False),
        ("packed.csv.gz", GZIP, False),
        ("twice.csv.gz", GZIP, False),
        ("export", GZIP, True),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_kept_is_the_publishers_file(load, server, page, content, declared):
    checksum = hashlib.sha256(content).hexdigest()
    data = load(None, path=f"{server.url}/{page}", sha256=checksum if declared else None)
    assert (len(data.frame), data.files[0]["sha256"]) == (50, checksum)


def test_the_cause_of_a_failed_secure_connection_is_named(load, server):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test"
    subprocess.run(command.split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert", "key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    with pytest.raises(InputError, match=r"not trusted \(self.signed"):
        load(None, path=f"{server.url.replace('http', 'https')}/t.csv")
