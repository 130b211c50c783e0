import pytest

from toolwitness_policies.names import words_of


@pytest.mark.parametrize("name", ["listHTTPUserIDs", "list_http-user.ids", "LIST_HTTP_USER_IDS"])
def test_every_spelling_of_a_name_gives_the_same_words(name):
    assert words_of(name) == ["list", "http", "user", "ids"]


def test_oauth_is_one_word():
    assert words_of("OAuthToken") == words_of("OAUTH_TOKEN")


def test_numbers_are_words_only_on_request():
    assert words_of("s3Key2") == ["s", "key"]
    assert words_of("s3Key2", numbers=True) == ["s", "3", "key", "2"]
