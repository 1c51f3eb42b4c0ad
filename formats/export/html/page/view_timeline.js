// A track for each thread and task over the selected range, and the stalls in it.
import { batched, button, el, reveal } from "./dom.js";
import { bytesText, capitalized, momentText, plural, timeWithin } from "./figures.js";
import { highlighted } from "./highlight.js";
import { memoryChart, memoryLayers } from "./memory_chart.js";
import { framesOfStack } from "./stack_tree.js";
import {
    ActivityColumns,
    addRangeDrag,
    layerColours,
    offsetOf,
    ruler,
    timeAt,
} from "./time_axis.js";
import { tasksOf } from "./tasks.js";
import { addTooltip } from "./tooltip.js";
import { card, functionCell, legend, pageLink, stallList } from "./widgets.js";

const TRACK_HEIGHT = 20;
const MEMORY_TRACK_HEIGHT = 32;

/** @param {import("./main.js").Page} page @param {import("./report.js").Stall} stall */
const stallTitle = ({ report }, { start, length }) =>
    `Stall of ${timeWithin(length, report.period)} at ${timeWithin(start, report.period)}`;

/** @param {import("./main.js").Page} page @param {HTMLElement} main */
export function drawTimeline(page, main) {
    const { report, selection, state } = page;
    const stalls = selection.stalls();
    const stall = report.stalls[state.stall - 1];
    const scaleCell = el("div");
    const tracks = el("div", "tracks", el("div", "track", el("div"), scaleCell));
    const seen = report.activities.filter((_, id) =>
        report.origins.some(({ activity }, at) => at > 0 && activity === id),
    );
    const body = card(
        capitalized(`${report.trackNoun}s`),
        legend([
            ...seen.map(({ name, label }) => ({ colour: name, label: capitalized(label) })),
            ...memoryLayers(selection, selection.threads),
            ...(stalls.length ? [{ colour: "stall", label: "Stall" }] : []),
        ]),
        tracks,
    );
    const side = stall
        ? stallDetails(page, stall)
        : stalls.length > 0 && card("Stalls", "Longest first", ...stallList(page, stalls));
    if (side) side.classList.add("details");
    main.append(el("div", side ? "with-stalls" : "", stall && side, body, !stall && side));

    const scale = { from: state.from, until: state.until, width: scaleCell.clientWidth };
    scaleCell.append(ruler(scale));
    const palette = layerColours(report, true);
    let process = 0;
    body.append(
        batched(
            tracks,
            selection.threads.filter((id) => report.threads[id].tid),
            (thread) => {
                const isFirst = process !== report.threads[thread].process;
                process = report.threads[thread].process;
                const ownStalls = stalls.filter((one) => one.thread === thread);
                return el(
                    "div",
                    {},
                    isFirst && processHeading(page, process),
                    isFirst && memoryTrack(page, process, scale),
                    track(page, thread, scale, palette, ownStalls),
                );
            },
        ),
        ...taskTracks(page, scale, palette),
        el("p", "note", "Drag across the tracks to select a range. Every view follows it."),
    );
    addRangeDrag(
        tracks,
        () => scale,
        (range) => page.go(range),
    );
    if (side && stall && page.hasChanged("stall")) reveal(side.querySelector("h2"));
}

/**
 * With the button that shows more of them.
 * @param {import("./main.js").Page} page
 * @param {import("./time_axis.js").Scale} scale
 * @param {Uint32Array} palette
 */
function taskTracks(page, scale, palette) {
    const { report } = page;
    const selection = tasksOf(page.selection);
    const present = selection.threads.filter((id) =>
        selection.rowRanges(id).some(([first, last]) => first < last),
    );
    if (!present.length) return [];
    const list = el("div", "tracks tasks");
    addRangeDrag(
        list,
        () => scale,
        (range) => page.go(range),
    );
    list.append(
        el("h3", "process", "Tasks", el("span", "note", "Without those that wait for work")),
    );
    const more = batched(list, present, (id) => {
        const { name } = report.threads[id];
        const canvas = el("canvas", { role: "img", "aria-label": `Activity of ${name}` });
        new ActivityColumns(selection, scale, [id]).paint(canvas, TRACK_HEIGHT, 1, palette);
        addTooltip(canvas, ({ offsetX }) =>
            describeMoment({ report, selection }, id, timeAt(scale, offsetX)),
        );
        return el(
            "div",
            "track",
            el("div", "track-name", el("span", {}, name)),
            el("div", "lane", canvas),
        );
    });
    return [list, more];
}

/** @param {import("./main.js").Page} page @param {number} process */
function processHeading(page, process) {
    const { report } = page;
    const threads = report.threadOrder.filter((id) => report.threads[id].process === process);
    return el(
        "h3",
        "process",
        pageLink(page, { threads }, { title: "Select this process" }, report.processNames[process]),
        el(
            "span",
            "note",
            plural(threads.filter((id) => report.threads[id].tid).length, report.trackNoun),
        ),
    );
}

