// The sampled allocations that a selection counts, by the rules of formats/profile/heap.c.
import { COST_COUNT, CPU, edgesOf, SNAPSHOTS, WALL } from "./row_costs.js";

/** The measures that count bytes, and their labels. */
export const HEAP_MEASURES = { peak: "Peak", leaks: "Leaks", allocated: "Allocated" };

const [MARK_NEW, MARK_LASTING, MARK_OLD, MARK_EXITED] = [1, 2, 4, 8];

/** @typedef {(visit: (time: number, bytes: number) => void) => void} Curve Visits each change. */

/**
 * The heap over time.
 * @param {import("./report.js").Report} report
 * @param {(block: number) => boolean} counts Must keep the base apart from the rest.
 * @returns {Curve}
 */
export const heapCurve =
    ({ blocks: { start, end, bytes, byEnd } }, counts) =>
    (visit) => {
        const begun = start.reduce((list, _, block) => {
            if (counts(block)) list.push(block);
            return list;
        }, /** @type {number[]} */ ([]));
        const ended = byEnd.filter(counts);
        for (let [first, second, level] = [0, 0, 0]; second < ended.length;) {
            const time = Math.min(start[begun[first]] ?? Infinity, end[ended[second]]);
            while (start[begun[first]] === time) level += bytes[begun[first++]];
            while (end[ended[second]] === time) level -= bytes[ended[second++]];
            visit(time, level);
        }
    };

/**
 * The sum of some processes' resident sizes.
 * @param {import("./report.js").Report} report
 * @param {Set<number>} processes
 * @returns {Curve}
 */
export const residentCurve = (report, processes) => (visit) => {
    const changes = [];
    for (const { points } of report.resident.filter(({ process }) => processes.has(process)))
        for (let at = 0; at < points.length; at += 2)
            changes.push([points[at], points[at + 1] - (points[at - 1] ?? 0)]);
    let level = 0;
    for (const [time, change] of changes.sort((a, b) => a[0] - b[0] || a[1] - b[1]))
        visit(time, (level += change));
};

/** The first moment with the most bytes. @param {Curve} curve @param {number[]} edges */
export function peakOf(curve, [from, until]) {
    let peak = { time: from, bytes: 0 };
    curve((time, bytes) => {
        if (time <= from) peak = { time: from, bytes };
        else if (time < until && bytes > peak.bytes) peak = { time, bytes };
    });
    return peak;
}

/**
 * Whether a block is of those threads, and passes the tags and the search.
 * @param {import("./selection.js").Selection} selection
 * @param {number[]} threads
 * @returns {(block: number) => boolean}
 */
export function blockFilter(selection, threads, ofBase = false) {
    const { blocks, cells, origins } = selection.report;
    const chosen = new Set(threads);
    return (block) =>
        origins[cells.origin[blocks.cell[block]]].isBase === ofBase &&
        (ofBase || chosen.has(blocks.thread[block])) &&
        selection.isMatch(blocks.cell[block]);
}

/**
 * Like `RowCosts.ofCell`, with bytes in place of both times, and their variance for snapshots.
 * @param {import("./selection.js").Selection} selection
 */
export function heapCosts(selection) {
    const { report, state } = selection;
    const { start, end, allocated, bytes, spread, cell, marks } = report.blocks;
    const costs = new Float64Array(report.cellCount * COST_COUNT);
    for (const ofBase of [false, true]) {
        const isChosen = blockFilter(selection, selection.threads, ofBase);
        const [from, until] = edgesOf(report, ofBase ? report : state);
        const peak = state.measure === "peak" && peakOf(heapCurve(report, isChosen), [from, until]);
        /** @param {number} block */
        const counts = (block) => {
            if (peak) return start[block] <= peak.time && peak.time < end[block];
            if (marks[block] & MARK_OLD || allocated[block] < from || start[block] >= until)
                return false;
            if (state.measure === "allocated") return marks[block] & MARK_NEW;
            if (end[block] >= until) return true;
            if (marks[block] & MARK_EXITED && until < Infinity) return false;
            return marks[block] & MARK_LASTING;
        };
        for (let block = 0; block < cell.length; block++) {
            if (!counts(block) || !isChosen(block)) continue;
            const at = cell[block] * COST_COUNT;
            costs[at + WALL] += bytes[block];
            costs[at + CPU] += bytes[block];
            costs[at + SNAPSHOTS] += bytes[block] * spread[block];
        }
    }
    return costs;
}
