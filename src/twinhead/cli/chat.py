"""A conversation in the terminal."""

import contextlib
import re
import sys

from twinhead.cli.output import console, one_line
from twinhead.dialogue.responder import Responder
from twinhead.errors import TwinheadError, nearest
from twinhead.progress import say
from twinhead.records import Message

COMMANDS = {
    "/topics": "A, B    set the next reply's topics (none: no topic). Alone, list the topics",
    "/ban": "   A, B    keep these topics out of every reply. Alone, lift the ban",
    "/redo": "  A, B    write the last reply again, on these topics if any are given",
    "/draft": "         show or hide the draft",
    "/profile": "TEXT   add a sentence about the user",
    "/reset": "         start a new conversation",
    "/help": "          show this list",
    "/quit": "          leave",
}


class Chat:
    def __init__(self, responder: Responder, show_draft: bool, top_p: float | None, seed: int | None) -> None:
        responder.steering(None, top_p=top_p, seed=seed)
        self._responder = responder
        self._show_draft = show_draft
        self._top_p, self._seed = top_p, seed
        self._out = console()
        self._messages: list[Message] = []
        self._profile: list[str] = []
        self._next_topics: list[str] | None = None
        self._banned: list[str] = []

    def run(self) -> None:
        self._responder.runner  # noqa: B018 (loads the weights, so that a missing base is told before the user types)
        if sys.stdin.isatty():
            with contextlib.suppress(ImportError):
                import readline  # noqa: F401 (gives `input` line editing, where the platform has it)
            say("Type a message, or /help. A ___ in a reply is a value for you to fill in.")
        while (line := self._read()) not in (None, "/quit", "/exit"):
            try:
                self._handle(str(line))
            except TwinheadError as error:
                say(str(error))

    def _read(self) -> str | None:
        try:
            line = input("you> " if sys.stdin.isatty() else "").strip()
        except (EOFError, KeyboardInterrupt):
            return None
        if line and not sys.stdin.isatty():
            self._out.print(f"you> {one_line(line)}")
        return line

    def _handle(self, line: str) -> None:
        command, _, rest = line.partition(" ")
        if not re.fullmatch(r"/[A-Za-z]+", command):
            if line:
                self._answer([*self._messages, Message(role="user", content=line)])
            return
        match command.lower():
            case "/topics" | "/topic" if rest:
                self._next_topics = self._names(rest)
            case "/topics" | "/topic":
                self._out.print(one_line(", ".join(self._responder.topics)))
            case "/ban":
                self._banned = self._names(rest)
            case "/redo":
                if not self._messages:
                    raise TwinheadError("There is no reply to redo yet. Type a message first.")
                self._next_topics = self._names(rest) if rest else self._next_topics
                self._answer(self._messages[:-1])
            case "/draft":
                self._show_draft = not self._show_draft
            case "/profile":
                self._profile += [rest] if rest else []
            case "/reset":
                self._messages, self._profile, self._next_topics = [], [], None
            case "/help":
                self._out.print("\n".join(f"{name} {use}" for name, use in COMMANDS.items()))
            case _:
                raise TwinheadError(
                    f"There is no {command}. Did you mean {nearest(command, COMMANDS)[0]}? /help lists all."
                )

    def _names(self, typed: str) -> list[str]:
        names = [name.strip(" \"'") for name in re.split("[;；]" if re.search("[;；]", typed) else "[,，]", typed)]
        if names == ["none"] and "none" not in self._responder.topics:
            return []
        names = list(filter(None, names))
        self._responder.steering(names)
        return names

    def _answer(self, messages: list[Message]) -> None:
        topics, self._next_topics = self._next_topics, None
        replies = self._responder.stream(
            messages, topics, ban=self._banned, profile=self._profile, top_p=self._top_p, seed=self._seed
        )
        shown = next(replies)
        if self._show_draft:
            self._out.print(f"     draft:  {one_line(shown.draft)}", style="dim")
        scores = ", ".join(f"{topic.name} {topic.score:.2f}" for topic in shown.topics) or "none"
        self._out.print(f"     topics: {one_line(scores)}{'' if topics is None else ' (set)'}", style="dim")
        self._out.print("bot> ", end="")
        for reply in replies:
            self._out.print(one_line(reply.reply[len(shown.reply) :]), end="", style="bold")
            shown = reply
        self._out.print("\n")
        said = Message(role="assistant", content=shown.reply, topics=tuple(topic.name for topic in shown.topics))
        self._messages = [*messages, said]
