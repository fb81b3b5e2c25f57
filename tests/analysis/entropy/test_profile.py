import gzip

import numpy as np
import pytest
from Bio import SeqIO

from cdnazip.analysis.entropy.measure import entropy
from cdnazip.analysis.entropy.profile import profile
from cdnazip.errors import InputError
from cdnazip.sequence.alphabet import DNA, reverse_complement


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
    ("options", "first_is_cheap"),
    [({}, False), ({"level": "exact"}, False), ({"method": "cv"}, True), ({"method": "rest"}, True)],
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


def test_rest_agrees_with_cv_on_humhbb(corpus_folder):
    rest, cv = (
        profile(corpus_folder / "humhbb.gb", each, window=250).bits_per_base for each in ("rest", "cv")
    )
    assert np.corrcoef(rest, cv)[0, 1] > 0.97 and np.abs(rest - cv).mean() < 0.1


def test_rest_shows_every_copy_on_either_strand_and_nothing_else(random):
    bases, places = random.integers(0, 4, 1_200_000).astype(np.uint8), [1000, 300_000, 301_500, 1_190_000]
    for number, at in enumerate(places[1:]):
        bases[at : at + 1500] = reverse_complement(bases[1000:2500]) if number % 2 else bases[1000:2500]
    result = profile(bases, "rest")
    found = np.array([row[1:3] for row in result.regions(below=1)])
    assert np.abs(found - [(1000, 2500), (300_000, 303_000), (1_190_000, 1_191_500)]).max() <= 100
    assert result.bits[310_000:1_180_000].mean() > 1.999


@pytest.mark.parametrize("method", ["online", "rest"])
def test_no_base_is_learned_before_it_is_charged(random, method):
    bits = profile(random.integers(0, 4, 1 << 18), method, level="best").bits
    assert bits[1 << 17 :].reshape(16, -1)[:, -1024:].mean() > 1.995  # these are the next stripe's run-up


def test_rest_shows_all_seven_16s_genes_of_e_coli(shared_data):
    with gzip.open(shared_data / "annotated/ecoli.gbk.gz", "rt") as file:
        record = SeqIO.read(file, "genbank")
    genes = [f.location for f in record.features if f.type == "rRNA" and "16S" in f.qualifiers["product"][0]]
    repeats = list(profile(record.seq, "rest").regions(below=1))
    assert len(genes) == 7
    assert all(any(row.start <= gene.start and gene.end <= row.end for row in repeats) for gene in genes)


def test_regions_above_find_planted_inserts(program, genomes, random):
    other, phage = genomes["human"], genomes["phage"]
    strain = other ^ (random.random(len(other)) < 0.01).astype(np.uint8)
    strain = np.concatenate(
        [strain[:20_030], phage[:5000], strain[20_030:50_000], phage[9000:9800], strain[50_000:]]
    )
    (program.folder / "other.fa").write_text(f">chr\n{DNA.spell(reverse_complement(other))}\n")
    (program.folder / "strain.fa").write_text(
        f">chr\n{DNA.spell(strain)}\n>plasmid\n{DNA.spell(phage[-3000:])}\n"
    )
    command = "profile", "strain.fa", "--given", "other.fa", "--regions-above", "1"
    rows = [line.split("\t") for line in program(*command, "--plot=p.svg").stdout.decode().splitlines()]
    assert [row[0] for row in rows] == ["chr", "chr", "plasmid"]
    planted = [(20_030, 25_030), (55_000, 55_800), (0, 3000)]
    assert np.abs(np.array([row[1:3] for row in rows], int) - planted).max() <= 100
    assert all(
        each in (program.folder / "p.svg").read_text() for each in ("strain.fa given other.fa", "plasmid")
    )
    assert len(program(*command, "--min-length=1000").stdout.splitlines()) == 2
    assert "other way" in program.fails(*command, "--regions-below=1.5")


def test_a_region_is_cut_from_the_whole_profile(phage):
    text = f">a\n{phage}\n>b:1\n{phage[:2000]}\n"
    whole = list(profile(text))
    assert list(profile(text, region="a:1,001-1.25k")) == whole[10:13]
    assert list(profile(text, region="b:1")) == whole[60:] and whole[65].bits_per_base < 0.1
    for region, words in {"c": "no bases lie", "a:7000-8000": "no bases lie", "a:9-2": "ends before"}.items():
        with pytest.raises(InputError, match=words):
            profile(text, region=region)


def test_a_plot_draws_each_window_or_says_why_not(phage):
    def drawn(figure):
        return figure.axes[0].lines[0].get_ydata(), [
            each.get_text() for each in figure.legends[0].get_texts()
        ]

    coarse, fine = profile(phage, window=500), profile(f">x\n{phage}\n", window=2)
    heights, labels = drawn(coarse.plot())
    assert heights[:-1:2] == pytest.approx(coarse.bits_per_base) and labels == ["mean of each window of 500"]
    assert coarse.plot().axes[0].get_ylim()[1] < 2.5
    heights, labels = drawn(fine.plot())
    assert len(heights) == 2001 and "3,000 windows do not fit" in labels[0] and "window of 2" in labels[1]
    zoomed = fine.plot(region="x:1001-1200")
    assert drawn(zoomed)[0][:-1:2] == pytest.approx(fine.bits_per_base[500:600])
    assert zoomed.axes[0].get_xlim() == (1000, 1200)


def test_cv_sends_a_long_sequence_to_rest():
    with pytest.raises(InputError, match="use the method rest"):
        profile(np.zeros(1_000_001, np.uint8), "cv")
