// tests/lint.sh runs ESLint from the folder that tests/setup/install.sh fills.
import { createRequire } from "node:module";

const require = createRequire(`${process.env.RAWPROF_TOOLS}/javascript/`);

export default [
    require("@eslint/js").configs.recommended,
    {
        rules: {
            // TypeScript finds these, and knows the browser's names.
            "no-undef": "off",
            eqeqeq: "error",
            "no-shadow": "error",
            "no-var": "error",
            "prefer-const": "error",
            // Text from a recording must never be parsed as markup or run as code.
            "no-eval": "error",
            "no-new-func": "error",
            "no-restricted-properties": [
                "error",
                ...["innerHTML", "outerHTML", "insertAdjacentHTML", "write"].map((property) => ({
                    property,
                })),
            ],
        },
    },
];
