// Reads the data that data.c wrote into the page. Times are microseconds. Ids count from 1, and 0 is
// none, except for activities and origins.
import { HEAP_MEASURES } from "./heap.js";
import { makeTree, ownShape } from "./stack_tree.js";

/**
 * @typedef {{function: number, file: number, line: number}} Frame
 *
 * @typedef {object} Origin What keeps samples with the same stack apart.
 * @property {number} activity
 * @property {string} description Such as "waiting for a lock".
 * @property {boolean} isCollecting
 * @property {boolean} isImporting
 * @property {boolean} holdsGil
 * @property {boolean} isMapped Its bytes are those of anonymous mappings.
 * @property {boolean} isAwait A task is suspended, and not yet ready to run.
 * @property {boolean} isBase
 * @property {string[]} tags Each is `KEY=VALUE`.
 *
 * @typedef {object} Track Rows of one thread, in order of time. A thread can have several.
 * @property {number} end The row after its last.
 * @property {number} thread
 * @property {number} process
 * @property {number} tid 0 for the CPU time of threads that were never seen.
 * @property {string} name
 * @property {boolean} isBeside It holds tasks, which stand beside the threads and add nothing to them.
 * @property {{pid: number, host: string, command: string}} [owner] With a process's first track.
 *
 * @typedef {object} Stall
 * @property {number} number
 * @property {number} thread
 * @property {number} stack
 * @property {number} frame The one to name.
 * @property {number} start
 * @property {number} length
 * @property {string} cause
 *
 * @typedef {object} Tables
 * @property {{name: string, label: string, isRunning: boolean}[]} activities
 * @property {Origin[]} origins
 * @property {Track[]} tracks
 * @property {Stall[]} stalls Longest first.
 * @property {{name: string, place: string, package: string, kind: string}[]} functions
 * @property {Frame[]} frames
 * @property {{name: string, reason: string, isOwn: boolean, isPython: boolean, lines: Record<number, string>}[]} files
 * @property {number} stackCount
 * @property {number} cellCount
 * @property {number} rowCount
 * @property {number} blockCount
 * @property {{process: number, points: number[]}[]} resident Points are pairs: a time, and bytes.
 * @property {boolean} isHeapPart conv's selection left out some of the processes' allocations.
 * @property {string} memoryWarning That it was killed for memory or keeps growing, or empty.
 * @property {string[]} snapshot The lines of `conv --to stacks`, if the recording is a single snapshot.
 * @property {string} title
 * @property {string} measure That of conv's --mode.
 * @property {boolean} hasBase
 * @property {number} startUnixMs
 * @property {number} from
 * @property {number} until
 * @property {number} resolution Of a timeline that was made coarser, else 0.
 * @property {number} period
 * @property {number} basePeriod
 */

/** @typedef {ReturnType<typeof makeReport>} Report */

class ColumnReader {
    /** @param {Uint8Array} bytes @param {number} at */
    constructor(bytes, at) {
        this.bytes = bytes;
        this.at = at;
    }

    /**
     * Fills a column with varints.
     * @template {Uint32Array | Float64Array} Column
     * @param {Column} column
     */
    read(column, first = 0) {
        const { bytes } = this;
        let { at } = this;
        for (let i = first; i < column.length; i++) {
            let value = 0;
            // A time can pass 32 bits, where shifts end.
            for (let unit = 1, byte = 128; byte >= 128; unit *= 128) {
                byte = bytes[at++];
                value += (byte & 127) * unit;
            }
            column[i] = value;
        }
        this.at = at;
        return column;
    }
}

/** @param {number} code */
const fromZigzag = (code) => (code % 2 ? -(code + 1) / 2 : code / 2);

/** See stack_table.h. @param {ColumnReader} reader @param {number} count */
function readStacks(reader, count) {
    const parent = reader.read(new Uint32Array(count), 1).map((back, stack) => stack - back);
    const frame = reader.read(new Uint32Array(count), 1);
    const readFrames = () => {
        const column = reader.read(new Uint32Array(count), 1);
        for (let stack = 1; stack < count; stack++) {
            const code = column[stack];
            column[stack] = code > 1 ? code - 2 : code ? frame[stack] : column[parent[stack]];
        }
        return column;
    };
    const [ownLine, called, routine, standIn] = [0, 1, 2, 3].map(readFrames);
    return { parent, frame, ownLine, called, routine, standIn };
}

/** @param {ColumnReader} reader @param {number} count */
function readCells(reader, count) {
    let previous = 0;
    const stack = reader.read(new Uint32Array(count)).map((code) => (previous += fromZigzag(code)));
    return { stack, origin: reader.read(new Uint32Array(count)) };
}

/** See memory_data.h. @param {ColumnReader} reader @param {number} count */
function readBlocks(reader, count) {
    const [steps, length, age, bytes, spread] = [0, 1, 2, 3, 4].map(() =>
        reader.read(new Float64Array(count)),
    );
    const [cell, thread, marks] = [0, 1, 2].map(() => reader.read(new Uint32Array(count)));
    let previous = 0;
    const start = steps.map((code) => (previous += fromZigzag(code)));
    const end = start.map((time, block) => time + length[block]);
    const allocated = start.map((time, block) => time - age[block]);
    const byEnd = cell.map((_, block) => block).sort((a, b) => end[a] - end[b]);
    return { start, end, allocated, bytes, spread, cell, thread, marks, byEnd };
}

