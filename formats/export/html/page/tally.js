// Sums of the selected time by function, by line, or by whatever else stands in a stack.

/** What `Selection.sums` holds for each node of the tree, with all that it called. */
export const [TOTAL, NATIVE, WAITING, SAMPLES, SELF, SELF_SAMPLES, SUM_COUNT] = [
    0, 1, 2, 3, 4, 5, 6,
];

/**
 * @typedef {object} Times
 * @property {number} key What they are the times of.
 * @property {number} total In the selected measure. A recursive call counts once.
 * @property {number} self The part of it that was spent as the innermost frame.
 * @property {number} native
 * @property {number} waiting No part of the total, if the measure is CPU time.
 * @property {number} samples That the total rests on.
 * @property {number} selfSamples
 */

/** @param {number} key @returns {Times} */
export const noTimes = (key) => ({
    key,
    total: 0,
    self: 0,
    native: 0,
    waiting: 0,
    samples: 0,
    selfSamples: 0,
});

/**
 * @param {import("./stack_tree.js").StackTree} tree
 * @param {Float64Array} sums
 * @param {(node: number) => number} keyOf A small number, or 0 for a node that does not count.
 * @returns {Times[]} Greatest total first.
 */
export function tally(tree, sums, keyOf) {
    /** @type {Map<number, {times: Times, countedUntil: number}>} */
    const entries = new Map();
    for (let node = 1; node < tree.end.length; node++) {
        const at = node * SUM_COUNT;
        if (!sums[at + TOTAL] && !sums[at + WAITING]) {
            node = tree.end[node] - 1;
            continue;
        }
        const key = keyOf(node);
        if (!key) continue;
        let entry = entries.get(key);
        if (!entry) entries.set(key, (entry = { times: noTimes(key), countedUntil: 0 }));
        const { times } = entry;
        times.self += sums[at + SELF];
        times.selfSamples += sums[at + SELF_SAMPLES];
        if (node < entry.countedUntil) continue;
        entry.countedUntil = tree.end[node];
        times.total += sums[at + TOTAL];
        times.native += sums[at + NATIVE];
        times.waiting += sums[at + WAITING];
        times.samples += sums[at + SAMPLES];
    }
    return Array.from(entries.values(), ({ times }) => times).sort(
        (a, b) => b.total - a.total || b.waiting - a.waiting,
    );
}

/** The time of running Python code. @param {Times} times @param {string} measure */
export const pythonTime = (times, measure) =>
    times.total - times.native - (measure === "cpu" ? 0 : times.waiting);
