// Compile a job type as Flamenco's manager does, and print its tasks: node flamenco.mjs FILE.js
import { readFileSync } from "node:fs";
import { runInNewContext } from "node:vm";

const tasks = [];
const author = {
  Task: (name, type) => ({
    name, type, commands: [], needs: [],
    addCommand(command) { this.commands.push(command); },
    addDependency(task) { this.needs.push(task.name); },
  }),
  Command: (name, parameters) => ({ name, ...parameters }),
};
const job = { settings: {}, addTask: (task) => tasks.push(JSON.parse(JSON.stringify(task))) };
const script = `"use strict";${readFileSync(process.argv[2], "utf8")}\ncompileJob(job); JOB_TYPE`;
console.log(JSON.stringify({ type: runInNewContext(script, { author, job }), tasks }));
