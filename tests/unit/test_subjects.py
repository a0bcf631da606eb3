import re
from urllib.parse import unquote

from hypothesis import given
from hypothesis import strategies as st

from wakeline._internal.objects.identity import Key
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
    subject = "wakeline.27.default.VirtualMachine~cloudnative~tw.team.web~1"
    assert Subjects("wakeline", 32).of(key) == subject
