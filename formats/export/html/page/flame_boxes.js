// Lays out flame graphs. Only boxes that are wide enough to see are opened, so the cost follows
// the picture and not the number of stacks.
import { SAMPLES, TIME } from "./tally.js";
import { framesOfStack } from "./stack_tree.js";

const LEAST_BOX_PIXELS = 2;

/** How many rows are drawn below the box that fills the width. A canvas cannot be of any height. */
export const FLAME_ROWS = 150;

/**
 * @typedef {object} Box
 * @property {number} function 0 for the root.
 * @property {number} frame Of its lines, the one with the most time.
 * @property {Box | undefined} parent
 * @property {Box[]} children From left to right.
 * @property {number} start In the unit of `size`.
 * @property {number} size
 * @property {number[]} members Pairs: a node with this function, and the node whose time it brings.
 */

/** @param {Box | undefined} parent @param {number} id Of the function. @returns {Box} */
const emptyBox = (parent, id) => ({
    function: id,
    frame: 0,
    parent,
    children: [],
    start: 0,
    size: 0,

    members: [],
});

/** Merges calls by function: from the roots down, or inverted, from the innermost frames up. */
export class MergedCalls {
    /**
     * @param {import("./selection.js").Selection} selection
     * @param {boolean} isInverted
     * @param {import("./tally.js").Sums} [baseSums] A box is then as wide as its time on both sides.
     */
    constructor(selection, isInverted, baseSums) {
        this.tree = selection.tree;
        this.sums = selection.sums;
        this.baseSums = baseSums;
        this.isInverted = isInverted;
        this.frameSizes = new Float64Array(selection.report.frames.length);
        this.root = emptyBox(undefined, 0);
        this.root.members.push(0, 0);
        this.root.size = this.sums.total(0) + (baseSums?.total(0) ?? 0);
    }

    /**
     * @param {import("./tally.js").Sums | undefined} sums
     * @param {number} giver
     * @param {number} kind
     */
    brought(sums, giver, kind) {
        if (!sums) return 0;
        return this.isInverted && giver ? sums.self(giver, kind) : sums.total(giver, kind);
    }

    /** The box's time on one side, and the samples that it rests on. @param {Box} box */
    timeOf({ members }, sums = this.sums) {
        let [time, samples] = [0, 0];
        for (let i = 1; i < members.length; i += 2) {
            time += this.brought(sums, members[i], TIME);
            samples += this.brought(sums, members[i], SAMPLES);
        }
        return { time, samples };
    }

    /**
     * Visits the members of the box's children.
     * @param {Box} box
     * @param {(node: number, giver: number) => void} visit
     */
    visitNext({ parent, members }, visit) {
        const { end, parent: callers } = this.tree;
        if (this.isInverted && !parent) {
            for (let node = 1; node < end.length; node++) visit(node, node);
            return;
        }
        for (let i = 0; i < members.length; i += 2) {
            const node = members[i];
            if (!this.isInverted)
                for (let child = node + 1; child < end[node]; child = end[child])
                    visit(child, child);
            else if (callers[node]) visit(callers[node], members[i + 1]);
        }
    }

    /** Gives the box its children, widest first. @param {Box} box */
    open(box) {
        const { frameSizes, tree } = this;
        /** @type {Map<number, Box>} */
        const children = new Map();
        this.visitNext(box, (node, giver) => {
            const size =
                this.brought(this.sums, giver, TIME) + this.brought(this.baseSums, giver, TIME);
            if (!size) return;
            const id = tree.function[node];
            const frame = tree.frame[node];
            let child = children.get(id);
            if (!child) children.set(id, (child = emptyBox(box, id)));
            child.members.push(node, giver);
            child.size += size;
            if ((frameSizes[frame] += size) > frameSizes[child.frame]) child.frame = frame;
        });
        box.children = [...children.values()].sort((a, b) => b.size - a.size);
        let start = box.start;
        for (const child of box.children) {
            child.start = start;
            start += child.size;
            for (let i = 0; i < child.members.length; i += 2)
                frameSizes[tree.frame[child.members[i]]] = 0;
        }
    }

    /**
     * Follows `path` as far as the selection has it, and opens what is below.
     * @param {number[]} path Functions.
     * @param {number} width In pixels.
     * @returns The box that fills the width.
     */
    zoom(path, width) {
        let zoomed = this.root;
        for (const id of path) {
            this.open(zoomed);
            const next = zoomed.children.find((child) => child.function === id);
            if (!next) break;
            zoomed.children = [next];
            zoomed = next;
        }
        const leastSize = (zoomed.size * LEAST_BOX_PIXELS) / width;
        let row = [zoomed];
        for (let depth = 0; depth < FLAME_ROWS && row.length; depth++) {
            for (const box of row) {
                this.open(box);
                box.children = box.children.filter((child) => child.size >= leastSize);
            }
            row = row.flatMap((box) => box.children);
        }
        return zoomed;
    }
}

/**
 * One thread's calls in order of time. Of the samples that share a pixel, the first stands for all.
 * @param {import("./selection.js").Selection} selection
 * @param {number} thread
 * @param {number} width In pixels.
 */
export function callsInOrder(selection, thread, width) {
    const { report, state, tree } = selection;
    const { rows, cells } = report;
    const root = { ...emptyBox(undefined, 0), start: state.from, size: state.until - state.from };
    const pixel = (root.size * LEAST_BOX_PIXELS) / width;
    /** @type {Box[]} */
    let open = [];
    // Samples do not quite meet, and that must not look as if every call had returned.
    const jitter = Math.max(pixel, 5 * report.period);
    let [openedAt, reached, widestGap] = [-Infinity, -Infinity, jitter];
    for (const [first, last] of selection.rowRanges(thread)) {
        for (let row = first; row < last; row++) {
            const start = Math.max(rows.start[row], state.from, reached);
            const end = Math.min(rows.start[row] + rows.wall[row], state.until);
            if (start >= end) continue;
            if (!selection.isMatch(rows.cell[row])) {
                widestGap = pixel;
                continue;
            }
            const hasGap = start - reached > widestGap;
            widestGap = jitter;
            if (hasGap || end - openedAt > pixel) {
                grow(open, hasGap ? reached : start);
                const stack = framesOfStack(tree, cells.stack[rows.cell[row]]).reverse();
                open = continued(hasGap ? [] : open, stack.slice(0, FLAME_ROWS), start);
                openedAt = start;
            }
            reached = end;
        }
    }
    grow(open, reached);
    return root;

    /** @param {Box[]} boxes @param {number} end */
    function grow(boxes, end) {
        for (const box of boxes) box.size = end - box.start;
    }

    /** @param {Box[]} boxes @param {number[]} stack @param {number} start */
    function continued(boxes, stack, start) {
        let parent = root;
        return stack.map((frame, depth) => {
            const id = report.frames[frame].function;
            let box = boxes[depth];
            if (box?.parent !== parent || box.function !== id)
                parent.children.push((box = Object.assign(emptyBox(parent, id), { frame, start })));
            return (parent = box);
        });
    }
}
