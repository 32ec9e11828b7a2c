"""The commands that a shell command would start, through the project's scripts. Nothing is run."""

import posixpath
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from rayflake.jobs.command.shell_words import UNKNOWN, Expander, Scope, text_of
from rayflake_node.uv_run.line import parse

_SHELLS = ("bash", "sh")
# Programs that start the rest of their line, and those of their options that have a value.
_STARTERS = {
    **dict.fromkeys(("exec", "nohup", "time", "command", "setsid", "stdbuf"), ()),
    "env": ("-u", "--unset"),
    "nice": ("-n",),
    "timeout": ("-k", "-s", "--kill-after", "--signal"),
}
_BRANCHES = ("if_statement", "elif_clause", "else_clause", "case_item", "while_statement")
_DEEPEST = 12


@dataclass(frozen=True)
class Command:
    """Any of its texts may hold UNKNOWN."""

    words: list[str]
    folder: str
    variables: Mapping[str, str]
    # Such as `run.sh, line 3`. It is empty for the command that was given.
    place: str
    # False for one that depends on a condition, or whose failure the script allows for.
    is_certain: bool


@dataclass(frozen=True)
class _Walk:
    read: Callable[[str], bytes | None]
    found: list[Command]
    scope: Scope
    file: str = ""
    is_certain: bool = True
    # The scripts and functions that are being read.
    callers: tuple[str, ...] = ()

    def _inside(self, name: str) -> "_Walk | None":
        """None for one that calls itself."""
        is_new = name not in self.callers and len(self.callers) < _DEEPEST
        return replace(self, callers=(*self.callers, name)) if is_new else None

    def _path(self, name: str) -> str:
        path = posixpath.join(self.scope.folder, name)
        return UNKNOWN if UNKNOWN in path else posixpath.normpath(path)

    def _output_of(self, node: Node) -> str:
        """Enough for the usual ways in which a script finds its own folder."""
        before, inner = len(self.found), replace(self, scope=self.scope.copy())
        inner.children(node)
        match [word for each in self.found[before:][-1:] for word in each.words if not word.startswith("-")]:
            case ["pwd"]:
                return inner.scope.folder
            case ["dirname", name] if UNKNOWN not in name:
                return posixpath.dirname(name) or "."
            case ["realpath" | "readlink", name]:
                return inner._path(name)
        return UNKNOWN

    @property
    def _expander(self) -> Expander:
        return Expander(self.scope, self._output_of)

    def _assign(self, node: Node) -> str:
        name, given = text_of(node.child_by_field_name("name")), node.child_by_field_name("value")
        earlier = self.scope.variables.get(name, []) if any(each.type == "+=" for each in node.children) else []
        if given and given.type == "array":
            value = earlier + self._expander.words([each for each in given.named_children if each.type != "comment"])
        else:
            value = ["".join(earlier[:1]) + (self._expander.joined(given) if given else "")]
        self.scope.variables[name] = value
        if self.scope.exports_all:
            self.scope.exported.add(name)
        return name

    def _perhaps(self, *nodes: Node) -> None:
        branch = replace(self, scope=self.scope.copy(), is_certain=False)
        for node in nodes:
            branch.statement(node)
        self.scope.forget_changes_in(branch.scope)

    def _list(self, node: Node) -> None:
        first, *_, second = node.named_children
        if any(each.type == "||" for each in node.children):
            if re.match(r"cd\b", text_of(first)) or re.search(r"\bexit\b", text_of(second)):
                self.statement(first)
            else:
                self._perhaps(first)
            self._perhaps(second)
        else:
            self.statement(first)
            is_tested = re.search(r"(^|&&\s*)(\[|!|test\b|grep\b|command -v)", text_of(first))
            (self._perhaps if is_tested else self.statement)(second)

    def children(self, node: Node) -> None:
        for child in node.named_children:
            if child.type == "command" and text_of(child.child_by_field_name("name")) in ("exit", "return"):
                return
            self.statement(child)

    def statement(self, node: Node) -> None:
        match node.type:
            case "command":
                self._command(node)
            case "variable_assignment":
                self._assign(node)
            case "declaration_command":
                parts = node.named_children
                names = [self._assign(each) if each.type == "variable_assignment" else text_of(each) for each in parts]
                self.scope.exported.update(names if re.match(r"export|\w+ +-\w*x", text_of(node)) else ())
            case "unset_command":
                for name in map(text_of, node.named_children):
                    self.scope.variables.pop(name, None)
            case "function_definition":
                self.scope.functions[text_of(node.child_by_field_name("name"))] = node.named_children[-1]
            case "for_statement":
                self.scope.variables[text_of(node.child_by_field_name("variable"))] = [UNKNOWN]
                self.children(node)
            case "list":
                self._list(node)
            case "subshell" | "pipeline" | "command_substitution":
                replace(self, scope=self.scope.copy()).children(node)
            case kind if kind in _BRANCHES or kind == "ERROR":
                self._perhaps(*node.named_children)
            case _:
                self.children(node)

    def _command(self, node: Node) -> None:
        own = replace(self, scope=self.scope.copy())
        own.scope.exported.update(own._assign(each) for each in node.children if each.type == "variable_assignment")
        words = self._expander.words(node.children_by_field_name("name") + node.children_by_field_name("argument"))
        place = f"{self.file}, line {node.start_point[0] + 1}" if self.file else ""
        match words:
            case ["cd" | "pushd" | "popd", *rest]:
                named = [word for word in rest if not word.startswith("-")]
                self.scope.folder = self._path(named[0]) if named else UNKNOWN
            case ["read" | "getopts" | "eval" | "shift" | "mapfile", *rest]:
                self.scope.variables |= {name: [UNKNOWN] for name in rest}
                self.scope.forget_arguments()
                self.scope.knows_its_variables &= words[0] != "eval"
            case ["set", *rest]:
                self._set(" ".join(rest))
            case ["source" | ".", name, *_]:
                self.scope.knows_its_variables &= self._script(name, self.read(self._path(name)))
            case [name, *rest] if name in self.scope.functions and (inner := self._inside(f"{name}()")):
                arguments, self.scope.arguments = self.scope.arguments, [*self.scope.arguments[:1], *rest]
                inner.statement(self.scope.functions[name])
                self.scope.arguments = arguments
            case _:
                own._start(words, own.scope.environment, place)

    def _set(self, line: str) -> None:
        options = re.sub(r"o \w+", lambda name: "a" if name[0] == "o allexport" else "o", line).split()
        for option in options:
            if not re.fullmatch(r"[-+]\w+", option):
                self.scope.forget_arguments()
                return
            if "a" in option:
                self.scope.exports_all = option[0] == "-"

    def _script(self, name: str, text: bytes | None) -> bool:
        if text is None or not (inner := self._inside(repr(text))):
            return False
        outer, self.scope.variables["BASH_SOURCE"] = self.scope.variables.get("BASH_SOURCE", []), [name]
        root = Parser(Language(tree_sitter_bash.language())).parse(text.replace(b"\r\n", b"\n")).root_node
        replace(inner, file=name or self.file).children(root)
        self.scope.variables["BASH_SOURCE"] = outer
        return True

    def new_shell(self, name: str, text: bytes | None, arguments: list[str], variables: Mapping[str, str]) -> None:
        scope = Scope(self.scope.folder, {key: [value] for key, value in variables.items()}, set(variables), arguments)
        replace(self, scope=scope)._script(name, text)

    def _start(self, words: list[str], variables: dict[str, str], place: str) -> None:
        while words and posixpath.basename(words[0]) in _STARTERS:
            starter, *words = words
            while words and re.match(r"-|\w+=|[\d.]+[smhd]?$", words[0]):
                variables = variables | dict(re.findall(r"(?s)^(\w+)=(.*)", words[0]))
                words = words[2 if words[0] in _STARTERS[posixpath.basename(starter)] else 1 :]
        if not words:
            return
        self.found.append(Command(words, self.scope.folder, variables, place, self.is_certain))
        program, *rest = words
        if posixpath.basename(program) in _SHELLS:
            flags = ""
            while rest and rest[0][0] in "-+":
                flags, rest = flags + rest[0] * (rest[0][:2] != "--"), rest[2 if rest[0].endswith("o") else 1 :]
            if rest and "c" in flags:
                self.new_shell("", rest[0].replace(UNKNOWN, "$?").encode(errors="replace"), rest[1:], variables)
            elif rest:
                self.new_shell(rest[0], self.read(self._path(rest[0])), rest, variables)
        elif program == "uv" and (line := parse(rest, variables)).action == "run":
            self.scope.folder = self._path(line.value("--directory"))
            if not (line.has("--module", "--script") or "".join(line.command[:1]).endswith(".py")):
                self._start(list(line.command), variables, place)
        elif "/" in program and (text := self.read(path := self._path(program))) and (inner := self._inside(path)):
            interpreter = text.partition(b"\n")[0][2:].decode(errors="replace") if text[:2] == b"#!" else "sh"
            inner._start([*interpreter.split(), *words], variables, place)


def commands_of(
    command: str, folder: str, variables: Mapping[str, str], read: Callable[[str], bytes | None]
) -> list[Command]:
    """`read` gives a script's content by its absolute path, or None."""
    walk = _Walk(read, [], Scope(folder, {}, set(), []))
    # What is nested too deeply is left to the image's own check.
    with suppress(RecursionError):
        walk.new_shell("", command.encode(errors="replace"), ["bash"], variables)
    return walk.found
