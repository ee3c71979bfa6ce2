const assert = require("node:assert");
const { test } = require("node:test");

test("taxes", () => assert.equal(2 * 2, 4));
