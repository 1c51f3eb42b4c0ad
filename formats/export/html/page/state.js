// Everything that decides what the page shows, and its spelling in the URL's fragment.

/**
 * @typedef {object} State
 * @property {string} view
 * @property {number} from Microseconds, like all times of the page.
 * @property {number} until
 * @property {number[]} threads None stands for all.
 * @property {string[]} tags Each is `KEY=VALUE`.
 * @property {string} measure
 * @property {string} frames
 * @property {string} search
 * @property {string} graph How the flame graph is arranged.
 * @property {number[]} zoom The functions that lead to the box that fills the graph's width.
 * @property {number} thread The one whose calls are shown in order of time, or 0 for the busiest.
 * @property {string} sort A column of a table, with `-` in front for the reverse order.
 * @property {number} function The one whose callers and callees are shown, or 0.
 * @property {number} file The one whose source is shown, or 0 for the hottest.
 * @property {number} line
 * @property {number} stall Counts from 1.
 */

/** @param {import("./report.js").Report} report @returns {State} */
export function initialState(report) {
    return {
        view: report.hasBase ? "comparison" : "summary",
        from: report.from,
        until: report.until,
        threads: [],
        tags: [],
        measure: report.measure,
        frames: "all",
        search: "",
        graph: "down",
        zoom: [],
        thread: 0,
        sort: "",
        function: 0,
        file: 0,
        line: 0,
        stall: 0,
    };
}

/** The changes that select all samples again. @param {import("./report.js").Report} report */
export function wholeSelection(report) {
    return { from: report.from, until: report.until, threads: [], tags: [], search: "" };
}

/** Spells what differs from the initial state. @param {State} state @param {State} initial */
export function fragmentOf(state, initial) {
    const fields = new URLSearchParams();
    for (const key of /** @type {(keyof State)[]} */ (Object.keys(initial))) {
        if (String(state[key]) === String(initial[key])) continue;
        if (key === "tags") for (const tag of state.tags) fields.append("tag", tag);
        else if (key === "from" || key === "until") fields.set(key, String(state[key] / 1e6));
        else if (key === "threads" || key === "zoom") fields.set(key, state[key].join("."));
        else fields.set(key, String(state[key]));
    }
    return `#${fields}`;
}

/**
 * A link may have been edited, or made for another report. What does not fit is ignored.
 * @param {string} fragment
 * @param {import("./report.js").Report} report
 * @returns {State}
 */
export function stateOf(fragment, report) {
    const fields = new URLSearchParams(fragment.slice(1));
    const initial = initialState(report);
    /** @param {"view" | "measure" | "frames" | "graph"} key @param {string[]} choices */
    const choice = (key, choices) => choices.find((one) => one === fields.get(key)) ?? initial[key];
    /** @param {string} key @param {number} limit */
    const ids = (key, limit) =>
        (fields.get(key) ?? "")
            .split(".")
            .map(Number)
            .filter((id) => Number.isInteger(id) && id > 0 && id < limit);
    /** @param {"from" | "until"} key */
    const moment = (key) => {
        const time = Math.round(parseFloat(fields.get(key) ?? "") * 1e6);
        return time >= report.from && time <= report.until ? time : initial[key];
    };
    const hasRange = moment("from") < moment("until");
    return {
        view: choice("view", ["summary", "timeline", "flame", "functions", "source"]),
        from: hasRange ? moment("from") : initial.from,
        until: hasRange ? moment("until") : initial.until,
        threads: ids("threads", Infinity).filter((id) => report.threads[id]),
        tags: fields.getAll("tag"),
        measure: choice("measure", Object.keys(report.measures)),
        frames: choice("frames", ["own", "all"]),
        search: fields.get("search") ?? "",
        graph: choice("graph", ["down", "inverted", "time"]),
        zoom: ids("zoom", report.functions.length),
        thread: ids("thread", report.threads.length)[0] ?? 0,
        sort: fields.get("sort") ?? "",
        function: ids("function", report.functions.length)[0] ?? 0,
        file: ids("file", report.files.length)[0] ?? 0,
        line: ids("line", Infinity)[0] ?? 0,
        stall: ids("stall", report.stalls.length + 1)[0] ?? 0,
    };
}
