"""Files that are odd, damaged or foreign."""

import random
import tracemalloc
from pathlib import Path

import pytest

from wakeline import testing
from wakeline.controllers.vm import vms
from wakeline.errors import SetupError
from wakeline.replay import files, replayer, timeline
from wakeline.simulation import scenario

FIXTURES = Path(__file__).parents[1] / "fixtures"
TEXT, PACKED = ((FIXTURES / f"incident-1.{each}").read_bytes() for each in ("jsonl", "msgpack"))
LIFE = (Path(__file__).parents[2] / "examples/vm-life.yaml").read_bytes()
HEADER = TEXT.partition(b"\n")[0] + b"\n"


@pytest.fixture
def saved(tmp_path):
    def saved(content):
        (tmp_path / "log").write_bytes(content)
        return tmp_path / "log"

    return saved


def records(file):
    return [record for _, record in files.read(file)]


def test_both_forms_hold_the_same(saved):
    assert records(saved(TEXT)) == records(saved(PACKED))


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: b"\n" + text.replace(b"\n", b"\n \n"),
        lambda text: text.rstrip(),
        lambda text: text.decode().encode("utf-16"),
    ],
)
def test_text_reads_the_same_however_it_was_saved(saved, resave):
    assert records(saved(resave(TEXT))) == records(saved(TEXT))
    assert scenario.from_file(saved(resave(LIFE)), [vms]) == scenario.from_file(saved(LIFE), [vms])


BAD = {
    "is empty": b"",
    "not a log from": b"\x89PNG\r\n\x1a\n",
    "line 1: this is not a log": b'{"hello": 1}\n',
    "line 1: format 3 is not known here: upgrade": TEXT.replace(b'"format":1', b'"format":3'),
    r"line \d+, column \d+: the file ends too soon": TEXT[:-30],
    r"after line \d+: the file ends too soon": TEXT[: TEXT.rindex(b'{"record":"end"')],
    r"byte \d+: the file ends too soon": PACKED[:-100],
    r"byte \d+: the data is damaged: its checksum": PACKED.replace(b"nginx", b"nginy", 1),
    "line 2, column 2: not JSON": HEADER + b"{oops}\n",
    "line 2: the gap has a bad `time`": HEADER + b'{"record":"gap","time":"now","what":""}\n',
    "line 2: this is not an event": HEADER + b"[]\n",
    "line 2: .* nested over 254": HEADER + b"[" * 300 + b"]" * 300 + b"\n",
    "line 2: a record is larger than 16 MiB": HEADER + b" " * 2**24 + b"1\n",
    "more follows the end mark": TEXT + TEXT,
}


@pytest.mark.parametrize("complaint", BAD)
def test_a_bad_log_gets_its_cause_and_its_position(saved, complaint):
    with pytest.raises(files.BadFile, match=complaint):
        records(saved(BAD[complaint]))


BOMB = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
BAD_MANIFESTS = {
    "line 2: not YAML": "a: 1\n b: 2\n",
    "line 1: not YAML: could not determine a constructor": "!!python/object/apply:os.getpid []",
    "more than 1,000,000 values": BOMB,
    "nested too deep": "[" * 5000,
    "line 3: not JSON": '{\n"type": "ADDED",\n',
    "line 1: expected a log, or an object": "kind: VirtualMachine",
    "metadata.labels": "{apiVersion: v1, kind: A, metadata: {name: a, labels: 1}}",
    "has no VirtualMachine": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}",
}


@pytest.mark.parametrize("complaint", BAD_MANIFESTS)
def test_bad_manifests_get_their_cause_and_their_line(saved, complaint):
    with pytest.raises(SetupError, match=complaint):
        scenario.from_file(saved(BAD_MANIFESTS[complaint].encode()), [vms])


def test_an_interrupted_export_is_never_whole_and_spares_the_last_one(saved):
    with (
        pytest.raises(KeyboardInterrupt),
        files.writing(file := saved(TEXT), as_text=True) as write,
    ):
        write({"record": "gap", "time": 1, "what": ""})
        raise KeyboardInterrupt
    assert file.read_bytes() == TEXT
    with pytest.raises(files.BadFile, match="ends too soon"):
        records(file.with_name("log.partial"))


@pytest.mark.parametrize("original", [TEXT, PACKED, LIFE], ids=["jsonl", "msgpack", "yaml"])
def test_damage_never_ends_in_a_traceback(saved, original):
    chance, refused = random.Random(0), 0
    for _ in range(150):
        damaged = bytearray(original)
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(damaged))
            damaged[at : at + chance.randint(0, 2)] = chance.choice(
                [b"", b"0", chance.randbytes(1)]
            )
        try:
            if original is not LIFE:
                timeline.story(records(saved(damaged)))
                testing.replay(saved(damaged), vms)
            testing.simulate(saved(damaged), vms)
        except (SetupError, AssertionError):
            refused += 1
    assert refused > 30


@pytest.mark.thorough
def test_memory_does_not_grow_with_the_file(saved):
    def peak(copies):
        _, *body, end = TEXT.splitlines(keepends=True)
        file = saved(HEADER + b"".join(body) * copies + end)
        tracemalloc.start()
        testing.replay(file, vms)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(10) + 2**20 > peak(150)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("copies", [5, 23, 60])
def test_several_processes_give_what_one_does_and_miss_no_damage(saved, copies):
    def replayed(content, processes):
        findings = []
        return replayer.replay(saved(content), [vms], findings.append, processes), findings

    _, *body, end = TEXT.replace(b"Running", b"Up").splitlines(keepends=True)
    whole = HEADER + b"".join(body) * copies
    assert replayed(whole + end, 3) == replayed(whole + end, 1) and replayed(whole + end, 1)[1]
    for ending, complaint in ((b"", "ends too soon"), (b"[]\n" + end, "not an event")):
        with pytest.raises(SetupError, match=complaint):
            replayed(whole + ending, 3)
