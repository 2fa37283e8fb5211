"""A document's parts as elements. Details are shown, and long lists are folded."""

from collections.abc import Iterable, Iterator, Sequence

from markupsafe import Markup

from aqe_audit.formats import parts as p
from aqe_audit.formats.document.findings import tone
from aqe_audit.formats.html.bars import Bars
from aqe_audit.formats.html.markup import Content, badge, classes, tag
from aqe_audit.formats.html.plans import PlanTables
from aqe_audit.formats.html.plot import plot
from aqe_audit.report import Blocker, Entry, Report, Timing

# A browser lays out only open sections, but it has to read them all.
_MOST_OPEN, _MOST_SECTIONS = 12, 500


class Drawing:
    def __init__(self, report: Report) -> None:
        self._report, self._bars = report, Bars(report)
        self._sections = self._opened = 0
        self._plans: dict[int, PlanTables] = {}

    def draw(self, parts: Iterable[p.Part]) -> Iterator[Content]:
        for part in parts:
            if isinstance(part, p.Item) and part.kind != "blocker" and self._is_full():
                left_out = f"Only the first {_MOST_SECTIONS} queries have a section on this page."
                yield tag("p", f"{left_out} --format json has all.", class_="quiet")
                return
            yield self._words(part) or self._group(part)

    def _is_full(self) -> bool:
        return self._sections >= _MOST_SECTIONS

    def _words(self, part: p.Part) -> Content:
        match part:
            case p.Text(text, look):
                return tag("p", text, class_=classes(look))
            case p.Code(lines):
                return tag("pre", [(line, Markup("\n")) for line in lines])
            case p.SettingsToCopy():
                return tag("p", tag("code", part.line), class_="settings")
            case Timing():
                return plot(part)
            case p.PlanPicture(entry, finding):
                return self._plans_of(entry).draw(finding)
            case p.TimeSplit() if bar := self._bars.of_report():
                return _section("Where the task time went", bar)
        return None

    def _plans_of(self, entry: Entry) -> PlanTables:
        if id(entry) not in self._plans:
            tones = [tone(each, self._report) for each in entry.findings]
            self._plans[id(entry)] = PlanTables(entry, tones)
        return self._plans[id(entry)]

    def _group(self, part: p.Part) -> Content:
        match part:
            case p.Table():
                return _table(part)
            case p.Item(kind="input"):
                return tag("p", tag("b", part.title)), list(self.draw(part.parts))
            case p.Item(kind="blocker"):
                return self._blocker(part)
            case p.Item():
                return self._card(part)
            case p.Ranking(groups, start):
                rows = [tag("li", self.draw(group)) for group in groups]
                return tag("ol", rows, start=start, class_="blockers")
            case p.Section("", parts, look):
                return tag("div", self.draw(parts), class_=f"callout {look}")
            case p.Section(title, parts):
                return _section(title, self.draw(parts))
            case p.More(heading=heading) if heading:
                items = self.draw(each for each in part.parts if not isinstance(each, p.Table))
                return tag("section", tag("h2", heading), items, id="queries")
            case p.More(what, parts, lead):
                folded = tag("details", tag("summary", f"Show {what}"), self.draw(parts))
                return tag("p", lead) if lead else None, folded
            case p.Detail(parts):
                return list(self.draw(parts))
        return None

    def _blocker(self, item: p.Item) -> Markup:
        swatch = self._bars.swatch(item.about) if isinstance(item.about, Blocker) else None
        facts = tag("span", " · ".join(filter(None, item.facts)), class_="cost")
        row = tag("p", tag("b", swatch, item.title), tag("code", item.where), facts, class_="row")
        return tag("div", row, self.draw(item.parts))

    def _card(self, item: p.Item) -> Markup:
        symbol, look = p.LOOKS[item.status]
        is_urgent = look == "bad" or any(not isinstance(part, p.Detail) for part in item.parts)
        is_open = (is_urgent and self._opened < _MOST_OPEN) or len(self._report.queries) == 1
        self._sections, self._opened = self._sections + 1, self._opened + is_open
        entry = item.about if isinstance(item.about, Entry) else None
        title = tag(
            "summary",
            tag("h3", item.title),
            tag("span", " · ".join(filter(None, [item.where, *item.facts])), class_="verdict"),
            self._bars.of_entry(entry) if entry else None,
            badge(symbol, item.status, look),
        )
        body = tag("div", self.draw(item.parts), class_="body")
        ms = (entry.time_ms or 0) if entry else None
        return tag("details", title, body, class_="entry", data_ms=ms, open=is_open)


def _section(title: str, *content: Content) -> Markup:
    return tag("section", tag("h2", title), tag("div", content, class_="panel"))


def _table(table: p.Table) -> Content:
    def row(name: p.Text, *cells: p.Text) -> Markup:
        values = (tag("td", cell.text, class_=classes(cell.tone)) for cell in cells)
        return tag("tr", tag("th", name.text, scope="row"), values)

    def drawn(rows: Sequence[Sequence[p.Text]]) -> Markup:
        head = tag("thead", tag("tr", (tag("th" if text else "td", text) for text in table.head)))
        body = tag("tbody", (row(*cells) for cells in rows))
        return tag("div", tag("table", head, body, class_="grid"), class_="scroll")

    rest = table.rows[table.most :] if table.most else ()
    more = tag("details", tag("summary", f"Show {len(rest):,} more"), drawn(rest))
    return drawn(table.rows[: table.most]), more if rest else None
