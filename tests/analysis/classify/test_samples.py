"""Whole samples: mates, taxa, reports, abundances and files of reads."""

import gzip
import tarfile
from pathlib import Path

import numpy as np
import pytest
from Bio import SeqIO

from bench.simulation import draw_reads
from cdnazip import Classifier, InputError, compress_file, pack
from cdnazip.analysis.classify import census, judging
from cdnazip.analysis.classify.taxonomy import tree_of
from cdnazip.sequence.alphabet import DNA

LABELS = ["Aus_bus_K12", "Aus_bus_O157", "Aus_cus", "Dus_eus"]
LINEAGES = ["Life;Aus;Aus bus", "Life;Aus;Aus bus", "Life;Aus;Aus cus", "Life;Dus;Dus eus"]
CALLS = ["Aus_bus_K12", "Aus bus", "Aus", "Life", "Dus_eus", "unclassified"]


@pytest.fixture(scope="module")
def family():
    """Classes that share ever more of six genes, and those of the first class and two others."""
    genes = np.random.default_rng(1).integers(4, size=(8, 200), dtype=np.uint8)
    held = [(0, 1, 2, 3), (1, 2, 3, 6), (2, 3, 7), (3, 4)]
    return {label: list(genes[list(own)]) for label, own in zip(LABELS, held, strict=True)}, genes[:6]


def write_dump(folder):
    taxa = [
        (1, 1, "no rank", "root"),
        (2, 1, "domain", "Life"),
        (10, 2, "genus", "Aus"),
        (11, 10, "species", "Aus bus"),
    ]
    taxa += [(12, 10, "species", "Aus cus"), (20, 2, "genus", "Dus"), (21, 20, "species", "Dus novus")]
    (folder / "nodes.dmp").write_text(
        "".join(f"{n}\t|\t{up}\t|\t{rank}\t|\t\t|\n" for n, up, rank, _ in taxa)
    )
    names = [f"{n}\t|\t{name}\t|\t\t|\tscientific name\t|\n" for n, *_, name in taxa]
    (folder / "names.dmp").write_text("".join(names) + "21\t|\tDus eus\t|\t\t|\tsynonym\t|\n")
    return folder


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("", lambda label, taxa: f"{label}\t{';'.join(taxa)}\n"),
        ("\ufeffname,lineage,year\r\n", lambda label, taxa: f'{label},"{"; ".join(taxa)}",1999\r\n\r\n'),
        ("", lambda label, taxa: "{}\td__{};p__;g__{};s__{}\n".format(label, *taxa)),
        ("", lambda label, taxa: "in/{}.fa.gz\tk__{}|g__{}|s__{}\n".format(label, *taxa)),
        ("", lambda label, taxa: f"{';'.join(taxa)}\t{label}\tsome note\n"),
        ("genome;Species;Genus;Domain\n", lambda label, taxa: ";".join([label, *taxa[::-1]]) + "\n"),
    ],
)
def test_the_lowest_taxon_that_passes_is_named(family, tmp_path, head, row):
    rows = (row(label, lineage.split(";")) for label, lineage in zip(LABELS, LINEAGES, strict=True))
    (tmp_path / "table").write_bytes((head + "".join(rows)).encode())
    classifier = Classifier(taxonomy=tmp_path / "table").fit(family[0])
    assert classifier.predict(family[1]).tolist() == CALLS
    assert classifier.set_params(taxonomy=None).predict(family[1]).tolist()[1:4] == ["ambiguous"] * 3


def test_the_report_is_kraken_s(family, tmp_path):
    classifier = Classifier(taxonomy=write_dump(tmp_path)).fit(family[0])
    assert classifier.census([*family[1], *family[1][:2]]).report().splitlines() == [
        " 12.50\t1\t1\tU\t0\tunclassified",
        " 87.50\t7\t0\tR\t1\troot",
        " 87.50\t7\t1\tD\t2\t  Life",
        " 62.50\t5\t1\tG\t10\t    Aus",
        " 50.00\t4\t2\tS\t11\t      Aus bus",
        " 25.00\t2\t2\tS1\t1000000001\t        Aus_bus_K12",
        " 12.50\t1\t0\tG\t20\t    Dus",
        " 12.50\t1\t0\tS\t21\t      Dus novus",
        " 12.50\t1\t1\tS1\t1000000003\t        Dus_eus",
    ]


