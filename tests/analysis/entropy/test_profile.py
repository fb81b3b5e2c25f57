import numpy as np
import pytest

from cdnazip.analysis.entropy.measure import entropy
from cdnazip.analysis.entropy.profile import profile


def test_intervals_keep_their_coordinates_and_cover_only_bases(phage):
    text = f">a\nNNNNN{phage[:20]}{'N' * 12}{phage[20:27]}\n>empty\nNN\n>b\n{phage[27:40]}\n"
    result = profile(text, window=10)
    assert [result.names[each] for each in result.records] == [*"aaaaabb"]
    assert list(zip(result.starts, result.ends, strict=True)) == [
        (5, 10),
        (10, 20),
        (20, 25),
        (37, 40),
        (40, 44),
        (0, 10),
        (10, 13),
    ]
    parts = np.split(result.bits, [5, 15, 20, 23, 27, 37])
    assert result.bits_per_base == pytest.approx([part.mean() for part in parts])


@pytest.mark.parametrize(
    ("options", "first_is_cheap"), [({}, False), ({"level": "exact"}, False), ({"method": "cv"}, True)]
)
def test_which_of_two_copies_is_cheap(phage, options, first_is_cheap):
    first, unique, second = profile(phage[:4000] + phage[:2000], window=2000, **options).bits_per_base
    assert second < 0.2 and unique > 1.85
    assert first < 0.2 if first_is_cheap else first > 1.85


def test_the_sum_is_the_online_estimate(corpus_folder):
    result = profile(corpus_folder / "humhbb.gb", window=777)
    total = result.bits_per_base @ (result.ends - result.starts)
    assert total == pytest.approx(
        73_308 * entropy(corpus_folder / "humhbb.gb", "online").bits_per_base, rel=0.005
    )


def test_the_command_writes_bedgraph_and_a_plot(run_cdnazip, phage, tmp_path):
    source, output, plot = tmp_path / "$x^$.fa", tmp_path / "out.bedgraph", tmp_path / "out.png"
    source.write_text(f">track one\n{phage[:150]}\n>=1+1\n{phage[:50]}\n>\n{phage[:9]}\n>a\x1b[2J\nACGT\n")
    run_cdnazip("profile", source, "-o", output, "--plot", plot)
    rows = [line.split("\t") for line in output.read_text().splitlines()]
    assert [row[:3] for row in rows] == [
        ["_track", "0", "100"],
        ["_track", "100", "150"],
        ["'=1+1", "0", "50"],
        ["_", "0", "9"],
        ["a\\x1b[2J", "0", "4"],
    ]
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert "already exists" in run_cdnazip("profile", source, "-o", output, status=1).stderr
    assert "both an input" in run_cdnazip("profile", source, "-f", "-o", source, status=1).stderr
