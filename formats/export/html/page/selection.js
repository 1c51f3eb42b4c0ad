// The samples that the state selects, summed by cell and by stack. Every view is drawn from these.
// What counts as which time follows formats/profile/function_table.c.
import { NATIVE, SAMPLES, SELF, SELF_SAMPLES, SUM_COUNT, tally, TOTAL, WAITING } from "./tally.js";

/** What `Selection.costs` holds for each cell. */
const [WALL, CPU, SNAPSHOTS, COST_COUNT] = [0, 1, 2, 3];

/** @param {import("./state.js").State} state */
const selectionKey = ({ from, until, threads, tags, measure, frames, search }) =>
    JSON.stringify([from, until, threads, tags, measure, frames, search]);

/**
 * Names hold brackets and dots, so the text is sought as it is, and as a pattern too.
 * @param {string} text
 */
function matcherOf(text) {
    const plain = text.toLowerCase();
    let pattern = /(?!)/;
    try {
        pattern = new RegExp(text, "i");
    } catch {
        // Then it is only text.
    }
    return (/** @type {string} */ name) => name.toLowerCase().includes(plain) || pattern.test(name);
}

/**
 * Tags with one key are alternatives, and every key must hold.
 * @param {string[]} wanted
 * @param {string[]} tags
 */
const hasTags = (wanted, tags) =>
    wanted.every((tag) =>
        tags.some((one) => one.startsWith(`${tag.split("=")[0]}=`) && wanted.includes(one)),
    );

/**
 * The first place from which a test holds.
 * @param {number} low
 * @param {number} high
 * @param {(at: number) => boolean} holds
 */
function bisect(low, high, holds) {
    while (low < high) {
        const middle = (low + high) >>> 1;
        if (holds(middle)) high = middle;
        else low = middle + 1;
    }
    return low;
}

export class Selection {
    /** @param {import("./report.js").Report} report @param {import("./state.js").State} state */
    constructor(report, state) {
        this.report = report;
        this.state = state;
        this.tree = report.trees[state.frames];
        const chosen = new Set(state.threads);
        this.threads = report.threadOrder.filter((id) => !chosen.size || chosen.has(id));
        /** @type {Map<string, any>} */
        this.results = new Map();

        const matches = matcherOf(state.search);
        /** By function. */
        this.isFound = report.functions.map(
            ({ name, place }) => state.search !== "" && (matches(name) || matches(place)),
        );
        /** By cell: its activity, or one past the last if the tags or the search leave it out. */
        this.layerOfCell = this.findLayers();
        this.costs = new Float64Array(report.cellCount * COST_COUNT);
        this.cpuOfThread = new Float64Array(report.threads.length);
        for (const thread of this.threads)
            for (const [first, last] of this.rowRanges(thread))
                this.cpuOfThread[thread] += this.addRows(first, last, this.edgesOf(state));
        const baseStart = report.tracks.at(-1)?.end ?? 0;
        this.addRows(baseStart, report.rowCount, [-Infinity, Infinity]);
    }

    /** Whether it is also that state's selection. @param {import("./state.js").State} state */
    fits(state) {
        return selectionKey(state) === selectionKey(this.state);
    }

    /**
     * Works a result out only once.
     * @template Result
     * @param {string} name
     * @param {() => Result} make
     * @returns {Result}
     */
    once(name, make) {
        if (!this.results.has(name)) this.results.set(name, make());
        return this.results.get(name);
    }

    findLayers() {
        const { activities, cells, origins, trees } = this.report;
        const { end, function: functions } = trees.all;
        const isKept = new Uint8Array(end.length).fill(Number(!this.state.search));
        for (let stack = 1; this.state.search && stack < end.length; stack++)
            if (!isKept[stack] && this.isFound[functions[stack]]) isKept.fill(1, stack, end[stack]);
        const layerOfOrigin = origins.map(({ activity, tags }) =>
            hasTags(this.state.tags, tags) ? activity : activities.length,
        );
        const layers = new Uint8Array(cells.stack.length);
        for (let cell = 0; cell < layers.length; cell++)
            layers[cell] = isKept[cells.stack[cell]]
                ? layerOfOrigin[cells.origin[cell]]
                : activities.length;
        return layers;
    }

