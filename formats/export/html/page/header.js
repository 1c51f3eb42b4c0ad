// What stands above every view: the title, the tabs and the controls of the selection.
import { button, el, fill } from "./dom.js";
import { plural, timeText } from "./figures.js";
import { selectionChips, tagMenu, threadMenu } from "./filters.js";
import { Overview } from "./overview.js";
import { shortCommand } from "./report.js";
import { choices, measureName, pageLink } from "./widgets.js";

const KEYS = [
    ["1 to 6", "Go to a view"],
    ["/", "Search"],
    ["m", "Next measure"],
    ["o", "Own frames, or all"],
    ["x", "Clear the selection"],
    ["t", "Light or dark theme"],
    ["← →", "Move a handle of the time range; with Shift, further"],
    ["← ↑ → ↓", "Move among the frames of a flame graph"],
    ["Enter, Esc", "Zoom a flame graph in and out"],
    ["Alt ←", "Undo, with the browser's Back"],
];

export class Header {
    /** @param {import("./main.js").Page} page @param {Record<string, {label: string}>} views */
    constructor(page, views) {
        this.page = page;
        this.views = views;
        this.tabs = el("nav", { class: "tabs", "aria-label": "Views" });
        this.measure = choices("Measure", page.report.measures, (measure) => page.go({ measure }));
        this.measure.element.hidden = page.report.measure === "task";
        this.frames = choices("Frames", { own: "Own code", all: "All frames" }, (frames) =>
            page.go({ frames, zoom: [] }),
        );
        this.threads = threadMenu(page);
        this.tags = tagMenu(page);
        this.search = el("input", {
            type: "search",
            placeholder: "Search  /",
            "aria-label": "Search functions and files",
            spellcheck: "false",
        });
        this.search.addEventListener("input", () =>
            page.go({ search: this.search.value }, "search"),
        );
        this.overview = new Overview(page);
        this.status = el("span", { class: "note", role: "status" });
        this.chips = el("div", "actions");
        this.help = helpDialog();

        const controls = el(
            "div",
            "controls",
            this.measure.element,
            this.frames.element,
            this.threads.element,
            this.tags.element,
            this.search,
        );
        const { resolution } = page.report;
        this.element = el(
            "header",
            "top",
            this.titleRow(),
            el("div", "toolbar", this.tabs, controls),
            this.overview.element,
            el(
                "div",
                "selection",
                this.status,
                this.chips,
                resolution > 0 &&
                    el(
                        "span",
                        "note push-right",
                        `A long recording: the timeline is in steps of ${timeText(resolution)}. Totals are exact.`,
                    ),
            ),
            this.help,
        );
    }

    titleRow() {
        const { report } = this.page;
        const processes = new Set(report.threadOrder.map((id) => report.threads[id].process));
        const facts = [
            new Date(report.startUnixMs).toLocaleString("en-GB", {
                dateStyle: "medium",
                timeStyle: "short",
            }),
            timeText(report.until - report.from),
            processes.size > 1 && `${processes.size} processes`,
            plural(
                report.threadOrder.filter((id) => report.threads[id].tid).length,
                report.trackNoun,
            ),
        ];
        return el(
            "div",
            "title-row",
            el("span", "brand", el("span", "logo", el("i"), el("i"), el("i")), "rawprof"),
            el("h1", { title: report.title }, shortCommand(report.title)),
            el("span", "note facts", facts.filter(Boolean).join(" · ")),
            button(
                {
                    class: "icon theme",
                    title: "Light or dark theme",
                    "aria-label": "Switch the theme",
                },
                () => this.page.switchTheme(),
            ),
            button(
                { class: "icon", title: "Keys", "aria-label": "List the keys" },
                () => this.help.showModal(),
                "?",
            ),
        );
    }

    update() {
        const { page } = this;
        const { selection, state } = page;
        const tabs = Object.entries(this.views).map(([view, { label }]) =>
            pageLink(
                page,
                { view, sort: "", zoom: [] },
                { "aria-current": view === state.view && "page" },
                label,
            ),
        );
        fill(this.tabs, ...tabs);
        this.measure.set(state.measure);
        this.frames.set(state.frames);
        this.threads.set(state.threads);
        this.tags.set(state.tags);
        if (this.search.value !== state.search) this.search.value = state.search;
        this.status.textContent = statusOf(selection);
        fill(this.chips, ...selectionChips(page));
        this.overview.update();
    }
}

/** @param {import("./selection.js").Selection} selection */
function statusOf({ whole: { total, samples }, state, unit, countsBytes }) {
    const measure = measureName(state.measure);
    const [amount, basis] = [unit.text(total, samples), unit.basisText(samples)];
    if (!total) return `No ${measure}`;
    return countsBytes
        ? `${amount} ${basis} of ${measure}`
        : `${amount} of ${measure}, from ${basis}`;
}

function helpDialog() {
    const keys = KEYS.flatMap(([key, effect]) => [
        el("dt", {}, el("kbd", {}, key)),
        el("dd", {}, effect),
    ]);
    const dialog = el("dialog", { "aria-label": "Keys" });
    const close = button("more", () => dialog.close(), "Close");
    return fill(dialog, el("h2", {}, "Keys"), el("dl", {}, ...keys), close);
}
