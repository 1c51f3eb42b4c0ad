// The answer to "why is it slow?": where the time went, and the lines of own code that spent it.
import { el } from "./dom.js";
import { capitalized, estimateText, plural, shareText } from "./figures.js";
import { hotspotList } from "./hotspot_list.js";
import { findHotspots, isWait } from "./hotspots.js";
import { tasksOf } from "./tasks.js";
import { MemoryCard, peakLinesCard } from "./view_memory.js";
import { card, pageLink, stackedBar, stallList, swatch, timeCell } from "./widgets.js";

/** @typedef {ReturnType<typeof findHotspots>} Findings */

const MOST_HOTSPOTS = 8;
const MOST_STALLS = 5;
const MOST_AWAITS = 5;
const MEMORY_HEIGHT = 56;

/** @param {import("./main.js").Page} page @param {HTMLElement} main */
export function drawSummary(page, main) {
    const { selection, state } = page;
    const findings = findHotspots(selection);
    const running = sumOf(findings.spent.filter(({ isRunning }) => isRunning));
    const blocked = sumOf(findings.spent.filter(({ name }) => isWait(name)));
    // Threads that wait side by side add up to more than anybody waited.
    const busy = Math.min(
        running.time + blocked.time,
        Math.max(running.time, state.until - state.from),
    );
    /** @param {import("./hotspots.js").Hotspot[]} hotspots @param {number} leastCount */
    const large = (hotspots, leastCount) =>
        hotspots
            .slice(0, MOST_HOTSPOTS)
            .filter(({ time }, rank) => rank < leastCount || time >= busy / 100);

    const hot = large(findings.running, 1);
    const waits = large(findings.blocked, 0);
    const stalls = selection.stalls();
    const hotCard =
        hot.length > 0 &&
        card(
            "Hottest lines",
            "Your own code, with the time of the libraries that it called",
            hotspotList(page, "Hottest lines", hot, running),
        );
    const waitCard =
        waits.length > 0 &&
        card(
            "Longest waits",
            `Summed over ${state.measure === "task" ? "tasks" : "threads"}`,
            hotspotList(page, "Longest waits", waits, blocked),
        );
    const stallCard =
        stalls.length > 0 &&
        card(
            "Worst stalls",
            pageLink(
                page,
                { view: "timeline" },
                "note-link",
                `${plural(stalls.length, "stall")} on the timeline`,
            ),
            ...stallList(page, stalls.slice(0, MOST_STALLS)),
        );
    const leadsWithWaits = (waits[0]?.time ?? 0) > running.time;
    const [first, second] = leadsWithWaits || !hotCard ? [waitCard, hotCard] : [hotCard, waitCard];
    const notes = remarks(page, findings, running, busy);
    const memory = new MemoryCard(page);
    const overall = el(
        "div",
        "stack",
        breakdown(page, findings, notes),
        stallCard,
        !leadsWithWaits && second,
        memory.element,
    );
    const awaitCard = awaitsCard(page, busy / 100);
    const lines = el(
        "div",
        "stack",
        awaitCard,
        first,
        leadsWithWaits && second,
        peakLinesCard(page),
    );
    main.append(el("div", first || awaitCard ? "columns" : "stack", lines, overall));
    memory.paint(MEMORY_HEIGHT);
}

/** @param {import("./main.js").Page} page @param {number} leastTime */
function awaitsCard(page, leastTime) {
    if (!page.report.taskOrder.length) return false;
    const { blocked } = findHotspots(tasksOf(page.selection), ({ isAwait }) => isAwait);
    const own = blocked.filter(({ isOwn }) => isOwn);
    const least = Math.max(leastTime, sumOf(own).time / 100);
    const awaits = own.slice(0, MOST_AWAITS).filter(({ time }) => time >= least);
    return (
        awaits.length > 0 &&
        card(
            "Slowest awaits",
            "Summed over tasks",
            hotspotList(page, "Slowest awaits", awaits, sumOf(own)),
            el(
                "p",
                "note",
                "For their flame graph and lines, make a report with ",
                el("code", {}, "--mode task"),
                ".",
            ),
        )
    );
}

