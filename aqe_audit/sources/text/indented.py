"""Read the Spark UI's form, where indentation alone gives the parent."""

from aqe_audit.sources.text import names
from aqe_audit.sources.text.draft import Draft, Tree
from aqe_audit.sources.text.labels import read_label
from aqe_audit.sources.text.limits import check_size
from aqe_audit.sources.text.lines import Line
from aqe_audit.sources.text.roots import is_label
from aqe_audit.sources.text.syntax import marks_omission

_STEP = 2


def starts_indented(lines: list[Line], index: int) -> bool:
    if index + 1 == len(lines) or lines[index + 1].indent <= lines[index].indent:
        return False
    labels = (line.text.lstrip() for line in lines[index : index + 2])
    return all(is_label(label) and names.may_be_node(label) for label in labels)


def read_indented(lines: list[Line], start: int) -> Tree:
    first = lines[start]
    root = read_label(first.text.lstrip(), first.number)
    path: list[Draft] = [root]
    damage = None
    end = start + 1
    while end < len(lines) and lines[end].indent > first.indent:
        line = lines[end]
        depth, stray = divmod(line.indent - first.indent, _STEP)
        end += 1
        if damage or stray or depth > len(path) or not is_label(line.text.lstrip()):
            damage = damage or f"line {line.number} has no parent node"
            continue
        draft = read_label(line.text.lstrip(), line.number)
        parent = path[depth - 1]
        apart = names.is_subquery(draft.name) or draft.name == names.RELATION
        (parent.attached if apart else parent.inputs).append(draft)
        path[depth:] = [draft]
        check_size(len(path), end - start, line.number)
    if end < len(lines) and marks_omission(lines[end].text):
        damage = damage or f"text was left out at line {lines[end].number}"
    return Tree(root=root, end=end, damage=damage)
