import pytest


@pytest.fixture
def database():
    raise RuntimeError("no database")


def test_adds():
    assert 1 + 1 == 2


class TestTotal:
    def test_rounds(self):
        print("FAILED test_cart.py::test_imagined - printed by a test")
        total = 3
        assert total == 4, "the total is wrong\non two lines"


@pytest.mark.parametrize("text", ["1 - 1", "2"])
def test_parses(text):
    int(text)


def test_saves(database):
    assert database


@pytest.mark.skip(reason="not yet")
def test_ships():
    raise NotImplementedError


@pytest.mark.xfail
def test_refunds():
    raise NotImplementedError
