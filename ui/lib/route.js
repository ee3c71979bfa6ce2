// The URL's fragment records what is on the screen, so that every view, task and moment has a link.

import { useLayoutEffect, useState } from "../vendor/hooks.js";

/** Browsers limit how often the address may be rewritten, and dragging a slider would exceed that. */
const REWRITE_DELAY_MS = 150;

/** @returns {Route} */
const read = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export let route = read();
let redraw = () => {};
let rewrite = 0;

/** The address of what is shown, with `changes`. @param {Route} changes @param {Route} base */
export function href(changes, base = route) {
  const pairs = Object.entries({ ...base, link: undefined, key: undefined, ...changes });
  return `#${new URLSearchParams(pairs.flatMap(([key, value]) => (value === undefined ? [] : [[key, value]])))}`;
}

/** @param {Route} changes */
export function go(changes) {
  location.hash = href(changes);
}

/** Like `go`, but adds no entry to the browser's history. @param {Route} changes */
export function replaceRoute(changes) {
  route = { ...route, ...changes };
  clearTimeout(rewrite);
  rewrite = window.setTimeout(() => history.replaceState(null, "", href({})), REWRITE_DELAY_MS);
  redraw();
}

export function useRoute() {
  const [, setShown] = useState(route);
  useLayoutEffect(() => {
    redraw = () => setShown(route);
    addEventListener("hashchange", () => {
      clearTimeout(rewrite);
      route = read();
      redraw();
    });
  }, []);
  return route;
}
