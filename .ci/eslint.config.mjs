import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/", "fuzz/target/", ".ci/node_modules/"] },
  js.configs.recommended,
  { files: ["src/admin/console/**"], languageOptions: { globals: globals.browser } },
  { files: ["tests/clients/**", "tests/console/**", ".ci/*"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
