// @ts-check
"use strict";
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { isBuiltin } = require("node:module");

// Without these an unused import is dropped unchecked. Older and newer esbuilds each know one of them.
const TSCONFIG = { compilerOptions: { preserveValueImports: true, verbatimModuleSyntax: true } };
const ESBUILD_FLAGS = [
  "source.ts",
  "--bundle",
  "--external:*",
  "--format=cjs",
  "--platform=node",
  `--target=node${process.versions.node}`,
  "--supported:dynamic-import=false",
  "--tsconfig=tsconfig.json",
  "--sourcemap=inline",
  "--sources-content=false",
  "--outfile=fn.cjs",
  "--metafile=meta.json",
  "--log-level=error",
  "--log-limit=5",
  "--color=false",
];

const source = fs.readFileSync("/karsa/config/source.ts", "utf8").replace(/^\uFEFF/, "");
const lines = source.split(/\r\n|[\r\n\u2028\u2029]/);

/**
 * @param {number} line From 1.
 * @param {number} column From 1.
 * @param {string} problem
 */
function fault(line, column, problem) {
  const text = (lines[line - 1] ?? "").slice(Math.max(0, column - 80), column + 80).trim();
  return `${line}:${column}: ${problem}${text && `\n  ${text}`}`;
}

/** @param {string} log */
function esbuildFaults(log) {
  const found = [...log.matchAll(/\[ERROR\] (.*)\n\s+source\.ts:(\d+):(\d+):/g)];
  const faults = found.map(([, problem, line, bytes]) => {
    const before = Buffer.from(lines[Number(line) - 1] ?? "").toString("utf8", 0, Number(bytes));
    const plain = problem.startsWith("Top-level await") ? "await works only inside the fn; move it there" : problem;
    return fault(Number(line), [...before].length + 1, plain);
  });
  return faults.join("\n") || `esbuild failed: ${log.slice(0, 500)}`;
}

/** @param {string} name */
function importFault(name) {
  const escaped = name.replace(/[^\w]/g, "\\$&");
  const pattern = new RegExp(`(?<=(?:^|\\b(?:from|import|require))[\\s(]*)["'\`]${escaped}["'\`]`);
  const index = Math.max(0, lines.findIndex((line) => !/^\s*(\/\/|\*)/.test(line) && pattern.test(line)));
  const column = [...lines[index].slice(0, Math.max(0, lines[index].search(pattern)))].length + 1;
  return fault(index + 1, column, `cannot import "${name}"; a fn may import only "@karsa/sdk" and Node's built-ins`);
}

function checkImports() {
  /** @type {{path: string}[]} */
  const imports = JSON.parse(fs.readFileSync("meta.json", "utf8")).outputs["fn.cjs"].imports;
  const refused = imports.find(({ path }) => path !== "@karsa/sdk" && !isBuiltin(path));
  if (refused) throw new Error(importFault(refused.path));
}

/** @param {string} code */
function checkDefinesFn(code) {
  if (/\bdefineFn\b|^ +default: \(\) =>|^module\.exports = (?!__toCommonJS)/m.test(code)) return;
  throw new Error(
    '1:1: the code defines no fn; import { defineFn } from "@karsa/sdk", ' +
      "then write export default defineFn(async (input, karsa) => { ... })",
  );
}

function compile() {
  fs.writeFileSync("tsconfig.json", JSON.stringify(TSCONFIG));
  fs.writeFileSync("source.ts", source);
  const esbuild = spawnSync("esbuild", ESBUILD_FLAGS, { encoding: "utf8", maxBuffer: 64 << 20 });
  if (esbuild.status !== 0) throw new Error(esbuildFaults(esbuild.stderr || String(esbuild.error ?? esbuild.signal)));
  checkImports();
  const code = fs.readFileSync("fn.cjs", "utf8");
  checkDefinesFn(code);
  return code;
}

const scratch = fs.mkdtempSync("/tmp/compile-");
try {
  process.chdir(scratch);
  process.stdout.write(compile());
} catch (error) {
  console.error(/** @type {Error} */ (error).message);
  process.exitCode = 1;
} finally {
  fs.rmSync(scratch, { recursive: true });
}
