"""The words that a shell would make of a piece of a script, as far as the script itself says."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from tree_sitter import Node

# It stands for text that only a run would show. No word of a real command can hold it.
UNKNOWN = "\0"
_SPLIT = "\1"
_EXPANSION = re.compile(r"\$\{?(\w+|[@*])(\[[@*0]\])?(?:(:?[-=]).*)?\}?", re.DOTALL)


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


@dataclass
class Scope:
    """A shell's state. A variable is a list, as an array is."""

    folder: str
    variables: dict[str, list[str]]
    exported: set[str]
    # $0 comes first.
    arguments: list[str]
    functions: dict[str, Node] = field(default_factory=dict)
    # False once a file that can't be read may have set any variable.
    knows_its_variables: bool = True
    # Under `set -a`.
    exports_all: bool = False

    def copy(self) -> "Scope":
        return replace(
            self, variables=dict(self.variables), exported=set(self.exported), functions=dict(self.functions)
        )

    def forget_changes_in(self, branch: "Scope") -> None:
        self.variables |= {name: [UNKNOWN] for name, new in branch.variables.items() if new != self.variables.get(name)}
        self.exported |= branch.exported
        if branch.arguments != self.arguments:
            self.forget_arguments()
        self.folder = self.folder if branch.folder == self.folder else UNKNOWN
        self.knows_its_variables &= branch.knows_its_variables

    def forget_arguments(self) -> None:
        self.arguments = self.arguments[:1] + [UNKNOWN] * 9

    @property
    def environment(self) -> dict[str, str]:
        return {name: "".join(value[:1]) for name, value in self.variables.items() if name in self.exported}

    def value_of(self, name: str) -> list[str] | None:
        if name.isdigit():
            return self.arguments[int(name) :][:1] or None
        special = {"@": self.arguments[1:], "*": self.arguments[1:], "PWD": [self.folder]}
        return special.get(name, self.variables.get(name))


@dataclass(frozen=True)
class Expander:
    scope: Scope
    # What the commands in `$(...)` print.
    output_of: Callable[[Node], str]

    def _variable(self, node: Node) -> str:
        if not (found := _EXPANSION.fullmatch(text_of(node).strip())):
            return UNKNOWN
        name, index, operator = found.groups()
        value = self.scope.value_of(name)
        if operator and self.scope.knows_its_variables and (value is None or (":" in operator and not any(value))):
            value = [" ".join(self.joined(each) for each in node.named_children[1:])]
            if "=" in operator:
                self.scope.variables[name] = value
        if value is None:
            return "" if name.isdigit() else UNKNOWN
        return _SPLIT.join(value if name in "@*" or index in ("[@]", "[*]") else value[:1])

    def _quoted(self, node: Node) -> str:
        source, parts, done = node.text or b"", [], 1
        for child in (each for each in node.named_children if each.type != "string_content"):
            # The parser counts a space before an expansion as a part of it.
            start = child.end_byte - len((child.text or b"").lstrip()) - node.start_byte
            parts += [_unescaped(source[done:start], '$`"\\\\'), self._expanded(child, is_quoted=True)]
            done = child.end_byte - node.start_byte
        return "".join([*parts, _unescaped(source[done:-1], '$`"\\\\')])

    def _expanded(self, node: Node, *, is_quoted: bool) -> str:
        match node.type:
            case "word" | "number":
                return _unescaped(node.text or b"", "\\s\\S")
            case "raw_string":
                return text_of(node)[1:-1]
            case "string":
                return self._quoted(node)
            case "concatenation" | "command_name":
                return "".join(self._expanded(each, is_quoted=is_quoted) for each in node.children)
            case "simple_expansion" | "expansion" | "command_substitution":
                text = self.output_of(node) if node.type == "command_substitution" else self._variable(node)
                return text if is_quoted else re.sub(r"\s+", _SPLIT, text)
        return UNKNOWN if node.is_named else _unescaped(node.text or b"", "$")

    def joined(self, node: Node) -> str:
        return self._expanded(node, is_quoted=True).replace(_SPLIT, " ")

    def words(self, nodes: list[Node]) -> list[str]:
        """One that is empty in quotes keeps its place, as UNKNOWN."""
        text, end = "", None
        for node in nodes:
            is_a_word = node.type in ("string", "raw_string") and "@" not in text_of(node)
            # The parser ends a word at a backslash that follows a quote.
            text += _SPLIT * (node.start_byte != end) + (self._expanded(node, is_quoted=False) or UNKNOWN * is_a_word)
            end = node.end_byte
        return list(filter(None, text.split(_SPLIT)))


def _unescaped(text: bytes, special: str) -> str:
    return re.sub(rf"\\\n|\\([{special}])", r"\1", text.decode(errors="replace"))
