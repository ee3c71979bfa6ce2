// Draws the part of the dependency graph that is on screen, with less detail when zoomed out.

import { NODE } from "../lib/layout.js";
import { lookOf } from "../lib/looks.js";
import { ICONS } from "../parts/basics.js";

/** @typedef {{ x: number, y: number, scale: number }} Camera Where the graph's origin is on the screen. */
/**
 * @typedef {object} Scene
 * @property {Card[]} cards
 * @property {import("../lib/layout.js").Layout} layout
 * @property {number[]} critical
 * @property {number} chosen The task whose edges are highlighted, or -1.
 * @property {boolean[] | undefined} matches
 * @property {Record<string, string>} colours
 */

const READABLE_SCALE = 0.42;
/** With more edges than this on screen, only highlighted ones are drawn. The rest would be slow and unreadable. */
const MOST_EDGES = 1500;
/** @type {Record<string, number>} */
const STRENGTHS = { faded: 0.06, routine: 0.22, plain: 0.42, good: 0.45, attention: 0.8 };
const COLOURS = ["routine", "plain", "busy", "good", "attention", "bad", "surface", "line", "edge", "text", "dim"];
const icons = new Map(Object.entries(ICONS).map(([name, path]) => [name, new Path2D(path)]));

/** The theme's colours and font, as a canvas needs them. @param {HTMLElement} probe */
export function readColours(probe) {
  const resolve = (/** @type {string} */ name) => {
    probe.style.color = `var(--${name})`;
    return [name, getComputedStyle(probe).color];
  };
  return { ...Object.fromEntries(COLOURS.map(resolve)), font: getComputedStyle(probe).fontFamily };
}

/** @param {CanvasRenderingContext2D} context @param {string} text @param {number} width */
function fitted(context, text, width) {
  const full = context.measureText(text).width;
  if (full <= width) return text;
  let letters = [...text].slice(0, Math.ceil((text.length * width) / full));
  while (letters.length && context.measureText(`${letters.join("")}…`).width > width) letters = letters.slice(0, -1);
  return `${letters.join("").trimEnd()}…`;
}

/** @param {CanvasRenderingContext2D} context @param {Scene} scene @param {number} n @param {boolean} isCritical */
function paintNode(context, { cards, layout, colours, chosen }, n, isCritical) {
  const [card, look] = [cards[n], lookOf(cards[n])];
  const isCalm = ["routine", "plain", "good"].includes(look.tone);
  context.translate(layout.x[n], layout.y[n]);
  context.beginPath();
  context.roundRect(0, 0, NODE.width, NODE.height, 8);
  context.fillStyle = colours.surface;
  context.fill();
  context.strokeStyle =
    n === chosen ? colours.text : !isCalm ? colours[look.tone] : isCritical ? colours.dim : colours.line;
  context.lineWidth = n === chosen ? 2 : 1.25;
  context.setLineDash(look.icon === "unverified" ? [4, 3] : []);
  context.stroke();
  context.setLineDash([]);
  context.font = `500 12.5px ${colours.font}`;
  context.fillStyle = colours.text;
  context.fillText(fitted(context, card.title, NODE.width - 40), 32, 21);
  context.font = `11px ${colours.font}`;
  context.fillStyle = colours.dim;
  context.fillText(`${fitted(context, card.id, NODE.width - 108)} · ${look.label}`, 32, 37);
  context.translate(10, 9);
  context.strokeStyle = colours[look.tone];
  context.lineWidth = 1.5;
  context.stroke(/** @type {Path2D} */ (icons.get(look.icon)));
  context.translate(-layout.x[n] - 10, -layout.y[n] - 9);
}

/** @param {HTMLCanvasElement} canvas @param {Scene} scene @param {Camera} camera */
export function paint(canvas, scene, camera) {
  const { cards, layout, colours, critical, chosen, matches } = scene;
  const { x, y } = layout;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const [ratio, scale] = [devicePixelRatio, camera.scale];
  context.reset();
  context.setTransform(ratio * scale, 0, 0, ratio * scale, ratio * camera.x, ratio * camera.y);
  context.lineCap = "round";
  const [left, top] = [-camera.x / scale - NODE.width, -camera.y / scale - NODE.height];
  const [right, bottom] = [(canvas.width / ratio - camera.x) / scale, (canvas.height / ratio - camera.y) / scale];
  const isOnScreen = (/** @type {number} */ n) => x[n] > left && x[n] < right && y[n] > top && y[n] < bottom;

  /** @param {number[][]} edges @param {string} colour @param {number} pixels */
  const strokeAll = (edges, colour, pixels) => {
    context.strokeStyle = colour;
    context.lineWidth = pixels / scale;
    for (const [from, to] of edges) {
      const [x1, y1, x2, y2] = [x[from] + NODE.width, y[from] + NODE.height / 2, x[to], y[to] + NODE.height / 2];
      context.beginPath();
      context.moveTo(x1, y1);
      context.bezierCurveTo((x1 + x2) / 2, y1, (x1 + x2) / 2, y2, x2, y2);
      context.stroke();
    }
  };
  const [plain, highlighted, seen] = /** @type {[number[][], number[][], number[]]} */ ([[], [], []]);
  cards.forEach((card, n) => {
    const isVisible = isOnScreen(n);
    if (isVisible) seen.push(n);
    for (const other of card.after ?? []) {
      if (n === chosen || other === chosen) highlighted.push([other, n]);
      else if (plain.length <= MOST_EDGES && (isVisible || isOnScreen(other))) plain.push([other, n]);
    }
  });
  const isReadable = scale >= READABLE_SCALE;
  context.globalAlpha = isReadable ? 1 : 0.5;
  if (plain.length <= MOST_EDGES) strokeAll(plain, colours.edge, 1);
  context.globalAlpha = 1;
  const path = critical.slice(1).map((n, step) => [critical[step], n]);
  const strokeBold = () => {
    strokeAll(
      path.filter(([from, to]) => x[to] > left && x[from] < right),
      colours.text,
      2,
    );
    strokeAll(highlighted.slice(0, MOST_EDGES), colours.busy, 1.75);
  };

  if (isReadable) strokeBold();
  const onPath = new Set(critical);
  const isFaded = (/** @type {number} */ n) => matches !== undefined && !matches[n];
  if (isReadable) {
    for (const n of seen) {
      context.globalAlpha = isFaded(n) ? 0.15 : 1;
      paintNode(context, scene, n, onPath.has(n));
    }
    return;
  }
  // Zoomed out, a task is a block of colour, paler if it needs no attention. Grouping by colour is faster.
  const byTone = Map.groupBy(seen, (n) => (isFaded(n) ? "faded" : lookOf(cards[n]).tone));
  for (const [tone, tasks] of byTone) {
    context.fillStyle = colours[tone] ?? colours.routine;
    context.globalAlpha = STRENGTHS[tone] ?? 1;
    for (const n of tasks) context.fillRect(x[n], y[n], NODE.width, Math.max(NODE.height, 1 / scale));
  }
  context.globalAlpha = 1;
  strokeBold();
  context.strokeStyle = colours.text;
  context.lineWidth = 1.25 / scale;
  for (const n of seen) if (onPath.has(n) || n === chosen) context.strokeRect(x[n], y[n], NODE.width, NODE.height);
}
