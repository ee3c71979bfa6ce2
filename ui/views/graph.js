// The dependency graph, with pan, zoom and the critical path.

import { counted, grouped } from "../lib/format.js";
import { useListener, useMedia, useSize } from "../lib/hooks.js";
import { html } from "../lib/html.js";
import { layOut, NODE } from "../lib/layout.js";
import { lookOf, matcher } from "../lib/looks.js";
import { go, route } from "../lib/route.js";
import { IconButton, TaskLink } from "../parts/basics.js";
import { useLayoutEffect, useMemo, useRef, useState } from "../vendor/hooks.js";
import { paint, readColours } from "./paint.js";

/** @typedef {import("./paint.js").Camera} Camera */

const MARGIN = 28;
const LARGEST_SCALE = 2;
/** A graph that would be only a thin line when fitted opens at the next open task instead. */
const LEAST_FITTED_HEIGHT = 40;
/** A graph with fewer tasks than this opens there whenever fitting would shrink it below half size. */
const FEW_TASKS = 30;
const ZOOM_STEP = 1.4;
const PAN_STEP = 80;
const CLICK_SLACK = 5;
const PATH_LINKS = 8;

/** @param {{ frame: Frame }} props */
function CriticalPath({ frame: { cards, critical } }) {
  const left = critical.filter((n) => cards[n].status !== "done");
  const listed = left.length ? left : critical;
  return html`<p class="path">
    <i class="path-key" /><strong>Critical path</strong>
    <span class="dim">${left.length ? `${grouped(left.length)} to go` : counted(critical.length, "task")}</span>
    ${listed.slice(0, PATH_LINKS).map((n, step) => html`${step > 0 && "→"}<${TaskLink} id=${cards[n].id} />`)}
    ${listed.length > PATH_LINKS && "→ …"}
  </p>`;
}

