// The stacks as a tree in flat arrays. Node 0 is the root, and each node is followed by all that it
// called, so a subtree is a range of nodes.

/**
 * @typedef {object} StackTree
 * @property {Uint32Array} parent
 * @property {Uint32Array} frame
 * @property {Uint32Array} function Of the frame.
 * @property {Uint32Array} file Of the frame, if that has a line.
 * @property {Uint32Array} end The first node after the subtree.
 * @property {Uint32Array} nodeOfStack Where each of the report's stacks ends in this tree.
 * @property {Uint32Array} rankOfCell Its position, if the cells were sorted by their nodes.
 * @property {Uint32Array} firstRank By node, and one more: how many cells earlier nodes have.
 * @property {(id: number) => Uint32Array} nodesOfFunction In rising order.
 * @property {(id: number) => Uint32Array} nodesOfFile Likewise.
 */

/**
 * @param {{parent: Uint32Array, frame: Uint32Array, nodeOfStack: Uint32Array}} shape
 * @param {import("./report.js").Frame[]} frames
 * @param {Uint32Array} stackOfCell
 * @returns {StackTree}
 */
export function makeTree(shape, frames, stackOfCell) {
    const { parent, frame, nodeOfStack } = shape;
    const [end, functions, file] = [0, 1, 2].map(() => new Uint32Array(parent.length));
    for (let node = parent.length - 1; node >= 0; node--) {
        const details = frames[frame[node]];
        functions[node] = details.function;
        file[node] = details.line && details.file;
        end[node] ||= node + 1;
        end[parent[node]] ||= end[node];
    }
    const cells = sortedByKey(
        stackOfCell.map((stack) => nodeOfStack[stack]),
        parent.length,
    );
    const rankOfCell = new Uint32Array(stackOfCell.length);
    cells.order.forEach((cell, rank) => (rankOfCell[cell] = rank));
    return {
        ...shape,
        function: functions,
        file,
        end,
        rankOfCell,
        firstRank: cells.first,
        nodesOfFunction: finderOf(functions),
        nodesOfFile: finderOf(file),
    };
}

/**
 * A counting sort. `order` lists the positions by their keys, and those of a key start at its `first`.
 * @param {Uint32Array} keys @param {number} keyCount
 */
function sortedByKey(keys, keyCount) {
    const first = new Uint32Array(keyCount + 1);
    const order = new Uint32Array(keys.length);
    for (let at = 0; at < keys.length; at++) first[keys[at]]++;
    for (let key = 1; key <= keyCount; key++) first[key] += first[key - 1];
    for (let at = keys.length - 1; at >= 0; at--) order[--first[keys[at]]] = at;
    return { first, order };
}

/** @param {Uint32Array} keys By node. */
function finderOf(keys) {
    const { first, order } = sortedByKey(keys, keys.reduce((a, b) => Math.max(a, b)) + 1);
    return (/** @type {number} */ key) => order.subarray(first[key] ?? 0, first[key + 1] ?? 0);
}

/**
 * Leaves out the frames that are not own code. A stack without any keeps its stand-in.
 * @param {StackTree} all
 * @param {Uint32Array} standIns By stack: a frame.
 * @param {import("./report.js").Tables} tables
 */
export function ownShape(all, standIns, { functions }) {
    const [parent, frame] = [[0], [0]];
    /** @param {number} caller @param {number} called */
    const add = (caller, called) => (parent.push(caller), frame.push(called) - 1);
    const nodeOfStack = new Uint32Array(all.parent.length);
    for (let stack = 1; stack < nodeOfStack.length; stack++) {
        const caller = nodeOfStack[all.parent[stack]];
        const isKept = functions[all.function[stack]].kind === "own";
        nodeOfStack[stack] = isKept ? add(caller, all.frame[stack]) : caller;
    }
    /** @type {number[]} */
    const nodeOfStandIn = [];
    standIns.forEach((standIn, stack) => {
        if (standIn && !nodeOfStack[stack])
            nodeOfStack[stack] = nodeOfStandIn[standIn] ??= add(0, standIn);
    });
    return { parent: Uint32Array.from(parent), frame: Uint32Array.from(frame), nodeOfStack };
}

/**
 * The frames of one of the report's stacks, innermost first.
 * @param {StackTree} tree
 * @param {number} stack
 */
export function framesOfStack(tree, stack) {
    const frames = [];
    for (let node = tree.nodeOfStack[stack]; node; node = tree.parent[node])
        frames.push(tree.frame[node]);
    return frames;
}

/**
 * What the nodes called directly, in rising order.
 * @param {StackTree} tree
 * @param {Iterable<number>} nodes
 */
export function calleesOf({ end }, nodes) {
    const callees = [];
    for (const node of nodes)
        for (let callee = node + 1; callee < end[node]; callee = end[callee]) callees.push(callee);
    return Uint32Array.from(callees).sort();
}
