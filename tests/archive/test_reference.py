import gzip

import pytest

import cdnazip
from cdnazip import ArchiveError, InputError
from tests.archive import samples
from tests.archive.samples import LAMBDA, LAMBDA_FASTA, fasta

STRAIN = fasta(samples.replaced(LAMBDA, 40, b"ACGT"))


@pytest.fixture
def reference(tmp_path):
    (tmp_path / "lambda.fa").write_bytes(LAMBDA_FASTA)
    return tmp_path / "lambda.fa"


@pytest.fixture
def archive(reference):
    return cdnazip.compress(STRAIN, level="fast", reference=reference)


def test_a_close_strain_costs_under_a_tenth(archive):
    assert len(archive) < len(cdnazip.compress(STRAIN, level="fast")) / 10


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("rewrapped.fa", lambda: fasta(LAMBDA.lower(), b"other", 11).replace(b"\n", b"\r\n")),
        ("bare", lambda: LAMBDA),
        ("two.fa", lambda: fasta(LAMBDA[:99] + b"NNN") + fasta(LAMBDA[99:])),
        ("flat.embl", lambda: samples.embl(LAMBDA)),
        ("packed.fa.gz", lambda: gzip.compress(LAMBDA_FASTA)),
        ("archived.fa.cdz", lambda: cdnazip.compress(LAMBDA_FASTA, level="fast", block_size=20_000)),
    ],
)
def test_any_copy_of_the_bases_serves(archive, tmp_path, name, make):
    (tmp_path / name).write_bytes(make())
    assert cdnazip.decompress(archive, reference=tmp_path / name) == STRAIN


@pytest.mark.parametrize("wrong", [None, STRAIN, LAMBDA[:-1]], ids=["missing", "strain", "shorter"])
def test_a_wrong_reference_is_refused_by_name(archive, wrong):
    with pytest.raises(ArchiveError, match=r"needs the reference lambda\.fa \(48,502 bases\)"):
        cdnazip.decompress(archive, reference=wrong)


@pytest.mark.parametrize("block_size", [None, 20_000])
def test_the_references_own_bases_are_refused(reference, block_size):
    with pytest.raises(InputError, match="same bases as the reference"):
        cdnazip.compress(
            fasta(LAMBDA.lower(), width=7), level="fast", reference=reference, block_size=block_size
        )


def test_a_reference_must_hold_dna():
    with pytest.raises(InputError, match="holds no DNA"):
        cdnazip.compress(STRAIN, reference=samples.PROTEIN)


def test_blocks_and_regions_use_it(reference):
    archive = cdnazip.compress(STRAIN, level="fast", reference=reference, block_size=20_000)
    assert len(archive) < 1500
    (excerpt,) = cdnazip.extract(archive, "sample", reference=reference)
    assert fasta(excerpt.sequence.encode()) == STRAIN


def test_removing_a_folder_spares_the_key(program, reference):
    (program.folder / "strain.fa").write_bytes(STRAIN)
    (program.folder / "copy.fa").write_bytes(LAMBDA_FASTA)
    program("compress", "-l", "fast", "--rm", "--reference", "lambda.fa", *program.files(), status=1)
    assert program.files() == ["copy.fa", "lambda.fa", "strain.fa.cdz"]
    assert b"lambda.fa, 48,502 bases" in program("info", "strain.fa.cdz").stdout
    assert "lambda.fa" in program.fails("decompress", "strain.fa.cdz")
    assert "both an input" in program.fails(
        "decompress", "-f", "--reference", "lambda.fa", "-o", "lambda.fa", "strain.fa.cdz"
    )
    assert program("decompress", "-c", "--reference", "copy.fa", "strain.fa.cdz").stdout == STRAIN


def test_the_reference_among_the_inputs_is_no_failure(program, reference):
    (program.folder / "strain.fa").write_bytes(STRAIN)
    given = "--reference", "lambda.fa"
    passed, closing = program("compress", "-l", "fast", "--rm", *given, *program.files()).stderr.splitlines()
    assert passed == "cdnazip: lambda.fa is passed over: it is the reference"
    assert closing.endswith("in strain.fa.cdz; the archive needs the reference lambda.fa")
    assert "needs the reference lambda.fa" in program("test", *given, *program.files()).stderr
    assert "reference itself" in program.fails("compress", *given, "lambda.fa", "-o", "out")
    assert program.files() == ["lambda.fa", "strain.fa.cdz"]


def test_several_references_are_their_bases_end_to_end(program, reference):
    left, right = program.folder / "left.fa", program.folder / "right.fa.gz"
    left.write_bytes(LAMBDA[:20_000])
    right.write_bytes(gzip.compress(fasta(LAMBDA[20_000:])))
    given = "--reference", left, "--reference", right
    archive = program("compress", "-l", "fast", *given, data=STRAIN).stdout
    assert archive == cdnazip.compress(STRAIN, level="fast", reference=[left, right])
    assert cdnazip.decompress(archive, reference=reference) == STRAIN
    assert program("decompress", *given, data=archive).stdout == STRAIN
    with pytest.raises(ArchiveError, match=r"left\.fa \+ right\.fa\.gz \(48,502 bases\)"):
        cdnazip.decompress(archive, reference=(right, left))
    with pytest.raises(InputError, match="same bases as the reference"):
        cdnazip.compress(LAMBDA[:20_000], level="fast", reference=[left.read_bytes(), right])
