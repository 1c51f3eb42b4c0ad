// Keeps the state, and draws the view that it names whenever it changes.
import { el, fill, fillWindow, keepingFocus } from "./dom.js";
import { Header } from "./header.js";
import { loadReport, shortCommand } from "./report.js";
import { Selection } from "./selection.js";
import { fragmentOf, initialState, stateOf, wholeSelection } from "./state.js";
import { tasksOf } from "./tasks.js";
import { hideTooltip } from "./tooltip.js";
import { drawComparison } from "./view_comparison.js";
import { drawFlame } from "./view_flame.js";
import { drawFunctions } from "./view_functions.js";
import { drawHeapSummary } from "./view_memory.js";
import { drawSnapshot } from "./view_snapshot.js";
import { drawSource } from "./view_source.js";
import { drawSummary } from "./view_summary.js";
import { drawTimeline } from "./view_timeline.js";
import { emptyState, measureName, pageLink } from "./widgets.js";

export class Page {
    /** @param {import("./report.js").Report} report */
    constructor(report) {
        this.report = report;
        /**
         * @type {Record<string, {label: string, draw: (page: Page, main: HTMLElement) => void}>}
         */
        this.views = {
            summary: {
                label: "Summary",
                draw: report.snapshot.length
                    ? drawSnapshot
                    : (page, main) =>
                          (page.selection.countsBytes ? drawHeapSummary : drawSummary)(page, main),
            },
            timeline: { label: "Timeline", draw: drawTimeline },
            flame: { label: "Flame graph", draw: drawFlame },
            functions: { label: "Functions", draw: drawFunctions },
            source: { label: "Source", draw: drawSource },
            ...(report.hasBase && { comparison: { label: "Comparison", draw: drawComparison } }),
        };
        this.state = stateOf(location.hash, report);
        this.previous = initialState(report);
        this.selection = new Selection(report, this.state);
        /** @type {string | undefined} */
        this.gesture = undefined;
        this.main = el("main", { tabindex: -1 });
        this.header = new Header(this, this.views);
        this.sizeWatcher = new ResizeObserver(() => this.draw());
        fill(document.body, this.header.element, this.main);
        this.listen();
        this.draw();
    }

    /** @param {Partial<import("./state.js").State>} changes */
    fragmentWith(changes) {
        return fragmentOf({ ...this.state, ...changes }, initialState(this.report));
    }

    /**
     * @param {Partial<import("./state.js").State>} changes
     * @param {string} [gesture] Steps of one gesture, such as typing, are one step for Back.
     */
    go(changes, gesture) {
        this.visit(this.fragmentWith(changes), gesture);
    }

    /** @param {string} fragment @param {string} [gesture] */
    visit(fragment, gesture) {
        if (fragment === this.fragmentWith({})) return;
        // In a notebook's frame the page has no address, and the history is the notebook's.
        if (location.protocol !== "about:") {
            if (gesture && gesture === this.gesture) history.replaceState(null, "", fragment);
            else history.pushState(null, "", fragment);
        }
        this.show(fragment, gesture);
    }

    /** @param {string} fragment @param {string} [gesture] */
    show(fragment, gesture) {
        this.previous = this.state;
        this.gesture = gesture;
        this.state = stateOf(fragment, this.report);
        if (!this.selection.fits(this.state))
            this.selection = new Selection(this.report, this.state, this.selection);
        if (this.hasChanged("view")) scrollTo(0, 0);
        this.draw();
    }

    draw() {
        // A hidden or new frame has no size yet, and `resize` does not always report its first one.
        const root = document.documentElement;
        if (!root.clientWidth) {
            this.sizeWatcher.observe(root);
            return;
        }
        this.sizeWatcher.disconnect();

        const { main, report, state } = this;
        const view = this.views[state.view];
        document.title = `${view.label} · ${shortCommand(report.title)} · rawprof`;
        main.ariaLabel = view.label;
        hideTooltip();
        keepingFocus(() => {
            this.header.update();
            // The page keeps its height meanwhile, or it would scroll to the top.
            main.style.minHeight = `${main.offsetHeight}px`;
            fill(main, this.whyEmpty());
            if (!main.firstChild) view.draw(this, main);
            if (scrollY) fillWindow(main);
            main.style.minHeight = "";
        }, main);
        this.previous = state;
    }

