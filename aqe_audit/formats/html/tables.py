"""A table with its notes, as a section of the page."""

from markupsafe import Markup

from aqe_audit.formats.html.markup import bullets, classes, tag
from aqe_audit.formats.tables import Table

_ROWS_OPEN = 30


def table_section(table: Table) -> Markup:
    head = tag("thead", tag("tr", (tag("th" if h else "td", h) for h in table.head)))
    rows = [
        tag(
            "tr",
            tag("th", name.text, scope="row"),
            (tag("td", text, class_=classes(tone)) for text, tone in cells),
        )
        for name, *cells in table.rows
    ]
    first, rest = (
        tag("div", tag("table", head, tag("tbody", part), class_="grid"), class_="scroll panel")
        for part in (rows[:_ROWS_OPEN], rows[_ROWS_OPEN:])
    )
    more = tag("details", tag("summary", f"{len(rows) - _ROWS_OPEN:,} more"), rest)
    return tag(
        "section",
        tag("h2", table.title),
        first,
        more if len(rows) > _ROWS_OPEN else None,
        bullets(table.notes, "remarks"),
    )
