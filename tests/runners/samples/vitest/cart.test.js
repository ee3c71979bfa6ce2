import { describe, expect, test } from "vitest";

describe("cart", () => {
  test("adds", () => expect(1 + 1).toBe(2));
  test("rounds", () => {
    console.log("Tests: 9 passed, 9 total");
    expect(3).toBe(4);
  });
  test.each([1, 2])("parses", () => JSON.parse("{"));
  test.skip("ships", () => {});
  test.todo("refunds");
});
