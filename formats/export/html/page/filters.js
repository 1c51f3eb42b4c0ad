// The menus that choose threads and tags, and the chips that show and undo what is selected.
import { batched, button, el, fill } from "./dom.js";
import { capitalized, momentText, plural, timeText } from "./figures.js";
import { wholeSelection } from "./state.js";
import { pageLink } from "./widgets.js";

/**
 * A menu of check boxes in groups. A group's own box stands for all of its members.
 * @template {string | number} Value
 */
export class CheckMenu {
    /**
     * @param {string} label
     * @param {{label: string, members: {value: Value, label: string}[]}[]} groups
     * @param {(chosen: Value[]) => void} choose
     */
    constructor(label, groups, choose) {
        this.label = label;
        this.choose = choose;
        /** @type {Set<Value>} */
        this.chosen = new Set();
        /** @type {Map<HTMLInputElement, Value[]>} */
        this.boxes = new Map();
        this.summary = el("summary");
        this.list = el("div");
        this.panel = el("div", { class: "menu-panel", role: "group", "aria-label": label });
        this.element = el("details", "menu", this.summary, this.panel);
        this.entries = groups.flatMap(({ label: title, members }) => [
            { label: title, values: members.map(({ value }) => value), style: "group" },
            ...members.map((member) => ({
                label: member.label,
                values: [member.value],
                style: "member",
            })),
        ]);
        const filter = el("input", {
            type: "search",
            placeholder: "Filter",
            "aria-label": `Filter the ${label.toLowerCase()}`,
        });
        filter.addEventListener("input", () => this.showEntries(filter.value));
        fill(this.panel, this.entries.length > 12 && filter, this.list);
        this.showEntries("");

        addEventListener("pointerdown", (event) => {
            this.element.open &&= event.composedPath().includes(this.element);
        });
        addEventListener("focusin", (event) => {
            this.element.open &&= event.composedPath().includes(this.element);
        });
        this.element.addEventListener("keydown", (event) => {
            if (event.key !== "Escape" || !this.element.open) return;
            event.preventDefault();
            this.element.open = false;
            this.summary.focus();
        });
    }

    /** @param {string} wanted Text that their labels must hold. */
    showEntries(wanted) {
        const entries = this.entries.filter(({ label }) =>
            label.toLowerCase().includes(wanted.toLowerCase()),
        );
        const rows = el("div");
        this.boxes.clear();
        const more = batched(rows, entries, ({ label, values, style }) => {
            const box = el("input", { type: "checkbox" });
            box.addEventListener("change", () => {
                for (const value of values) this.chosen[box.checked ? "add" : "delete"](value);
                this.choose([...this.chosen]);
            });
            this.boxes.set(box, values);
            this.tick(box, values);
            return el("label", { class: style, title: label }, box, el("span", {}, label));
        });
        fill(this.list, rows, more);
    }

    /** @param {HTMLInputElement} box @param {Value[]} values */
    tick(box, values) {
        box.checked = values.every((value) => this.chosen.has(value));
        box.indeterminate = !box.checked && values.some((value) => this.chosen.has(value));
    }

    /** @param {Value[]} chosen */
    set(chosen) {
        this.chosen = new Set(chosen);
        this.summary.textContent = chosen.length ? `${this.label}: ${chosen.length}` : this.label;
        this.boxes.forEach((values, box) => this.tick(box, values));
    }
}

/** @template Item, Key @param {Item[]} items @param {(item: Item) => Key} keyOf */
function grouped(items, keyOf) {
    /** @type {Map<Key, Item[]>} */
    const groups = new Map(items.map((item) => [keyOf(item), []]));
    for (const item of items) groups.get(keyOf(item))?.push(item);
    return [...groups];
}

/** @param {import("./main.js").Page} page */
export function threadMenu(page) {
    const { report } = page;
    const groups = grouped(report.threadOrder, (id) => report.threads[id].process).map(
        ([process, threads]) => ({
            label: report.processNames[process],
            members: threads.map((id) => ({ value: id, label: report.threadName(id) })),
        }),
    );
    const menu = new CheckMenu(capitalized(`${report.trackNoun}s`), groups, (threads) =>
        page.go({ threads }),
    );
    menu.element.hidden = report.threadOrder.filter((id) => report.threads[id].tid).length < 2;
    return menu;
}

/** @param {import("./main.js").Page} page */
export function tagMenu(page) {
    const tags = [...new Set(page.report.origins.flatMap((origin) => origin.tags))].sort();
    const groups = grouped(tags, (tag) => tag.split("=")[0]).map(([key, members]) => ({
        label: key,
        members: members.map((tag) => ({ value: tag, label: tag.slice(key.length + 1) })),
    }));
    const menu = new CheckMenu("Tags", groups, (chosen) => page.go({ tags: chosen }));
    menu.element.hidden = !tags.length;
    return menu;
}

/** @param {import("./main.js").Page} page */
export function selectionChips(page) {
    const { report, state } = page;
    const whole = wholeSelection(report);
    /** @param {string} text @param {Partial<import("./state.js").State>} undo */
    const chip = (text, undo) =>
        button(
            { class: "chip", "aria-label": `Remove from the selection: ${text}` },
            () => page.go(undo),
            el("span", {}, text),
        );
    const { from, until, threads, tags, search } = state;
    const chips = [
        (from !== whole.from || until !== whole.until) &&
            chip(`${momentText(from)} to ${momentText(until)} (${timeText(until - from)})`, {
                from: whole.from,
                until: whole.until,
            }),
        threads.length > 0 &&
            chip(
                threads.length > 1
                    ? plural(threads.length, page.report.trackNoun)
                    : report.threadName(threads[0]),
                { threads: [] },
            ),
        tags.length > 0 &&
            chip(tags.length > 3 ? plural(tags.length, "tag") : tags.join(", "), { tags: [] }),
        search !== "" && chip(`Stacks with “${search}”`, { search: "" }),
    ].filter(Boolean);
    return chips.length > 1 ? [...chips, pageLink(page, whole, {}, "Clear all")] : chips;
}
