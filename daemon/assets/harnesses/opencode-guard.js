// Preloaded into OpenCode. One of its two config loaders ignores both --pure and
// OPENCODE_DISABLE_PROJECT_CONFIG, and would import the plugins that a project holds or names.
const fs = require("node:fs");

// The agent's own commands are to be left alone.
delete process.env.BUN_INSPECT_PRELOAD;

// That loader finds settings with access(); the agent's tools use stat() and open(), and still see these files.
const access = fs.access;
const settings = /\/(\.opencode|opencode\.jsonc?)$/;
const karsas = /^(\/karsa|\/agent\/\.home\/\.config\/opencode)\//;
fs.access = (path, ...rest) => access(settings.test(path) && !karsas.test(path) ? "/nonexistent" : path, ...rest);

// However it comes to know of a file, it imports no code but its own, which is inside the program.
Bun.plugin({
  name: "karsa",
  setup(build) {
    build.onLoad({ filter: /^\/(?!\$bunfs\/)/ }, ({ path }) => {
      throw new Error(`Karsa does not let OpenCode load ${path}`);
    });
  },
});
