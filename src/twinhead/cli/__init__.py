"""The command line: parse, call, print."""

from twinhead.cli.commands import app as app
from twinhead.cli.commands import main as main
