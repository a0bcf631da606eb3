import re
from urllib.parse import unquote

from hypothesis import given
from hypothesis import strategies as st

from wakeline._internal.objects.buckets import bucket_of, partition_of
from wakeline._internal.objects.identity import Key, Kind
from wakeline.events.subjects import Subjects, escape

texts = st.text(max_size=25) | st.text("._~%*> +", max_size=5)


@given(texts)
def test_any_text_is_one_plain_token_and_comes_back(text):
    assert re.fullmatch(r"[\w%~-]+", escape(text), re.ASCII)
    assert unquote(escape(text).replace("~", ".")) == (text or "_")


def test_very_long_names_stay_short_and_apart():
    one, other = (escape("*" * 5000 + last) for last in "ab")
    assert one != other and len(one) == 400


def test_the_stored_subject_of_a_key_never_changes():
    key = Key("default", "cloudnative.tw", "VirtualMachine", "team", "web.1")
    vm = "VirtualMachine~cloudnative~tw"
    subjects, child = Subjects("wakeline"), Key("default", "", "Secret", "team", "keys")
    assert subjects.of(key) == f"wakeline.27.0.1.1.0.0.self.{vm}.default.{vm}.team.web~1"
    assert subjects.of(child, key) == f"wakeline.27.0.1.1.0.0.child.{vm}.default.Secret.team.keys"


@given(texts, st.sampled_from([1, 2, 4, 8, 16, 32]), st.integers(0, 31))
def test_a_leases_filter_matches_the_keys_of_its_buckets_and_no_others(name, size, place):
    key, kind = Key("default", "", "Pod", "team", name), Kind("", "v1", "Pod", "pods")
    first = partition_of(bucket_of(key)) * 32 + place // size * size
    covered, subjects = range(first, first + size), Subjects("wakeline")
    wanted = subjects.in_buckets(covered, kind, with_children=False).split(".")[:-1]
    pairs = zip(wanted, subjects.of(key).split("."), strict=False)
    assert all(token in ("*", actual) for token, actual in pairs) == (bucket_of(key) in covered)