/** See rows.h. @param {ColumnReader} reader @param {Tables} tables */
function readRows(reader, { rowCount: count, tracks }) {
    const [start, wall, cpu] = [0, 1, 2].map(() => reader.read(new Float64Array(count)));
    const [snapshots, cell] = [0, 1].map(() => reader.read(new Uint32Array(count)));
    for (let row = 0, end = 0; row < count; end = start[row] + wall[row++])
        start[row] = end + fromZigzag(start[row]);
    // Ends rise within a track, and starts nearly do. This does, so it can be bisected.
    const earliest = start.slice();
    tracks.forEach(({ end }, position) => {
        const first = tracks[position - 1]?.end ?? 0;
        for (let row = end - 1; row > first; row--)
            earliest[row - 1] = Math.min(start[row - 1], earliest[row]);
    });
    return { start, earliest, wall, cpu, snapshots, cell };
}

/** The program's folder says least, and would push its arguments away. @param {string} command */
export const shortCommand = (command) => command.replace(/^\S*[/\\]/, "");

/** @param {Track[]} tracks */
function threadsOf(tracks) {
    /** @type {(Track & {rowRanges: number[][]})[]} By id. */
    const threads = [];
    /** @type {string[]} */
    const processNames = [];
    const hosts = new Set(tracks.flatMap(({ owner }) => owner?.host ?? []));
    tracks.forEach((track, position) => {
        threads[track.thread] ??= { ...track, rowRanges: [] };
        threads[track.thread].rowRanges.push([tracks[position - 1]?.end ?? 0, track.end]);
        if (!track.owner) return;
        const { pid, host, command } = track.owner;
        processNames[track.process] =
            `Process ${pid}${hosts.size > 1 ? ` on ${host}` : ""}: ${shortCommand(command)}`;
    });
    /** Ids wrap around, so the first thread's need not be the lowest. @param {Track} track */
    const rank = ({ tid, owner }) => (tid === owner?.pid ? 0 : tid || Infinity);
    // Tasks have the id of their thread.
    const { compare } = new Intl.Collator("en", { numeric: true });
    const order = threads
        .flat()
        .sort((a, b) => a.process - b.process || rank(a) - rank(b) || compare(a.name, b.name));
    /** @param {boolean} wanted */
    const idsOf = (wanted) =>
        order.filter(({ isBeside }) => isBeside === wanted).map(({ thread }) => thread);
    return { threads, processNames, threadOrder: idsOf(false), taskOrder: idsOf(true) };
}

/** @param {Tables} tables @param {ColumnReader} reader */
function makeReport(tables, reader) {
    const { files, frames, functions } = tables;
    const stacks = readStacks(reader, tables.stackCount);
    const cells = readCells(reader, tables.cellCount);
    const blocks = readBlocks(reader, tables.blockCount);
    const { threads, processNames, threadOrder, taskOrder } = threadsOf(tables.tracks);
    const nodeOfStack = stacks.parent.map((_, stack) => stack);
    const all = makeTree(
        { parent: stacks.parent, frame: stacks.frame, nodeOfStack },
        frames,
        cells.stack,
    );
    const own = makeTree(ownShape(all, stacks.standIn, tables), frames, cells.stack);
    return {
        ...tables,
        stacks,
        cells,
        blocks,
        rows: readRows(reader, tables),
        /** Those that the page offers, with their labels. @type {Record<string, string>} */
        measures:
            tables.measure === "task"
                ? { task: "Task" }
                : {
                      cpu: "CPU",
                      wall: "Wall",
                      gil: "GIL",
                      ...(tables.blockCount > 0 && HEAP_MEASURES),
                  },
        threads,
        threadOrder,
        taskOrder,
        /** Many tasks can share a track. */
        trackNoun: tables.measure === "task" ? "task track" : "thread",
        processNames,
        /** @type {Record<string, import("./stack_tree.js").StackTree>} */
        trees: { all, own },

        /** @param {number} id */
        threadName: (id) =>
            (threads[id].name || "Thread") + (threads[id].tid ? ` (${threads[id].tid})` : ""),
        /** @param {number} frame */
        functionOfFrame: (frame) => functions[frames[frame].function],
        /** @param {number} frame @returns {string | undefined} */
        sourceOfFrame: (frame) => files[frames[frame].file].lines[frames[frame].line],
        /** @param {number} frame */
        placeOfFrame(frame) {
            const { function: id, file, line } = frames[frame];
            return file && line ? `${files[file].name}:${line}` : functions[id].place;
        },
    };
}

export async function loadReport() {
    const text = atob(document.getElementById("data")?.textContent ?? "");
    const packed = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) packed[at] = text.charCodeAt(at);
    const stream = new Response(packed).body?.pipeThrough(new DecompressionStream("gzip"));
    const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
    const end = bytes.indexOf(0);
    const tables = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
    return makeReport(tables, new ColumnReader(bytes, end + 1));
}
