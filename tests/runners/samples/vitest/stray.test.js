import { test } from "vitest";

test("forgets", () => void Promise.reject(new Error("stray")));
