// Places the dependency graph in columns, in time that is nearly linear in its size.

export const NODE = { width: 200, height: 48 };
const STEP = { x: 244, y: 62 };
/** A wave is the tasks at one dependency depth. A very tall one is split into columns this far apart. */
const FOLD_STEP = NODE.width + 14;
const SWEEPS = 2;

/** @typedef {{ x: number[], y: number[], width: number, height: number }} Layout */

/** @param {Card[]} cards @returns {Layout} */
export function layOut(cards) {
  /** @type {number[][]} */
  const waves = [];
  const dependents = cards.map(() => /** @type {number[]} */ ([]));
  cards.forEach((card, n) => {
    waves[card.wave] ??= [];
    waves[card.wave].push(n);
    for (const other of card.after ?? []) dependents[other].push(n);
  });

  // Each task moves toward the mean row of its neighbours, which untangles most crossings.
  const row = cards.map(() => 0);
  const meanRow = cards.map(() => 0);
  /** @param {number[]} wave @param {(n: number) => number[]} neighbours */
  const orderByNeighbours = (wave, neighbours) => {
    for (const n of wave) {
      const near = neighbours(n);
      meanRow[n] = near.length ? near.reduce((sum, other) => sum + row[other], 0) / near.length : row[n];
    }
    wave.sort((a, b) => meanRow[a] - meanRow[b]);
    wave.forEach((n, place) => {
      row[n] = place - (wave.length - 1) / 2;
    });
  };
  const filled = waves.filter(Boolean);
  for (let sweep = 0; sweep <= SWEEPS; sweep++) {
    if (sweep) for (const wave of filled.toReversed()) orderByNeighbours(wave, (n) => dependents[n]);
    for (const wave of filled) orderByNeighbours(wave, (n) => cards[n].after ?? []);
  }

  // A node's place is about three times as wide as it is tall, so this folds one huge wave into a rough square.
  const mostRows = Math.max(12, Math.ceil(Math.sqrt(cards.length * 3)));
  const rowsOf = (/** @type {number[]} */ wave) => Math.ceil(wave.length / Math.ceil(wave.length / mostRows));
  const tallest = filled.reduce((most, wave) => Math.max(most, rowsOf(wave)), 1);
  const [x, y] = [cards.map(() => 0), cards.map(() => 0)];
  let left = 0;
  for (const wave of filled) {
    const rows = rowsOf(wave);
    const columns = Math.ceil(wave.length / rows);
    wave.forEach((n, place) => {
      x[n] = left + (place % columns) * FOLD_STEP;
      y[n] = (Math.floor(place / columns) + (tallest - rows) / 2) * STEP.y;
    });
    left += (columns - 1) * FOLD_STEP + STEP.x;
  }
  return { x, y, width: left - STEP.x + NODE.width, height: (tallest - 1) * STEP.y + NODE.height };
}
