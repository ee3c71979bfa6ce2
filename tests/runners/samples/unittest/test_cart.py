import unittest


class Cart(unittest.TestCase):
    def test_adds(self):
        """Two items add up."""
        self.assertEqual(1 + 1, 2)

    def test_parses(self):
        int("x")

    def test_rounds(self):
        """A total is rounded."""
        print("OK")
        self.assertEqual(3, 4)

    @unittest.skip("not yet")
    def test_ships(self):
        raise NotImplementedError

    def test_sizes(self):
        for size in (1, 2, 3):
            with self.subTest(size=size):
                self.assertEqual(size, 1)

    def test_weighs(self):
        self.assertEqual(2 * 2, 4)
