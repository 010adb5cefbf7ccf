import js from "@eslint/js";

const parsesHTML = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "createContextualFragment", "parseFromString", "srcdoc", "write"];

export default [
  js.configs.recommended,
  {
    rules: {
      "no-undef": "off", // tsc knows the browser's names
      eqeqeq: "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-eval": "error",
      "no-new-func": "error",
      "no-restricted-properties": ["error", ...parsesHTML.map((property) => ({ property, message: "Names from the fabric must stay text: use el of dom.js." }))],
      "no-restricted-globals": ["error", { name: "fetch", message: "A saved page has no server: use get of api.js." }],
    },
  },
  { files: ["**/api.js"], rules: { "no-restricted-globals": "off" } },
];
