"""A short document of paragraphs and tables, which shows as plain text or as HTML."""

import json
import textwrap
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

_WIDTH = 96  # It fits a notebook cell or a terminal of 100 columns.
_BAR_CELLS = 10  # One for each tenth.


class Share(NamedTuple):
    """A number from 0 to 1, shown with a bar."""

    value: float


Cell = str | Share


class TextTable(NamedTuple):
    caption: str
    headings: list[str]
    rows: list[list[Cell]]
    alignment: str
    """One of < and > for each column."""


@dataclass(frozen=True, repr=False)
class Document:
    title: str
    blocks: list[str | TextTable]

    def as_json(self) -> str:
        """A table is a list of its fields, and a share a list of its one number."""
        return json.dumps([self.title, *self.blocks])

    @classmethod
    def of_json(cls, text: str) -> Document:
        title, *blocks = json.loads(text)
        return cls(title, [each if isinstance(each, str) else _loaded(*each) for each in blocks])

    def __repr__(self) -> str:
        parts = (_wrap(b) if isinstance(b, str) else _text_table(b) for b in self.blocks)
        return "\n\n".join([_wrap(self.title), *parts])

    def _repr_html_(self) -> str:
        return self.html()

    def html(self) -> str:
        parts = (
            f"<p>{escape(block)}</p>" if isinstance(block, str) else _html_table(block)
            for block in self.blocks
        )
        # These classes keep notebooks from reading a $ in a user's name as mathematics.
        opening = '<div class="tex2jax_ignore mathjax_ignore" style="max-width:60em">'
        return f"{opening}<p><strong>{escape(self.title)}</strong></p>{''.join(parts)}</div>"


def _loaded(caption: str, headings: list[str], rows: list[list], alignment: str) -> TextTable:
    cells = [[cell if isinstance(cell, str) else Share(*cell) for cell in row] for row in rows]
    if set(alignment) - set("<>"):
        raise ValueError("A table's columns must be aligned left or right.")
    return TextTable(caption, headings, cells, alignment)


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _wrap(text: str) -> str:
    return textwrap.fill(_printable(text), _WIDTH, break_on_hyphens=False)


def _text_cell(cell: Cell) -> str:
    if not isinstance(cell, str):
        return f"{cell.value:.3f} {'█' * round(cell.value * _BAR_CELLS):<{_BAR_CELLS}}"
    return _printable(cell)


def _text_table(table: TextTable) -> str:
    rows = [table.headings, *([_text_cell(cell) for cell in row] for row in table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "".join(
        f"  {{:{side}{width}}}" for side, width in zip(table.alignment, widths, strict=True)
    )
    return "\n".join([_wrap(table.caption), *(layout.format(*row).rstrip() for row in rows)])


def _html_cell(cell: Cell, side: str, tag: str) -> str:
    if not isinstance(cell, str):
        bar = f"display:inline-block;height:.7em;background:#4c8ebf;width:{5 * cell.value:.2f}em"
        content = (
            f'<span style="white-space:nowrap">{cell.value:.3f} <span style="{bar}"></span></span>'
        )
    else:
        content = escape(cell)
    style = f"padding:.15em .7em;text-align:{'left' if side == '<' else 'right'}"
    return f'<{tag} style="{style}">{content}</{tag}>'


def _html_table(table: TextTable) -> str:
    def line(cells: list[Cell] | list[str], tag: str) -> str:
        pairs = zip(cells, table.alignment, strict=True)
        return f"<tr>{''.join(_html_cell(cell, side, tag) for cell, side in pairs)}</tr>"

    body = "".join(line(row, "td") for row in table.rows)
    return (
        f'<p>{escape(table.caption)}</p><table style="margin-left:0">'
        f"<thead>{line(table.headings, 'th')}</thead><tbody>{body}</tbody></table>"
    )
