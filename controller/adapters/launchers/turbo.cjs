// turbo is a program that the shim can't enter, and some of its versions keep the shim from their tasks too. They all
// pass on NODE_OPTIONS, by which the package manager that runs a task loads this.
"use strict";

/** @param {{preloadVariable: string, shim: string, runs: string}} guard */
module.exports = ({ preloadVariable, shim, runs }) => {
  const { env } = process;
  if (env.TESTFENCE_RUNS) return;
  env.TESTFENCE_RUNS = runs;
  if (!env[preloadVariable]?.includes(shim)) {
    env[preloadVariable] = env[preloadVariable] ? `${env[preloadVariable]}:${shim}` : shim;
  }
  // With this, the shim asks the controller to take out of the task's environment what was meant for turbo.
  env.TESTFENCE_LENT = "above";
};
