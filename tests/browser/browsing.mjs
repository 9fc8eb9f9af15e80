// What the browser tests share: one Chromium, a scratch folder, and flamefold.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";

const buildDir = process.env.FLAMEFOLD_BUILD_DIR ??
  fileURLToPath(new URL("../../build/test", import.meta.url));
const chromiumPath = ["chromium", "chromium-browser", "google-chrome"]
  .flatMap(name => process.env.PATH.split(delimiter).map(folder => join(folder, name)))
  .find(existsSync);
const playwright = await import("playwright-core").catch(() => null);
const lack = !chromiumPath ? "chromium is not installed"
  : !playwright && "playwright-core is not installed: run npm ci";
assert.ok(!(lack && process.env.CI), lack);

const browser = lack ? null : await playwright.chromium.launch({ executablePath: chromiumPath });
const scratch = mkdtempSync(join(tmpdir(), "flamefold-browser-"));
after(async () => {
  await browser?.close();
  rmSync(scratch, { recursive: true });
});

export const programPath = name => join(buildDir, "bin", name);
export const scratchPath = name => join(scratch, name);
export const scratchUrl = name => pathToFileURL(scratchPath(name)).href;

/** See tests/tools/known_profile.c: 100 samples, of 1 ms each. */
export function knownProfile(kind) {
  const path = scratchPath(`${kind}.pb.gz`);
  execFileSync(join(buildDir, "bin", "known_profile"), [kind, path]);
  return { path };
}

/** Runs a program of the build, and returns its output. */
export function runProgram(name, words, input = "") {
  return execFileSync(programPath(name), words,
    { input, encoding: "utf8", stdio: "pipe" });
}

/** Renders folded text or {path} into the scratch folder, and returns the file's URL. */
export function render(source, name, ...options) {
  execFileSync(join(buildDir, "bin", "flamefold"),
    ["render", source.path ?? "-", "-o", scratchPath(name), ...options],
    { input: source.path ? "" : source });
  return scratchUrl(name);
}

const page = await browser?.newPage();
const errors = [];
page?.on("pageerror", error => errors.push(error));

/** A test that gets a blank page of 1000 by 600, and fails if a script throws. */
export function pageTest(name, body) {
  test(name, { skip: lack }, async () => {
    await page.goto("about:blank");
    await page.setViewportSize({ width: 1000, height: 600 });
    await page.mouse.move(0, 0);
    await body(page);
    assert.deepEqual(errors.splice(0), []);
  });
}
