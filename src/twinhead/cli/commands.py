"""The commands and their options."""

import io
import sys
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperGroup

from twinhead.cli import output
from twinhead.cli.chat import Chat
from twinhead.dialogue.responder import Responder
from twinhead.errors import TwinheadError
from twinhead.progress import counted, say, tracked
from twinhead.readers.conversations import read_conversations
from twinhead.readers.options import FIELDS, ReadOptions
from twinhead.settings import DEFAULT_BASE, DEFAULT_MINUTES


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (TwinheadError, OSError) as error:
            say(f"Error: {output.one_line(str(error))}")
            raise typer.Exit(1) from None


# A traceback with local variables would print users' conversations.
app = typer.Typer(cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
train = typer.Typer(no_args_is_help=True, help="Train a model on your own data.")
app.add_typer(train, name="train")

Files = Annotated[list[Path], Argument(help="Conversations: .jsonl, .json or .csv, gzipped or not.", metavar="FILE...")]
Model = Annotated[Path | None, Option(help="A model folder. Without one, the starter answers.", metavar="DIR")]
Columns = Annotated[
    list[str] | None,
    Option("--column", help=f"Which column or key holds a field: {', '.join(FIELDS)}.", metavar="FIELD=NAME"),
]
Assistants = Annotated[
    list[str] | None, Option("--assistant", help="A speaker whom the model plays.", metavar="SPEAKER")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object a line.")]
Out = Annotated[Path | None, Option(help="Write to this file.", metavar="FILE")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace what --out holds.")]
TopP = Annotated[float | None, Option(help="Sample from this much of the probability. Without it, decoding is greedy.")]
Seed = Annotated[int | None, Option(help="Makes the random choices repeatable.")]


def _columns(pairs: list[str] | None) -> dict[str, str]:
    for pair in pairs or ():
        if "=" not in pair:
            raise TwinheadError(f'--column takes FIELD=NAME, such as text=Body, and was given "{pair}".')
    return dict(pair.split("=", 1) for pair in pairs or ())


def _options(columns: list[str] | None, assistants: list[str] | None) -> ReadOptions:
    return ReadOptions.of(_columns(columns), assistants or ())


def _print_version(asked: bool) -> None:
    if asked:
        print(f"twinhead {version('twinhead')}")
        raise typer.Exit


@app.callback()
def _twinhead(
    _: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Small two-headed language models that you train on your own conversations and steer by topic."""


@train.command()
def dialogue(
    files: Files,
    out: Annotated[Path, Option(help="The model folder to make.", metavar="DIR")],
    valid: Annotated[
        Path | None, Option(help="Validation data. Without it, some is set aside.", metavar="FILE")
    ] = None,
    base: Annotated[
        str | None, Option(help="A GPT-2 or Llama model: a hub name or a folder.", show_default=DEFAULT_BASE)
    ] = None,
    minutes: Annotated[float | None, Option(help="The budget, in time.", show_default=f"{DEFAULT_MINUTES:g}")] = None,
    epochs: Annotated[float | None, Option(help="The budget, in passes over the data. May be a fraction.")] = None,
    tuning: Annotated[str | None, Option(help="What is trained.", metavar="lora|full", show_default="lora")] = None,
    topics_per_turn: Annotated[
        str | None, Option(help="Inferred from the data unless set.", metavar="one|several")
    ] = None,
    topics_file: Annotated[
        Path | None, Option(help="Keywords to use as the topics, one a line.", metavar="FILE")
    ] = None,
    seed: Seed = None,
    config: Annotated[Path | None, Option(help="More settings. Options win over it.", metavar="FILE.toml")] = None,
    overwrite: Overwrite = False,
    columns: Columns = None,
    assistants: Assistants = None,
) -> None:
    """Train a model to draft a reply, predict its topics, and refine the draft on them."""
    Responder.train(
        files,
        out,
        valid=valid,
        overwrite=overwrite,
        config=config,
        columns=_columns(columns),
        assistant=assistants or (),
        base=base,
        minutes=minutes,
        epochs=epochs,
        tuning=tuning,
        topics_per_turn=topics_per_turn,
        topics_file=topics_file,
        seed=seed,
    )


@app.command()
def reply(
    files: Files,
    model: Model = None,
    topics: Annotated[list[str] | None, Option(help="Set a topic of the replies.", metavar="TOPIC")] = None,
    ban: Annotated[list[str] | None, Option(help="Keep a topic out of the replies.", metavar="TOPIC")] = None,
    top_p: TopP = None,
    seed: Seed = None,
    as_json: Json = False,
    out: Out = None,
    overwrite: Overwrite = False,
    columns: Columns = None,
    assistants: Assistants = None,
) -> None:
    """Write the assistant's next turn of each conversation."""
    output.check_out(out, overwrite)
    conversations = read_conversations(files, _options(columns, assistants))
    replies = Responder.load(model).reply_all(conversations, topics or None, ban=ban or (), top_p=top_p, seed=seed)
    lines = (output.json_line(asdict(one)) if as_json else output.one_line(one.reply) for one in replies)
    # On a terminal, the replies themselves show the progress.
    output.write_lines(
        lines if out is None and sys.stdout.isatty() else tracked(lines, len(conversations), "Replying"), out
    )


@app.command()
def chat(
    model: Model = None,
    draft: Annotated[bool, Option("--draft", help="Show each reply's draft.")] = False,
    top_p: TopP = None,
    seed: Seed = None,
) -> None:
    """Talk to a model, see its topics, and steer it."""
    Chat(Responder.load(model), draft, top_p, seed).run()


@app.command()
def evaluate(
    files: Files,
    models: Annotated[
        list[Path] | None, Option("--model", help="A model folder; give several to compare.", metavar="DIR")
    ] = None,
    train: Annotated[
        list[Path] | None, Option(help="Data for the floors, if the training files moved.", metavar="FILE")
    ] = None,
    as_json: Json = False,
    columns: Columns = None,
    assistants: Assistants = None,
) -> None:
    """Score a model's topics and replies, beside floors that need no training."""
    from twinhead.evaluation import dialogue

    responders = [Responder.load(model) for model in models or ()] or [Responder.load()]
    while responders:  # Each model's weights are freed before the next one's load.
        result = dialogue.evaluate(responders.pop(0), files, train or None, _options(columns, assistants))
        if as_json:
            print(output.json_line({name: value for name, value in vars(result).items() if name != "answers"}))
        else:
            output.print_evaluation(result)


@app.command()
def convert(
    files: Files, out: Out = None, overwrite: Overwrite = False, columns: Columns = None, assistants: Assistants = None
) -> None:
    """Print any input as twinhead's own JSON Lines, to see how it is read."""
    output.check_out(out, overwrite)
    conversations = read_conversations(files, _options(columns, assistants))
    output.write_lines((output.json_line(one.model_dump(exclude_defaults=True)) for one in conversations), out)
    messages, replies = sum(len(one.messages) for one in conversations), sum(len(one.replies) for one in conversations)
    totals = f"{counted(len(conversations), 'conversation')}, with {counted(messages, 'message')}"
    say(f"Read {totals}, {replies:,} of them the assistant's.")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # JSON Lines is UTF-8, whatever a pipe's locale is.
    app(prog_name="twinhead")
