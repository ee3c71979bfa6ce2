import missing_module


def test_imports():
    assert missing_module
