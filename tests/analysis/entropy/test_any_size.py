"""Input of many blocks and batches, with both made tiny."""

import io
import tracemalloc
from functools import partial

import numpy as np
import pytest

import cdnazip
from cdnazip.analysis.entropy import blocks, measure, profile, profile_plot, track
from cdnazip.analysis.inputs import read, read_batches
from cdnazip.opening import stream_of
from cdnazip.sequence import scanner
from cdnazip.sequence.alphabet import DNA


@pytest.fixture
def text(genomes):
    letters = DNA.spell(genomes["human"])
    letters = f"{letters[:9000]}{'N' * 3000}{letters[9000:30_000]}R{letters[30_000:]}"
    lines = "\n".join(letters[at : at + 60] for at in range(0, len(letters), 60))
    return f">empty\nNN\n>long one\n{lines}\n>short\nACGTNAC\n>last\n{lines[:20_000]}\n>gap\nN\n".encode()


@pytest.fixture
def tiny_batches(monkeypatch):
    def start():
        monkeypatch.setattr(scanner, "CHUNK_BYTES", 1001)
        for module in (measure, profile):
            monkeypatch.setattr(module, "read_batches", partial(read_batches, batch_size=700))

    return start


@pytest.mark.parametrize("sizes", [[], [0], [4], [5], [3, 0, 1], [1, 9, 2], [4, 4], [2, 2, 2, 7]])
def test_blocks_are_cut_by_count_alone(sizes):
    bases = np.arange(sum(sizes), dtype=np.uint8)
    cut = list(blocks.cut_into_blocks(np.split(bases, np.cumsum(sizes[:-1], dtype=int)), 4))
    expected = [(bases[at : at + 4].tolist(), at + 4 >= len(bases)) for at in range(0, len(bases), 4)]
    assert [(block.tolist(), is_last) for block, is_last in cut] == expected


@pytest.mark.parametrize("method", ["online", "compress", None])
def test_a_figure_is_the_sum_of_its_blocks(text, tiny_batches, monkeypatch, method):
    records, done = read(text), []
    parts = [
        cdnazip.entropy(each, method or "compress") for each in np.split(records.bases, [40_000, 80_000])
    ]
    monkeypatch.setattr(blocks, "BLOCK_BASES", 40_000)
    tiny_batches()
    whole = cdnazip.entropy(io.BytesIO(text), method, progress=done.append)
    assert (whole.bases, whole.skipped) == (len(records.bases), records.skipped)
    assert whole.bits_per_base * whole.bases == pytest.approx(sum(p.bits_per_base * p.bases for p in parts))
    assert sum(done) == pytest.approx(1)


@pytest.mark.parametrize("options", [{"window": 1}, {}, {"window": 10_000}, {"region": "long:8950-40,001"}])
def test_batches_leave_no_trace_in_a_profile(text, tiny_batches, options):
    whole = cdnazip.profile(text, **options)
    tiny_batches()
    pieces = list(profile.Profiler(io.BytesIO(text), **options).pieces())
    joined = cdnazip.profile(io.BytesIO(text), **options)
    assert sum(piece.resumed for piece in pieces) > 20
    assert joined.names == whole.names and joined.lengths.tolist() == whole.lengths.tolist()
    assert [row[:3] for row in joined] == [row[:3] for row in whole]
    assert np.allclose(joined.bits_per_base, whole.bits_per_base) and (joined.bits == whole.bits).all()
    streamed = [row[:3] for piece in profile.regions_of(pieces, 1.0, 1.5, 300) for row in piece]
    assert streamed == [row[:3] for row in whole.regions(1.0, 1.5, 300)]


def test_a_long_profile_keeps_single_bases_only_if_asked(text, monkeypatch):
    parts = [cdnazip.profile(each).bits for each in np.split(read(text).bases, [50_000])]
    monkeypatch.setattr(blocks, "BLOCK_BASES", 50_000)
    assert (cdnazip.profile(text, keep_bits=True).bits == np.concatenate(parts)).all()
    with pytest.raises(cdnazip.InputError, match="keep_bits=True"):
        cdnazip.profile(text).bits  # noqa: B018


@pytest.mark.parametrize(
    "run",
    [
        lambda file: cdnazip.entropy(file, "online", level="fast"),
        lambda file: sum(1 for _ in profile.Profiler(file, level="fast").pieces()),
    ],
    ids=["entropy", "profile"],
)
def test_memory_does_not_grow_with_one_long_record(genomes, monkeypatch, run):
    monkeypatch.setattr(blocks, "BLOCK_BASES", 1_000_000)
    for module in (measure, profile):
        monkeypatch.setattr(module, "read_batches", partial(read_batches, batch_size=100_000))
    line = DNA.spell(genomes["phage"]).encode() + b"\n"

    def peak(lines):
        tracemalloc.start()
        try:
            run(stream_of([b">one\n", *[line] * lines]))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)
    assert peak(300) - peak(70) < 3_000_000  # for 11 Mb more


def test_a_plot_of_many_pieces_keeps_its_shape_past_32_bits(monkeypatch):
    monkeypatch.setattr(profile_plot, "_MOST_KEPT", 10_000)
    window, count, overview = 10_000, 8000, profile_plot.Overview(10_000)
    for number in range(200):
        starts = (np.arange(count) + number * count) * window
        means, owners = np.full(count, 2.0 * (number != 150)), np.zeros(count, int)
        ends = starts + window
        overview.add(track.Track(["one"], ends[-1:], owners, starts, ends, means, None, number > 0))
    axes = overview.draw(profile_plot.Caption("x", "online", window, "", None), None).axes[0]
    places, heights = axes.lines[0].get_data()
    assert axes.get_xlabel() == "position in one (Gb)" and axes.get_xlim() == (0, 16)
    assert places[heights < 1][[0, -1]] == pytest.approx([12, 12.08], abs=0.02)