@pytest.mark.parametrize(
    ("lineage", "ranks"),
    [
        ("Bacteria;Bus;Cus;Dus;Eus;Aus", ["D", "P", "C", "O", "F", "G"]),
        ("Bacteria;Bus;Aus", ["D", "", "G"]),
        ("Bacteria", ["D"]),
    ],
)
def test_only_plain_ranks_are_guessed(lineage, ranks):
    assert [taxon.rank for taxon in tree_of(["Aus cus"], {"Aus cus": lineage}).taxa[2:]] == ranks


def test_a_class_may_be_a_taxon_above_another(tmp_path):
    tree = tree_of(["10", "Aus cus"], write_dump(tmp_path) / "nodes.dmp")
    assert tree.parents[1] == 0 and [taxon.name for taxon in tree.taxa[:2]] == ["Aus", "Aus cus"]


def test_a_class_without_a_lineage_is_refused(tmp_path):
    for taxonomy in ({"Aus_cus": "Life;Aus"}, write_dump(tmp_path)):
        with pytest.raises(InputError, match="no place for the class 'Zus'"):
            tree_of(["Aus_cus", "Zus"], taxonomy)
    (tmp_path / "nodes.dmp").write_text("10\t|\t12\t|\tgenus\t|\n12\t|\t10\t|\tspecies\t|\n")  # a cycle
    with pytest.raises(InputError, match="no place"):
        tree_of(["Aus_cus"], tmp_path)


@pytest.mark.parametrize(("closed", "most_terms"), [(False, 1 << 21), (True, 1 << 21), (True, 400)])
def test_shares_of_close_strains_are_estimated(genomes, random, monkeypatch, closed, most_terms):
    monkeypatch.setattr(census, "_MOST_TERMS", most_terms)
    phage = genomes["phage"][:20_000]
    strains = {"long": np.append(phage, genomes["human"][:10_000]), "plain": phage}
    strains["variant"] = phage ^ (random.random(len(phage)) < 0.002).astype(np.uint8)
    reads = [
        draw_reads(*each, random, 0.01) for each in zip(strains.values(), (1200, 2200, 600), strict=True)
    ]
    foreign = random.integers(4, size=(0 if closed else 1000, 150), dtype=np.uint8)
    counted = Classifier(closed=closed).fit(strains).census(np.concatenate([*reads, foreign]))
    *rows, none = counted.abundances()
    assert [row.label for row in rows] == ["plain", "long", "variant"] and none.called == len(foreign)
    assert [row.share_of_classified for row in rows] == pytest.approx([0.55, 0.3, 0.15], abs=0.04)
    assert sum(row.share for row in (*rows, none)) == pytest.approx(1)


@pytest.fixture
def mates(genomes, random):
    """Each pair has one mate of a class, or neither."""
    sources = [genomes["phage"], genomes["human"][:10_000], random.integers(4, size=999, dtype=np.uint8)]
    pairs = []
    for number in range(30):
        reads = [
            draw_reads(sources[own], 1, random, 0, 100 + 20 * mate)[0]
            for mate, own in enumerate((number % 3,) * 2)
        ]
        if number == 0:
            reads[0] = draw_reads(sources[2], 1, random, 0)[0]
        quality = "@+I5" * 50
        pairs.append(
            [f"@r{number}/{m} x\n{DNA.spell(r)}\n+\n{quality[: len(r)]}\n" for m, r in enumerate(reads, 1)]
        )
    return pairs


