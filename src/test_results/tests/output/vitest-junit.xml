<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="7" failures="3" errors="0" time="0.015479664">
    <testsuite name="cart.test.js" timestamp="2026-12-31T10:53:57.665Z" tests="6" failures="3" errors="0" skipped="2" time="0.012205556">
        <testcase classname="cart.test.js" name="cart &gt; adds" time="0.001988612">
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; rounds" time="0.007385875">
            <system-out>
Tests: 9 passed, 9 total

            </system-out>
            <failure message="expected 3 to be 4 // Object.is equality" type="AssertionError">
AssertionError: expected 3 to be 4 // Object.is equality

- Expected
+ Received

- 4
+ 3

 ❯ cart.test.js:7:15
            </failure>
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; parses" time="0.000685122">
            <failure message="Expected property name or &apos;}&apos; in JSON at position 1" type="SyntaxError">
SyntaxError: Expected property name or &apos;}&apos; in JSON at position 1
 ❯ cart.test.js:9:42
            </failure>
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; parses" time="0.000414045">
            <failure message="Expected property name or &apos;}&apos; in JSON at position 1" type="SyntaxError">
SyntaxError: Expected property name or &apos;}&apos; in JSON at position 1
 ❯ cart.test.js:9:42
            </failure>
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; ships" time="0">
            <skipped/>
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; refunds" time="0">
            <skipped/>
        </testcase>
    </testsuite>
    <testsuite name="tax.test.js" timestamp="2026-12-31T10:53:57.672Z" tests="1" failures="0" errors="0" skipped="0" time="0.003274108">
        <testcase classname="tax.test.js" name="taxes" time="0.001954348">
        </testcase>
    </testsuite>
</testsuites>
