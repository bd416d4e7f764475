// Run from the repository's root with --config, this covers every script in the tree.
import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
  { ignores: ["**/dist/", "**/.venv/"] },
  js.configs.recommended,
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ["**/*.ts"] })),
  { ignores: ["internal/console/**"], languageOptions: { globals: globals.node } },
  { files: ["internal/console/**"], languageOptions: { globals: globals.browser } },
];
