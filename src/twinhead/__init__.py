"""Small two-headed language models that you train on your own conversations and steer by topic."""

from twinhead.dialogue.responder import Reply, Responder, Topic
from twinhead.errors import TwinheadError
from twinhead.records import Conversation, Message

__all__ = ["Conversation", "Message", "Reply", "Responder", "Topic", "TwinheadError"]
