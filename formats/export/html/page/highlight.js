// Colours one line of source. A line stands alone, since its neighbours may not have been saved.
import { el } from "./dom.js";

const KEYWORDS = `and as assert async await break class continue def del elif else except False
    finally for from global if import in is lambda None nonlocal not or pass raise return True try
    while with yield`.split(/\s+/);

const PYTHON_TOKEN = new RegExp(
    [
        /(?<comment>#.*)/.source,
        /(?<string>(?:\b[bfrtu]{1,2})?(?:"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?))/.source,
        /(?<number>\b\d[\w.]*)/.source,
        `(?<keyword>\\b(?:${KEYWORDS.join("|")})\\b)`,
    ].join("|"),
    "g",
);

/** @param {string} text @param {boolean} isPython */
export function highlighted(text, isPython) {
    const code = el("code");
    let done = 0;
    for (const token of isPython ? text.matchAll(PYTHON_TOKEN) : []) {
        const [kind] = Object.entries(token.groups ?? {}).find(([, found]) => found) ?? [];
        code.append(text.slice(done, token.index), el("span", `token-${kind}`, token[0]));
        done = token.index + token[0].length;
    }
    code.append(text.slice(done));
    return code;
}
