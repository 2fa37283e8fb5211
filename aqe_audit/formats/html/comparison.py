"""The page of `compare` and `matrix`."""

from markupsafe import Markup

from aqe_audit.formats.comparisons import Digest, Item
from aqe_audit.formats.html.markup import bullets, classes, tag
from aqe_audit.formats.html.page import MOST_OPEN, document, header, panel
from aqe_audit.formats.html.summary import status_badge
from aqe_audit.formats.html.tables import table_section


def render_digest(digest: Digest) -> str:
    totals = [tag("p", sentence, class_="totals") for sentence in digest.totals]
    tone = "bad" if digest.exit_code else "good"
    changed = [_item(item, at < MOST_OPEN) for at, item in enumerate(digest.changed)]
    return document(
        digest.outcome,
        header(digest.command, digest.outcome, tone, totals, digest.notes),
        panel("Not compared", bullets(digest.problems)) if digest.problems else None,
        map(table_section, digest.tables),
        tag("section", tag("h2", "What changed"), changed) if changed else None,
    )


def _item(item: Item, is_open: bool) -> Markup:
    title = tag(
        "summary",
        tag("h3", item.name),
        tag("span", item.share, class_="verdict"),
        status_badge("fails" if item.fails else "passes"),
    )
    lines = bullets((tag("span", text, class_=classes(tone)) for text, tone in item.lines), "toned")
    body = tag("div", tag("small", item.source), lines, class_="body")
    return tag("details", title, body, class_="entry", open=is_open)