    /** @param {number} cell */
    isMatch(cell) {
        return this.layerOfCell[cell] < this.report.activities.length;
    }

    /**
     * A range that reaches an end of the recording takes what lies past it too.
     * @param {{from: number, until: number}} range
     */
    edgesOf({ from, until }) {
        return [
            from > this.report.from ? from : -Infinity,
            until < this.report.until ? until : Infinity,
        ];
    }

    /**
     * The thread's rows that touch the range, as pairs of the first and the one after the last.
     * @param {number} thread
     * @param {{from: number, until: number}} range
     */
    rowRanges(thread, range = this.state) {
        const { start, earliest, wall } = this.report.rows;
        const [from, until] = this.edgesOf(range);
        return this.report.threads[thread].rowRanges.map(([first, last]) => [
            bisect(first, last, (row) => start[row] >= from || start[row] + wall[row] > from),
            bisect(first, last, (row) => earliest[row] >= until),
        ]);
    }

    /**
     * A row on an edge counts in part. Returns the CPU time.
     * @param {number} first
     * @param {number} last
     * @param {number[]} edges
     */
    addRows(first, last, [from, until]) {
        const { costs } = this;
        const { start, wall, cpu, snapshots, cell } = this.report.rows;
        let sum = 0;
        for (let row = first; row < last; row++) {
            const at = cell[row] * COST_COUNT;
            const inside = Math.min(start[row] + wall[row], until) - Math.max(start[row], from);
            if (inside <= 0 && (wall[row] || inside < 0)) continue;
            const used = inside < wall[row] ? (cpu[row] * inside) / wall[row] : cpu[row];
            costs[at + WALL] += inside;
            costs[at + CPU] += used;
            costs[at + SNAPSHOTS] += snapshots[row];
            sum += used;
        }
        return sum;
    }

    /**
     * Calls `visit` for each cell that is selected. Its time is in the selected measure.
     * @param {(stack: number, origin: import("./report.js").Origin, time: number, wall: number, samples: number) => void} visit
     */
    visitCells(visit, ofBase = false) {
        const { costs, report } = this;
        const { activities, cells, origins } = report;
        const measured = this.state.measure === "cpu" ? CPU : WALL;
        const needsGil = this.state.measure === "gil";
        const period = ofBase ? report.basePeriod : report.period;
        // Such a wait is stored whole, and counts as a sample for each period.
        const isWhole = activities.map(({ name }) => ["gil", "blocked", "idle"].includes(name));
        for (let cell = 1, at = COST_COUNT; cell < cells.stack.length; cell++, at += COST_COUNT) {
            const wall = costs[at + WALL];
            if ((!wall && !costs[at + CPU]) || !this.isMatch(cell)) continue;
            const origin = origins[cells.origin[cell]];
            if (origin.isBase !== ofBase || (needsGil && !origin.holdsGil)) continue;
            const samples = isWhole[origin.activity]
                ? Math.max(Math.round(wall / period), 1)
                : costs[at + SNAPSHOTS];
            visit(cells.stack[cell], origin, costs[at + measured], wall, samples);
        }
    }

    /** Whether anything is selected, in any measure. */
    get hasSamples() {
        const { cells, origins } = this.report;
        return cells.origin.some(
            (origin, cell) =>
                this.costs[cell * COST_COUNT + WALL] &&
                this.isMatch(cell) &&
                !origins[origin].isBase,
        );
    }

