<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testsuite name="cart" time="0.009609" disabled="0" errors="0" tests="4" failures="2" skipped="2">
		<testcase name="adds" time="0.001210" classname="test"/>
		<testcase name="rounds #1" time="0.002523" classname="test" failure="Expected values to be strictly equal:3 !== 4">
			<failure type="testCodeFailure" message="Expected values to be strictly equal:3 !== 4">
Error [ERR_TEST_FAILURE]: Expected values to be strictly equal:

3 !== 4

    at async Promise.all (index 0) {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: AssertionError [ERR_ASSERTION]: Expected values to be strictly equal:
  
  3 !== 4
  
      at TestContext.&lt;anonymous> (/samples/node/cart.test.js:8:12)
      at async Promise.all (index 0)
    generatedMessage: true,
    code: 'ERR_ASSERTION',
    actual: 3,
    expected: 4,
    operator: 'strictEqual'
  }
}
			</failure>
		</testcase>
		<testcase name="ships" time="0.000162" classname="test">
			<skipped type="skipped" message="not yet"/>
		</testcase>
		<testcase name="refunds" time="0.003199" classname="test" failure="Failed">
			<skipped type="todo" message="true"/>
			<failure type="testCodeFailure" message="Failed">
[Error [ERR_TEST_FAILURE]: Failed] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: AssertionError [ERR_ASSERTION]: Failed
      at TestContext.&lt;anonymous> (/samples/node/cart.test.js:11:48)
    generatedMessage: true,
    code: 'ERR_ASSERTION',
    actual: undefined,
    expected: undefined,
    operator: 'fail'
  }
}
			</failure>
		</testcase>
	</testsuite>
	<testsuite name="parses" time="0.002930" disabled="0" errors="0" tests="2" failures="1" skipped="0">
		<testcase name="numbers" time="0.000650" classname="test"/>
		<testcase name="objects" time="0.000531" classname="test" failure="Expected property name or '}' in JSON at position 1">
			<failure type="testCodeFailure" message="Expected property name or '}' in JSON at position 1">
Error [ERR_TEST_FAILURE]: Expected property name or '}' in JSON at position 1
    at TestContext.&lt;anonymous> (/samples/node/cart.test.js:16:11) {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: SyntaxError [Error]: Expected property name or '}' in JSON at position 1
      at JSON.parse (&lt;anonymous>)
      at TestContext.&lt;anonymous> (/samples/node/cart.test.js:16:38)
      at TestContext.&lt;anonymous> (/samples/node/cart.test.js:16:11)
}
			</failure>
		</testcase>
	</testsuite>
	<!-- tests 7 -->
	<!-- suites 1 -->
	<!-- pass 2 -->
	<!-- fail 3 -->
	<!-- cancelled 0 -->
	<!-- skipped 1 -->
	<!-- todo 1 -->
	<!-- duration_ms 124.116149 -->
</testsuites>
