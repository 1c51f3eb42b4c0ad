// Where the selected time went: by activity, and by line of own code, as in
// formats/profile/hotspots.c.

/**
 * @typedef {object} Hotspot
 * @property {number} frame The own line, or the stand-in of stacks that have none.
 * @property {boolean} isOwn
 * @property {number} time
 * @property {number} samples
 * @property {number[]} parts Pairs: a cell, and its time.
 */

/** Whether time in the activity is put down to the line that waits. @param {string} name */
export const isWait = (name) => name === "blocked" || name === "ready";

/**
 * @param {import("./selection.js").Selection} selection
 * @param {(origin: import("./report.js").Origin) => boolean} counts
 */
export function findHotspots(selection, counts = () => true) {
    const { activities, cells, frames, stacks } = selection.report;
    const spent = activities.map((activity) => ({ ...activity, time: 0, samples: 0 }));
    const marked = { collecting: 0, importing: 0 };
    const [running, blocked] = [new HotspotList(frames), new HotspotList(frames)];
    const lists = activities.map(({ name, isRunning }) =>
        isRunning ? running : isWait(name) ? blocked : undefined,
    );
    selection.visitCells((cell, origin, measured, wall, samples) => {
        const activity = spent[origin.activity];
        const list = lists[origin.activity];
        const time = activity.isRunning ? measured : wall;
        activity.time += time;
        activity.samples += samples;
        if (!time || !list || !counts(origin)) return;
        if (origin.isCollecting) marked.collecting += time;
        if (origin.isImporting) marked.importing += time;
        const ownLine = stacks.ownLine[cells.stack[cell]];
        const hotspot = list.at(ownLine || stacks.standIn[cells.stack[cell]], ownLine > 0);
        hotspot.time += time;
        hotspot.samples += samples;
        hotspot.parts.push(cell, time);
    });
    return { spent, marked, running: running.sorted(), blocked: blocked.sorted() };
}

/** Functions that share a line, such as a lambda and the one that made it, count as that line. */
class HotspotList {
    /** @param {import("./report.js").Frame[]} frames */
    constructor(frames) {
        this.frames = frames;
        /** @type {Map<string, Hotspot>} */
        this.byPlace = new Map();
        /** @type {Hotspot[]} */
        this.byFrame = new Array(frames.length);
    }

    /** @param {number} frame @param {boolean} isOwn */
    at(frame, isOwn) {
        if (this.byFrame[frame]) return this.byFrame[frame];
        const { function: id, file, line } = this.frames[frame];
        const place = line ? `${file}:${line}` : String(id);
        /** @type {Hotspot} */
        const hotspot = this.byPlace.get(place) ?? { frame, isOwn, time: 0, samples: 0, parts: [] };
        this.byPlace.set(place, hotspot);
        return (this.byFrame[frame] = hotspot);
    }

    sorted() {
        return [...this.byPlace.values()].sort((a, b) => b.time - a.time);
    }
}

/**
 * Splits a hotspot's time by any trait of its cells, heaviest first.
 * @template Key
 * @param {import("./report.js").Report} report
 * @param {Hotspot} hotspot
 * @param {(origin: import("./report.js").Origin, stack: number) => Key} keyOf
 */
export function splitHotspot({ cells, origins }, { parts }, keyOf) {
    /** @type {Map<Key, {key: Key, stack: number, time: number}>} */
    const shares = new Map();
    for (let i = 0; i < parts.length; i += 2) {
        const stack = cells.stack[parts[i]];
        const key = keyOf(origins[cells.origin[parts[i]]], stack);
        const share = shares.get(key) ?? { key, stack, time: 0 };
        share.time += parts[i + 1];
        shares.set(key, share);
    }
    return [...shares.values()].sort((a, b) => b.time - a.time);
}
