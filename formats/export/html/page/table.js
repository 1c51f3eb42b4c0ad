// A table of functions that sorts by any column.
import { batched, button, el } from "./dom.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} name In the URL.
 * @property {string} label
 * @property {string} [hint]
 * @property {string} [style] The class of its cells.
 * @property {(row: Row) => number | string} value Numbers sort from the greatest, text from A.
 * @property {(row: Row) => import("./dom.js").Child[]} content
 */

/**
 * @template {{key: number}} Row
 * @param {import("./main.js").Page} page
 * @param {string} label
 * @param {Column<Row>[]} columns
 * @param {string} usualSort
 * @param {Row[]} rows The key of each is its function.
 */
export function sortableTable(page, label, columns, usualSort, rows) {
    const { state } = page;
    const isKnown = columns.some(({ name }) => name === state.sort.replace(/^-/, ""));
    const sort = isKnown ? state.sort : usualSort;
    const sign = sort.startsWith("-") ? -1 : 1;
    const sorted = columns.find(({ name }) => name === sort.replace(/^-/, "")) ?? columns[0];
    const { compare } = new Intl.Collator("en");
    const ordered = rows
        .map((row) => ({ row, value: sorted.value(row) }))
        .sort(
            ({ value: a }, { value: b }) =>
                sign * (typeof a === "number" ? Number(b) - a : compare(a, String(b))),
        )
        .map(({ row }) => row);

    const headings = columns.map((column) => {
        const isRising = (column === columns[0]) === sign > 0;
        const attributes = {
            scope: "col",
            class: column.style,
            "aria-sort": column === sorted && (isRising ? "ascending" : "descending"),
        };
        const choose = () => page.go({ sort: sort === column.name ? `-${sort}` : column.name });
        const key = `sort ${column.name}`;
        return el(
            "th",
            attributes,
            button({ title: column.hint, "data-key": key }, choose, column.label),
        );
    });
    const body = el("tbody");
    const MOST_AT_ONCE = 400;
    const chosenAt = ordered.findIndex(({ key }) => key === state.function);
    const more = batched(
        body,
        ordered,
        (row) =>
            el(
                "tr",
                { class: row.key === state.function && "chosen" },
                ...columns.map(({ style, content }) => el("td", { class: style }, ...content(row))),
            ),
        chosenAt < MOST_AT_ONCE ? chosenAt + 1 : 0,
    );
    const head = el("thead", {}, el("tr", {}, ...headings));
    return [el("table", { class: "data", "aria-label": label }, head, body), more];
}