@pytest.mark.parametrize("closed", [False, True])
def test_mates_get_one_call_and_stay_together(genomes, mates, tmp_path, monkeypatch, closed):
    monkeypatch.setattr(judging, "_SEGMENT", 1300)
    files = [tmp_path / "1.fq", tmp_path / "2.fq.gz", tmp_path / "both.fq"]
    files[0].write_text("".join(first for first, _ in mates))
    files[1].write_bytes(gzip.compress("".join(second for _, second in mates).encode()))
    files[2].write_text("".join(map("".join, mates)))
    classifier = Classifier(closed=closed).fit(genomes)
    calls = list(classifier.classify(files[:2], paired=True))
    assert [call.query for call in calls] == [f"r{number}" for number in range(30)] and calls[1].bases == 220
    assert closed or [call.label for call in calls] == ["phage", "human", "unclassified"] * 10
    assert [call[:3] for call in classifier.classify(files[2], paired=True)] == [call[:3] for call in calls]
    for number, queries in enumerate((files[:2], files[2])):
        classifier.census(queries, paired=True, split=(folder := tmp_path / str(number)))
        for label in ("phage", "human", "unclassified"):
            own = [pair for pair, call in zip(mates, calls, strict=True) if call.label == label]
            for mate in range(2):
                path = folder / f"{label}_{mate + 1}.fq"
                is_gzipped = (number, mate) == (0, 1)
                text = gzip.decompress(Path(f"{path}.gz").read_bytes()) if is_gzipped else path.read_bytes()
                assert text.decode() == "".join(pair[mate] for pair in own)


@pytest.mark.parametrize(
    ("change", "words"), [(lambda reads: reads[:-1], "more reads"), (lambda reads: reads[1:], "no mate")]
)
def test_mates_out_of_step_are_refused_and_nothing_is_written(classifier, mates, tmp_path, change, words):
    (tmp_path / "1.fq").write_text("".join(first for first, _ in mates))
    (tmp_path / "2.fq").write_text("".join(change([second for _, second in mates])))
    with pytest.raises(InputError, match=words):
        classifier.census([tmp_path / "1.fq", tmp_path / "2.fq"], paired=True, split=tmp_path / "out")
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize(
    ("ending", "record"),
    [
        (
            ".fa",
            lambda name, text: f">{name} a>b\r\n{text[:50].lower()}\r\n; no > record\r\n\r\n{text[50:]}N\r\n",
        ),
        (
            ".fq",
            lambda name, text: f"@{name}\n{text[:50]}\n{text[50:]}\n+{name}\n@{'5' * 59}\n+{'I' * 39}\n\n",
        ),
        (".fq", lambda name, text: f"@{name}\r{text}\r+\r{'@' * 100}\r"),
    ],
)
def test_records_are_split_as_they_came(classifier, genomes, tmp_path, monkeypatch, ending, record):
    monkeypatch.setattr(judging, "_SEGMENT", 300)
    texts = {
        k: [record(f"r{at}", DNA.spell(v[at : at + 100])) for at in range(0, 700, 100)]
        for k, v in genomes.items()
    }
    (tmp_path / "in").write_bytes(
        ("\ufeff" + "".join(map("".join, zip(*texts.values(), strict=True)))).encode()
    )
    classifier.census(tmp_path / "in", split=tmp_path / "out")
    written = {path.name: path.read_bytes().decode() for path in (tmp_path / "out").iterdir()}
    assert written == {name + ending: "".join(own) for name, own in (texts | {"unclassified": []}).items()}


