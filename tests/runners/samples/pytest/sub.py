def test_sizes(subtests):
    for size in (1, 2):
        with subtests.test(size=size):
            assert size == 1
