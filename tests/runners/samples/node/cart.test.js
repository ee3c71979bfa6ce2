const assert = require("node:assert");
const { describe, test } = require("node:test");

describe("cart", () => {
  test("adds", () => assert.equal(1 + 1, 2));
  test("rounds #1", () => {
    console.log("ok 9 - printed by a test");
    assert.strictEqual(3, 4);
  });
  test("ships", { skip: "not yet" }, () => {});
  test("refunds", { todo: true }, () => assert.fail());
});

test("parses", async (t) => {
  await t.test("numbers", () => assert.equal(JSON.parse("1"), 1));
  await t.test("objects", () => JSON.parse("{"));
});