def test_split_files_have_safe_names_and_replace_nothing_unasked(genomes, corpus_folder, tmp_path):
    classifier, out = (
        Classifier().fit({"../a b": genomes["human"], "_._a_b": genomes["phage"]}),
        tmp_path / "out",
    )
    classifier.census([corpus_folder / "humhbb.gb", corpus_folder / "lambda.fa"], split=out)
    assert (out / "_._a_b.gb").read_bytes() == (corpus_folder / "humhbb.gb").read_bytes()
    assert (out / "_._a_b~2.fa").read_bytes() == (corpus_folder / "lambda.fa").read_bytes()
    with pytest.raises(InputError, match="already exists"):
        classifier.census(corpus_folder / "lambda.fa", split=out)
    with pytest.raises(InputError, match="both an input"):
        classifier.census(out / "_._a_b.gb", split=out, force=True)
    (out / "_._a_b.fa").write_text(">of an earlier run\nACGT\n")
    classifier.census(corpus_folder / "lambda.fa", split=out, force=True)
    assert (out / "_._a_b.fa").read_bytes() == b""
    assert (out / "_._a_b.gb").stat().st_size > 70_000  # another format, such as a class's own genome


def test_mates_come_from_a_folder_or_a_collection_too(classifier, mates, tmp_path):
    (folder := tmp_path / "reads").mkdir()
    for mate in range(2):
        (folder / f"r_{mate + 1}.fq").write_text("".join(pair[mate] for pair in mates))
    pack(folder, tmp_path / "reads.cdz", level="fast")
    for source in (folder, tmp_path / "reads.cdz"):
        assert classifier.census(source, paired=True).calls() == [
            ("human", 10),
            ("phage", 10),
            ("unclassified", 10),
        ]


def test_the_command_writes_every_output(program, corpus_folder, mates):
    for mate in range(2):
        (program.folder / f"{mate}.fq").write_text("".join(pair[mate] for pair in mates))
    common = "classify", "--class", f"phage={corpus_folder / 'lambda.fa'}", "--format=tsv"
    outputs = "-o", "calls", "--report", "report", "--abundance", "shares", "--split", "reads"
    done = program(*common, "--paired", "0.fq", "1.fq", "0.fq", "1.fq", *outputs)
    assert (done.stdout, done.stderr) == (b"", "60 pairs: 66.67% unclassified, 33.33% phage\n")
    calls, report, shares = ((program.folder / name).read_text().splitlines() for name in outputs[1:6:2])
    assert calls[0].endswith("matched\tfile") and calls[1].endswith("\t0.fq") and len(calls) == 61
    assert (
        report[2] == " 33.33\t20\t20\tS\t1000000001\t  phage"
        and shares[1] == "phage\t20\t20.0\t0.333333\t1.000000"
    )
    assert (program.folder / "reads" / "phage_2.fq").read_text().count("/2 x") == 20
    assert "already exists" in program.fails(*common, "0.fq", "--report", "report")
    assert "both an input" in program.fails(*common, "0.fq", "-fo", "0.fq")
    assert "different file" in program.fails(*common, "0.fq", "-o", "x", "--report", "x")
    assert "standard output" in program.fails(*common, "0.fq", "--report", "-")
    assert "for both mates" in program.fails(*common, "--paired", "0.fq", "./0.fq")
    program(*common, "0.fq", "--split", "new", "-o", "new/calls")
    assert program(*common, "1.fq", "--window=70").stdout.splitlines()[2].endswith(b"\t70\t120")


def test_archives_that_need_a_reference_serve_as_classes_and_queries(program, corpus_folder, mates):
    phage, human = corpus_folder / "lambda.fa", corpus_folder / "humhbb.gb"
    reads = [program.folder / f"r_{mate}.fq" for mate in (1, 2)]
    for path, own in zip(reads, zip(*mates, strict=True), strict=True):
        path.write_text("".join(own))
        compress_file(path, reference=phage, level="fast")
    (program.folder / "ref.fa").write_bytes(phage.read_bytes())
    (program.folder / "lambda.fa").write_bytes(phage.read_bytes() + b"ACGT\n")
    (program.folder / "humhbb.gb").write_bytes(human.read_bytes())
    program("pack", "lambda.fa", "humhbb.gb", "--reference=ref.fa", "-l", "fast", "-o", "set.cdz")
    classes, needed = ("--classes", "set.cdz"), ("--reference", "ref.fa")
    assert "--reference" in program.fails("train", *classes, "-o", "m.cdm")
    assert "both an input" in program.fails("train", *classes, *needed, "-fo", "ref.fa")
    program("train", *classes, *needed, "-o", "m.cdm")
    done = program(
        "classify", "--model=m.cdm", *needed, "--paired", "r_1.fq.cdz", "r_2.fq.cdz", "--split=out"
    )
    assert done.stderr == "30 pairs: 33.33% humhbb, 33.33% lambda, 33.33% unclassified\n"
    written = gzip.decompress((program.folder / "out" / "lambda_2.fq.gz").read_bytes())
    assert written.decode() == "".join(second for _, second in mates[::3])
    assert b"humhbb" in program("evaluate", *classes, *needed, "--fragment=5000").stdout


