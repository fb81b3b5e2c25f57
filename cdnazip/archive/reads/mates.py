"""Which FASTQ files are each other's mates, by the names of their first reads."""

from collections.abc import Iterator, Mapping

from cdnazip.archive.reads.scanning import ABSENT, FORM, KEY, is_interleaved, scan_head

_INDEXED_KEYS = 8  # of a file's first reads, one at least must be among its mate's first


def find_mates(heads: Mapping[str, bytes]) -> list[tuple[str, str]]:
    """From files' names and first bytes. Where reads leave a choice, names that differ by 1 and 2 decide."""
    single = {name: _keys(head) for name, head in heads.items()}
    seconds: dict[str, str] = {}

    def pair_if_they_agree(first: str, second: str) -> bool:
        left, right = set(single.get(first, ())), set(single.get(second, ()))
        agree = 2 * len(left & right) > min(len(left), len(right))
        if agree:
            seconds[first] = second
            del single[first], single[second]
        return agree

    for name in heads:
        any(other in single and pair_if_they_agree(name, other) for other in _second_names(name))
    by_key: dict[int, str] = {}
    for name, keys in list(single.items()):
        others = [by_key[key] for key in keys[:_INDEXED_KEYS] if key in by_key]
        if not any(pair_if_they_agree(other, name) for other in others):
            by_key |= dict.fromkeys(keys[:_INDEXED_KEYS], name)
    return [(name, seconds[name]) for name in heads if name in seconds]


def _keys(head: bytes) -> list[int]:
    """What a file's first reads would share with mates in another file."""
    table = scan_head(head).table
    return [] if is_interleaved(table) else table[table[:, FORM] != ABSENT, KEY].tolist()


def _second_names(name: str) -> Iterator[str]:
    """With a 2 for one 1, the last first."""
    return (f"{name[:at]}2{name[at + 1 :]}" for at in reversed(range(len(name))) if name[at] == "1")
