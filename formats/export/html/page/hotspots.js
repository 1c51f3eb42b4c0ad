// Where the selected time went: by activity, and by line of own code, as in formats/profile/hotspots.c.

/**
 * @typedef {object} Hotspot
 * @property {number} frame The own line, or the stand-in of stacks that have none.
 * @property {boolean} isOwn
 * @property {number} time
 * @property {number} native
 * @property {number} collecting
 * @property {number} samples
 * @property {number[]} parts Each of its cells' stack, then time.
 * @property {Map<string, number>} waits Time by what was waited for.
 */

/** @param {import("./selection.js").Selection} selection */
export function findHotspots(selection) {
    const { activities, frames, stacks } = selection.report;
    const spent = activities.map((activity) => ({ ...activity, time: 0, samples: 0 }));
    const marked = { collecting: 0, importing: 0 };
    const lists = { running: new HotspotList(frames), blocked: new HotspotList(frames) };
    selection.visitCells((stack, origin, measured, wall, samples) => {
        const activity = spent[origin.activity];
        const time = activity.isRunning ? measured : wall;
        activity.time += time;
        activity.samples += samples;
        if (!time || (!activity.isRunning && activity.name !== "blocked")) return;
        if (origin.isCollecting) marked.collecting += time;
        if (origin.isImporting) marked.importing += time;

        const list = activity.isRunning ? lists.running : lists.blocked;
        const hotspot = list.at(
            stacks.ownLine[stack] || stacks.standIn[stack],
            stacks.ownLine[stack] > 0,
        );
        hotspot.time += time;
        hotspot.samples += samples;
        hotspot.parts.push(stack, time);
        if (activity.name !== "python") hotspot.native += time;
        if (origin.isCollecting) hotspot.collecting += time;
        if (!activity.isRunning)
            hotspot.waits.set(
                origin.description,
                (hotspot.waits.get(origin.description) ?? 0) + time,
            );
    });
    return { spent, marked, running: lists.running.sorted(), blocked: lists.blocked.sorted() };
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
        const hotspot = this.byPlace.get(place) ?? {
            frame,
            isOwn,
            time: 0,
            native: 0,
            collecting: 0,
            samples: 0,
            parts: [],
            waits: new Map(),
        };
        this.byPlace.set(place, hotspot);
        return (this.byFrame[frame] = hotspot);
    }

    sorted() {
        return [...this.byPlace.values()].sort((a, b) => b.time - a.time);
    }
}

/**
 * The functions outside own code that a hotspot's time was spent under, heaviest first.
 * @param {import("./report.js").Report} report
 * @param {Hotspot} hotspot
 * @param {Uint32Array} frameOfStack
 */
export function helpersOf({ frames }, { parts }, frameOfStack) {
    /** @type {Map<number, {frame: number, time: number}>} */
    const helpers = new Map();
    for (let i = 0; i < parts.length; i += 2) {
        const frame = frameOfStack[parts[i]];
        const helper = helpers.get(frames[frame].function) ?? { frame, time: 0 };
        helper.time += parts[i + 1];
        if (frame) helpers.set(frames[frame].function, helper);
    }
    return [...helpers.values()].sort((a, b) => b.time - a.time);
}
