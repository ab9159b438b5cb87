"""Which of a file's columns is which of ours."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from simkit.errors import DataError, listing, unknown
from simkit.reading.grid import UNNAMED, WIDE_HEADER
from simkit.reading.text import name_key, tidy_name

SUBJECT_ALIASES = (
    *("subjID", "subject_id", "subj", "sub", "subject_nr"),
    *("participant", "participant_id", "pid", "id"),
)
TRIAL_ALIASES = ("trial_number", "trial_num", "trial_no", "trial_nr", "trial_n")
SET_ASIDE = "_in_file"


def find_column(source: str, headers: Collection[str], *names: str) -> str | None:
    """The one header that is a spelling of any of `names`, if there is one."""
    keys = {name_key(name) for name in names}
    found = [header for header in headers if name_key(header) in keys]
    if len(found) > 1:
        raise DataError(
            f"{source} has several columns that could be {names[0]!r}: "
            f"{listing(map(repr, found))}. Name one exactly, as in columns={{...: {found[0]!r}}}."
        )
    return found[0] if found else None


def match_columns(
    source: str,
    headers: Sequence[str],
    known: Mapping[str, Sequence[str]],
    columns: Mapping[str, str],
) -> dict[str, str]:
    """Every column's new name, with its header.

    Args:
        source: The file, for messages.
        headers: Its headers.
        known: The names that have a meaning, each with its aliases.
        columns: The user's header for a name, or "" where the file has none.
    """
    matched: dict[str, str] = {}
    for name, wanted in columns.items():
        if not wanted:
            continue
        header = wanted if wanted in headers else find_column(source, headers, wanted)
        if header is None:
            swapped = f" Write our name first: {{{wanted!r}: {name!r}}}." if wanted in known else ""
            raise DataError(f"{source}: {unknown('column', wanted, headers)}{swapped}")
        matched[name] = header
    for aliased in (False, True):
        for name, aliases in known.items():
            if name in columns or name in matched:
                continue
            free = [header for header in headers if header not in matched.values()]
            if header := find_column(source, free, name, *(aliases if aliased else ())):
                matched[name] = header
    others = [header for header in headers if header not in matched.values()]
    spellings = Counter(map(tidy_name, others))
    for header in others:
        name = tidy_name(header)
        name = header if spellings[name] > 1 or header.startswith((UNNAMED, WIDE_HEADER)) else name
        while name in matched or name in known:
            name += SET_ASIDE
        matched[name] = header
    return matched
