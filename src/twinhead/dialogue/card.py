"""The model card. It holds counts and settings, and never a word of the training data."""

from twinhead.dialogue.settings import DialogueJob
from twinhead.folder import Manifest


def model_card(manifest: Manifest, job: DialogueJob, notes: str) -> str:
    network, run, topics = manifest.network, manifest.training, job.topics
    facts = {
        "Base": f"`{network.base}`" + (f", revision `{network.revision}`" if network.revision else ", included"),
        "Tuning": f"LoRA of rank {network.rank}" if network.rank else "All weights",
        "Training data": f"{run['conversations']:,} conversations",
        "Assistant turns seen": f"{run['examples']:,} in {run['steps']:,} steps, with the best at {run['kept']:,}",
        "Topics": f"{len(topics.names):,} {'keywords' if topics.keywords else 'labels'}, "
        f"{'one' if topics.exclusive else 'several'} a turn, at a threshold of {topics.threshold}",
        "Window": f"{job.limits.window:,} tokens, and replies of up to {job.limits.reply}",
    }
    checks = [f"| {check['examples']:,} | {check['language']:.3f} | {check['plan']:.3f} |" for check in run["checks"]]
    return "\n".join(
        [
            "# A twinhead dialogue model",
            "",
            "It drafts a reply, predicts the turn's topics, and refines the draft on them.",
            "Talk to it with `twinhead chat --model FOLDER`, or load it with `Responder.load(FOLDER)`.",
            "",
            *([notes.strip(), "", "## Training", ""] if notes else []),
            "| | |",
            "|---|---|",
            *(f"| {name} | {fact} |" for name, fact in facts.items()),
            "",
            "## Validation",
            "",
            "| Turns seen | Language loss, nats a token | Topic loss, nats a turn |",
            "|---|---|---|",
            *checks,
            "",
            "## Limits",
            "",
            "Replies are suggestions: the model books and looks up nothing, even where a reply says that it has.",
            "It writes `___` for a number, address or identifier that its conversation did not give it.",
            "Names and other words can be invented, or remembered from the training data,",
            "so share this folder only with those who may read that data.",
            "",
        ]
    )
