import os


def test_fails():
    assert os.sep == "?"


def test_exits():
    os._exit(1)