    /** See tally.js. Idle time is left out. @param {string} frames "own" or "all" */
    sumsOver(frames, ofBase = false) {
        return this.once(`sums ${frames} ${ofBase}`, () => {
            const { activities, trees } = this.report;
            const { parent, nodeOfStack } = trees[frames];
            const sums = new Float64Array(parent.length * SUM_COUNT);
            const countsWaits = this.state.measure !== "cpu";
            const [python, idle] = ["python", "idle"].map((wanted) =>
                activities.findIndex(({ name }) => name === wanted),
            );
            this.visitCells((stack, { activity }, time, wall, samples) => {
                if (activity === idle) return;
                const { isRunning } = activities[activity];
                const at = nodeOfStack[stack] * SUM_COUNT;
                sums[at + SELF] += time;
                if (isRunning || countsWaits) sums[at + SELF_SAMPLES] += samples;
                if (!isRunning) sums[at + WAITING] += wall;
                else if (activity !== python) sums[at + NATIVE] += time;
            }, ofBase);
            for (let node = parent.length - 1; node > 0; node--) {
                const [at, above] = [node * SUM_COUNT, parent[node] * SUM_COUNT];
                sums[above + TOTAL] += sums[at + TOTAL] += sums[at + SELF];
                sums[above + SAMPLES] += sums[at + SAMPLES] += sums[at + SELF_SAMPLES];
                sums[above + NATIVE] += sums[at + NATIVE];
                sums[above + WAITING] += sums[at + WAITING];
            }
            return sums;
        });
    }

    get sums() {
        return this.sumsOver(this.state.frames);
    }

    get baseSums() {
        return this.sumsOver(this.state.frames, true);
    }

    get whole() {
        return {
            total: this.sums[TOTAL],
            waiting: this.sums[WAITING],
            samples: this.sums[SAMPLES],
        };
    }

    get functions() {
        return this.once("functions", () =>
            tally(this.tree, this.sums, (node) => this.tree.function[node]),
        );
    }

    /**
     * The function's line with the most time; or any of its lines, if it has no time.
     * @param {number} id
     */
    hottestFrame(id) {
        const { frames, functions, trees } = this.report;
        const hottest = this.once("hottest frames", () => {
            const frameOf = new Uint32Array(functions.length);
            frames.forEach((frame, frameId) => (frameOf[frame.function] = frameId));
            const timed = tally(trees.all, this.sumsOver("all"), (node) => trees.all.frame[node]);
            for (const { key } of timed.reverse()) frameOf[frames[key].function] = key;
            return frameOf;
        });
        return hottest[id];
    }

    /**
     * The time that one sample stands for. rec takes fewer when they get expensive.
     * @param {boolean} ofBase
     */
    interval(ofBase) {
        const { cells, origins, period, basePeriod } = this.report;
        let [cpu, snapshots] = [0, 0];
        for (let cell = 1; cell < cells.origin.length; cell++) {
            if (!this.isMatch(cell) || origins[cells.origin[cell]].isBase !== ofBase) continue;
            cpu += this.costs[cell * COST_COUNT + CPU];
            snapshots += this.costs[cell * COST_COUNT + SNAPSHOTS];
        }
        return Math.max(snapshots && cpu / snapshots, ofBase ? basePeriod : period);
    }

    /**
     * The rows whose function the search finds, or all if it finds none.
     * @template {{key: number}} Row
     * @param {Row[]} rows
     */
    foundAmong(rows) {
        const found = rows.filter(({ key }) => this.isFound[key]);
        return found.length ? found : rows;
    }

    /** @param {{from: number, until: number}} range */
    stalls({ from, until } = this.state) {
        const threads = new Set(this.threads);
        const { cell } = this.report.rows;
        return this.report.stalls.filter(({ thread, start, length }) => {
            if (!threads.has(thread) || start >= until || start + length <= from) return false;
            return this.rowRanges(thread, { from: start, until: start + length }).some(
                ([first, last]) => cell.subarray(first, last).some((id) => this.isMatch(id)),
            );
        });
    }
}
