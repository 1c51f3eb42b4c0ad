// Sums of the selected time: under any node of a tree, and by function, line or file.

/** The kinds of sum. */
export const [TIME, NATIVE, WAITING, SAMPLES, SUM_COUNT] = [0, 1, 2, 3, 4];

/**
 * Running totals over the cells, in the tree's order. A subtree is a range of those, so its sum is
 * one subtraction, and a new selection need not touch the nodes.
 */
export class Sums {
    /** @param {import("./stack_tree.js").StackTree} tree */
    constructor(tree) {
        this.tree = tree;
        this.totals = new Float64Array((tree.rankOfCell.length + 1) * SUM_COUNT);
    }

    /** @param {number} cell @param {number} kind @param {number} value A whole number. */
    set(cell, kind, value) {
        this.totals[(this.tree.rankOfCell[cell] + 1) * SUM_COUNT + kind] = value;
    }

    /** Call it once, after the last `set`. */
    accumulate() {
        const { totals } = this;
        for (let at = SUM_COUNT; at < totals.length; at++) totals[at] += totals[at - SUM_COUNT];
        return this;
    }

    /** @param {number} first @param {number} end @param {number} kind */
    between(first, end, kind) {
        const { totals, tree } = this;
        return (
            totals[tree.firstRank[end] * SUM_COUNT + kind] -
            totals[tree.firstRank[first] * SUM_COUNT + kind]
        );
    }

    /** With all that the node called. @param {number} node @param {number} kind */
    total(node, kind = TIME) {
        return this.between(node, this.tree.end[node], kind);
    }

    /** As the innermost frame. @param {number} node @param {number} kind */
    self(node, kind = TIME) {
        return this.between(node, node + 1, kind);
    }
}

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
 * @param {Sums} sums
 * @param {Uint32Array} keys For each of the nodes, an id of any kind, or 0 if it does not count.
 * @param {Uint32Array} [nodes] In rising order. By default, all.
 * @returns {Times[]} Those that have any time, greatest total first.
 */
export function tally(sums, keys, nodes) {
    const {
        totals,
        tree: { end, firstRank },
    } = sums;

    /** @type {(Times & {countedUntil: number})[]} */
    const entries = [];
    /** @type {number[]} */
    const numberOfKey = [];
    for (let i = 0; i < keys.length; i++) {
        const key = keys[i];
        const node = nodes ? nodes[i] : i;
        const first = firstRank[node] * SUM_COUNT;
        const last = firstRank[end[node]] * SUM_COUNT;
        const total = totals[last + TIME] - totals[first + TIME];
        const waiting = totals[last + WAITING] - totals[first + WAITING];
        if (!key || (!total && !waiting)) continue;
        numberOfKey[key] ||= entries.push(Object.assign(noTimes(key), { countedUntil: 0 }));
        const times = entries[numberOfKey[key] - 1];
        times.self += sums.self(node);
        times.selfSamples += sums.self(node, SAMPLES);
        if (node < times.countedUntil) continue;
        times.countedUntil = end[node];
        times.total += total;
        times.waiting += waiting;
        times.native += totals[last + NATIVE] - totals[first + NATIVE];
        times.samples += totals[last + SAMPLES] - totals[first + SAMPLES];
    }
    return entries.sort((a, b) => b.total - a.total || b.waiting - a.waiting);
}

/** @param {Sums} sums @param {Uint32Array} nodes @param {(node: number) => number} keyOf */
export const tallyBy = (sums, nodes, keyOf) => tally(sums, nodes.map(keyOf), nodes);

/** The time of running Python code. @param {Times} times @param {string} measure */
export const pythonTime = (times, measure) =>
    times.total - times.native - (measure === "cpu" ? 0 : times.waiting);
