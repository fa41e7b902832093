"""Print the first conversations of a file without their labels, as plain logs would be."""

import argparse
from pathlib import Path

from twinhead.readers.conversations import read_conversations
from twinhead.readers.options import ReadOptions

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("count", type=int)
arguments = parser.parse_args()
for conversation in read_conversations(arguments.data, ReadOptions())[: arguments.count]:
    print(conversation.model_dump_json(exclude={"messages": {"__all__": {"topics"}}}, exclude_defaults=True))
