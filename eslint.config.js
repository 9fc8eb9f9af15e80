import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build/"] },
  js.configs.recommended,
  {
    rules: {
      curly: ["error", "multi-line"],
      eqeqeq: "error",
      indent: ["error", 2, { SwitchCase: 1 }],
      "max-len": ["error", 100],
      "no-var": "error",
      "prefer-const": "error",
      quotes: ["error", "double", { avoidEscape: true }],
      semi: "error",
    },
  },
  // These are embedded as plain scripts, one after the other.
  {
    files: ["render/assets/**"],
    languageOptions: { sourceType: "script", globals: globals.browser },
  },
  // These are embedded as one module, without their imports.
  { files: ["render/assets/{viewer,daemon}/**"], languageOptions: { sourceType: "module" } },
  // A browser test runs in node, and passes functions to the page.
  { files: ["tests/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
