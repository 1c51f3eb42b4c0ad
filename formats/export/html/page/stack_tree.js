// The stacks as a tree in flat arrays. Node 0 is the root, and each node is followed by all that it
// called, so a subtree is a range of nodes.

/**
 * @typedef {object} StackTree
 * @property {Uint32Array} parent
 * @property {Uint32Array} frame
 * @property {Uint32Array} function Of the frame.
 * @property {Uint32Array} end The first node after the subtree.
 * @property {Uint32Array} nodeOfStack Where each of the report's stacks ends in this tree.
 */

/**
 * @param {Uint32Array} parent
 * @param {Uint32Array} frame
 * @param {Uint32Array} nodeOfStack
 * @param {import("./report.js").Frame[]} frames
 * @returns {StackTree}
 */
export function makeTree(parent, frame, nodeOfStack, frames) {
    const end = new Uint32Array(parent.length);
    const functions = new Uint32Array(parent.length);
    for (let node = parent.length - 1; node >= 0; node--) {
        functions[node] = frames[frame[node]].function;
        end[node] ||= node + 1;
        end[parent[node]] ||= end[node];
    }
    return { parent, frame, function: functions, end, nodeOfStack };
}

/**
 * Leaves out the frames that are not own code. A stack without any keeps its stand-in.
 * @param {StackTree} all
 * @param {Uint32Array} standIns By stack: a frame.
 * @param {import("./report.js").Tables} tables
 */
export function ownTree(all, standIns, { frames, functions }) {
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
    return makeTree(Uint32Array.from(parent), Uint32Array.from(frame), nodeOfStack, frames);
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
