// Requests to the server, always about the project that is shown.

import { useEffect, useRef, useState } from "../vendor/hooks.js";
import { href, route } from "./route.js";

/** @typedef {Record<string, string | number | undefined>} Query */

/** Browsers send the session cookie to every port of the host, so controls also need this key from local storage. */
const KEY = "aos-key";
/** @param {string | null} key */
const keyHeader = (key = localStorage.getItem(KEY)) => ({ "x-aos-key": key ?? "" });

/** Stores the key from the control link. Any site can link here, so the server must accept the key first. */
export async function takeKey() {
  const { key } = route;
  if (!key) return;
  history.replaceState(null, "", href({}));
  const access = await request(address("access"), { headers: keyHeader(encodeURIComponent(key)) }).catch(() => null);
  if (access?.control) localStorage.setItem(KEY, key);
}

/** @param {string} name @param {Query} query */
export function address(name, query = {}) {
  const given = Object.entries({ project: route.project, ...query }).filter(([, value]) => value !== undefined);
  return `api/${name}?${new URLSearchParams(given.map(([key, value]) => [key, String(value)]))}`;
}

/** @param {string} url @param {RequestInit} [options] @returns {Promise<any>} */
async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("the server does not answer\nhint: `aos serve` starts it");
  });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

/** @param {string} name @param {Query} [query] */
export const get = (name, query) => request(address(name, query), { headers: keyHeader() });

/** @param {Control} body */
export const control = (body) =>
  request(address("control", { state: "false" }), {
    method: "POST",
    headers: { "content-type": "application/json", ...keyHeader() },
    body: JSON.stringify(body),
  });

/**
 * Loads again whenever `keys` change. One load runs at a time, and a queued load is skipped if a newer one follows.
 * @template T
 * @param {(earlier: T | undefined) => Promise<T>} load
 * @param {unknown[]} keys
 * @returns {{ value?: T, error?: string }}
 */
export function useLatest(load, keys) {
  const [result, setResult] = useState(/** @type {{ value?: T, error?: string }} */ ({}));
  const queue = useRef({ last: Promise.resolve(), value: /** @type {T | undefined} */ (undefined) }).current;
  useEffect(() => {
    let isWanted = true;
    queue.last = queue.last.then(async () => {
      if (!isWanted) return;
      try {
        queue.value = await load(queue.value);
        setResult({ value: queue.value });
      } catch (error) {
        setResult({ value: queue.value, error: /** @type {Error} */ (error).message });
      }
    });
    return () => {
      isWanted = false;
    };
  }, keys);
  return result;
}
