"""How a call's arguments and a row's columns name each other."""

from toolwitness_policies.analysis.acts import Act
from toolwitness_policies.analysis.records import Touched, singular
from toolwitness_policies.declared.parameters import Parameter
from toolwitness_policies.declared.selectors import KEY_WORDS
from toolwitness_policies.names import words_of

CROWD = 3
"""A parent or two may well change with their child."""


def given_values(act: Act, parameters: list[Parameter]) -> list[tuple[Parameter, str]]:
    return [(p, value.lower()) for p in parameters if (value := p.one_in(act.call.arguments))]


def cells_of(row: Touched) -> dict[str, str]:
    """Its columns, as far as they are known."""
    column, is_keyed, value = row.key.partition("=")
    own = {column: value} if is_keyed and "=" not in value else {}
    return {k: v.lower() for k, v in (own | ({} if row.field else row.fields)).items()}


def identity_of(row: Touched) -> set[str]:
    """The values by which other rows may refer to it."""
    own = row.key.partition("=")[0]
    return {v for column, v in cells_of(row).items() if column == own or column in KEY_WORDS}


def is_column(key: Parameter, column: str, row: Touched) -> bool:
    """`sku` is the column `sku`, and `note_id` is also `id` in the table of notes."""
    table = [singular(word) for word in words_of(row.collection[1][:200])]
    words, own = [*map(singular, key.words)], [*map(singular, words_of(column[:200]))]
    return words in (own, table + own, table[-1:] + own)


def so_many(rows: list[Touched]) -> str:
    least = "at least " * bool(rows[0].change.omitted)
    return f"{least}{len(rows)} {'rows' if rows[1:] else 'row'} of {rows[0].collection[1]}"
