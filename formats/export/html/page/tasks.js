// Tasks have tracks as threads do. Their time stands beside that of threads, and is summed apart.
import { Selection } from "./selection.js";

/**
 * The same selection among the tasks of the selected threads.
 * @param {Selection} selection
 */
export function tasksOf(selection) {
    return selection.once("tasks", () => {
        const { report, state } = selection;
        /** @param {number} id */
        const keyOf = (id) => `${report.threads[id].process} ${report.threads[id].tid}`;
        const chosen = new Set(selection.threads.map(keyOf));
        const threadOrder = report.taskOrder.filter((id) => chosen.has(keyOf(id)));
        return new Selection(
            { ...report, threadOrder },
            { ...state, threads: [], measure: "wall" },
        );
    });
}
