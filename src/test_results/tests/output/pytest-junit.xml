<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="1" failures="2" skipped="2" tests="7" time="0.072" timestamp="2026-12-31T10:53:48.097625+00:00"><testcase classname="test_cart" name="test_adds" time="0.001" /><testcase classname="test_cart.TestTotal" name="test_rounds" time="0.001"><failure message="AssertionError: the total is wrong&#10;  on two lines&#10;assert 3 == 4">self = &lt;test_cart.TestTotal object at 0x7f0d989fbc50&gt;

    def test_rounds(self):
        print("FAILED test_cart.py::test_imagined - printed by a test")
        total = 3
&gt;       assert total == 4, "the total is wrong\non two lines"
E       AssertionError: the total is wrong
E         on two lines
E       assert 3 == 4

test_cart.py:17: AssertionError</failure></testcase><testcase classname="test_cart" name="test_parses[1 - 1]" time="0.000"><failure message="ValueError: invalid literal for int() with base 10: '1 - 1'">text = '1 - 1'

    @pytest.mark.parametrize("text", ["1 - 1", "2"])
    def test_parses(text):
&gt;       int(text)
E       ValueError: invalid literal for int() with base 10: '1 - 1'

test_cart.py:22: ValueError</failure></testcase><testcase classname="test_cart" name="test_parses[2]" time="0.000" /><testcase classname="test_cart" name="test_saves" time="0.000"><error message="failed on setup with &quot;RuntimeError: no database&quot;">@pytest.fixture
    def database():
&gt;       raise RuntimeError("no database")
E       RuntimeError: no database

test_cart.py:6: RuntimeError</error></testcase><testcase classname="test_cart" name="test_ships" time="0.000"><skipped type="pytest.skip" message="not yet">/samples/pytest/test_cart.py:29: not yet</skipped></testcase><testcase classname="test_cart" name="test_refunds" time="0.000"><skipped type="pytest.xfail" message="" /></testcase></testsuite></testsuites>