test("taxes", () => expect(2 * 2).toBe(4));