def test_files_from_a_generator_are_files(classifier, mates, tmp_path):
    (tmp_path / "r.fq").write_text("".join(first for first, _ in mates))
    assert list(classifier.classify(tmp_path.glob("*.fq"))) == list(classifier.classify(tmp_path / "r.fq"))
    assert len(classifier.census(tmp_path.glob("*.fq"), split=tmp_path / "out").calls()) == 3
    assert (tmp_path / "out" / "human.fq").read_text().count("/1 x") == 10


def test_qualities_count_however_the_reads_are_given(classifier, mates, tmp_path):
    files = [tmp_path / "1.fq", tmp_path / "2.fq"]
    for path, own in zip(files, zip(*mates, strict=True), strict=True):
        path.write_text("".join(own))

    def calls(queries, **options):
        return [(call.query, call.posterior) for call in classifier.classify(queries, **options)]

    with files[0].open() as first, files[1].open("rb") as second:
        assert calls([first, second]) == calls(files) == calls(dict(zip("ab", files, strict=True)))
    assert calls(SeqIO.parse(files[0], "fastq")) == calls(files[0])
    assert calls(iter([tuple(files)]), paired=True) == calls(files, paired=True)
    assert {call.file for call in classifier.classify({"sample": files[0]})} == {"sample"}


def test_an_empty_record_has_a_window_and_no_margin(classifier):
    calls = list(classifier.classify(">a\n>b\nACGTA\n>c\n", window=3))
    assert [(c.query, c.start, c.end) for c in calls] == [("a", 0, 0), ("b", 0, 3), ("b", 3, 5), ("c", 0, 0)]
    assert [str(call.margin) for call in calls] == ["0.0"] * 4


def test_ncbi_s_files_are_read_compressed_and_not_taken_for_lineages(tmp_path):
    expected = tree_of(LABELS, write_dump(tmp_path)).taxa
    with tarfile.open(tmp_path / "taxdump.tar.gz", "w:gz", format=tarfile.USTAR_FORMAT) as archive:
        archive.add(tmp_path / "names.dmp", "names.dmp")
    for path in list(tmp_path.glob("*.dmp")):
        Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    assert tree_of(LABELS, tmp_path).taxa == tree_of(LABELS, tmp_path / "names.dmp.gz").taxa == expected
    (tmp_path / "rankedlineage.dmp").write_text("12\t|\tAus cus\t|\t\t|\tAus\t|\tLife\t|\n")
    (tmp_path / "numbers.tsv").write_text("Aus cus\t12\nAus bus\t11\n")
    for name in ("taxdump.tar.gz", "rankedlineage.dmp", "numbers.tsv"):
        with pytest.raises(InputError, match="give the folder"):
            tree_of(["Aus cus", "Aus bus"], tmp_path / name)


def test_classes_may_be_the_genera_of_a_table_of_species(tmp_path):
    rows = "".join(f"{lineage.replace(';', ',')}\n" for lineage in LINEAGES)
    (tmp_path / "ranks.csv").write_text("domain,genus,species\n" + rows)
    taxa = tree_of(["Aus", "Dus"], tmp_path / "ranks.csv").taxa
    assert [taxon[:2] for taxon in taxa] == [("Aus", "G"), ("Dus", "G"), ("root", "R"), ("Life", "D")]
