import unittest


class Stored(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        raise RuntimeError("no database")

    def test_saves(self):
        self.assertEqual(1, 1)