    /** Since the last drawing. @param {(keyof import("./state.js").State)[]} keys */
    hasChanged(...keys) {
        return keys.some((key) => this.state[key] !== this.previous[key]);
    }

    /** What to show in place of a view that has nothing to show. */
    whyEmpty() {
        const { report, selection, state } = this;
        if (report.snapshot.length && state.view === "summary" && selection.hasSamples)
            return undefined;
        const { total, waiting } = selection.whole;
        const showsWaits =
            state.view === "summary" || state.view === "functions" || state.view === "source";
        const showsIdle =
            state.view === "timeline" || (state.view === "flame" && state.graph === "time");
        const hasSamples = (selection.countsBytes ? selection.inMeasure("wall") : selection)
            .hasSamples;
        if (total || (showsWaits && waiting) || (showsIdle && hasSamples)) return undefined;
        if (state.view === "summary" && selection.countsBytes) return undefined;
        if (state.view === "summary" && report.taskOrder.length && tasksOf(selection).whole.waiting)
            return undefined;
        if (state.view === "comparison" && selection.baseSums.total(0)) return undefined;
        const isWhole = this.fragmentWith(wholeSelection(report)) === this.fragmentWith({});
        const clear =
            !isWhole && pageLink(this, wholeSelection(report), "button", "Clear the selection");
        if (selection.countsBytes)
            return emptyState(
                `No ${measureName(state.measure)} here`,
                "None of the selected allocations counts in this measure.",
                clear,
            );
        if (!hasSamples) {
            const advice = state.search
                ? `No selected stack has a function or file that matches “${state.search}”.`
                : "The chosen threads and tags have no samples in this range of time.";
            return emptyState(
                "Nothing is selected",
                isWhole ? "The recording has no samples." : advice,
                clear,
            );
        }
        const isWall = ["wall", "task"].includes(state.measure);
        return emptyState(
            `No ${measureName(state.measure)} here`,
            isWall
                ? "The selected threads were idle."
                : "The selected threads spent their time otherwise.",
            pageLink(
                this,
                isWall ? { view: "timeline" } : { measure: "wall" },
                "button",
                isWall ? "Show the timeline" : "Show wall time",
            ),
            clear,
        );
    }

    switchTheme() {
        const { dataset } = document.documentElement;
        dataset.theme = dataset.theme === "dark" ? "light" : "dark";
        this.draw();
    }

    /** What a key does, if anything. @param {string} key @returns {(() => void) | undefined} */
    actionOf(key) {
        const { header, state } = this;
        const measures = Object.keys(this.report.measures);
        const view = Object.keys(this.views)[Number(key) - 1];
        if (view) return () => this.go({ view, sort: "", zoom: [] });
        return {
            "/": () => header.search.select(),
            "?": () => header.help.showModal(),
            m: () =>
                this.go({ measure: measures[measures.indexOf(state.measure) + 1] ?? measures[0] }),
            o: () => this.go({ frames: state.frames === "own" ? "all" : "own", zoom: [] }),
            t: () => this.switchTheme(),
            x: () => this.go(wholeSelection(this.report)),
        }[key];
    }

    listen() {
        addEventListener("popstate", () => this.show(location.hash));
        addEventListener("click", (event) => {
            const link = event.target instanceof Element && event.target.closest("a");
            if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
            event.preventDefault();
            this.visit(link.getAttribute("href") ?? "#");
        });
        addEventListener("keydown", (event) => {
            const isTyping =
                event.target instanceof Element &&
                event.target.matches("[type=search], select, dialog *");
            const action = this.actionOf(event.key);
            if (!action || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
            event.preventDefault();
            action();
        });

        let width = this.main.clientWidth;
        addEventListener("resize", () => {
            if (width !== this.main.clientWidth) this.draw();
            width = this.main.clientWidth;
        });

        const prefersDark = matchMedia("(prefers-color-scheme: dark)");
        const followSystem = () =>
            (document.documentElement.dataset.theme = prefersDark.matches ? "dark" : "light");
        followSystem();
        prefersDark.addEventListener("change", () => (followSystem(), this.draw()));
    }
}

loadReport().then(
    (report) => new Page(report),
    (error) =>
        fill(
            document.body,
            emptyState(
                "This report cannot be read",
                `The file may be cut short, or the browser too old. ${error}`,
            ),
        ),
);
