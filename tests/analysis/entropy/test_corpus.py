import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest

from cdnazip.analysis.entropy import corpus_fetch, manifest
from cdnazip.analysis.entropy.corpus import plot_corpus, run_corpus
from cdnazip.analysis.entropy.corpus_fetch import fetch_corpus
from cdnazip.errors import CdnazipError, InputError

QUICK = {"windows": (2, 8), "iterations": 5, "train_samples": 200, "test_samples": 400}


def renamed(record, accession):
    if accession == "U01317":
        return record
    return record.replace(b"U01317", accession.encode()).replace(b"HUMHBB", accession.encode())


@pytest.fixture
def server(corpus_folder, monkeypatch):
    """Answers with `server.answers` in turn, and then with HUMHBB under the accession asked for."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            address = urlsplit(self.path)
            server.requests.append((time.monotonic(), address.path, dict(parse_qsl(address.query))))
            record = renamed(server.record, server.requests[-1][2]["id"])
            status, body, *headers = server.answers.pop(0) if server.answers else (200, record)
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(corpus_fetch, "_RETRY_SECONDS", (0, 0))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.answers, server.record = [], [], (corpus_folder / "humhbb.gb").read_bytes()
        server.url = f"http://127.0.0.1:{server.server_port}/eutils"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_manifest_has_the_sequences_that_the_paper_lists():
    groups = [entry.group for entry in manifest.sequences()]
    assert [groups.count(each) for each in dict.fromkeys(groups)] == [14, 1, 2, 2, 7, 5, 3]
    assert manifest.find("unknown.fa", "U01317.1") == manifest.find("humhbb.gb.gz")
    assert manifest.find("mtpacga").published.cdna == 1.81


def test_fetching_keeps_to_three_requests_a_second_and_reports_lengths(server, tmp_path):
    server.answers = [(429, b"slow down")]
    same, other, unknown = fetch_corpus(tmp_path, ["humhbb", "VACCG", "T7CG"], url=server.url)
    assert same == ("HUMHBB", "U01317", "fetched", 73_308, 73_308, "")
    assert "differs by -118,429" in other.note and "beta globin" in unknown.note
    assert (tmp_path / "HUMHBB.gb").read_bytes() == server.record
    times, paths, queries = zip(*server.requests, strict=True)
    assert times[3] - times[0] > 1 and set(paths) == {"/eutils/efetch.fcgi"}
    assert queries[0] == {
        "db": "nuccore",
        "id": "U01317",
        "rettype": "gbwithparts",
        "retmode": "text",
        "tool": "cdnazip",
    }
    assert next(fetch_corpus(tmp_path, ["HUMHBB"], url=server.url)).status == "present"
    assert len(server.requests) == 4


def test_a_bad_answer_is_not_saved_and_does_not_stop_the_rest(server, run_cdnazip, tmp_path):
    server.answers = [(400, b"")]
    loci = "EBV", "HUMHBB"
    result = run_cdnazip(
        "corpus", "fetch", tmp_path, *loci, "--url", server.url, "--format", "json", status=1
    )
    assert [row["status"] for row in json.loads(result.stdout)] == ["failed", "fetched"]
    assert [path.name for path in tmp_path.iterdir()] == ["HUMHBB.gb"]


def test_a_server_that_is_gone_ends_the_run(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(CdnazipError, match="no answer from"):
        list(fetch_corpus(tmp_path, url=server.url))


def test_any_folder_gives_table_2(phage, corpus_folder, tmp_path, caplog):
    files = {"humghcs": phage[:1000], "x.fa": f">M26434.1\n{phage[:3000]}", "mine.fa": phage, "tiny": "ACGT"}
    for name, text in (files | {"notes.txt": "These are some sequences of ours.", "README.md": "#"}).items():
        (tmp_path / name).write_text(text)
    rows = {row.name: row for row in run_corpus(tmp_path, **QUICK)}
    assert list(rows) == [
        "humghcs",
        "x.fa",
        "Mammals, mean of 2",
        "mine.fa",
        "tiny",
        "Published, mean of 2",
        "All, mean of 4",
    ]
    first, second, mean = list(rows.values())[:3]
    assert mean.ours == pytest.approx((np.array(first.ours) + 3 * np.array(second.ours)) / 4)
    assert mean.published.cdna == pytest.approx((0.54 * 66_495 + 1.69 * 56_737) / (66_495 + 56_737))
    assert rows["mine.fa"].published.cdna is None and np.isnan(rows["tiny"].ours.cv)
    assert "notes.txt" in caplog.text and "README" not in caplog.text
    plot_corpus(list(rows.values()), tmp_path / "figure.svg")
    assert "humghcs" in (tmp_path / "figure.svg").read_text()


def test_a_whole_annotated_group_gets_its_coding_rows(corpus_folder, run_cdnazip, tmp_path):
    (tmp_path / "SCCHRIII.gb").write_bytes((corpus_folder / "humhbb.gb").read_bytes())
    quick = "--windows", "4", "--train-samples", "100", "--test-samples", "100"
    rows = json.loads(run_cdnazip("corpus", "run", tmp_path, *quick, "--format", "json").stdout)
    assert [(row["kind"], row["bases"], row["paper_cv"]) for row in rows] == [
        ("sequence", 73_308, 1.90),
        ("coding", 2239, 1.92),
        ("noncoding", 71_069, 1.85),
        ("mean", 73_308, pytest.approx(1.90)),
    ]


def test_a_folder_without_dna_is_refused(tmp_path):
    with pytest.raises(InputError, match="no sequence files"):
        run_corpus(tmp_path)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda record: (200, b"Error: no such id"), "no such id"),
        (lambda record: (200, record[:-5000], ("Content-Length", len(record))), "no whole"),
        (lambda record: (200, b"fffff\r\n" + record[:99], ("Transfer-Encoding", "chunked")), "cut short"),
        (lambda record: (200, record.rsplit(b"\n", 9)[0] + b"\n//\n"), "of its 73,308"),
        (lambda record: (200, record * 2), "not one"),
        (lambda record: (200, renamed(record, "X99999")), "X99999, not U01317"),
    ],
)
def test_a_wrong_answer_under_status_200_is_retried_and_never_saved(
    server, tmp_path, monkeypatch, answer, words
):
    monkeypatch.setattr(corpus_fetch, "_PAUSE_SECONDS", 0)
    server.answers = [answer(server.record)] * 5
    (row,) = fetch_corpus(tmp_path, ["HUMHBB"], url=server.url)
    assert row.status == "failed" and words in row.note and not list(tmp_path.iterdir())
    (row,) = fetch_corpus(tmp_path, ["HUMHBB"], url=server.url)
    assert row.status == "fetched" and len(server.requests) == 6


def test_a_wrong_record_that_is_already_there_is_reported_and_kept(server, tmp_path):
    (tmp_path / "VACCG.gb").write_bytes(server.record)
    (row,) = fetch_corpus(tmp_path, ["VACCG"], url=server.url)
    assert row.status == "failed" and "not M35027" in row.note
    assert (tmp_path / "VACCG.gb").read_bytes() == server.record and not server.requests


def test_confirmed_accessions_are_marked():
    assert all(
        manifest.find(each).accession_checked for each in ("D10483", "M89651", "M35027", "J02459", "V01555")
    )