/** @param {{ frame: Frame, filter: string }} props */
export function Graph({ frame, filter }) {
  const { cards, critical } = frame;
  const { ref, width, height } = useSize();
  const canvas = useRef(/** @type {HTMLCanvasElement | null} */ (null));
  const layout = useMemo(() => layOut(cards), [frame.shape]);
  const matches = useMemo(() => (filter ? cards.map(matcher(filter)) : undefined), [cards, filter]);
  const selected = useMemo(() => cards.findIndex((card) => card.id === route.task), [frame.shape, route.task]);
  const [hovered, setHovered] = useState(-1);
  const [themes, setThemes] = useState(0);
  const isDark = useMedia("(prefers-color-scheme: dark)");
  useListener(window, "themechange", () => setThemes(themes + 1));
  const colours = useMemo(() => canvas.current && readColours(canvas.current), [themes, isDark, canvas.current]);

  const fitScale = Math.min(1.1, (width - 2 * MARGIN) / layout.width, (height - 2 * MARGIN) / layout.height);
  /** @param {number} x @param {number} y @param {number} scale @returns {Camera} */
  const centredOn = (x, y, scale) => ({ x: width / 2 - x * scale, y: height / 2 - y * scale, scale });
  const whole = centredOn(layout.width / 2, layout.height / 2, fitScale);
  const closeTo = (/** @type {number} */ n) =>
    centredOn(layout.x[n] + NODE.width / 2, layout.y[n] + NODE.height / 2, 0.9);
  const nextOpen = critical.find((n) => cards[n].status !== "done") ?? critical.at(-1) ?? 0;
  const leastHeight = LEAST_FITTED_HEIGHT + (cards.length < FEW_TASKS ? height : 0);
  const isThin = fitScale < 0.5 && layout.height * fitScale < leastHeight;
  const [moved, setMoved] = useState(/** @type {Camera | null} */ (null));
  const camera = moved ?? (isThin ? closeTo(nextOpen) : whole);

  useLayoutEffect(() => {
    const chosen = hovered >= 0 ? hovered : selected;
    if (canvas.current && colours) paint(canvas.current, { cards, layout, critical, chosen, matches, colours }, camera);
  }, [cards, critical, hovered, selected, matches, colours, width, height, camera.x, camera.y, camera.scale]);

  /** @param {number} dx @param {number} dy @param {number} factor About the point `x`, `y`. */
  const shift = (dx, dy, factor = 1, x = width / 2, y = height / 2) =>
    setMoved((latest) => {
      const from = latest ?? camera;
      const scale = Math.min(LARGEST_SCALE, Math.max(fitScale / 2, from.scale * factor));
      const grown = scale / from.scale;
      return { x: x - (x - from.x) * grown + dx, y: y - (y - from.y) * grown + dy, scale };
    });
  const taskAt = (/** @type {MouseEvent} */ { offsetX, offsetY }) => {
    const [x, y] = [(offsetX - camera.x) / camera.scale, (offsetY - camera.y) / camera.scale];
    return layout.x.findIndex(
      (left, n) => x >= left && x <= left + NODE.width && y >= layout.y[n] && y <= layout.y[n] + NODE.height,
    );
  };

  const gesture = useRef({ pointers: /** @type {Map<number, PointerEvent>} */ (new Map()), travel: 0 }).current;
  const press = (/** @type {PointerEvent} */ event) => {
    canvas.current?.setPointerCapture(event.pointerId);
    // A first pointer starts at 0. A second one makes it a pinch, which must not end in a click.
    gesture.travel = gesture.pointers.size * CLICK_SLACK;
    gesture.pointers.set(event.pointerId, event);
  };
  const drag = (/** @type {PointerEvent} */ event) => {
    const before = gesture.pointers.get(event.pointerId);
    if (!before) return setHovered(taskAt(event));
    gesture.pointers.set(event.pointerId, event);
    const [dx, dy] = [event.x - before.x, event.y - before.y];
    gesture.travel += Math.abs(dx) + Math.abs(dy);
    const other = [...gesture.pointers.values()].find(({ pointerId }) => pointerId !== event.pointerId);
    if (!other) return shift(dx, dy);
    const reach = (/** @type {PointerEvent} */ { x, y }) => Math.hypot(x - other.x, y - other.y) || 1;
    shift(0, 0, reach(event) / reach(before), event.offsetX + other.x - event.x, event.offsetY + other.y - event.y);
  };
  const release = (/** @type {PointerEvent} */ event) => gesture.pointers.delete(event.pointerId);
  const click = (/** @type {MouseEvent} */ event) =>
    gesture.travel < CLICK_SLACK && go({ task: cards[taskAt(event)]?.id });
  const wheel = (/** @type {WheelEvent} */ event) => {
    event.preventDefault();
    // Browsers report a pinch on a trackpad as a wheel with Ctrl, in smaller steps.
    shift(-event.deltaX, 0, Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002)), event.offsetX, event.offsetY);
  };
  /** @type {Record<string, () => void>} */
  const keys = {
    ArrowLeft: () => shift(PAN_STEP, 0),
    ArrowRight: () => shift(-PAN_STEP, 0),
    ArrowUp: () => shift(0, PAN_STEP),
    ArrowDown: () => shift(0, -PAN_STEP),
    "+": () => shift(0, 0, ZOOM_STEP),
    "=": () => shift(0, 0, ZOOM_STEP),
    "-": () => shift(0, 0, 1 / ZOOM_STEP),
    0: () => setMoved(whole),
  };
  const key = (/** @type {KeyboardEvent} */ event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  };

  const under = cards[hovered];
  return html`<div class="graph panel">
    <div class="graph-canvas" ref=${ref}>
      <canvas ref=${canvas} width=${Math.round(width * devicePixelRatio)} height=${Math.round(height * devicePixelRatio)}
        tabindex="0" role="img" class=${under ? "pointing" : ""}
        aria-label="Dependencies of ${counted(cards.length, "task")}, from left to right. Arrow keys pan; plus and minus zoom."
        onPointerDown=${press} onPointerMove=${drag} onPointerUp=${release} onPointerCancel=${release}
        onPointerLeave=${() => setHovered(-1)} onClick=${click} onWheel=${wheel} onKeyDown=${key} />
      ${under && html`<p class="hint"><strong>${under.title}</strong> ${under.id} · ${under.reason ?? lookOf(under).label}</p>`}
    </div>
    <div class="graph-foot">
      <${CriticalPath} frame=${frame} />
      <div class="zoom">
        <${IconButton} icon="minus" label="Zoom out" onClick=${keys["-"]} />
        <output aria-live="off" aria-label="Zoom">${Math.ceil(camera.scale * 100)}%</output>
        <${IconButton} icon="plus" label="Zoom in" onClick=${keys["+"]} />
        <button type="button" class="quiet" onClick=${keys[0]}>Fit</button>
        <button type="button" class="quiet" onClick=${() => setMoved(closeTo(selected >= 0 ? selected : nextOpen))}>
          ${selected >= 0 ? "This task" : "Next up"}
        </button>
      </div>
    </div>
  </div>`;
}
