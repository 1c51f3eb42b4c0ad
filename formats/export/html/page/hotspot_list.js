// A list of lines of own code, each with its amount, its source and what it called.
import { el } from "./dom.js";
import { shareText } from "./figures.js";
import { highlighted } from "./highlight.js";
import { splitHotspot } from "./hotspots.js";
import { frameLink, pageLink, stackedBar } from "./widgets.js";

/**
 * @param {import("./main.js").Page} page
 * @param {string} label
 * @param {import("./hotspots.js").Hotspot[]} hotspots
 * @param {{time: number, samples: number}} whole
 * @param {import("./figures.js").Unit} unit
 */
export function hotspotList(page, label, hotspots, whole, unit = page.selection.unit) {
    const items = hotspots.map((hotspot) => {
        const { time, samples } = hotspot;
        const parts = splitHotspot(page.report, hotspot, ({ activity }) => activity)
            .sort((a, b) => a.key - b.key)
            .map((part) => ({ colour: page.report.activities[part.key].name, time: part.time }));
        const amount = el(
            "div",
            "amount",
            el("b", "time", unit.text(time, samples)),
            el("span", "note", unit.shareText(time, whole.time, whole.samples)),
            stackedBar(parts, hotspots[0].time),
        );
        return el(
            "li",
            {},
            amount,
            el(
                "div",
                "finding",
                ...placeOf(page, hotspot, unit.basisText(samples)),
                workOf(page, hotspot),
            ),
        );
    });
    return el("ol", { class: "findings", "aria-label": label }, ...items);
}

/**
 * @param {import("./main.js").Page} page
 * @param {import("./hotspots.js").Hotspot} hotspot
 * @param {string} basis
 */
function placeOf(page, { frame, isOwn }, basis) {
    const { report } = page;
    const { file, line } = report.frames[frame];
    const { name, package: owner } = report.functionOfFrame(frame);
    const { isPython, reason } = report.files[file];
    const text = report.sourceOfFrame(frame)?.trim();
    if (!isOwn)
        return [
            el("div", {}, "Outside your code, in ", el("code", {}, owner || name)),
            el("div", "note", basis),
        ];
    return [
        text
            ? pageLink(
                  page,
                  { view: "source", file, line },
                  { tabindex: -1 },
                  highlighted(text, isPython),
              )
            : el("code", {}, name),
        el(
            "div",
            "note",
            frameLink(page, frame),
            text && " in ",
            text && el("span", "name", name),
            ` · ${basis}`,
            reason && ` · no source: ${reason}`,
        ),
    ];
}

/**
 * What the line waited for, and the library functions that did its work.
 * @param {import("./main.js").Page} page
 * @param {import("./hotspots.js").Hotspot} hotspot
 */
function workOf(page, hotspot) {
    const { report } = page;
    const { activities, frames, stacks } = report;
    /** @param {{key: unknown, time: number}} share */
    const isLarge = ({ key, time }) => Boolean(key) && time >= hotspot.time / 10;
    const [called, routines] = [stacks.called, stacks.routine].map((frameOf) =>
        splitHotspot(report, hotspot, (_, stack) => frames[frameOf[stack]].function)
            .filter(isLarge)
            .map((share) => ({ ...share, frame: frameOf[share.stack] })),
    );
    const [wait] = splitHotspot(
        report,
        hotspot,
        ({ activity, description }) => !activities[activity].isRunning && description,
    ).filter(isLarge);
    const [collecting] = splitHotspot(report, hotspot, ({ isCollecting }) => isCollecting).filter(
        isLarge,
    );
    const [mapped] = splitHotspot(report, hotspot, ({ isMapped }) => isMapped).filter(isLarge);
    const helpers = called.slice(0, 2);
    const [routine] = routines;
    if (
        !wait &&
        routine?.time >= hotspot.time / 3 &&
        !helpers.some(({ key }) => key === routine.key)
    )
        helpers.push(routine);
    const items = [
        wait && el("li", {}, wait.key),
        collecting &&
            el("li", {}, `${shareText(collecting.time, hotspot.time)} collecting garbage`),
        mapped && el("li", {}, `${shareText(mapped.time, hotspot.time)} mapped, perhaps untouched`),
        ...helpers.map(({ frame, time }) => {
            const { name, package: owner } = report.functionOfFrame(frame);
            const share = `${shareText(time, hotspot.time)} in `;
            return el("li", {}, share, frameLink(page, frame, name), owner && ` (${owner})`);
        }),
    ];
    return items.some(Boolean) && el("ul", "callees", ...items);
}
