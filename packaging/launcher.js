#!/usr/bin/env node
// npm installs one package with a binary, the one that fits this machine. This script runs it.
"use strict"

const { spawn } = require("node:child_process")

const platform = `${process.platform}-${process.arch}`

function findBinary() {
  try {
    return require.resolve(`teamtree-${platform}/bin/teamtree`)
  } catch {
    const { optionalDependencies } = require("../package.json")
    if (`teamtree-${platform}` in optionalDependencies) {
      console.error(`error: the package teamtree-${platform}, which has the program, is missing`)
      console.error("hint: Install it beside teamtree, and without --omit=optional.")
    } else {
      console.error(`error: teamtree has no program for ${platform}`)
      console.error("hint: It runs on Linux and macOS. On Windows, install it inside WSL.")
    }
    process.exit(1)
  }
}

const binary = findBinary()
const words = process.argv.slice(2)
const child = spawn(binary, words, { stdio: "inherit" })

// A terminal sends these to teamtree too, which takes a second Ctrl-C for "stop at once".
for (const signal of ["SIGINT", "SIGQUIT"]) process.on(signal, () => {})
for (const signal of ["SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal))

child.on("error", (cause) => {
  console.error(`error: cannot start ${binary}: ${cause.message}`)
  process.exit(1)
})
child.on("exit", (status, signal) => {
  if (signal === null) process.exit(status)
  // A shell reports a death by signal in the same way.
  process.exit(128 + require("node:os").constants.signals[signal])
})