/**
 * @param {import("./main.js").Page} page
 * @param {number} process
 * @param {import("./time_axis.js").Scale} scale
 */
function memoryTrack({ report, selection }, process, scale) {
    const threads = selection.threads.filter((id) => report.threads[id].process === process);
    const layers = memoryLayers(selection, threads);
    if (!layers.length) return false;
    const most = Math.max(...layers.map(({ peak }) => peak.bytes));
    return el(
        "div",
        "memory-track",
        el(
            "div",
            "memory-name",
            el("span", {}, "Memory"),
            el("span", "note", `up to ${bytesText(most)}`),
        ),
        el("div", "memory-lane", memoryChart(layers, scale, MEMORY_TRACK_HEIGHT)),
    );
}

/**
 * @param {import("./main.js").Page} page
 * @param {number} thread
 * @param {import("./time_axis.js").Scale} scale
 * @param {Uint32Array} palette
 * @param {import("./report.js").Stall[]} stalls
 */
function track(page, thread, scale, palette, stalls) {
    const { report, selection } = page;
    const { name, tid } = report.threads[thread];
    const canvas = el("canvas", {
        role: "img",
        "aria-label": `Activity of ${report.threadName(thread)}`,
    });
    new ActivityColumns(selection, scale, [thread]).paint(canvas, TRACK_HEIGHT, 1, palette);
    addTooltip(canvas, ({ offsetX }) => describeMoment(page, thread, timeAt(scale, offsetX)));
    const label = pageLink(
        page,
        { threads: [thread] },
        { class: "track-name", title: `Select ${report.threadName(thread)}` },
        el("span", {}, name || "Thread"),
        el("span", "note", String(tid)),
    );
    const marks = stalls.slice(0, scale.width / 8).map((stall) => stallButton(page, stall, scale));
    return el("div", "track", label, el("div", "lane", canvas, ...marks));
}

/**
 * @param {import("./main.js").Page} page
 * @param {import("./report.js").Stall} stall
 * @param {import("./time_axis.js").Scale} scale
 */
function stallButton(page, stall, scale) {
    const { name } = page.report.functionOfFrame(stall.frame);
    const text = `${stallTitle(page, stall)} in ${name}`;
    const attributes = {
        class: "stall",
        "aria-label": text,
        "aria-pressed": String(page.state.stall === stall.number),
        "data-key": `stall ${stall.number}`,
        "--from": offsetOf(scale, stall.start),
        "--until": offsetOf(scale, stall.start + stall.length),
    };
    const element = button(attributes, () => page.go({ stall: stall.number }));
    addTooltip(element, () => [el("b", {}, text), el("div", {}, "Click to see its stack")]);
    return element;
}

/** @param {Pick<import("./main.js").Page, "report" | "selection">} page @param {number} thread @param {number} time */
function describeMoment({ report, selection }, thread, time) {
    const MOST_FRAMES = 6;
    const ranges = selection.rowRanges(thread, { from: time, until: time + 1 });
    const [row] = ranges.find(([first, last]) => first < last) ?? [];
    if (row === undefined) return undefined;
    const cell = report.rows.cell[row];
    const { description, tags } = report.origins[report.cells.origin[cell]];
    const frames = framesOfStack(selection.tree, report.cells.stack[cell]);
    return [
        el("b", {}, `${capitalized(description)} at ${momentText(time)}`),
        tags.length > 0 && el("div", {}, tags.join(", ")),
        ...frames
            .slice(0, MOST_FRAMES)
            .map((frame) =>
                el(
                    "div",
                    "frame",
                    `${report.functionOfFrame(frame).name} `,
                    el("span", "place", report.placeOfFrame(frame)),
                ),
            ),
        frames.length > MOST_FRAMES &&
            el("div", "place", `and ${frames.length - MOST_FRAMES} more`),
    ];
}

/** @param {import("./main.js").Page} page @param {import("./report.js").Stall} stall */
function stallDetails(page, stall) {
    const { report, selection } = page;
    const range = {
        from: Math.max(stall.start, report.from),
        until: Math.min(stall.start + stall.length, report.until),
        threads: [stall.thread],
    };
    const frames = el("ol", { class: "frames", "aria-label": "Stack, innermost frame first" });
    const more = batched(frames, framesOfStack(selection.tree, stall.stack), (frame) =>
        el(
            "li",
            { class: frame === stall.frame && "chosen" },
            functionCell(page, report.frames[frame].function, frame),
            report.functionOfFrame(frame).kind === "own" &&
                highlighted(
                    report.sourceOfFrame(frame)?.trim() ?? "",
                    report.files[report.frames[frame].file].isPython,
                ),
        ),
    );
    return card(
        stallTitle(page, stall),
        pageLink(page, { stall: 0 }, "note-link", "All stalls"),
        el(
            "p",
            "lead",
            `${report.threadName(stall.thread)} was ${stall.cause}. `,
            pageLink(
                page,
                { ...range, view: "flame", measure: "wall" },
                {},
                "Show its flame graph",
            ),
        ),
        frames,
        more,
    );
}
