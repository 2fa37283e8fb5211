"""Markdown for a pull request or a step summary: the short report, with its lists folded."""

from collections.abc import Iterable, Iterator
from textwrap import dedent, indent

from aqe_audit.formats import parts as p
from aqe_audit.formats import terminal
from aqe_audit.formats.document import Result, document
from aqe_audit.formats.markdown_text import code, escaped, fenced, fitted
from aqe_audit.formats.phrases import flags, without_commands

# In bytes. GitHub takes 65,536 in a comment.
_ALL, _SECTION, _LIST, _ITEM = 62_000, 20_000, 10_000, 4_000
_ANSWERS: dict[p.Tone, str] = {"bad": "❌", "good": "✅", "warn": "⚠️"}
_MARKS: dict[p.Status, str] = {"incomplete": "❌", "fails": "❌", "warning": "⚠️", "passes": "✅"}


def render(result: Result) -> str:
    content = document(result)
    is_named = content.answer.text.lower().startswith(content.command)
    tool = "aqe-audit" if is_named else f"aqe-audit {content.command}"
    title = f"## {_ANSWERS.get(content.answer.tone, '➖')} {tool}: {escaped(content.answer.text)}"
    parts = [*content.opening[1:], *content.parts]
    return without_commands(f"{title}\n\n{_fit(parts, _ALL)}\n")


def _fit(parts: Iterable[p.Part], room: int) -> str:
    return fitted(filter(None, map(_block, parts)), room, "\n\n")


def _block(part: p.Part) -> str:
    match part:
        case p.Text(text):
            return escaped(text)
        case p.Code(lines):
            return fenced(lines, _ITEM)
        case p.SettingsToCopy(remedy, is_alternative):
            return "or " * is_alternative + code(flags(remedy))
        case p.PlanPicture():
            return fenced(dedent(terminal.unwrapped([part])).splitlines(), _ITEM)
        case p.Table():
            return _table(part)
        case p.Item():
            return _item(part)
        case p.Ranking(groups, start):
            return fitted((_group(g, f"{n}. ") for n, g in enumerate(groups, start)), _LIST, "\n")
        case p.Section(title, parts):
            return f"### {escaped(title)}\n\n{_fit(parts, _SECTION)}"
        case p.More(what, parts, lead, heading):
            folded = _folded(heading or f"Show {what}", _fit(parts, _LIST + _ITEM))
            return f"{escaped(lead)}\n\n{folded}".lstrip()
    return ""


def _folded(summary: str, content: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{content}\n\n</details>"


def _item(item: p.Item) -> str:
    title = escaped(item.title) if item.kind == "input" else f"**{code(item.title)}**"
    mark = "" if item.kind == "blocker" else f"{_MARKS.get(item.status, '➖')} "
    cells = (mark + title, item.where and code(item.where), *map(escaped, item.facts))
    body = fitted(_bullets(item.parts), _ITEM, "\n")
    return f"{' · '.join(filter(None, cells))}\n{body}".rstrip()


def _bullets(parts: Iterable[p.Part]) -> Iterator[str]:
    for part in parts:
        if isinstance(part, p.Section):
            yield from _bullets(part.parts)
        elif block := _block(part):
            yield indent(block, "  ") if isinstance(part, p.Code | p.PlanPicture) else f"- {block}"


def _group(parts: Iterable[p.Part], marker: str) -> str:
    items = fitted((_item(part) for part in parts if isinstance(part, p.Item)), _ITEM, "\n\n")
    shared = _bullets(part for part in parts if not isinstance(part, p.Item))
    return marker + indent("\n".join([items, *shared]), " " * len(marker)).lstrip()


def _table(table: p.Table) -> str:
    def drawn(rows: Iterable[Iterable[p.Text]]) -> str:
        lines = (
            [code(name.text).replace("|", "\\|"), *(escaped(cell.text) for cell in cells)]
            for name, *cells in rows
        )
        head = [f"| {' | '.join(map(escaped, table.head))} |", "|---" * len(table.head) + "|"]
        return "\n".join([*head, fitted((f"| {' | '.join(c)} |" for c in lines), _LIST, "\n")])

    rest = table.rows[table.most :] if table.most else ()
    more = f"\n\n{_folded(f'Show {len(rest):,} more', drawn(rest))}" if rest else ""
    return drawn(table.rows[: table.most]) + more