/** @param {{time: number, samples: number}[]} parts */
const sumOf = (parts) => ({
    time: parts.reduce((sum, { time }) => sum + time, 0),
    samples: parts.reduce((sum, { samples }) => sum + samples, 0),
});

/** @param {import("./main.js").Page} page @param {Findings} findings @param {string[]} notes */
function breakdown({ selection }, findings, notes) {
    const spent = findings.spent.map((part) =>
        part.isRunning ? part : { ...part, samples: selection.samplesIn(part.time) },
    );
    const parts = spent.filter(({ name, time }) => time > 0 && name !== "idle");
    const idle = sumOf(spent.filter(({ name }) => name === "idle"));
    const groups = [true, false].map((runs) => parts.filter(({ isRunning }) => isRunning === runs));
    const longest = Math.max(...groups.map((group) => sumOf(group).time));
    const blocks = groups
        .filter((group) => group.length)
        .map((group) => {
            const whole = sumOf(group);
            const rows = group.map(({ name, label, time, samples }) =>
                el(
                    "li",
                    {},
                    el("span", {}, swatch(name), capitalized(label)),
                    timeCell(time, samples),
                    el("span", "note", shareText(time, whole.time)),
                ),
            );
            return el(
                "div",
                "breakdown",
                el(
                    "h3",
                    {},
                    el("span", {}, group[0].isRunning ? "Running" : "Waiting"),
                    timeCell(whole.time, whole.samples),
                ),
                stackedBar(
                    group.map(({ name, time }) => ({ colour: name, time })),
                    longest,
                ),
                el("ul", {}, ...rows),
            );
        });
    return card(
        "Where the time went",
        idle.time > 0 && `Not counting ${estimateText(idle.time, idle.samples)} idle`,
        notes.length > 0 && el("ul", "notice", ...notes.map((note) => el("li", {}, note))),
        ...blocks,
    );
}

/**
 * The large costs that belong to no single line, by the rules of formats/export/remarks.c.
 * @param {import("./main.js").Page} page
 * @param {Findings} findings
 * @param {{time: number, samples: number}} running
 * @param {number} busy
 */
function remarks({ selection }, { spent, marked }, running, busy) {
    const ENOUGH_SAMPLES = 30;

    /** @param {number} time @param {number} whole @param {(text: string) => string} say */
    const ifLarge = (time, whole, say) =>
        time >= whole / 10 && selection.samplesIn(time) >= 3
            ? [say(estimateText(time, selection.samplesIn(time)))]
            : [];
    /** @param {string} activity @param {(text: string) => string} say */
    const shortage = (activity, say) => {
        const { time } = sumOf(spent.filter(({ name }) => name === activity));
        return ifLarge(time, busy + time, say);
    };
    const { samples } = sumOf(spent.filter(({ name, isRunning }) => isRunning || isWait(name)));
    const ofTasks = selection.report.taskOrder.length
        ? findHotspots(tasksOf(selection), () => false).spent
        : spent;
    const ready = sumOf(ofTasks.filter(({ name }) => name === "ready"));
    const share = shareText(marked.collecting, running.time);
    return [
        ...ifLarge(
            marked.collecting,
            running.time,
            (time) => `Garbage collection takes ${time}, which is ${share} of the running time.`,
        ),
        ...ifLarge(marked.importing, busy, (time) => `Imports take ${time}.`),
        ...shortage(
            "gil",
            (time) => `Threads spend ${time} waiting for the GIL, so more of them will not help.`,
        ),
        ...shortage(
            "core",
            (time) => `It spends ${time} waiting for a core: the cores that it may use are busy.`,
        ),
        ...shortage(
            "throttled",
            (time) =>
                `It spends ${time} waiting for a core, throttled by its container's CPU limit.`,
        ),
        ...ifLarge(
            ready.time,
            sumOf(ofTasks.filter(({ name }) => name !== "idle")).time,
            (time) => `Tasks spend ${time} ready to run, while other code keeps their loop busy.`,
        ),
        ...(samples < ENOUGH_SAMPLES
            ? [`With only ${plural(samples, "sample")} this is rough.`]
            : []),
    ];
}
