// The samples that the state selects, summed by cell and by stack. Every view is drawn from these.
// What counts as which time follows formats/profile/function_table.c. Under a measure of the
// heap, every time is a number of bytes, and every count of samples is their variance.

import { BYTES_UNIT, TIME_UNIT } from "./figures.js";
import { HEAP_MEASURES, heapCosts } from "./heap.js";
import { NATIVE, SAMPLES, Sums, tally, tallyBy, TIME, WAITING } from "./tally.js";
import { COST_COUNT, CPU, RowCosts, rowRangesOf, SNAPSHOTS, WALL } from "./row_costs.js";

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

export class Selection {
    /**
     * @param {import("./report.js").Report} report
     * @param {import("./state.js").State} state
     * @param {Selection} [previous]
     */
    constructor(report, state, previous) {
        this.report = report;
        this.state = state;
        this.tree = report.trees[state.frames];
        /** @type {RowCosts} */
        this.rowCosts = previous?.rowCosts.fits(state)
            ? previous.rowCosts
            : new RowCosts(report, state);
        this.threads = this.rowCosts.threads;
        this.countsBytes = state.measure in HEAP_MEASURES;
        this.unit = this.countsBytes ? BYTES_UNIT : TIME_UNIT;
        /** @type {Map<string, any>} */
        this.results = new Map();

        const matches = matcherOf(state.search);
        /** By function. */
        this.isFound = report.functions.map(
            ({ name, place }) => state.search !== "" && (matches(name) || matches(place)),
        );
        /** By cell: its activity, plus the number of those if tags or the search leave it out. */
        this.layerOfCell = this.findLayers();
        /** @type {Float64Array} */
        this.costs = this.countsBytes ? heapCosts(this) : this.rowCosts.ofCell;
    }

    /** The same selection under another measure. @param {string} measure @returns {Selection} */
    inMeasure(measure) {
        if (measure === this.state.measure) return this;
        return this.once(
            `measure ${measure}`,
            () => new Selection(this.report, { ...this.state, measure }, this),
        );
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
        const isTagged = origins.map(({ tags }) => hasTags(this.state.tags, tags));
        const layers = new Uint8Array(cells.stack.length);
        for (let cell = 0; cell < layers.length; cell++) {
            const origin = cells.origin[cell];
            const isMatch = isKept[cells.stack[cell]] && isTagged[origin];
            layers[cell] = origins[origin].activity + (isMatch ? 0 : activities.length);
        }
        return layers;
    }

    /** @param {number} cell */
    isMatch(cell) {
        return this.layerOfCell[cell] < this.report.activities.length;
    }

    /** @param {number} thread @param {{from: number, until: number}} range */
    rowRanges(thread, range = this.state) {
        return rowRangesOf(this.report, thread, range);
    }

    /**
     * Calls `visit` for each cell that is selected. Its time is in the selected measure.
     * @param {(cell: number, origin: import("./report.js").Origin, time: number, wall: number, samples: number) => void} visit
     */
    visitCells(visit, ofBase = false) {
        const { costs, report } = this;
        const { activities, cells, origins } = report;
        const measured = this.state.measure === "cpu" ? CPU : WALL;
        const needsGil = this.state.measure === "gil";
        const period = ofBase ? report.basePeriod : report.period;
        // Such a wait is stored whole, and counts as a sample for each period.
        const isWhole = activities.map(({ name }) =>
            ["gil", "blocked", "idle", "ready"].includes(name),
        );
        for (let cell = 1, at = COST_COUNT; cell < cells.stack.length; cell++, at += COST_COUNT) {
            const wall = costs[at + WALL];
            if ((!wall && !costs[at + CPU]) || !this.isMatch(cell)) continue;
            const origin = origins[cells.origin[cell]];
            if (origin.isBase !== ofBase || (needsGil && !origin.holdsGil)) continue;
            const samples = isWhole[origin.activity]
                ? Math.max(Math.round(wall / period), 1)
                : costs[at + SNAPSHOTS];
            visit(cell, origin, costs[at + measured], wall, samples);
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

    /** Idle time is left out. @param {string} frames "own" or "all" @returns {Sums} */
    sumsOver(frames, ofBase = false) {
        return this.once(`sums ${frames} ${ofBase}`, () => {
            const { activities, trees } = this.report;
            const sums = new Sums(trees[frames]);
            const countsWaits = this.state.measure !== "cpu";
            const [python, idle] = ["python", "idle"].map((wanted) =>
                activities.findIndex(({ name }) => name === wanted),
            );
            this.visitCells((cell, { activity }, time, wall, samples) => {
                if (activity === idle) return;
                const { isRunning } = activities[activity];
                sums.set(cell, TIME, time);
                if (isRunning || countsWaits) sums.set(cell, SAMPLES, samples);
                if (!isRunning) sums.set(cell, WAITING, wall);
                else if (activity !== python) sums.set(cell, NATIVE, time);
            }, ofBase);
            return sums.accumulate();
        });
    }

    get sums() {
        return this.sumsOver(this.state.frames);
    }

    get baseSums() {
        return this.sumsOver(this.state.frames, true);
    }

    get whole() {
        const [total, waiting, samples] = [TIME, WAITING, SAMPLES].map((kind) =>
            this.sums.total(0, kind),
        );
        return { total, waiting, samples };
    }

    /** @returns {import("./tally.js").Times[]} */
    get functions() {
        return this.once("functions", () => tally(this.sums, this.tree.function));
    }

    /**
     * The function's line with the most time; or any of its lines, if it has no time.
     * @param {number} id
     */
    hottestFrame(id) {
        const { frames, trees } = this.report;
        return this.once(`hottest frame ${id}`, () => {
            const { frame, nodesOfFunction } = trees.all;
            const [hottest] = tallyBy(
                this.sumsOver("all"),
                nodesOfFunction(id),
                (node) => frame[node],
            );
            return hottest?.key ?? frames.findIndex((one) => one.function === id);
        });
    }

    /** How many samples a time rests on, where they were not counted. @param {number} time */
    samplesIn(time) {
        return Math.floor(time / this.once("interval", () => this.interval(false)));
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
