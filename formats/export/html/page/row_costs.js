// Sums the rows of the selected threads and range by cell. This is the one step whose cost grows
// with the number of samples.

/** What `RowCosts.ofCell` holds for each cell. */
export const [WALL, CPU, SNAPSHOTS, COST_COUNT] = [0, 1, 2, 3];

/** @typedef {{from: number, until: number}} TimeRange */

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

/**
 * A range that reaches an end of the recording takes what lies past it too.
 * @param {TimeRange} report
 * @param {TimeRange} range
 */
export const edgesOf = (report, { from, until }) => [
    from > report.from ? from : -Infinity,
    until < report.until ? until : Infinity,
];

/**
 * The thread's rows that may touch the range, as pairs of the first and the one after the last.
 * @param {import("./report.js").Report} report
 * @param {number} thread
 * @param {TimeRange} range
 */
export function rowRangesOf(report, thread, range) {
    const { start, earliest, wall } = report.rows;
    const [from, until] = edgesOf(report, range);
    return report.threads[thread].rowRanges.map(([first, last]) => [
        bisect(first, last, (row) => start[row] >= from || start[row] + wall[row] > from),
        bisect(first, last, (row) => earliest[row] >= until),
    ]);
}

/** @param {import("./state.js").State} state */
const rowsKey = ({ from, until, threads }) => JSON.stringify([from, until, threads]);

export class RowCosts {
    /** @param {import("./report.js").Report} report @param {import("./state.js").State} state */
    constructor(report, state) {
        const chosen = new Set(state.threads);
        this.key = rowsKey(state);
        this.rows = report.rows;
        this.threads = report.threadOrder.filter((id) => !chosen.size || chosen.has(id));
        this.ofCell = new Float64Array(report.cellCount * COST_COUNT);
        this.cpuOfThread = new Float64Array(report.threads.length);
        const [from, until] = edgesOf(report, state);
        const { start, earliest, wall } = report.rows;
        for (const thread of this.threads) {
            for (const [first, last] of rowRangesOf(report, thread, state)) {
                const inner = bisect(first, last, (row) => earliest[row] >= from);
                const outer = bisect(inner, last, (row) => start[row] + wall[row] >= until);
                this.cpuOfThread[thread] +=
                    this.addClipped(first, inner, from, until) +
                    this.addWhole(inner, outer) +
                    this.addClipped(outer, last, from, until);
            }
        }
        // The base has neither times nor threads.
        this.addWhole(report.tracks.at(-1)?.end ?? 0, report.rowCount);
    }

    /** @param {import("./state.js").State} state */
    fits(state) {
        return rowsKey(state) === this.key;
    }

    /** Returns the CPU time. @param {number} first @param {number} last */
    addWhole(first, last) {
        const {
            ofCell,
            rows: { wall, cpu, snapshots, cell },
        } = this;
        let sum = 0;
        for (let row = first; row < last; row++) {
            const at = cell[row] * COST_COUNT;
            ofCell[at + WALL] += wall[row];
            ofCell[at + CPU] += cpu[row];
            ofCell[at + SNAPSHOTS] += snapshots[row];
            sum += cpu[row];
        }
        return sum;
    }

    /**
     * Likewise, but a row on an edge counts in part, as under conv's --from and --until.
     * @param {number} first
     * @param {number} last
     * @param {number} from
     * @param {number} until
     */
    addClipped(first, last, from, until) {
        const {
            ofCell,
            rows: { start, wall, cpu, snapshots, cell },
        } = this;
        let sum = 0;
        for (let row = first; row < last; row++) {
            const inside = Math.min(start[row] + wall[row], until) - Math.max(start[row], from);
            if (wall[row] ? inside <= 0 : start[row] < from || start[row] >= until) continue;
            const used = wall[row] ? Math.round((cpu[row] * inside) / wall[row]) : cpu[row];
            const at = cell[row] * COST_COUNT;
            ofCell[at + WALL] += inside;
            ofCell[at + CPU] += used;
            ofCell[at + SNAPSHOTS] += snapshots[row];
            sum += used;
        }
        return sum;
    }
}
