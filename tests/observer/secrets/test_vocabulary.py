from toolwitness.secrets.masking import mask
from toolwitness.settings import Target

TARGET = Target(command=("server",))
NAMES = [f"button.{part}.color" for part in "abcdefghijklmnopqrst"]


def test_the_tokens_of_a_design_system_are_no_secrets():
    records = [{"token": name} for name in NAMES]
    shown = mask([*records, {"token": "q7Zk29xLmP04vTn8"}], TARGET)
    assert shown[:-1] == records
    assert "q7Zk" not in str(shown)


def test_one_such_token_is_masked_and_so_are_many_such_passwords():
    assert "button" not in str(mask({"token": NAMES[0]}, TARGET))
    assert "button" not in str(mask([{"password": name} for name in NAMES], TARGET))


def test_a_token_that_was_given_is_masked_among_them():
    given = "correct.horse.battery.staple"
    shown = [{"token": name} for name in (*NAMES, given)]
    assert given not in str(mask(shown, Target(command=("server",), env={"TOKEN": given})))
