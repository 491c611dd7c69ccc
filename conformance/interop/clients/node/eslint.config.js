import js from "@eslint/js";

const globals = { Buffer: false, console: false, process: false };

export default [js.configs.recommended, { languageOptions: { globals } }];
