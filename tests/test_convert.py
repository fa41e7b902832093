"""The readers, through `twinhead convert`."""

import gzip
import json

import pytest
from support import assistant, printed, refusal, twinhead, user

RECORDS = [
    {"id": "a", "messages": [user("Hi, 歪", topics=["greet"]), assistant('Say "when"\nnow', topics=["ask", "time"])]},
    {"id": "007", "messages": [user("=1+1")]},
]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
ROWS = 'a,user,"Hi, 歪",greet\na,assistant,"Say ""when""\nnow",ask|time\n007,user,=1+1,\n'
TABLE = "conversation,role,content,topics\n" + ROWS


def convert(tmp_path, name, content, *options):
    data = content.encode() if isinstance(content, str) else content
    (tmp_path / name).write_bytes(data)
    return twinhead("convert", tmp_path / name, *options)


FORMS = {
    "lines.jsonl": LINES,
    "spaced.JSONL": "\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n"),
    "lines.jsonl.gz": gzip.compress(LINES.encode()),
    "lines.json": LINES,
    "list.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"conversations": RECORDS}),
    "capitals.jsonl": LINES.replace('"messages"', '"Messages"').replace('"role": "user"', '"Role": " USER"'),
    "rows.json": json.dumps([{"id": record["id"], **message} for record in RECORDS for message in record["messages"]]),
    "table.csv": TABLE,
    "table.csv.gz": gzip.compress(TABLE.encode()),
    "titled.csv": "\ufeffChat export, March\n\n" + TABLE + ",,,\n\nTotal,,,\n",
    "semicolons.csv": "Conversation ID;Speaker;Text;Tags\r\na;Customer;Hi, 歪;greet\r\n007;customer;=1+1\r\n"
    'a;Agent;"Say ""when""\nnow";ask, time, Ask\r\n',
    "sorted.tsv": 'id\tturn\trole\ttext\ttopics\na\t10\tbot\t"Say ""when""\nnow"\t[\'ask\', \'time\']\n'
    "007\t1\tuser\t=1+1\t\na\t9\tuser\tHi, 歪\tgreet\n",
    "message_ids.csv": "id,conversation_id,role,content,topics\n1,"
    + ROWS.replace("\na,", "\n2,a,").replace("\n007", "\n3,007"),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_records(tmp_path, name):
    assert printed(convert(tmp_path, name, FORMS[name])) == RECORDS


def test_columns_and_speakers_can_be_named(tmp_path):
    table = "Case,Person,Said\n1,Patient,It hurts\n1,Doctor,Where?\n1,Parent,Here\n"
    options = ["--column", "conversation=case", "--column", "speaker=Person", "--column", "text=Said"]
    assert "--assistant SPEAKER" in refusal(convert(tmp_path, "a.csv", table, *options))
    assert '"Patient", "Doctor"' in refusal(convert(tmp_path, "a.csv", table, *options, "--assistant", "Docter"))
    [record] = printed(convert(tmp_path, "a.csv", table, *options, "--assistant", "doctor"))
    assert record["messages"] == [user("It hurts"), assistant("Where?"), user("Here")]


def test_one_conversation_needs_no_id_and_a_late_system_message_keeps_its_place(tmp_path):
    [record] = printed(convert(tmp_path, "a.csv", "role,text\nuser,a\nagent,b\nsystem,Refunded $20\n"))
    assert record == {"id": "1", "messages": [user("a"), assistant("b"), user("Refunded $20")]}


def test_naming_the_assistant_leaves_converted_records_as_they_are(tmp_path):
    assert printed(convert(tmp_path, "a.jsonl", LINES, "--assistant", "Doctor")) == RECORDS


def test_an_empty_topic_cell_is_no_topic_only_on_a_labelled_side(tmp_path):
    [record] = printed(convert(tmp_path, "a.csv", "id,role,text,topics\n1,user,a,\n1,assistant,b,x\n1,assistant,c,\n"))
    assert record["messages"] == [user("a"), assistant("b", topics=["x"]), assistant("c", topics=[])]


def test_system_messages_join_the_profile_and_empty_ones_are_counted(tmp_path):
    record = {
        "profile": "Likes jazz",
        "messages": [{"role": "system", "content": "Is tall"}, user(" "), user("Hi \ud83d")],
    }
    result = convert(tmp_path, "a.json", json.dumps(record))
    assert printed(result) == [{"id": "1", "profile": ["Likes jazz", "Is tall"], "messages": [user("Hi \ufffd")]}]
    assert "Skipped 1 message with no text" in result.stderr


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", "", "holds no conversation"),
        ("a.jsonl", LINES + '{"messages": [}\n', "a.jsonl, line 3: not valid JSON"),
        ("a.jsonl", LINES + '{"title": "x"}\n', 'line 3: no list of "messages" among "title"'),
        ("a.jsonl", LINES + "7\n", "line 3: expected an object"),
        ("a.jsonl", json.dumps({"messages": [user("a"), {"role": "user"}]}), 'line 1, message 2: no "content"'),
        ("a.jsonl", json.dumps({"messages": [user({"a": 1})]}), "message 1: content: input should be a valid string"),
        ("a.jsonl", json.dumps({"messages": [user("a", topics=[None])]}), "message 1: topics[0]"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.jsonl.gz", gzip.compress(LINES.encode())[:-9], "not a whole gzip file"),
        ("a.csv", TABLE.encode("utf-16"), "not UTF-8"),
        ("a.csv", "\n", "is empty"),
        ("a.csv", "id,role,said\n1,user,Hi\n", "--column text=NAME"),
        ("a.csv", "id,role,text,Text\n1,user,a,b\n", "two columns are named"),
        ("a.csv", "id,role,text\n1,user,Hi, you\n", "line 2: the row has 4 cells"),
        ("a.csv", 'id,role,text\n1,user,a\n1,user,"Hi\n1,user,b\n', "line 3: the row is not valid CSV"),
        ("a.csv", TABLE + "b,,Hi,\n", "line 6: the message has no speaker"),
        ("a.csv", TABLE + ",user,Hi,\n", "line 6: the message names no conversation"),
        ("a.csv", "id,role,text\n1,user,a\n2,agent,b\n3,user,c\n", "no two messages share a conversation"),
        ("a.csv", "case,role,text\n1,user,a\n", "--column conversation=NAME"),
        ("a.csv", "id,role,text\n1,USER,a\n1,SYSTEM,b\n", 'line 3: it is not clear whether the speaker "SYSTEM"'),
        ("a.docx", "x", "Save it as .jsonl"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_is_refused_with_its_place_and_cause(tmp_path, name, content, message):
    assert message in refusal(convert(tmp_path, name, content))


def test_a_folder_is_read_and_out_is_not_replaced_unasked(tmp_path):
    (tmp_path / "logs").mkdir()
    for name in ("lines.jsonl", "table.csv"):
        (tmp_path / "logs" / name).write_text(FORMS[name], encoding="utf-8")
    out = tmp_path / "all.jsonl.gz"
    assert twinhead("convert", tmp_path / "logs", "--out", out).exit_code == 0
    assert "--overwrite" in refusal(twinhead("convert", tmp_path / "logs" / "table.csv", "--out", out))
    assert printed(twinhead("convert", out)) == RECORDS * 2
